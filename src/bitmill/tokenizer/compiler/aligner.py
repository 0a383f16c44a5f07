"""How much of the text each token covers (aligner.h)."""

import numpy as np
from numpy.typing import NDArray

from bitmill.image import Tables
from bitmill.tokenizer.compiler.model import NO_ID, byte_entries
from bitmill.tokenizer.spec import (
    ByteBpe,
    CharBpe,
    LongestMatch,
    Missing,
    Model,
    ScoredBpe,
    Unigram,
    WordLevel,
    WordPiece,
)
from bitmill.tokenizer.vocabulary import U8, Vocabulary

# The values of `sizes` that are no size.
_ONE_UNIT, _WHOLE_PIECE, _UNKNOWN_RUN, _BYTE_OF_RUN, _LONG = range(251, 256)


def compile_aligner(model: Model, vocab_size: int, space: str) -> Tables:
    vocabulary = model.vocabulary
    data, starts = _as_in_text(vocabulary, space)
    lengths, firsts = np.zeros((2, vocab_size), np.int64)
    lengths[vocabulary.ids], firsts[vocabulary.ids] = np.diff(starts), starts[:-1]

    sizes = np.where(lengths < _ONE_UNIT, lengths, _LONG).astype(np.uint8)
    if getattr(model, "byte_fallback", False):
        entries_of_bytes = byte_entries(vocabulary)
        shares_run = isinstance(model, Unigram) and not model.single_precision
        ids = vocabulary.ids[entries_of_bytes[entries_of_bytes != NO_ID]]
        sizes[ids] = _BYTE_OF_RUN if shares_run else 1
    if (kind := unknown_kind(model)) and model.unknown_id is not None:
        sizes[model.unknown_id : model.unknown_id + 1] = kind

    if isinstance(model, ByteBpe) and np.count_nonzero((lengths == 1)[_of_bytes(model)]) == 256:
        lengths[sizes != _LONG] = 0  # every byte has a token, so sizes tell all
    ends = lengths.cumsum()
    spellings = data[(firsts - ends + lengths).repeat(lengths) + np.arange(lengths.sum())]

    affixes = {"word_prefix": "", "part_prefix": "", "suffix": ""}
    if isinstance(model, WordPiece):
        affixes |= {"word_prefix": model.word_prefix, "part_prefix": model.part_prefix}
    elif isinstance(model, CharBpe):
        affixes |= {"part_prefix": model.prefix, "suffix": model.suffix}
    return {
        "sizes": sizes,
        "spellings": spellings,
        "starts": np.append(0, ends).astype(np.uint32),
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


def _of_bytes(model: ByteBpe) -> NDArray[np.uint32]:
    return model.vocabulary.ids[~model.vocabulary.literal]


def _as_in_text(vocabulary: Vocabulary, space: str) -> tuple[U8, NDArray[np.int64]]:
    """The entries and their starts. The text has spaces where the vocabulary has `space`."""
    data, starts = vocabulary.data, vocabulary.starts.astype(np.int64)
    if space == " ":
        return data, starts
    first, *others = space.encode()
    places = np.flatnonzero(data[: len(data) - len(others)] == first)
    for offset, byte in enumerate(others, 1):
        places = places[data[places + offset] == byte]
    replaced = np.frombuffer(data.tobytes().replace(space.encode(), b" "), np.uint8)
    return replaced, starts - len(others) * places.searchsorted(starts)
