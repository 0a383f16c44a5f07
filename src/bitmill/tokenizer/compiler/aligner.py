"""Compiles the tables that say how much of the text each token covers (aligner.h)."""

import numpy as np
from numpy.typing import NDArray

from bitmill.image.tables import Tables
from bitmill.tokenizer.compiler.model import NO_ID, byte_entries, with_spaces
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

# Values in `sizes` that have a special meaning, and are not a size in bytes.
_ONE_UNIT, _WHOLE_PIECE, _UNKNOWN_RUN, _BYTE_OF_RUN, _LONG = range(251, 256)


def compile_aligner(model: Model, vocab_size: int, space: str) -> Tables:
    vocabulary = model.vocabulary
    in_text = vocabulary if space == " " else with_spaces(vocabulary, space)[0]
    data, starts = in_text.data, in_text.starts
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
        lengths[sizes != _LONG] = 0  # every byte has a token, so the sizes are enough
    ends = lengths.cumsum()
    shifts = firsts - ends + lengths
    spellings = data[: lengths.sum()]
    if shifts[lengths > 0].any():  # the entries are not in the order of their ids
        spellings = data[shifts.repeat(lengths) + np.arange(len(spellings))]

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
