"""Finds the pairs of characters that a vocabulary entry can span (model/cuts.h)."""

import string
from enum import IntEnum

import numpy as np

from bitmill.image import Tables
from bitmill.tokenizer.compiler.seams import ModelCuts
from bitmill.tokenizer.compiler.tables import bit_table, byte_set, flag_table
from bitmill.tokenizer.unicode.charset import ANY, CharSet
from bitmill.tokenizer.vocabulary import Vocabulary

_MULTIPLIER = 0x9E3779B97F4A7C15
_LEAST_HASH_BITS, _MOST_HASH_BITS = 19, 22

# Text of any script has one of these every so often, and few entries go on over them.
_SEAM_MARKERS = " \n▁。，"


class Scope(IntEnum):
    NOWHERE = 0
    WIDE_CHARACTERS = 1
    EVERYWHERE = 2


NO_CUTS: Tables = {"scope": Scope.NOWHERE}


def cut_tables(vocabulary: Vocabulary, scope: Scope, known: CharSet | None = None) -> Tables:
    """Every entry counts, reachable or not, so a pre-token that is an entry is never cut.

    Give the characters that are `known` if a run of unknown ones is one token.
    """
    data = np.concatenate([vocabulary.data, np.zeros(8, np.uint8)])
    firsts = np.flatnonzero(vocabulary.data >> 6 != 0b10)
    previous = np.concatenate([[-1], firsts[:-1]])
    if scope is Scope.WIDE_CHARACTERS:
        wide = (data[firsts] >> 4 == 0xE) & (data[firsts - 1] >> 6 == 0b10)
        firsts, previous = firsts[wide], previous[wide]
    entries = np.repeat(np.arange(len(vocabulary), dtype=np.uint32), vocabulary.sizes)[firsts]
    inside = firsts > vocabulary.starts[entries]
    at, previous, entries = firsts[inside], previous[inside], entries[inside]

    left, after = at - previous, vocabulary.starts[entries + 1] - at
    right = 1 + np.searchsorted([0xC0, 0xE0, 0xF0], data[at], side="right")
    holds_both = (previous >= vocabulary.starts[entries]) & (after >= right) & (left <= 4)
    eights = np.ndarray(len(data) - 7, "<u8", data, strides=(1,))
    keys = eights[previous[holds_both]] << (64 - 8 * (left + right)[holds_both]).astype(np.uint64)
    bits = min(max(len(keys).bit_length() + 2, _LEAST_HASH_BITS), _MOST_HASH_BITS)
    whole = np.zeros(1 << bits, bool)
    whole[keys * np.uint64(_MULTIPLIER) >> np.uint64(64 - bits)] = True

    partial = np.zeros((64, 16, 64), bool)
    has_second = (after > 1) & (right > 1)
    some = at[~holds_both & has_second]
    partial[data[some - 1] & 0x3F, data[some] & 0x0F, data[some + 1] & 0x3F] = True
    some = at[~holds_both & ~has_second]
    partial[data[some - 1] & 0x3F, data[some] & 0x0F] = True

    can_cut_before = (ANY if known is None else known).holds
    narrow = at[(data[at - 1] | data[at]) < 0x80]
    parts_ascii = np.tile(can_cut_before(np.arange(128)), (128, 1))
    parts_ascii[data[narrow - 1], data[narrow]] = False
    doubtful = {*_bytes_before(vocabulary, " "), *_bytes_before(vocabulary, "▁")}
    both_known = can_cut_before([ord(" "), ord("▁")]).all()
    return {
        "scope": scope,
        "multiplier": _MULTIPLIER,
        "whole": bit_table(whole),
        "partial": bit_table(partial) if partial.any() else np.zeros(0, np.uint64),
        "ascii": bit_table(parts_ascii),
        "letters": byte_set(string.ascii_letters.encode()),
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
    data = vocabulary.data
    at = np.flatnonzero(data == char.encode()[0])
    entries = np.searchsorted(vocabulary.starts, at, side="right") - 1
    fits, ends = at > vocabulary.starts[entries], vocabulary.starts[entries + 1]
    for offset, byte in enumerate(char.encode()):
        fits &= (at + offset >= ends) | (data[np.minimum(at + offset, len(data) - 1)] == byte)
    return sorted(set(data[at[fits] - 1].tolist()))
