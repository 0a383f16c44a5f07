"""Finds the pairs of characters that a vocabulary entry can span (model/cuts.h)."""

from enum import IntEnum

import numpy as np

from bitmill import _native
from bitmill.image.tables import Tables
from bitmill.tokenizer.compiler.seams import ModelCuts
from bitmill.tokenizer.compiler.tables import bit_table, byte_set, flag_table
from bitmill.tokenizer.unicode.charset import ANY, CharSet
from bitmill.tokenizer.vocabulary import Vocabulary

_MULTIPLIER = 0x9E3779B97F4A7C15
_LEAST_HASH_BITS, _MOST_HASH_BITS = 19, 22

# Text of any script has one of these every so often, and few entries continue across them.
_SEAM_MARKERS = " \n▁。，"


class Scope(IntEnum):
    NOWHERE = 0
    WIDE_CHARACTERS = 1
    EVERYWHERE = 2


NO_CUTS: Tables = {"scope": Scope.NOWHERE}


def cut_tables(vocabulary: Vocabulary, scope: Scope, known: CharSet | None = None) -> Tables:
    """Build the tables of safe cuts.

    Every entry counts, reachable or not, so a pre-token that is an entry is never cut. If the model
    fuses a run of unknown characters into one token, pass the `known` characters.
    """
    only_wide = scope is Scope.WIDE_CHARACTERS
    whole, partial, joined_ascii = _native.find_joints(
        vocabulary.data,
        vocabulary.starts,
        only_wide,
        _MULTIPLIER,
        _LEAST_HASH_BITS,
        _MOST_HASH_BITS,
    )
    can_cut_before = (ANY if known is None else known).holds
    known_ascii = bit_table(np.tile(can_cut_before(np.arange(128)), 128))
    doubtful = {*_bytes_before(vocabulary, " "), *_bytes_before(vocabulary, "▁")}
    both_known = can_cut_before([ord(" "), ord("▁")]).all()
    return {
        "scope": scope,
        "multiplier": _MULTIPLIER,
        "whole": whole,
        "partial": partial if partial.any() else np.zeros(0, np.uint64),
        "ascii": known_ascii & ~joined_ascii,
        "letters": byte_set(byte for byte in range(128) if chr(byte).isalpha()),
        "before_space": byte_set(doubtful if both_known else range(256)),
        "known": {} if known is None else flag_table({1: known}),
    }


def model_cuts(vocabulary: Vocabulary, known: CharSet | None = None) -> ModelCuts:
    """The safe cuts that can serve as seams."""
    joined = np.zeros((256, 256), bool)
    for marker in _SEAM_MARKERS:
        # The last byte of a wider character gives only six bits of its code.
        lasts = np.array(_bytes_before(vocabulary, marker), np.int64)
        joined[lasts[lasts < 0x80], ord(marker) & 0xFF] = True
        joined.reshape(4, 64, 256)[:, lasts[lasts >= 0x80] & 0x3F, ord(marker) & 0xFF] = True
    return ModelCuts(CharSet.of(_SEAM_MARKERS) & (ANY if known is None else known), joined)


def _bytes_before(vocabulary: Vocabulary, char: str) -> list[int]:
    """The bytes after which some entry has the character, or ends with a part of it."""
    data, starts = vocabulary.data, vocabulary.starts
    opens = np.append(data == char.encode()[0], False)
    opens[starts] = False
    at = np.flatnonzero(opens)
    fits, ends = np.ones(len(at), bool), starts[np.searchsorted(starts, at, side="right")]
    for offset, byte in enumerate(char.encode()):
        fits &= (at + offset >= ends) | (data[np.minimum(at + offset, len(data) - 1)] == byte)
    return sorted(set(data[at[fits] - 1].tolist()))
