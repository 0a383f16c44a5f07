"""Finds the features that the category labels in a LightGBM file belong to.

The file has a list of labels for each categorical column of pandas, in their order, and does not
say which columns those were. The evidence is each feature's info: its categories, or "none" if it
was not used, or else its range. An ordered column has a range, as any column of whole numbers has.
"""

import json
import re
from collections.abc import Callable

from msgspec import convert

from bitmill.forest.spec import Label, Labels

_Values = tuple[Label, ...]
_Fits = Callable[[str, _Values], bool]

_UNUSED, _UNUSED_CATEGORICAL = "none", "-1"


def read_labels(infos: list[str], trailer: str) -> tuple[Labels, ...]:
    """`trailer` is the text after the trees."""
    found = re.search(r"(?m)^pandas_categorical:(.*)", trailer)
    lists = convert(json.loads(found[1]) or [], list[_Values]) if found else []
    declared = re.search(r"(?m)^\[categorical_feature: ([\d,]+)\]", trailer)
    categorical = set(declared[1].split(",")) if declared else set()
    infos = [
        _UNUSED_CATEGORICAL if info == _UNUSED and str(feature) in categorical else info
        for feature, info in enumerate(infos)
    ]

    def candidates(fits: _Fits) -> list[list[int]]:
        return _candidates(infos, lists, fits)

    possible = candidates(_is_possible)
    for fits in (_is_categorical, _is_likely, _is_plausible):
        if all(len(features) == 1 for features in candidates(fits)):
            choices = candidates(fits)
            break
    else:
        choices = possible

    def placed(values: _Values, chosen: list[int], others: list[int]) -> Labels:
        if len(chosen) != 1:
            return Labels(values, None, rivals=tuple(others))
        if _are_strings(values):
            others = []
        elif _is_categorical(infos[chosen[0]], values):
            others = [feature for feature in others if _has_every_code(infos[feature], values)]
        return Labels(values, chosen[0], rivals=tuple(f for f in others if f != chosen[0]))

    return tuple(map(placed, lists, choices, possible))


def _candidates(infos: list[str], lists: list[_Values], fits: _Fits) -> list[list[int]]:
    """For each list, the features that fit it and leave room for the lists on either side."""

    def first_fits(order: int) -> list[int]:
        features = iter(range(len(infos))[::order])
        found = [next((n for n in features if fits(infos[n], each)), -1) for each in lists[::order]]
        return found[::order]

    earliest, latest = first_fits(1), first_fits(-1)
    if -1 in earliest:
        return [[] for _ in lists]
    return [
        [feature for feature in range(first, last + 1) if fits(infos[feature], values)]
        for values, first, last in zip(lists, earliest, latest, strict=True)
    ]


def _are_strings(values: _Values) -> bool:
    """Whether all labels are strings. Unlike numbers, those get noticed in the wrong column."""
    return all(isinstance(label, str) for label in values)


def _is_categorical(info: str, values: _Values) -> bool:
    return info[0] not in "[n" and max(map(int, info.split(":"))) < len(values)


def _has_every_code(info: str, values: _Values) -> bool:
    return info == f"[0:{len(values) - 1}]"


def _is_likely(info: str, values: _Values) -> bool:
    return _is_categorical(info, values) or (
        _has_every_code(info, values) and not _are_strings(values)
    )


def _is_plausible(info: str, values: _Values) -> bool:
    return _is_categorical(info, values) or _has_every_code(info, values) or info == _UNUSED


def _is_possible(info: str, values: _Values) -> bool:
    """The loosest test, which allows for an ordered column whose labels were not all used."""
    codes = re.fullmatch(r"\[\d+:(\d+)\]", info)
    return int(codes[1]) < len(values) if codes else _is_plausible(info, values)
