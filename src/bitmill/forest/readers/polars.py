"""Reads a Polars frame. Its `to_numpy` costs less per column than its Arrow stream does."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from bitmill.forest.readers.reader import Parts, Reader, UnusualError, Wanted, part_of

_NARROW = {"Boolean", "Int8", "Int16", "UInt8", "UInt16", "Float32"}  # a float32 holds them all
_NUMBERS = {*_NARROW, "Int32", "Int64", "UInt32", "UInt64", "Float64"}
_CATEGORICAL = {"Categorical", "Enum"}
_LABELS = {*_NUMBERS, *_CATEGORICAL, "String"}
_MOST_DROPPED = 16  # for more columns than this, selecting the others costs less


class PolarsReader(Reader):
    def __init__(self, X: Any, wanted: Wanted) -> None:
        names, types = X.columns, [type(dtype).__name__ for dtype in X.dtypes]
        if any(types[at] not in (_LABELS if codes else _NUMBERS) for at, codes in wanted.items()):
            raise UnusualError
        numeric = sorted(place for place, codes in wanted.items() if not codes)
        self._kept = [names[place] for place in numeric]
        self._dropped = [names[place] for place in set(range(len(names))).difference(numeric)]
        if any(name == "*" or name.startswith("^") for name in self._kept):
            raise UnusualError  # Polars may take these for patterns
        used = {types[place] for place in numeric}
        if "UInt64" in used and len(used) > 1 and "Float64" not in used:
            raise UnusualError  # NumPy has no type for what Polars would make of them
        self._are_narrow = used <= _NARROW
        self._labelled = {place: codes for place, codes in wanted.items() if codes}
        self.order = [*numeric, *self._labelled]
        self.categorical = [place for place in self._labelled if types[place] in _CATEGORICAL]

    @staticmethod
    def layout(X: Any) -> Hashable:
        return tuple(X.columns), tuple(map(type, X.dtypes))

    @staticmethod
    def names(X: Any) -> Sequence[str]:
        return list(X.columns)

    def read(self, X: Any) -> Parts:
        parts = part_of([c(X.to_series(at).to_list()) for at, c in self._labelled.items()])
        if not self._kept:
            return parts
        numbers = self._numeric(X).to_numpy()
        if numbers.dtype == object or (numbers.dtype == np.float32 and not self._are_narrow):
            raise UnusualError
        return [numbers.T, *parts]

    def _numeric(self, X: Any) -> Any:
        if len(self._dropped) > _MOST_DROPPED:
            return X[self._kept]
        if self._dropped:
            X = X.clone()
            for name in self._dropped:
                X.drop_in_place(name)
        return X
