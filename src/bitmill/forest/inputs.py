"""Matches the columns of the caller's matrices and frames to a model's features."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitmill._native import for_all_threads
from bitmill.errors import InputError, blaming
from bitmill.forest.columns import (
    Column,
    Frame,
    Name,
    frame_of,
    own_codes,
    to_codes,
    to_numbers,
)
from bitmill.forest.hashed_labels import hashes, usual_matrix
from bitmill.forest.label_columns import LabelColumns, could_hold
from bitmill.forest.names import Names, check_width
from bitmill.forest.plans import Plans, Rows
from bitmill.forest.spec import Features, Labels

__all__ = ["Arranger", "Rows"]

_FLOATS = for_all_threads((np.dtype(np.float32), np.dtype(np.float64)))


class Arranger:
    def __init__(self, features: Features) -> None:
        self._features, self._hashed = features, dict.fromkeys(features.hashed, hashes)
        self._width = for_all_threads(features.count)
        self._names = Names(features)
        self._label_columns = LabelColumns(features.labels, self._names.shown)
        self._plans = Plans(features, self._names, self._label_columns, self._hashed)
        self._is_hashed = bytes(
            f in self._hashed for f in range(features.count if self._hashed else 0)
        )
        self._coded = frozenset(features.coded)
        self._takes_matrices_as_is = not (
            features.hashed or (features.labels_in_matrices and features.labels)
        )

    def rows(self, X: Any) -> Rows:
        is_plain = type(X) is np.ndarray and X.dtype in _FLOATS and X.ndim == 2
        if is_plain and X.shape[1] == self._width and self._takes_matrices_as_is:
            return X, None, None
        if self._hashed and (matrix := usual_matrix(X, self._is_hashed)) is not None:
            return matrix, None, None
        return self.candidates({}, X)

    def candidates(self, context: Mapping[Any, Any], X: Any) -> Rows:
        return self._plans.rows(context, X) or self.column_by_column(context, X)

    def column_by_column(self, context: Mapping[Any, Any], X: Any) -> Rows:
        """The general way, which takes any input and raises all the errors."""
        shared = self._names.shared(context)
        own = [feature for feature in range(self._features.count) if feature not in shared]
        frame = frame_of(X)
        matrix = None if frame else self._matrix(X, len(own), bool(shared))
        if frame:
            columns = self._matched(frame, own, shared)
        elif matrix is not None and matrix.dtype == object:
            columns = dict(zip(own, map(Column, matrix.T), strict=True))
        else:
            columns = {}

        named = {self.index(key) for key, _ in context.items() if isinstance(key, str | tuple)}
        labels = self._labels_for(columns, shared, None if frame else named)
        if frame or columns:
            matrix = np.empty((_length(columns, frame), len(own)), order="F")
            for place, (feature, column) in enumerate(columns.items()):
                matrix[:, place] = self._numbers(feature, column, labels.get(feature))
        assert matrix is not None
        if not shared:
            return matrix, None, None
        values = [
            value
            if _is_plain(value) and feature not in labels and feature not in self._hashed
            else self._numbers(feature, Column.of_one(value), labels.get(feature))[0]
            for feature, value in shared.items()
        ]
        return matrix, np.argsort([*own, *shared]).astype(np.uint32), np.array(values, float)

    def labels_of(self, X: Any) -> dict[int, Labels]:
        """Return the labels by feature, as `rows` would assign them for this frame."""
        frame = frame_of(X)
        assert frame is not None
        columns = self._matched(frame, list(range(self._features.count)), {})
        return self._labels_for(columns, {}, None)

    def _matrix(self, X: Any, width: int, has_context: bool) -> NDArray[Any]:
        if isinstance(X, np.ma.MaskedArray):
            X = np.ma.filled(X.astype(np.result_type(X, np.float32)), np.nan)
        try:
            matrix = np.asarray(X)
        except ValueError:
            raise InputError("the rows are not all of one length") from None
        if matrix.ndim == 0 or matrix.dtype.kind not in "biufOU":
            raise TypeError(
                f"the rows must be a matrix of numbers or a frame, "
                f"not {type(X).__name__} of {matrix.dtype}"
            )
        if matrix.ndim != 2:
            raise InputError(
                f"the rows have shape {matrix.shape}, and need two dimensions; "
                "write one row as [row]"
            )
        check_width(matrix.shape[1], width, has_context)
        if matrix.dtype.kind in "OU" or not self._takes_matrices_as_is:
            return np.asarray(X, object)
        if matrix.dtype in _FLOATS and matrix.flags.aligned:
            return matrix
        rounds = self._features.rounds_integers and matrix.dtype.kind != "f"
        return matrix.astype(np.float32 if rounds else np.float64)

    def _matched(self, frame: Frame, own: list[int], shared: dict[int, Any]) -> dict[int, Column]:
        places = self._names.places(frame.names, own, shared)
        return dict(zip(own, frame.columns(places), strict=True))

    def _labels_for(
        self, columns: dict[int, Column], shared: dict[int, Any], named: set[int | None] | None
    ) -> dict[int, Labels]:
        """Return the labels of each feature whose values are given as labels, and not as codes.

        In a frame, that is every feature that has labels. With a matrix, it is only those whose
        values are strings, or that the context gives by name (`named`).
        """
        features = self._features
        if not features.labels:
            return {}
        labelled = [feature for feature, column in columns.items() if column.holds_labels]
        labelled += (feature for feature, value in shared.items() if isinstance(value, str))
        if features.labels_in_order and len(labelled) == len(features.labels):
            in_order = dict(zip(sorted(labelled), features.labels, strict=True))
            if all(
                labels.feature in (None, feature)
                or could_hold(columns.get(feature) or Column.of_one(shared[feature]), labels)
                for feature, labels in in_order.items()
            ):
                return in_order
        known = self._label_columns.known
        if not self._label_columns.are_certain and (named is None or named or labelled):
            given = columns | {feature: Column.of_one(value) for feature, value in shared.items()}
            if named is not None:
                given = {f: column for f, column in given.items() if f in named or f in labelled}
            known = self._label_columns.settle(given, labelled)
        if named is None or features.labels_in_matrices:
            return known
        return {feature: each for feature, each in known.items() if feature in {*labelled, *named}}

    def _numbers(self, feature: int, column: Column, labels: Labels | None) -> NDArray[Any]:
        if column.listed:
            distinct, places = column.listed
            with suppress(InputError):  # it comes again below, with the right row
                return self._numbers(feature, Column(distinct), labels).take(places)
        if self._features.reads_categories_as_values:
            column = column._replace(is_categorical=False)
        if labels is None and column.is_plain and feature not in self._hashed:
            return column.values
        with blaming(f"column {self._names.shown(feature)}"):
            if feature in self._hashed:
                return hashes(column.values.tolist())
            if labels is None:
                return own_codes(column) if feature in self._coded else to_numbers(column)
            codes = self._label_columns.codes(labels)
            return to_codes(column, labels, codes, strict=self._features.refuses_new_labels)

    def index(self, name: Name) -> int | None:
        return self._names.index(name)


def _length(columns: dict[int, Column], frame: Frame | None) -> int:
    shapes = {column.values.shape for column in columns.values()}
    if len(shapes) > 1 or any(len(shape) != 1 for shape in shapes):
        raise InputError("the columns must have one dimension, and all the same length")
    return int(shapes.pop()[0]) if shapes else frame.length if frame else 0


def _is_plain(value: Any) -> bool:
    return isinstance(value, float | np.number) or (isinstance(value, int) and abs(value) < 2**64)
