"""Finds a model's features among the names of a frame's columns and the keys of a context."""

import operator
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from bitmill.errors import InputError
from bitmill.forest.columns import Name
from bitmill.forest.spec import Features

_MOST_NAMES_SHOWN = 8


class Names:
    def __init__(self, features: Features) -> None:
        self._features = features
        self._indices = {name: index for index, name in enumerate(features.names or ())}

    def index(self, name: Name) -> int | None:
        """The feature that a column of this name is for, if any.

        LightGBM writes each space in a name as an underscore, and takes the levels of a MultiIndex
        as Python prints their tuple. XGBoost joins them with spaces.
        """
        if isinstance(name, tuple):
            feature = self.index(str(name))
            return self.index(" ".join(map(str, name))) if feature is None else feature
        if self._features.names is not None:
            return self._indices.get(name if name in self._indices else name.replace(" ", "_"))
        digits = name.removeprefix(self._features.stand_in)
        is_stand_in = digits != name and digits.isdecimal() and len(digits) < 9
        return int(digits) if is_stand_in and int(digits) < self._features.count else None

    def shown(self, feature: int) -> str:
        return repr(self._features.names[feature]) if self._features.names else str(feature)

    def _listed(self, features: Sequence[int]) -> str:
        more = len(features) - _MOST_NAMES_SHOWN
        shown = ", ".join(map(self.shown, features[:_MOST_NAMES_SHOWN]))
        return f"{shown} and {more} more" if more > 0 else shown

    def shared(self, context: Mapping[Any, Any]) -> dict[int, Any]:
        if not hasattr(context, "items"):
            raise TypeError(
                "context must map feature names or indices to values, "
                f"but it is a {type(context).__name__}"
            )
        shared = {}
        for key, value in context.items():
            feature = self.index(key) if isinstance(key, str | tuple) else operator.index(key)
            if feature is None or not 0 <= feature < self._features.count:
                raise InputError(f"the context has {key!r}, which is not a feature of the model")
            if feature in shared:
                raise InputError(f"the context has {self.shown(feature)} twice")
            shared[feature] = value
        return shared

    def places(self, names: Sequence[Name], own: list[int], shared: Collection[int]) -> list[int]:
        """Find the position among a frame's `names` for each feature in `own`.

        A model without names takes the columns in order, unless they have its library's default
        names, such as `f0`.
        """
        places: dict[int, int] = {}
        for place, name in enumerate(names):
            if (feature := self.index(name)) in places:
                raise InputError(f"there are two columns for {self.shown(feature)}")
            if feature is not None:
                places[feature] = place
        if twice := places.keys() & set(shared):
            raise InputError(
                f"{self._listed(sorted(twice))} is in the context and in the candidates"
            )
        if absent := [feature for feature in own if feature not in places]:
            if self._features.names is not None:
                others = ", ".join(f"{name!r:.40}" for name in names[:20]) or "none"
                if len(names) > 20:
                    others += ", ..."
                raise InputError(f"there is no column {self._listed(absent)}; there are {others}")
            check_width(len(names), len(own), bool(shared))
            places = {feature: place for place, feature in enumerate(own)}
        return [places[feature] for feature in own]


def check_width(found: int, width: int, has_context: bool) -> None:
    if found != width:
        besides = " besides the context" if has_context else ""
        raise InputError(
            f"the rows have {found:,} columns, and the model has {width:,} features{besides}"
        )
