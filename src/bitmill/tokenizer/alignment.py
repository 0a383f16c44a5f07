"""Tokens with their places in the text, before any template (aligner.h)."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitmill import _native
from bitmill.image import Image, Tables
from bitmill.tokenizer.compiler.model import NO_ID, byte_entries
from bitmill.tokenizer.spec import (
    ByteBpe,
    CharBpe,
    LongestMatch,
    Missing,
    Model,
    ScoredBpe,
    Spec,
    Unigram,
    WordLevel,
    WordPiece,
)

I64 = NDArray[np.int64]
Text = str | bytes

# The values of `sizes` that are no size.
_ONE_UNIT, _WHOLE_PIECE, _UNKNOWN_RUN, _BYTE_OF_RUN, _LONG = range(251, 256)


class Aligned(NamedTuple):
    """Of several texts, end to end."""

    ids: NDArray[np.uint32]
    offsets: I64  # n x 2, in characters
    words: I64
    ends: I64  # of each text's tokens


class Aligner:
    def __init__(self, encoder: _native.Encoder, spec: Spec, space: str) -> None:
        self._encoder, self._spec = encoder, spec
        image = Image()
        image.add(_tables(spec, space))
        self._native = _native.Aligner(encoder, image.arrays)

    def one(self, text: Text, parse: bool | None, finds_added_tokens: bool = True) -> Aligned:
        ids, offsets, words, ends = self._native.align(
            text, self._parses(parse), finds_added_tokens
        )
        return Aligned(ids, offsets.reshape(-1, 2), words, ends)

    def many(self, texts: tuple[Text, ...], parse: bool | None, threads: int) -> Aligned:
        ids, offsets, words, ends = self._native.align_batch(texts, self._parses(parse), threads)
        return Aligned(ids, offsets.reshape(-1, 2), words, ends)

    def _parses(self, parse: bool | None) -> bool:
        return self._spec.parses_special_tokens if parse is None else parse

    def spaces(self, aligned: Aligned, texts: Sequence[Text]) -> I64:
        """n x 2: how many each token begins and ends with."""
        spaces = self._spaces.take(aligned.ids, axis=0)
        for at in np.flatnonzero(spaces[:, 0] < 0).tolist():  # it may have stripped some
            text = texts[int(np.searchsorted(aligned.ends, at, side="right"))]
            text = text if isinstance(text, str) else text.decode(errors="replace")
            spaces[at] = _spaces_around(text[slice(*aligned.offsets[at])])
        return spaces

    @cached_property
    def _spaces(self) -> I64:
        vocabulary = self._spec.model.vocabulary
        spaces = np.zeros((self._spec.vocab_size, 2), np.int64)
        spaces[vocabulary.ids] = list(map(_spaces_around, vocabulary.tokens())) or 0
        for token in self._spec.added_tokens:
            spaces[token.id] = -1 if token.lstrip or token.rstrip else _spaces_around(token.text)
        return spaces


def trimmed(offsets: I64, spaces: I64, is_first: NDArray[np.bool_], trims: Sequence[bool]) -> I64:
    """Each of `trims` takes the spaces off. If true, it spares one that begins a text."""
    (begins, ends), (leading, trailing) = offsets.T, spaces.T
    for spares in trims:
        spared = (leading == 1) & (is_first | (begins == 0)) if spares else False
        begins = np.minimum(begins + leading - spared, ends)
        ends = np.where(ends >= trailing, np.maximum(ends - trailing, begins), ends)
    return np.stack([begins, ends], axis=1)


def _spaces_around(token: str) -> tuple[int, int]:
    token = token.replace("Ġ", " ")
    return len(token) - len(token.lstrip()), len(token) - len(token.rstrip())


def _tables(spec: Spec, space: str) -> Tables:
    model, vocabulary = spec.model, spec.model.vocabulary
    order = np.argsort(vocabulary.ids)
    data, lengths = vocabulary.data, vocabulary.sizes.astype(np.int64)
    if space != " ":  # the text has spaces where the vocabulary has this character
        entries = [entry.replace(space.encode(), b" ") for entry in vocabulary]
        data = np.frombuffer(b"".join(entries), np.uint8)
        lengths = np.array(list(map(len, entries)))
    firsts = (lengths.cumsum() - lengths)[order]
    lengths = lengths[order]
    spellings = data[(firsts - lengths.cumsum() + lengths).repeat(lengths) + np.arange(len(data))]
    by_id = np.zeros(spec.vocab_size, np.int64)
    by_id[vocabulary.ids[order]] = lengths

    sizes = np.where(by_id < _ONE_UNIT, by_id, _LONG).astype(np.uint8)
    if getattr(model, "byte_fallback", False):
        entries_of_bytes = byte_entries(vocabulary)
        shares_run = isinstance(model, Unigram) and not model.single_precision
        ids = vocabulary.ids[entries_of_bytes[entries_of_bytes != NO_ID]]
        sizes[ids] = _BYTE_OF_RUN if shares_run else 1
    if (kind := unknown_kind(model)) and model.unknown_id is not None:
        sizes[model.unknown_id : model.unknown_id + 1] = kind

    affixes = {"word_prefix": "", "part_prefix": "", "suffix": ""}
    if isinstance(model, WordPiece):
        affixes |= {"word_prefix": model.word_prefix, "part_prefix": model.part_prefix}
    elif isinstance(model, CharBpe):
        affixes |= {"part_prefix": model.prefix, "suffix": model.suffix}
    return {
        "sizes": sizes,
        "spellings": spellings,
        "starts": np.concatenate([[0], by_id.cumsum()]).astype(np.uint32),
        **{name: len(affix.encode()) for name, affix in affixes.items()},
        "unit_is_byte": isinstance(model, ByteBpe | LongestMatch),
        "has_seams_in_words": isinstance(model, CharBpe | ScoredBpe | LongestMatch),
    }


def unknown_kind(model: Model) -> int | None:
    """What the unknown token stands for, if the model makes any."""
    match model:
        case WordPiece() | WordLevel():
            return _WHOLE_PIECE
        case ByteBpe(missing=missing) | CharBpe(missing=missing):
            return {Missing.UNKNOWN: _ONE_UNIT, Missing.FUSED_UNKNOWN: _UNKNOWN_RUN}.get(missing)
        case ScoredBpe() | Unigram():
            return _UNKNOWN_RUN
        case LongestMatch():
            return _ONE_UNIT
