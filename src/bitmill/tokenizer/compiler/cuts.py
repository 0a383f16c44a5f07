"""Finds the pairs of three-byte characters that a vocabulary entry can span (model/cuts.h)."""

import numpy as np

from bitmill.image import Tables
from bitmill.tokenizer.compiler.tables import bit_table
from bitmill.tokenizer.spec import Vocabulary
from bitmill.tokenizer.unicode.charset import Mask

_HASH_BITS = 19
_MULTIPLIER = 0x9E3779B97F4A7C15


def cut_tables(vocabulary: Vocabulary, missing_bytes: Mask) -> Tables:
    """Every entry counts, reachable or not, so a pre-token that is an entry is never cut."""
    if missing_bytes[0x80:0xC0].any() or missing_bytes[0xE0:0xF0].any():
        return {}  # dropping a byte makes neighbours of characters that the text keeps apart

    data = vocabulary.array
    leads = 1 + np.flatnonzero((data[1:] >> 4 == 0xE) & (data[:-1] >> 6 == 0b10))
    entries = np.searchsorted(vocabulary.starts, leads, side="right") - 1
    before, after = leads - vocabulary.starts[entries], vocabulary.starts[entries + 1] - leads

    whole = np.zeros(1 << _HASH_BITS, bool)
    holds_both = (before >= 3) & (after >= 3)
    six_bytes = np.zeros((holds_both.sum(), 8), np.uint8)
    six_bytes[:, 2:] = data[leads[holds_both, None] + np.arange(-3, 3)]
    whole[six_bytes.view(np.uint64) * np.uint64(_MULTIPLIER) >> np.uint64(64 - _HASH_BITS)] = True

    partial = np.zeros((64, 16, 64), bool)
    at = leads[~holds_both & (before > 0) & (after > 1)]
    partial[data[at - 1] & 0x3F, data[at] & 0x0F, data[at + 1] & 0x3F] = True
    at = leads[(before > 0) & (after == 1)]
    partial[data[at - 1] & 0x3F, data[at] & 0x0F] = True

    return {"multiplier": _MULTIPLIER, "whole": bit_table(whole), "partial": bit_table(partial)}
