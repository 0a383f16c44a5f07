"""`accelerate` makes a datatrove step encode with bitmill. See docs/integrations.md."""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self, TypeVar, cast

from bitmill.errors import UnsupportedError
from bitmill.extras import need
from bitmill.tokenizer.loading import load

__all__ = ["accelerate"]

T = TypeVar("T")


def accelerate(step: T) -> T:
    """Return a copy of a step that tokenizes, such as `DocumentTokenizer`, with the same output.

    The step's tokenizer is loaded at once, and goes to the executor's workers with the step.

    >>> from datatrove.data import Document
    >>> from datatrove.pipeline.tokens import TokensCounter
    >>> from bitmill.compat.datatrove import accelerate
    >>> tok.save_json("tokenizer.json")
    >>> counter = accelerate(TokensCounter("tokenizer.json"))
    >>> [document.metadata for document in counter([Document("Hello, world", id="1")])]
    [{'token_count': 3}]

    Raises:
        TypeError: The step is not one of those that take `tokenizer_name_or_path`.
        UnsupportedError: datatrove is not installed, bitmill cannot run the tokenizer exactly, or
            the tokenizer's file asks for truncation or padding.
    """
    kind = need("datatrove.utils.tokenization", "datatrove").PipelineStepWithTokenizer
    if not isinstance(step, kind):
        raise TypeError(
            "accelerate takes a datatrove step that has a tokenizer_name_or_path, "
            f"not {type(step).__name__}"
        )
    fast: Any = copy.deepcopy(step)
    if not isinstance(fast.tokenizer, _Tokenizer):
        fast.tokenizer = _Tokenizer(fast.tokenizer)
    return cast(T, fast)


class _Tokenizer:
    """Stands in for a `tokenizers.Tokenizer`. bitmill encodes, and the original does the rest."""

    def __init__(self, original: Any) -> None:
        for setting in ("truncation", "padding"):
            if getattr(original, setting):
                raise UnsupportedError(
                    f"the tokenizer's file sets {setting}, which datatrove would apply to the "
                    f"documents; call step.tokenizer.no_{setting}() first"
                )
        self._original, self._tok = original, load(original)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self  # an executor copies its steps for each task

    def get_vocab_size(self) -> int:
        return int(self._original.get_vocab_size())

    def encode(self, text: str) -> "_Encoding":
        return _Encoding(self._original, text, self._tok.encode(text))

    def encode_batch(self, texts: Sequence[str]) -> list["_Encoding"]:
        rows = zip(texts, self._tok.encode_batch(texts).tolist(), strict=True)
        return [_Encoding(self._original, text, ids) for text, ids in rows]

    def decode(self, ids: Sequence[int], skip_special_tokens: bool = True) -> str:
        return str(self._original.decode(ids, skip_special_tokens))


class _Encoding:
    """A text's ids. For its tokens or their places, the original encodes the text again."""

    def __init__(self, original: Any, text: str, ids: list[int]) -> None:
        self._original, self._text, self.ids = original, text, ids

    @cached_property
    def _whole(self) -> Any:
        return self._original.encode(self._text)

    @property
    def tokens(self) -> list[str]:
        return list(self._whole.tokens)

    def char_to_token(self, position: int) -> int | None:
        return cast(int | None, self._whole.char_to_token(position))
