"""Decides which of the caller's columns hold labels, where a model's file leaves that open.

Only LightGBM's files do. Their reader gives each list of labels its likeliest feature, if there is
one, and its *rivals*: the other features that it could belong to. The values to be scored settle
the rest.
"""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from bitmill.errors import InputError, Message
from bitmill.forest.columns import Column
from bitmill.forest.spec import Label, Labels

_REMEDY = Message(
    "pass a frame in which just the columns of labels are categorical",
    "name each column of labels with --categorical",
)


class LabelColumns:
    def __init__(self, lists: Sequence[Labels], name_of: Callable[[int], str]) -> None:
        self._lists, self._name_of = lists, name_of
        self._codes = {
            id(labels): {label: code for code, label in enumerate(labels.values)}
            for labels in lists
        }
        self.known = {labels.feature: labels for labels in lists if labels.feature is not None}
        self.are_certain = all(labels.feature is not None and not labels.rivals for labels in lists)

    def codes(self, labels: Labels) -> Mapping[Label, int]:
        return self._codes[id(labels)]

    def settle(self, columns: Mapping[int, Column], labelled: Sequence[int]) -> dict[int, Labels]:
        """Return the labels by feature. The `labelled` features are known to hold labels."""
        unclaimed = sorted(set(labelled) - self.known.keys())
        are_all_labelled = len(unclaimed) == len(self._lists) - len(self.known)
        features = []
        for labels in self._lists:
            if labels.feature is None:
                features.append(
                    unclaimed.pop(0) if are_all_labelled else self._only_fit(labels, columns)
                )
                continue
            if labels.rivals and labels.feature not in labelled:
                self._check_rivals(labels, labels.feature, columns)
            features.append(labels.feature)
        if features != sorted(set(features)):
            raise self._undecided()
        return dict(zip(features, self._lists, strict=True))

    def _only_fit(self, labels: Labels, columns: Mapping[int, Column]) -> int:
        fitting = [f for f in labels.rivals if self._evidence(labels, columns.get(f)) > 0]
        if len(fitting) != 1:
            raise self._undecided()
        return fitting[0]

    def _check_rivals(self, labels: Labels, feature: int, columns: Mapping[int, Column]) -> None:
        """Raise an error if the values fit a rival better, and warn if they fit it equally well."""
        evidence = {f: self._evidence(labels, columns.get(f)) for f in (feature, *labels.rivals)}
        rival = max(labels.rivals, key=evidence.__getitem__)
        if evidence[rival] > evidence[feature]:
            raise self._undecided()
        if evidence[rival] < evidence[feature]:
            return
        values = _distinct(columns.get(feature)) | _distinct(columns.get(rival))
        if any(self.codes(labels).get(value, value) != value for value in values):
            warnings.warn(
                f"the model does not say which column has labels like {labels.values[0]!r:.40}, "
                f"and these rows suit both {self._name_of(feature)} and {self._name_of(rival)}; "
                "the first is likelier and was taken. To be sure, " + _REMEDY,
                stacklevel=1,
            )

    def _evidence(self, labels: Labels, column: Column | None) -> int:
        """Count the values that can only be labels, minus those that can only be codes."""
        values, codes = _distinct(column), self.codes(labels)
        numbers = (value for value in values if isinstance(value, int | float))
        code_count = sum(1 for number in numbers if 0 <= number < len(codes) and number % 1 == 0)
        return sum(1 for value in values if value in codes) - code_count

    def _undecided(self) -> InputError:
        return InputError(
            f"the model was trained with labels in {len(self._lists)} of its columns and does not "
            "say which, nor do these rows; " + _REMEDY
        )


def could_hold(column: Column, labels: Labels) -> bool:
    """Whether the column is categorical, or holds at least one of the labels.

    Strings that match no label are more likely to be mistakes in a numeric column.
    """
    return column.is_categorical or not _distinct(column).isdisjoint(labels.values)


def _distinct(column: Column | None) -> set[Any]:
    if column is None:
        return set()
    values = (v.item() if isinstance(v, np.generic) else v for v in column.values.tolist())
    return {value for value in values if isinstance(value, str | int | float) and value == value}
