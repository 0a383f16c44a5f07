"""Remembers how requests of one layout become rows, so that the next costs little per column.

A plan depends only on the context's keys and the candidates' layout, and both are looked at anew in
each call. It covers the usual cases, and leaves the others and all errors to `inputs.py`.
"""

import math
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitmill.errors import InputError
from bitmill.forest.columns import is_missing, types_like
from bitmill.forest.label_columns import LabelColumns
from bitmill.forest.names import Names
from bitmill.forest.readers import reader_for
from bitmill.forest.readers.reader import Codes, OutdatedError, Reader, UnusualError
from bitmill.forest.spec import U32, Features, Floats, Label, Labels

_MOST_PLANS = 64
_FLOATS = (np.dtype(np.float32), np.dtype(np.float64))
_NUMBERS = frozenset({bool, np.bool_, *(np.dtype(code).type for code in "bBhHiIlLqQefd")})

# A matrix; each feature's index into its columns and then the shared values; and those values.
# It is a plain tuple, since making a named one would take a twentieth of a small request's time.
Rows = tuple[Floats, U32 | None, NDArray[np.float64] | None]

# Features whose values are always labels, each with the function that turns those into numbers.
Hashed = Mapping[int, Callable[[list[Any]], NDArray[np.float64]]]


class Plans:
    def __init__(
        self, features: Features, names: Names, label_columns: LabelColumns, hashed: Hashed
    ) -> None:
        self._features, self._names, self._label_columns = features, names, label_columns
        self._hashed = hashed
        self._codes: dict[int, Codes] = {}
        # Threads need no lock: a plan never changes, and at worst is made twice.
        self._plans: dict[Hashable, _Plan | None] = {}

    def rows(self, context: Mapping[Any, Any], X: Any) -> Rows | None:
        """Return None if the request needs the general way."""
        kind = reader_for(X)
        if kind is None or not isinstance(context, dict) or (layout := kind.layout(X)) is None:
            return None
        key = (kind, layout, tuple(context), tuple(map(type, context)))  # as 1 == 1.0
        try:
            if (plan := self._plans.get(key)) is None and key not in self._plans:
                if len(self._plans) >= _MOST_PLANS:
                    self._plans.clear()
                plan = self._plans[key] = self._plan(kind, context, X)
            return plan.rows(context, X) if plan else None
        except OutdatedError:
            self._plans.pop(key, None)
        except (InputError, UnusualError):
            pass
        return None

    def _plan(self, kind: type[Reader], context: Mapping[Any, Any], X: Any) -> "_Plan | None":
        if any(isinstance(key, tuple) for key in context):
            return None
        try:
            shared = list(self._names.shared(context))
            own = sorted(set(range(self._features.count)).difference(shared))
            if not own:
                return None
            if (names := kind.names(X)) is None:
                if X.shape[1] != len(own):
                    return None
                places = list(range(len(own)))
            else:
                places = self._names.places(names, own, shared)
            feature_at = dict(zip(places, own, strict=True))

            labelled = self._label_columns.known
            if names is None and not self._features.labels_in_matrices:
                keys = zip(shared, context, strict=True)
                labelled = {f: labelled[f] for f, k in keys if isinstance(k, str) and f in labelled}
            codes = {feature: self._codes_of(feature) for feature in labelled} | {**self._hashed}
            reader = kind(X, {place: codes.get(f) for place, f in feature_at.items()})
        except (InputError, TypeError, UnusualError):
            return None
        if not self._are_labels_settled({feature_at[place] for place in reader.categorical}):
            return None
        order = [*(feature_at[place] for place in reader.order), *shared]
        in_context = [(at, codes[f]) for at, f in enumerate(shared) if f in codes]
        return _Plan(reader, np.argsort(order).astype(np.uint32), in_context)

    def _are_labels_settled(self, categorical: set[int]) -> bool:
        """Whether each list of labels has its feature, whatever the values turn out to be."""
        lists = self._features.labels
        return [each.feature for each in lists] == sorted(self._label_columns.known) and all(
            not each.rivals or each.feature in categorical for each in lists
        )

    def _codes_of(self, feature: int) -> Codes:
        if feature not in self._codes:
            labels = self._label_columns.known[feature]
            if labels.garbled or any(map(is_missing, labels.values)):
                raise UnusualError
            codes = _Codes(labels, self._label_columns.codes(labels), self._features)
            self._codes[feature] = codes.of
        return self._codes[feature]


class _Plan:
    def __init__(self, reader: Reader, places: U32, in_context: list[tuple[int, Codes]]) -> None:
        self._read, self._places, self._in_context = reader.read, places, in_context

    def rows(self, context: Mapping[Any, Any], X: Any) -> Rows:
        shared = self._shared(list(context.values())) if context else None
        parts = self._read(X)
        if len(parts) == 1 and parts[0].dtype in _FLOATS and parts[0].flags.aligned:
            return parts[0].T, self._places, shared
        return np.concatenate(parts, dtype=np.float64).T, self._places, shared

    def _shared(self, values: list[Any]) -> NDArray[np.float64]:
        for at, codes in self._in_context:
            [values[at]] = codes([values[at]])
        return np.array([v if type(v) is float else _number(v) for v in values])


def _number(value: Any) -> float:
    if type(value) in _NUMBERS or (type(value) is int and abs(value) < 2**64):
        return float(value)
    if value is None:
        return math.nan
    raise UnusualError


class _Codes(dict[Label, float]):
    """The codes of labels. Values that are missing, or count as missing, give NaN."""

    def __init__(self, labels: Labels, codes: Mapping[Label, int], features: Features) -> None:
        super().__init__({label: float(code) for label, code in codes.items()})
        self._new_types = () if features.refuses_new_labels else types_like(labels)

    def of(self, labels: list[Any]) -> list[float]:
        try:
            return list(map(self.__getitem__, labels))
        except TypeError:  # one cannot be a key
            raise UnusualError from None

    def __missing__(self, value: Any) -> float:
        if type(value) in self._new_types or is_missing(value):
            return math.nan
        raise UnusualError
