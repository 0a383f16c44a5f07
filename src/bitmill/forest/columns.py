"""Converts columns of pandas, Polars and Arrow to numbers, without importing those libraries."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import accumulate, pairwise, repeat
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitmill.errors import InputError
from bitmill.forest.spec import Label, Labels

_LARGEST_FLOAT_BITS = 1023
_LEAST_INEXACT = 2**53  # from here on, a float64 cannot hold every integer

Name = str | tuple[Any, ...]  # a column of a pandas MultiIndex has a name for each level


class Column(NamedTuple):
    values: NDArray[Any]
    is_categorical: bool = False
    categories: Sequence[Label] = ()  # in the order of pandas' codes
    codes: NDArray[Any] | None = None  # of a categorical column of pandas, with -1 for missing
    listed: tuple[NDArray[Any], NDArray[np.int64]] | None = None  # few values, and each row's index

    @staticmethod
    def of(series: Any) -> "Column":
        if isinstance(series, Column):
            return series
        dtype: Any = series.type if hasattr(series, "to_pylist") else getattr(series, "dtype", None)
        kind = type(dtype).__name__
        is_categorical = kind.startswith(("Categorical", "Enum", "Dictionary"))
        is_categorical |= kind == "ArrowDtype" and "dictionary" in str(dtype)
        if kind == "DictionaryType":  # Arrow's own conversion of these loses nulls
            series = series.cast(series.type.value_type)
        try:
            values = series.to_numpy() if hasattr(series, "to_physical") else np.asarray(series)
        except ValueError:
            raise InputError("a column holds lists, where each row needs one value") from None
        if values.dtype == np.float64 and (np.abs(values) >= _LEAST_INEXACT).any():
            # These may be long ids, which a missing value among them has turned into floats.
            lists = (getattr(series, name, None) for name in ("to_pylist", "to_list"))
            values = np.array(next(filter(None, lists), lambda: series)(), object)
        if kind == "CategoricalDtype":
            return Column(values, True, dtype.categories, getattr(series, "array", series).codes)
        return Column(values, is_categorical)

    @staticmethod
    def of_one(value: Any) -> "Column":
        values = np.empty(1, object)
        values[0] = value
        return Column(values)

    @property
    def is_plain(self) -> bool:
        return self.values.dtype.kind in "biuf" and not self.is_categorical

    @property
    def holds_labels(self) -> bool:
        if self.listed:
            return Column(self.listed[0]).holds_labels
        if self.is_categorical or self.values.dtype.kind in "UT":
            return True
        return self.values.dtype == object and any(isinstance(v, str) for v in self.values)


class Frame(NamedTuple):
    names: Sequence[Name]
    columns: Callable[[list[int]], list[Column]]  # returns the columns at the given positions
    length: int


def frame_of(X: Any) -> Frame | None:
    def one_by_one(series: Callable[[int], Any]) -> Callable[[list[int]], list[Column]]:
        return lambda places: [Column.of(series(place)) for place in places]

    if isinstance(X, Mapping):
        return Frame(list(map(_name, X)), one_by_one(list(X.values()).__getitem__), 0)
    if hasattr(X, "iloc") and X.ndim == 2:
        return Frame(list(map(_name, X.columns.tolist())), partial(_pandas_columns, X), len(X))
    if hasattr(X, "column_names") and hasattr(X, "column"):  # Arrow
        return Frame(X.column_names, one_by_one(X.column), len(X))
    if hasattr(X, "to_series") and hasattr(X, "get_columns"):  # Polars
        return Frame(X.columns, one_by_one(X.to_series), len(X))
    return None


def _name(key: Any) -> Name:
    return key if isinstance(key, tuple) else str(key)


def _pandas_columns(X: Any, places: list[int]) -> list[Column]:
    """Take the columns of each numeric dtype together, which costs pandas no more than one."""
    dtypes = X.dtypes.tolist()
    taken: dict[int, NDArray[Any]] = {}
    for dtype in {each for each in dtypes if isinstance(each, np.dtype) and each.kind in "biuf"}:
        alike = [at for at in places if isinstance(dtypes[at], np.dtype) and dtypes[at] == dtype]
        part = X if alike == list(range(len(dtypes))) else X.take(alike, axis=1)
        taken.update(zip(alike, part.to_numpy().T, strict=True))
    return [Column(taken[at]) if at in taken else Column.of(X.iloc[:, at]) for at in places]


def to_numbers(column: Column) -> NDArray[Any]:
    """Convert a column whose dtype is not numeric. A categorical column is refused."""
    if column.is_categorical:
        raise InputError(
            "it is categorical, and the model has no labels to match; pass the numbers that it was "
            "trained on"
        )
    if column.values.dtype.kind not in "OUT":
        raise InputError(f"it holds {column.values.dtype}, and the model needs numbers")
    if {*map(type, column.values)} == {float}:
        return column.values.astype(np.float64)
    numbers = np.empty(len(column.values))
    for row, value in enumerate(column.values.tolist()):
        if not (is_missing(value) or isinstance(value, Number | np.bool_)):
            raise InputError(f"row {row} holds {value!r:.40}, and the model needs a number")
        if isinstance(value, int) and value.bit_length() > _LARGEST_FLOAT_BITS:
            raise InputError(f"row {row} holds a number that is too large for a float")
        numbers[row] = math.nan if is_missing(value) else value
    return numbers


def own_codes(column: Column) -> NDArray[Any]:
    """Return the codes of a categorical feature whose labels the model does not store.

    Only pandas has category codes that can be relied on.
    """
    if column.codes is not None:
        return np.where(column.codes < 0, np.nan, column.codes)
    if column.holds_labels:
        raise InputError(
            "it holds labels, and the model stores none (XGBoost before 3.1 never does); pass the "
            "codes of training, or a pandas column with the categories of training in their order"
        )
    return to_numbers(column)


def to_codes(
    column: Column, labels: Labels, codes: Mapping[Label, int], *, strict: bool
) -> NDArray[np.float64]:
    """Map labels to codes. A label unseen in training is missing, or an error if `strict`."""
    if labels.garbled and _garbled(column.categories) == labels.garbled:
        codes = {label: code for code, label in enumerate(column.categories)}
    values = column.values.tolist()
    try:
        found = np.fromiter(map(codes.get, values, repeat(math.nan)), np.float64, len(values))
    except TypeError as error:
        raise InputError(f"it holds a value that cannot be a label ({error})") from None

    are_words = isinstance(labels.values[0], str) if labels.values else None
    rows = np.flatnonzero(np.isnan(found)).tolist()
    harmless = {type(None), *(() if strict or labels.garbled else types_like(labels))}
    if harmless.issuperset(map(type, map(values.__getitem__, rows))):
        return found
    for row in rows:
        if is_missing(value := values[row]):
            continue
        if are_words is not None and are_words != isinstance(value, str):
            raise InputError(
                f"row {row} holds {value!r:.40}, "
                f"and the model's labels are like {labels.values[0]!r:.40}"
            )
        if labels.garbled:
            raise InputError(
                f"row {row} holds {value!r:.40}, and XGBoost has garbled this column's labels; "
                "pass a pandas column with all the categories of training, or a matrix of codes"
            )
        if strict:
            raise InputError(
                f"row {row} holds {value!r:.40}, which training did not see; "
                "replace it by a missing value"
            )
    return found


def types_like(labels: Labels) -> tuple[type, ...]:
    """The usual types of a label that training did not see."""
    if not labels.values:
        return ()
    return (str,) if isinstance(labels.values[0], str) else (int, float, bool)


def _garbled(categories: Sequence[Label]) -> tuple[str, ...]:
    """Garble labels as XGBoost does, by cutting their UTF-8 at offsets that count characters."""
    words = list(map(str, categories))
    data = "".join(words).encode(errors="replace").decode("latin-1")
    return tuple(
        data[first:last] for first, last in pairwise(accumulate(map(len, words), initial=0))
    )


def is_missing(value: Any) -> bool:
    return (
        value is None
        or type(value).__name__ == "NAType"
        or (isinstance(value, float) and math.isnan(value))
    )
