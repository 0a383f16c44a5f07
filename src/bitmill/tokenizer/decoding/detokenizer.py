"""Decodes ids with the compiled table where that is exact, and otherwise with the decoders."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Final

import numpy as np

from bitmill import _native
from bitmill.tokenizer.compiled import Compiled, Decoding
from bitmill.tokenizer.lexicon import Lexicon

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from bitmill.tokenizer.decoding.incremental import DecoderChain

    _Ids = list[int] | NDArray[np.int64]

# What the native decoder returns.
_BYTES: Final = 0
_TEXT: Final = 1
_TEXT_OR_NONE: Final = 2


class Detokenizer:
    def __init__(
        self,
        compiled: Compiled,
        lexicon: Lexicon,
        instruction_set: str,
        make_denormalizer: Callable[[], Callable[[str], str]],
    ) -> None:
        self._make_denormalizer = make_denormalizer
        self._compiled = compiled
        self._lexicon = lexicon
        self.decoder = _native.Decoder(compiled.tables, instruction_set)
        self._table = _native.for_all_threads(self.decoder.decode)
        self._bytes_are_text = compiled.decoding is Decoding.BYTES
        self._table_has_starts = compiled.decoding is Decoding.TABLE

    def to_bytes(self, ids: Any, skip_special: bool, skip_unknown: bool) -> bytes:
        return self._table(as_ids(ids), skip_special, skip_unknown, _BYTES)

    def to_text(self, ids: Any, skip_special: bool, skip_unknown: bool) -> str:
        ids = as_ids(ids)
        if self._bytes_are_text:
            return self._table(ids, skip_special, skip_unknown, _TEXT)
        text = self._table(ids, skip_special, skip_unknown, _TEXT_OR_NONE)  # it checks the ids too
        if self._table_has_starts and text is not None:
            return text
        return self._by_tokens(ids, skip_special)

    def to_tokens(self, ids: _Ids, skip_special: bool) -> list[str]:
        """Return the tokens that the decoders take as input. Unknown ids are left out."""
        token_of, normalized = self._lexicon.token_of, self._compiled.normalized_tokens
        hidden = self._lexicon.special_ids if skip_special else frozenset()
        found = (normalized.get(n, token_of(n)) for n in map(int, ids) if n not in hidden)
        return [token for token in found if token is not None]

    def new_chain(self) -> DecoderChain:
        """The decoders at the start of a text."""
        from bitmill.tokenizer.decoding.incremental import DecoderChain

        spec = self._lexicon.spec
        return DecoderChain(spec.decoders, self._denormalize if spec.denormalizers else None)

    @property
    def is_tabulated(self) -> bool:
        """Whether the table's bytes are right for all of a text but its start."""
        return self._compiled.decoding is not Decoding.TOKENS

    def _by_tokens(self, ids: _Ids, skip_special: bool) -> str:
        from bitmill.tokenizer.decoding.rules import run_decoders

        spec = self._lexicon.spec
        text = "".join(run_decoders(spec.decoders, self.to_tokens(ids, skip_special)))
        return self._denormalize(text) if spec.denormalizers else text

    @cached_property
    def _denormalize(self) -> Callable[[str], str]:
        return self._make_denormalizer()


def as_ids(ids: Any) -> _Ids:
    """Convert ids to a list or an int64 array, the two forms that the native decoder reads."""
    if isinstance(ids, list):
        return ids
    if isinstance(ids, str | bytes | bytearray | Mapping) or not isinstance(ids, Iterable):
        raise TypeError(f"ids must be a sequence of ints, not {type(ids).__name__}")
    if not hasattr(ids, "__array__"):
        return list(ids)
    array = np.asarray(ids)
    if array.ndim != 1:
        raise TypeError(
            f"ids must have one dimension, not {array.ndim}; for rows, use decode_batch"
        )
    if array.dtype.kind in "iu" and np.can_cast(array.dtype, np.int64):
        return np.ascontiguousarray(array, np.int64)
    return list(array.tolist())
