"""`decode` and `batch_decode` for accelerated tokenizers."""

from functools import wraps
from itertools import chain
from typing import Any

import numpy as np
import tokenizers
import transformers
from transformers import PreTrainedTokenizerFast
from transformers.utils import is_torch_tensor

from bitmill.compat._backend import Watcher

VERSION = tuple(map(int, transformers.__version__.split(".")[:2]))

# The backend decodes fewer ids than this in the time that it takes to check it for changes.
_LEAST_IDS = 32
# A call with this many ids does not wait for a changed tokenizer to settle before it compiles.
_URGENT_IDS = 100_000

_ID_TYPES = frozenset({int, np.int32, np.int64, np.uint32})
# transformers ignores the second for a tokenizer that has a backend.
_KNOWN_OPTIONS = frozenset({"clean_up_tokenization_spaces", "spaces_between_special_tokens"})
# The rules for cleaning up spaces changed during version 5.
_KNOWS_CLEANUP = VERSION < (5, 0) or VERSION >= (5, 27)


class DecodeMethods(PreTrainedTokenizerFast):  # type: ignore[misc]
    """Takes the usual calls, and passes on the rest so that their results and errors stay."""

    _watcher: Watcher

    @wraps(PreTrainedTokenizerFast.decode)
    def decode(
        self, token_ids: Any, skip_special_tokens: Any = False, *args: Any, **kwargs: Any
    ) -> Any:
        if not args and (ids := _as_list(token_ids)) is not None:
            is_batch = VERSION >= (5, 0) and bool(ids) and type(ids[0]) not in _ID_TYPES
            rows = list(map(_as_list, ids)) if is_batch else [ids]
            if (texts := self._decode_rows(rows, skip_special_tokens, kwargs)) is not None:
                return texts if is_batch else texts[0]
        return super().decode(token_ids, skip_special_tokens, *args, **kwargs)

    @wraps(PreTrainedTokenizerFast.batch_decode)
    def batch_decode(
        self, sequences: Any, skip_special_tokens: Any = False, *args: Any, **kwargs: Any
    ) -> Any:
        batch = _as_list(sequences)
        if batch and not args and _is_bound(self.decode, DecodeMethods.decode):
            texts = self._decode_rows(list(map(_as_list, batch)), skip_special_tokens, kwargs)
            if texts is not None:
                return texts
        return super().batch_decode(sequences, skip_special_tokens, *args, **kwargs)

    def _decode_rows(
        self, rows: list[Any], skip_special: Any, options: dict[str, Any]
    ) -> list[str] | None:
        """Decode each row, or return None to leave the call to transformers."""
        if (cleans_up := options.get("clean_up_tokenization_spaces")) is None:
            cleans_up = self.clean_up_tokenization_spaces
        if not (
            type(skip_special) is bool
            and _KNOWN_OPTIONS.issuperset(options)
            and (_KNOWS_CLEANUP or not cleans_up)
            and _is_bound(self._decode, PreTrainedTokenizerFast._decode)
            and None not in rows
            and _ID_TYPES.issuperset(map(type, chain.from_iterable(rows)))
        ):
            return None
        decoder = backend = self._tokenizer
        if (count := sum(map(len, rows))) >= _LEAST_IDS + self._watcher.rereading_cost:
            decoder = self._watcher.decoder(backend, can_wait=count < _URGENT_IDS) or backend
        texts = [decoder.decode(row, skip_special) for row in rows]
        return self._cleaned_up(texts) if cleans_up else texts

    def _cleaned_up(self, texts: list[str]) -> list[str]:
        if (
            VERSION >= (5, 0)
            and isinstance(self._tokenizer.model, tokenizers.models.BPE)
            and not self.clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output
        ):
            self._decode([], clean_up_tokenization_spaces=True)  # to warn that it is ignored
            return texts
        return list(map(self.clean_up_tokenization, texts))


def _as_list(value: Any) -> list[Any] | None:
    if type(value) is list:
        return value
    if type(value) is tuple:
        return list(value)
    is_array = type(value) is np.ndarray or (hasattr(value, "ndim") and is_torch_tensor(value))
    return value.tolist() if is_array and value.ndim else None


def _is_bound(method: Any, function: Any) -> bool:
    """Whether neither a subclass nor the object itself has replaced a method."""
    return getattr(method, "__func__", None) is function
