"""Compiles Unigram (unigram/unigram.cpp)."""

import math

import numpy as np

from bitmill.errors import FormatError, UnsupportedError
from bitmill.image.tables import Image, Tables
from bitmill.tokenizer.compiler.cuts import Scope, cut_tables
from bitmill.tokenizer.compiler.fold import encoded_fold
from bitmill.tokenizer.compiler.model import (
    NO_ID,
    CompiledModel,
    Family,
    byte_entries,
    character_counts,
    id_or_none,
    longest_entry,
)
from bitmill.tokenizer.compiler.trie import entry_trie
from bitmill.tokenizer.spec import Unigram
from bitmill.tokenizer.unicode.charset import CharSet

MAX_SCORE = 1e25  # so that no sum of scores overflows
_RESTART_ABOVE = 100_000.0  # where sentencepiece starts its running score again from 0
_MAX_TOKENS = 2**31  # in one pre-token


def compile_unigram(model: Unigram, image: Image) -> CompiledModel:
    vocabulary = model.vocabulary
    if not len(model.scores) == len(model.usable) == len(vocabulary):
        raise FormatError("the scores do not fit the vocabulary")
    largest = float(np.abs(model.scores[model.usable]).max(initial=abs(model.unknown_score)))
    if not largest <= MAX_SCORE:
        raise UnsupportedError(
            f"a score that is not a number within ±{MAX_SCORE:g} is not supported"
        )
    precision = np.float32 if model.single_precision else np.float64

    # No running score is larger than `bound`, so no addition errs by more than half its spacing.
    within_entry = largest * (longest_entry(vocabulary) + 1)
    restart_above = _RESTART_ABOVE if model.single_precision else math.inf
    bound = min(restart_above + 2 * within_entry, largest * _MAX_TOKENS)

    usable = np.flatnonzero(model.usable)
    byte_ids = byte_entries(vocabulary) if model.byte_fallback else np.full(256, NO_ID, np.uint32)
    stand_ins = byte_ids[byte_ids != NO_ID]
    tables: Tables = {
        "family": Family.UNIGRAM,
        "single_precision": model.single_precision,
        "scores": np.where(model.usable, model.scores, 0).astype(precision),
        "entries": entry_trie(vocabulary, usable, usable, image),
        "longest_entry": longest_entry(vocabulary),
        "byte_ids": byte_ids,
        "first_stand_in": int(stand_ins.min(initial=NO_ID)),
        "last_stand_in": int(stand_ins.max(initial=0)),
        "unknown_id": id_or_none(model.unknown_id),
        "unknown_score": float(model.unknown_score),
        "rounding": 2 * float(np.spacing(precision(bound))),
        "restart_above": restart_above,
        "steady_below": restart_above - within_entry,
    }
    likeliest = usable[np.argsort(-model.scores[usable], kind="stable")]
    cuts = cut_tables(vocabulary, Scope.EVERYWHERE, _never_unknown(model))
    return CompiledModel("Unigram", tables, encoded_fold(vocabulary, likeliest, tables), cuts)


def _never_unknown(model: Unigram) -> CharSet:
    """Return the characters that never encode to the unknown token.

    The unknown token may be a usable entry too, and then fuses like any unknown character.
    """
    vocabulary = model.vocabulary
    singles = np.repeat(model.usable & (character_counts(vocabulary) == 1), vocabulary.sizes)
    known = set(vocabulary.data[singles].tobytes().decode(errors="ignore"))
    if model.unknown_id is not None and model.usable[model.unknown_id :][:1].any():
        known.discard(vocabulary.token(model.unknown_id)[:1])
    return CharSet.of(known)
