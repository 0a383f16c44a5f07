"""Reads CatBoost's one-hot features and counters (its CTRs), which all become looked-up columns.

A counter's value depends only on its key, so it is worked out here for every key of training. The
column holds how many of the counter's borders are below that value.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from bitmill.errors import FormatError, UnsupportedError
from bitmill.forest.counters import UNSEEN, Counters, Term
from bitmill.forest.formats.flatbuffer import Table
from bitmill.forest.formats.trees import Array

_BUCKET = np.dtype([("key", "<u8"), ("row", "<u4")])
_MEAN = np.dtype([("sum", "<f4"), ("count", "<i4")])
_FLOAT_SPLIT = np.dtype([("feature", "<i4"), ("border", "<f4")])
_ONE_HOT_SPLIT = np.dtype([("feature", "<i4"), ("hash", "<u4")])
_FACTOR = 0x4906BA494954CB65  # with which forest/counters.cpp mixes terms

Terms = tuple[tuple[int, Term, float], ...]  # each has a feature, a kind and an operand


class Kind(IntEnum):
    BORDERS = 0
    BUCKETS = 1
    BINARIZED_TARGET_MEAN = 2
    FLOAT_TARGET_MEAN = 3
    COUNTER = 4
    FEATURE_FREQUENCY = 5


class Places(NamedTuple):
    """Where a row has each feature. CatBoost numbers the floats and the categories separately."""

    floats: dict[int, int]
    categories: dict[int, int]
    missing_above: set[int]  # the places of the floats whose NaN is above every border


class Column(NamedTuple):
    terms: Terms
    keys: Array  # ascending to UNSEEN
    values: Array


def one_hot_column(place: int, hashes: Array) -> Column:
    """A column with the position of a label's hash among `hashes`, or else their number."""
    keys = hashes.astype(np.int64).view(np.uint64) * np.uint64(_FACTOR**2 % 2**64)
    order = keys.argsort()
    terms = ((place, Term.HASH, 0.0),)
    return Column(terms, np.append(keys[order], UNSEEN), np.append(order, len(order)))


def counter_columns(
    features: Sequence[Table], tables: Sequence[Table], places: Places
) -> list[Column]:
    statistics = {_identity(table.table(0), places): _Statistics(table) for table in tables}
    columns = []
    for feature in features:
        counter, borders = feature.table(0), feature.vector(1, "<f4")
        terms, kind, _ = identity = _identity(counter.table(0), places)
        if identity not in statistics:
            raise FormatError("the model lacks the table of one of its counters")
        good, total = statistics[identity].counts(kind, counter.number(1, "<i4"))
        prior, prior_weight, shift, scale = (
            np.float32(counter.number(field, "<f4", default))
            for field, default in enumerate([0, 1, 0, 1], start=2)
        )
        ratios = (good.astype(np.float32) + prior) / (total.astype(np.float32) + prior_weight)
        values = (ratios + shift) * scale
        ranks = np.where(np.isnan(values), 0, borders.searchsorted(values))
        columns.append(Column(terms, statistics[identity].keys, ranks))
    return columns


def _identity(base: Table, places: Places) -> tuple[Terms, Kind, int]:
    """What tells one table from another: its terms, its kind, and its way to bin the target."""
    if (kind := base.number(1, "u1")) >= len(Kind):
        raise UnsupportedError(f"CatBoost's counters of type {kind} are not supported")
    combination = base.table(0)
    terms = [(places.categories[f], Term.HASH, 0.0) for f in combination.vector(0, "<i4").tolist()]
    for feature, border in combination.vector(1, _FLOAT_SPLIT).tolist():
        place = places.floats[feature]
        test = Term.IS_ABOVE_OR_MISSING if place in places.missing_above else Term.IS_ABOVE
        terms.append((place, test, border))
    for feature, label in combination.vector(2, _ONE_HOT_SPLIT).tolist():
        terms.append((places.categories[feature], Term.EQUALS, label))
    return tuple(terms), Kind(kind), base.number(2, "<i4")


class _Statistics:
    """What training counted for each key."""

    def __init__(self, table: Table) -> None:
        buckets = table.vector(1, np.uint8).view(_BUCKET)
        buckets = buckets[buckets["key"] != UNSEEN]
        order = buckets["key"].argsort()
        self.keys, self._rows = np.append(buckets["key"][order], UNSEEN), buckets["row"][order]
        self._data = table.vector(2, np.uint8)
        self._denominator, self._class_count = table.number(3, "<i4"), table.number(4, "<i4")

    def counts(self, kind: Kind, border: int) -> tuple[Array, Array]:
        """The numerator and denominator for each key, before the prior."""
        if kind in (Kind.COUNTER, Kind.FEATURE_FREQUENCY):
            return np.append(self._data.view("<i4")[self._rows], 0), np.array(self._denominator)
        if kind in (Kind.BINARIZED_TARGET_MEAN, Kind.FLOAT_TARGET_MEAN):
            means = self._data.view(_MEAN)[self._rows]
            return np.append(means["sum"], 0), np.append(means["count"], 0)
        by_class = self._data.view("<i4").reshape(-1, self._class_count)[self._rows]
        good = by_class[:, border] if kind is Kind.BUCKETS else by_class[:, border + 1 :].sum(1)
        return np.append(good, 0), np.append(by_class.sum(1), 0)


def join_columns(columns: Sequence[Column]) -> tuple[Counters, Array]:
    """Give the columns that have the same terms one lookup, and return each column's new number."""
    groups: dict[Terms, list[int]] = {}
    for number, column in enumerate(columns):
        groups.setdefault(column.terms, []).append(number)
    keys, values = zip(
        *(_table([columns[n] for n in group]) for group in groups.values()), strict=True
    )
    terms = np.array([term for each in groups for term in each], np.float64).reshape(-1, 3)
    counters = Counters(
        term_counts=np.array(list(map(len, groups)), np.uint32),
        key_counts=np.array(list(map(len, keys)), np.uint32),
        widths=np.array(list(map(len, groups.values())), np.uint32),
        features=terms[:, 0].astype(np.uint32),
        kinds=terms[:, 1].astype(np.uint8),
        operands=terms[:, 2].copy(),
        keys=np.concatenate(keys),
        values=np.concatenate(values, axis=None),
    )
    return counters, np.concatenate(list(groups.values())).argsort()


def _table(columns: Sequence[Column]) -> tuple[Array, Array]:
    keys = columns[0].keys
    for column in columns:
        if not np.array_equal(keys, column.keys):
            keys = np.union1d(keys, column.keys)
    values = np.empty((len(keys), len(columns)), np.float32)
    for at, column in enumerate(columns):
        values[:, at] = column.values[-1]
        rows = slice(None) if len(keys) == len(column.keys) else keys.searchsorted(column.keys)
        values[rows, at] = column.values
    is_needed = (values != values[-1]).any(axis=1) | (keys == UNSEEN)  # the others are as if unseen
    return keys[is_needed], values[is_needed]
