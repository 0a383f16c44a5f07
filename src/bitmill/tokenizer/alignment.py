"""Tokens with their places in the text, before any template (aligner.h)."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitmill import _native
from bitmill.tokenizer.compiled import Compiled
from bitmill.tokenizer.lexicon import Lexicon

if TYPE_CHECKING:
    from bitmill.tokenizer.spec import Spec

I64 = NDArray[np.int64]
Text = str | bytes

# What trimming removes: whitespace, and the space of the byte-level alphabet.
SPACES = (
    "Ġ \t\n\v\f\r\x1c\x1d\x1e\x1f\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000"
    "\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
)


class Aligned(NamedTuple):
    """The tokens of several texts, end to end."""

    ids: NDArray[np.uint32]
    offsets: I64  # n x 2, in characters
    words: I64
    ends: I64  # where each text's tokens end


class Aligner:
    def __init__(self, encoder: _native.Encoder, compiled: Compiled, lexicon: Lexicon) -> None:
        self._compiled, self._lexicon = compiled, lexicon
        self._native = _native.Aligner(encoder)

    def final_offsets(self, aligned: Aligned, text: Text) -> I64:
        """Return the offsets of one text, trimmed as the model's post-processor trims them."""
        if not (trims := self._compiled.trims):
            return aligned.offsets
        is_first = np.arange(len(aligned.ids)) == 0
        return trimmed(aligned.offsets, self.spaces(aligned, [text]), is_first, trims)

    def one(self, text: Text, parse: bool | None, finds_added_tokens: bool = True) -> Aligned:
        ids, offsets, words, ends = self._native.align(
            text, self._parses(parse), finds_added_tokens
        )
        return Aligned(ids, offsets.reshape(-1, 2), words, ends)

    def many(self, texts: tuple[Text, ...], parse: bool | None, threads: int) -> Aligned:
        ids, offsets, words, ends = self._native.align_batch(texts, self._parses(parse), threads)
        return Aligned(ids, offsets.reshape(-1, 2), words, ends)

    def _parses(self, parse: bool | None) -> bool:
        return self._compiled.parses_special_tokens if parse is None else parse

    def spaces(self, aligned: Aligned, texts: Sequence[Text]) -> I64:
        """Count the leading and the trailing spaces of each token, as an n x 2 array."""
        spaces = self._spaces.take(aligned.ids, axis=0)
        stripping = np.flatnonzero(spaces[:, 0] < 0)  # these may have taken spaces from the text
        owners = np.searchsorted(aligned.ends, stripping, side="right").tolist()
        decoded = {owner: _as_str(texts[owner]) for owner in set(owners)}
        for at, owner in zip(stripping.tolist(), owners, strict=True):
            spaces[at] = _spaces_around(decoded[owner][slice(*aligned.offsets[at])])
        return spaces

    @cached_property
    def _spaces(self) -> I64:
        return spaces_by_id(self._lexicon.spec)


def spaces_by_id(spec: "Spec") -> I64:
    """Each token's leading and trailing spaces, or -1 if it may take spaces from the text."""
    vocabulary = spec.model.vocabulary
    spaces = np.zeros((spec.vocab_size, 2), np.int64)
    spaces[vocabulary.ids] = list(map(_spaces_around, vocabulary.tokens())) or 0
    for token in spec.added_tokens:
        spaces[token.id] = -1 if token.lstrip or token.rstrip else _spaces_around(token.text)
    return spaces


def trimmed(offsets: I64, spaces: I64, is_first: NDArray[np.bool_], trims: Sequence[bool]) -> I64:
    """Remove each token's leading and trailing spaces from its offsets, once for each of `trims`.

    A trim that is true keeps a single space at the start of a text.
    """
    (begins, ends), (leading, trailing) = offsets.T, spaces.T
    for spares in trims:
        spared = (leading == 1) & (is_first | (begins == 0)) if spares else False
        begins = np.minimum(begins + leading - spared, ends)
        ends = np.where(ends >= trailing, np.maximum(ends - trailing, begins), ends)
    return np.stack([begins, ends], axis=1)


def _as_str(text: Text) -> str:
    return text if isinstance(text, str) else text.decode(errors="replace")


def _spaces_around(token: str) -> tuple[int, int]:
    return len(token) - len(token.lstrip(SPACES)), len(token) - len(token.rstrip(SPACES))
