"""Reads a Table or RecordBatch of pyarrow. `to_tensor` costs less per column than its C stream."""

import sys
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from bitmill.forest.readers.reader import (
    Codes,
    OutdatedError,
    Parts,
    Reader,
    UnusualError,
    Wanted,
    are_few,
    part_of,
)

_INTEGERS = {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
_NUMBERS = {*_INTEGERS, "float", "double"}
_LABELS = {*_NUMBERS, "bool", "string", "large_string", "string_view"}


class ArrowReader(Reader):
    """Comparing two schemas costs more than reading the frame, so the layout has only the names.

    `to_tensor` refuses columns that are not numeric, and the other types are checked one by one.
    """

    def __init__(self, X: Any, wanted: Wanted) -> None:
        types = X.schema.types
        self._numeric: list[int] = []
        self._others: list[tuple[int, Any, Codes | None]] = []
        self.categorical = {place for place in wanted if hasattr(types[place], "index_type")}
        for place, codes in sorted(wanted.items()):
            kind = types[place]
            if not codes and str(kind) in _NUMBERS:
                self._numeric.append(place)
                continue
            values = kind.value_type if codes and place in self.categorical else kind
            if str(values) not in (_LABELS if codes else {"bool", "null"}):
                raise OutdatedError
            self._others.append((place, kind, codes))
        self._are_all_numeric = len(self._numeric) == len(types)
        self.order = [*self._numeric, *(place for place, _, _ in self._others)]

    @staticmethod
    def layout(X: Any) -> Hashable:
        return tuple(X.schema.names)

    @staticmethod
    def names(X: Any) -> Sequence[str]:
        return list(X.schema.names)

    def read(self, X: Any) -> Parts:
        others = []
        for place, kind, codes in self._others:
            if not (column := X.column(place)).type.equals(kind):
                raise OutdatedError
            others.append(_codes(column, codes) if codes else column.to_numpy(zero_copy_only=False))
        return [*self._numbers(X), *part_of(others)]

    def _numbers(self, X: Any) -> Parts:
        if not self._numeric:
            return []
        if not self._are_all_numeric:
            X = X.select(self._numeric)
        if hasattr(X, "to_batches"):
            if len(batches := X.to_batches()) != 1:
                batches = X.combine_chunks().to_batches()
            if len(batches) != 1:
                raise UnusualError
            X = batches[0]
        try:
            # Arrow chooses a type that holds every column's values, or else float64.
            tensor = X.to_tensor(null_to_nan=True, row_major=False)
        except (TypeError, sys.modules["pyarrow"].ArrowException):
            raise OutdatedError from None
        matrix = np.asarray(tensor)
        if matrix.dtype == np.float16:  # pyarrow 18 gives its nulls as zeros
            raise OutdatedError
        return [matrix.T]


def _codes(column: Any, codes: Codes) -> Iterable[float]:
    if not hasattr(column.type, "index_type"):
        return codes(column.to_pylist())
    found: list[float] = []
    for chunk in getattr(column, "chunks", [column]):
        if are_few(len(chunk.dictionary), len(chunk)):
            labels = chunk.dictionary.to_pylist()
            indices = chunk.indices.to_pylist()
            found.extend(codes([None if i is None else labels[i] for i in indices]))
        else:
            found.extend(codes(chunk.dictionary_decode().to_pylist()))
    return found
