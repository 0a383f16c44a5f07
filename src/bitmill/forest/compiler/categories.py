"""Plans one feature's category sets: their chains, and the words that those are packed into."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitmill import _native
from bitmill.forest.spec import U32, Trees

_MISSING, _FIRST_ID = 1, 2  # codes, as in forest/rank_tables.h
_CHAIN_ATTEMPTS = 128
_WORD_BITS = 32


class CategoryPlan(NamedTuple):
    ids: U32
    defaults: U32  # by slot
    counts: U32  # the number of exceptions of each code
    # The test of each set.
    slots: U32
    shifts: U32
    bounds: U32
    # The distinct sets, in the order of their slots, with the lowest bit of each one's rank.
    sets: _native.CategorySets
    distinct: U32
    units: U32

    def write(self, starts: U32, slots: NDArray[Any], words: U32) -> None:
        """Write each code's exceptions into the model's arrays, from `starts[code]` on."""
        self.sets.write_exceptions(
            self.distinct,
            self.slots[self.distinct],
            self.units,
            self.defaults,
            starts,
            slots,
            words,
        )


def plan_categories(
    trees: Trees, numbers: U32, has_missing: NDArray[np.bool_], *, packing: bool
) -> CategoryPlan:
    """Plan the Spec's category sets that have these `numbers`."""
    ids, sets = _coded(trees, numbers, has_missing)
    found, ranks = sets.chains(_CHAIN_ATTEMPTS if packing else 0)

    # Chains that neighbouring trees use become neighbours too.
    _, first_uses, inverse = np.unique(found, return_index=True, return_inverse=True)
    chains = first_uses.argsort().argsort()[inverse]
    lengths = np.zeros(len(first_uses), np.uint32)
    np.maximum.at(lengths, chains, ranks + 1)
    widths = np.frexp(lengths)[1].astype(np.uint32)  # a code in no set has the length as its rank
    slots, offsets = _packed(widths if packing else np.full_like(widths, _WORD_BITS))
    defaults = np.zeros(slots[-1] + 1, np.uint32)
    np.add.at(defaults, slots, lengths << offsets)

    distinct = np.unique(chains << 32 | ranks, return_index=True)[1].astype(np.uint32)
    slots, offsets = slots[chains], offsets[chains]
    # A word holds the ranks of several chains. A test shifts its own rank to the top, and compares
    # the result with a bound that has ones in all of the lower bits:
    #
    #   word    | later chains | rank: `width` bits | earlier chains: `offset` bits |
    #   bound   | the set's rank: `width` bits | 1 1 1 ... 1: `below` bits          |
    below = _WORD_BITS - widths[chains]  # the bits under a rank that has been shifted to the top
    return CategoryPlan(
        ids,
        defaults,
        counts=sets.count_exceptions(distinct, slots[distinct]),
        slots=slots,
        shifts=below - offsets,
        bounds=((ranks + 1) << below) - 1,
        sets=sets,
        distinct=distinct,
        units=np.uint32(1) << offsets[distinct],
    )


def _coded(
    trees: Trees, numbers: U32, has_missing: NDArray[np.bool_]
) -> tuple[U32, _native.CategorySets]:
    firsts = trees.set_starts[numbers].astype(np.intp)
    sizes = trees.set_starts[numbers + 1] - firsts
    ends = sizes.cumsum()
    members = trees.members[(firsts - ends + sizes).repeat(sizes) + np.arange(ends[-1])]
    ids, positions = np.unique(members, return_inverse=True)
    codes = np.insert((positions + _FIRST_ID).astype(np.uint32), ends[has_missing], _MISSING)
    starts = np.concatenate([[0], ends + has_missing.cumsum()]).astype(np.uint32)
    return ids, _native.CategorySets(starts, codes, len(ids) + _FIRST_ID)


def _packed(widths: U32) -> tuple[U32, U32]:
    """Pack fields of these widths into words. Return the slot and the lowest bit of each."""
    positions, at = [], 0
    for width in widths.tolist():
        if at % _WORD_BITS + width > _WORD_BITS:
            at += -at % _WORD_BITS
        positions.append(at)
        at += width
    slots, offsets = np.divmod(np.array(positions), _WORD_BITS)
    return slots.astype(np.uint32), offsets.astype(np.uint32)
