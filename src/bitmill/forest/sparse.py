"""Turns SciPy's sparse matrices into dense blocks of the columns that a model reads."""

from collections.abc import Iterator, Mapping
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitmill.errors import InputError, UnsupportedError
from bitmill.forest.inputs import Arranger, Rows
from bitmill.forest.spec import U32, Features, Floats, Spec

_BLOCK_CELLS = 2**21  # the most cells of a dense block, and the most entries that go into one

# What each library reads where a row has no entry.
_ABSENT = {
    "LightGBM": 0.0,
    "scikit-learn": 0.0,
    "CatBoost": 0.0,
    "XGBoost": np.nan,
    "Treelite": np.nan,
}


class _Repeats(Enum):
    """What counts of several entries for one cell."""

    FIRST = auto()
    LAST = auto()
    LAST_NOT_MISSING = auto()
    SUM = auto()

    @staticmethod
    def of(reference: str, X: Any) -> "_Repeats":
        if reference == "CatBoost" or (reference == "scikit-learn" and X.dtype != np.float32):
            return _Repeats.SUM
        if reference == "XGBoost":
            return _Repeats.LAST_NOT_MISSING
        return _Repeats.FIRST if (reference, X.format) == ("LightGBM", "csc") else _Repeats.LAST


def is_sparse(X: Any) -> bool:
    return hasattr(type(X), "tocsr")


def takes_labels(features: Features) -> bool:
    """Whether a matrix holds labels, which only an Arranger can read."""
    return bool(features.hashed or (features.labels_in_matrices and features.labels))


class Selection(NamedTuple):
    """Some of a matrix's columns."""

    places: NDArray[np.int32]  # for each column, its place among the selected ones, or -1
    size: int

    @staticmethod
    def of(columns: NDArray[Any], width: int) -> "Selection":
        places = np.full(width, -1, np.int32)
        places[columns] = np.arange(len(columns))
        return Selection(places, len(columns))


class SparseArranger:
    """Arranges rows for a scorer that takes only the `used` features, or all if that is None."""

    def __init__(self, spec: Spec, arranger: Arranger, used: U32 | None) -> None:
        self._spec, self._arranger, self._used = spec, arranger, used
        self._usual = Selection.of(np.arange(0) if used is None else used, spec.features.count)

    def blocks(self, context: Mapping[Any, Any], X: Any) -> Iterator[tuple[int, Rows]]:
        """Yield the index of each block's first row, and its rows. There is at least one block."""
        matrix = SparseRows(X, self._spec)
        selection, places, shared = self._usual, None, None
        if not isinstance(context, dict) or context or matrix.width != self._spec.features.count:
            _, places, shared = self._arranger.candidates(context, np.empty((0, matrix.width)))
        if self._used is None:
            for first, block in matrix.blocks(Selection.of(np.arange(matrix.width), matrix.width)):
                yield first, self._arranger.candidates(context, block)
            return
        if places is not None:
            places = places[self._used]
            is_own = places < matrix.width
            selection = Selection.of(places[is_own], matrix.width)
            places[is_own] = np.arange(selection.size)
            places[~is_own] -= matrix.width - selection.size
        for first, block in matrix.blocks(selection):
            yield first, (block, places, shared)


class SparseRows:
    def __init__(self, X: Any, spec: Spec) -> None:
        if spec.reference not in _ABSENT:
            raise UnsupportedError(f"it is not known how {spec.reference!r:.40} reads sparse rows")
        if X.ndim != 2:
            raise InputError(
                f"the rows have shape {X.shape}, and need two dimensions; "
                "write one row as row.reshape(1, -1)"
            )
        if X.dtype.kind not in "biuf":
            raise TypeError(f"the rows must be a matrix of real numbers, not of {X.dtype}")
        self._absent, self._repeats = _ABSENT[spec.reference], _Repeats.of(spec.reference, X)
        self._missing = spec.features.missing_range[0]
        self._matrix = X.tocsr()
        if self._repeats is _Repeats.SUM and not self._matrix.has_canonical_format:
            precision = np.float32 if spec.features.rounds_to_float else X.dtype
            self._matrix = self._matrix.copy().astype(precision, copy=False)
            self._matrix.sum_duplicates()
        self.count, self.width = X.shape
        rounds = spec.features.rounds_integers and X.dtype.kind != "f"
        self._dtype = np.float32 if rounds or X.dtype == np.float32 else np.float64
        if takes_labels(spec.features) and self._absent == 0:
            self._dtype = X.dtype  # the label 1 is not the label 1.0

    def blocks(self, selection: Selection) -> Iterator[tuple[int, Floats]]:
        starts, first = self._matrix.indptr, 0
        most_rows = max(_BLOCK_CELLS // max(selection.size, 1), 1)
        while True:
            last = min(first + most_rows, self.count)
            if (limit := int(starts[first]) + _BLOCK_CELLS) < starts[last]:
                last = max(first + int(starts[first:last].searchsorted(limit)) - 1, first + 1)
            yield first, self._dense(first, last, selection)
            if (first := last) == self.count:
                return

    def _dense(self, first: int, last: int, selection: Selection) -> Floats:
        starts = self._matrix.indptr[first : last + 1]
        entries = slice(starts[0], starts[-1])
        columns, sizes = self._matrix.indices[entries], starts[1:] - starts[:-1]
        if columns.min(initial=0) < 0 or columns.max(initial=-1) >= self.width:
            raise InputError("the sparse matrix is damaged: a column's index is out of range")
        if sizes.min(initial=0) < 0 or sizes.sum() != len(columns):
            raise InputError("the sparse matrix is damaged: its rows do not fit its entries")
        places = selection.places.take(columns)
        kept = np.flatnonzero(places >= 0)
        values = self._matrix.data[entries]
        if self._repeats is _Repeats.FIRST:
            kept = kept[::-1]
        elif self._repeats is _Repeats.LAST_NOT_MISSING:
            with np.errstate(over="ignore"):
                rounded = values[kept].astype(np.float32)
            kept = kept[~np.isnan(rounded) & (rounded != self._missing)]
        rows = np.arange(last - first).repeat(sizes)[kept]
        block = np.full((last - first, selection.size), self._absent, self._dtype)
        block[rows, places[kept]] = values[kept]  # of two for one cell, the later stays
        return block
