"""What each way of scoring costs for one tree of this model (forest/costs.h).

The figures are nanoseconds, fitted to `python -m bench.forest ways` on AVX2. Only their ratios
matter, and they affect speed but never scores.
"""

import math

import numpy as np

from bitmill.forest.compiler.layout import Layout
from bitmill.forest.compiler.rank_tables import Ranks
from bitmill.image.tables import Tables

_LONE_LEVEL = 3.2  # a level of one row's descent, whose nodes are seldom in the nearest cache
_LEVEL = 2.1  # a level of a row's descent within a block
_FETCH = 17.0  # for each level, to bring the tree's nodes into the cache for a block
_BYTE_STEP, _WORD_STEP = 0.4, 1.2  # a split, applied to 32 rows
_VISIT = 6.0  # a node, while pruning
_ADDITION = 0.4

_MOST_STEPS = 255
_LARGEST_BYTE = 255
_BLOCK_BYTES = 8 * 2**20


def cost_tables(layout: Layout, ranks: Ranks, leaf_width: int) -> Tables:
    splits = sum(ranks.split_counts)
    sizes = np.diff(layout.roots, append=len(layout.order)) // 2
    places, bounds = ranks.tests.T
    in_bytes = np.count_nonzero(
        (places > 0) & (places < ranks.numeric_end << 5) & (bounds < _LARGEST_BYTE)
    )
    step = _WORD_STEP + (_BYTE_STEP - _WORD_STEP) * in_bytes / max(splits, 1)

    levels, addition = layout.mean_depth + 1, _ADDITION * leaf_width
    descent = _LEVEL * levels + addition
    sweeps = np.where(sizes > _MOST_STEPS, 32 * descent, (sizes + 2) * step)
    return {
        "shares": np.array(ranks.split_counts) / max(splits, 1),
        "levels": math.log2(1 + splits / max(len(sizes), 1)),
        "lone_row": _LONE_LEVEL * levels + addition,
        "descent": descent,
        "block": _FETCH * levels,
        "sweep": float(sweeps.sum()) / max(len(sizes), 1),
        "step": float(step),
        "visit": _VISIT,
        "addition": addition,
    }


def block_rows(slot_count: int) -> int:
    """Choose the number of rows in a block, whose scratch has a word for each slot and row."""
    return next((rows for rows in (256, 128, 64) if 4 * rows * slot_count <= _BLOCK_BYTES), 32)
