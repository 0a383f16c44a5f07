"""Turns each split into a test of one word, and builds the rank tables (forest/rank_tables.h)."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitmill.errors import LimitError, option
from bitmill.forest.compiler.categories import CategoryPlan, plan_categories
from bitmill.forest.compiler.layout import Indices
from bitmill.forest.spec import U32, Flag, Trees
from bitmill.image.tables import Tables

NARROW_SLOTS = 2**16  # a feature with at most this many slots can number them in 16 bits
MAX_SLOTS = 2**27
MAX_EXCEPTIONS = 2**32 - 1

_CATEGORICAL, _MISSING_RANGE = 1 << 31, 1  # bits of an input's key; see `_by_input`


class Input(NamedTuple):
    column: int
    is_categorical: bool
    has_missing_range: bool
    first_slot: int
    slot_count: int
    first_key: int
    key_count: int
    first_code: int = 0


class Ranks(NamedTuple):
    tables: Tables
    tests: U32  # for each node of the Spec: `slot << 5 | shift`, and the bound
    slot_count: int


def compile_ranks(trees: Trees, splits: Indices, max_bytes: int, *, packing: bool) -> Ranks:
    """Build the rank tables, and the test of each split.

    Every feature is planned before any exception is written. The size of the tables and the width
    of the slots are thus known in advance, and nothing is ever copied.
    """
    tests = np.zeros((len(trees.flags), 2), np.uint32)
    set_numbers = trees.has(Flag.CATEGORICAL).cumsum(dtype=np.uint32) - np.uint32(1)
    inputs = []
    thresholds: list[NDArray[np.float64]] = []
    plans: list[CategoryPlan] = []
    size = _Size()
    for key, nodes in _by_input(trees, splits):
        column, has_range = (key & ~_CATEGORICAL) >> 1, bool(key & _MISSING_RANGE)
        missing_left = trees.flags[nodes] & np.uint8(Flag.MISSING_LEFT) != 0
        if key & _CATEGORICAL:
            plan = plan_categories(trees, set_numbers[nodes], missing_left, packing=packing)
            keys = (size.ids, len(plan.ids), size.codes)
            inputs.append(Input(column, True, has_range, size.slots, len(plan.defaults), *keys))
            slots, shifts, bounds = plan.slots, plan.shifts, plan.bounds
            plans.append(plan)
            size.add_categories(plan)
        else:
            distinct, bounds = _numeric_bounds(trees.thresholds[nodes])
            inputs.append(
                Input(column, False, has_range, size.slots, 2, size.thresholds, len(distinct))
            )
            slots, shifts = (~missing_left).astype(np.uint32), np.zeros(1, np.uint32)
            thresholds.append(distinct)
            size.add_numeric(len(distinct))
        size.check(max_bytes)
        # The first word of a test:  | slot: bits 31 to 5 | shift: bits 4 to 0 |
        tests[nodes] = np.stack([(slots + inputs[-1].first_slot) << 5 | shifts, bounds], axis=1)
    size.check(max_bytes)

    starts = np.concatenate([[0], *(plan.counts for plan in plans)]).cumsum().astype(np.uint32)
    exception_slots = np.empty(size.exceptions, np.uint32 if size.is_wide else np.uint16)
    exception_words = np.empty(size.exceptions, np.uint32)
    for plan, each in zip(plans, inputs[len(thresholds) :], strict=True):
        plan.write(starts[each.first_code :][: len(plan.counts)], exception_slots, exception_words)

    numeric_end = 1 + 2 * len(thresholds)
    tables: Tables = {
        "inputs": np.array(inputs, np.uint32),
        "thresholds": np.concatenate([np.zeros(0), *thresholds]),
        "ids": np.concatenate([np.zeros(0, np.uint32), *(plan.ids for plan in plans)]),
        "defaults": np.concatenate(
            [np.zeros(numeric_end, np.uint32), *(p.defaults for p in plans)]
        ),
        "exception_starts": starts,
        "exception_slots": exception_slots,
        "exception_words": exception_words,
    }
    return Ranks(tables, tests, size.slots)


def check_size(nbytes: int, max_bytes: int) -> None:
    if nbytes > max_bytes:
        raise LimitError(
            f"the rank tables need at least {nbytes:,} bytes, and "
            + option("max_rank_table_bytes")
            + f" is {max_bytes:,}; raise it to load this model"
        )


class _Size:
    """Running totals of what the tables will hold."""

    def __init__(self) -> None:
        self.inputs = self.thresholds = self.ids = self.codes = self.exceptions = 0
        self.slots, self.is_wide = 1, False

    def add_numeric(self, thresholds: int) -> None:
        self.inputs += 1
        self.slots += 2
        self.thresholds += thresholds

    def add_categories(self, plan: CategoryPlan) -> None:
        self.inputs += 1
        self.slots += len(plan.defaults)
        self.ids += len(plan.ids)
        self.codes += len(plan.counts)
        self.exceptions += int(plan.counts.sum(dtype=np.uint64))
        self.is_wide |= len(plan.defaults) > NARROW_SLOTS

    def check(self, max_bytes: int) -> None:
        words = len(Input._fields) * self.inputs + self.ids + self.slots + self.codes + 1
        exception_bytes = 8 if self.is_wide else 6
        check_size(4 * words + 8 * self.thresholds + exception_bytes * self.exceptions, max_bytes)
        if self.slots > MAX_SLOTS or self.exceptions > MAX_EXCEPTIONS:
            raise LimitError(
                f"the model needs more than {MAX_SLOTS:,} slots or {MAX_EXCEPTIONS:,} exceptions"
            )


def _by_input(trees: Trees, splits: Indices) -> Iterator[tuple[int, Indices]]:
    """Group the splits by input, numeric inputs first. The splits of an input keep their order."""
    # One sort of 64-bit numbers does this. The upper half of each is the input's key:
    #
    #   | 63: categorical | 62 to 33: feature | 32: missing range | 31 to 0: index of the split |
    keys = trees.features[splits] << 1 | trees.has(Flag.MISSING_RANGE)[splits]
    keys |= trees.has(Flag.CATEGORICAL)[splits] * np.uint32(_CATEGORICAL)
    pairs = np.sort(keys.astype(np.uint64) << 32 | np.arange(len(splits), dtype=np.uint64))
    keys, nodes = (pairs >> 32).astype(np.int64), splits[pairs.astype(np.uint32)]
    firsts = np.flatnonzero(np.diff(keys, prepend=-1))
    return zip(keys[firsts].tolist(), np.split(nodes, firsts)[1:], strict=True)


def _numeric_bounds(thresholds: NDArray[np.float64]) -> tuple[NDArray[np.float64], U32]:
    distinct, positions = np.unique(thresholds, return_inverse=True)
    bounds = np.where(np.isnan(thresholds), 0, positions + 1).astype(np.uint32)
    return distinct[~np.isnan(distinct)], bounds
