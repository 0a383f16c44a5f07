"""The columns of pandas, Polars and Arrow, none of which is imported here, as numbers."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate, pairwise
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitmill.errors import InputError
from bitmill.forest.spec import Label, Labels


class Column(NamedTuple):
    values: NDArray[Any]
    is_categorical: bool = False
    categories: Sequence[Label] = ()  # in the order of pandas' codes

    @staticmethod
    def of(series: Any) -> "Column":
        values = np.asarray(series)
        kind = str(getattr(series, "dtype", None) or getattr(series, "type", "")).lower()
        categories = series.dtype.categories if kind == "category" else ()
        return Column(values, kind.startswith(("categor", "enum", "dictionary")), categories)

    @staticmethod
    def of_one(value: Any) -> "Column":
        values = np.empty(1, object)
        values[0] = value
        return Column(values)

    @property
    def holds_labels(self) -> bool:
        if self.is_categorical or self.values.dtype.kind in "UT":
            return True
        return self.values.dtype == object and any(isinstance(v, str) for v in self.values)


class Frame(NamedTuple):
    names: Sequence[str]
    column: Callable[[int], Column]
    length: int


def frame_of(X: Any) -> Frame | None:
    if isinstance(X, Mapping):
        values = list(X.values())
        return Frame(list(map(str, X)), lambda at: Column.of(values[at]), 0)
    if hasattr(X, "column_names") and hasattr(X, "column"):  # Arrow
        return Frame(X.column_names, lambda at: Column.of(X.column(at)), len(X))
    if hasattr(X, "to_series") and hasattr(X, "get_columns"):  # Polars
        return Frame(X.columns, lambda at: Column.of(X.to_series(at)), len(X))
    if hasattr(X, "iloc") and hasattr(X, "columns"):  # pandas
        keys = X.columns.tolist()
        return Frame(list(map(str, keys)), lambda at: Column.of(X[keys[at]]), len(X))
    return None


def to_numbers(column: Column) -> NDArray[Any]:
    if column.is_categorical:
        raise InputError(
            "it is categorical, and the model has no labels to match; pass the numbers that it was "
            "trained on"
        )
    if column.values.dtype.kind in "biuf":
        return column.values
    if column.values.dtype.kind not in "OUT":
        raise InputError(f"it holds {column.values.dtype}, and the model needs numbers")
    numbers = np.empty(len(column.values))
    for row, value in enumerate(column.values.tolist()):
        if not (_is_missing(value) or isinstance(value, Number | np.bool_)):
            raise InputError(f"row {row} holds {value!r:.40}, and the model needs a number")
        numbers[row] = math.nan if _is_missing(value) else value
    return numbers


def to_codes(
    column: Column, labels: Labels, codes: Mapping[Label, int], *, strict: bool
) -> NDArray[np.float64]:
    """A label that training did not see is missing, or if `strict` an error."""
    if labels.garbled and _garbled(column.categories) == labels.garbled:
        codes = {label: code for code, label in enumerate(column.categories)}
    values = column.values.tolist()
    try:
        found = np.array([codes.get(value, math.nan) for value in values], np.float64)
    except TypeError as error:
        raise InputError(f"it holds something that is no label ({error})") from None

    are_words = isinstance(labels.values[0], str) if labels.values else None
    for row in np.flatnonzero(np.isnan(found)).tolist():
        if _is_missing(value := values[row]):
            continue
        if are_words is not None and are_words != isinstance(value, str):
            raise InputError(
                f"row {row} holds {value!r:.40}, "
                f"and the model's labels are like {labels.values[0]!r:.40}"
            )
        if strict:
            raise InputError(
                f"row {row} holds {value!r:.40}, which training did not see; "
                "replace it by a missing value"
            )
    return found


def _garbled(categories: Sequence[Label]) -> tuple[str, ...]:
    """Their UTF-8, cut where their characters would end."""
    words = list(map(str, categories))
    data = "".join(words).encode(errors="replace").decode("latin-1")
    return tuple(
        data[first:last] for first, last in pairwise(accumulate(map(len, words), initial=0))
    )


def _is_missing(value: Any) -> bool:
    return (
        value is None
        or type(value).__name__ == "NAType"
        or (isinstance(value, float) and math.isnan(value))
    )
