"""A run of a file's rows, whatever the file's format."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from numpy.typing import NDArray

from bitmill.errors import InputError
from bitmill.forest.forest import Forest

Tally = tuple[list[Any], list[int]]  # values, which may repeat, and the number of rows for each


class Block(NamedTuple):
    columns: dict[str, Any]  # a frame for the model
    names: dict[int, str]  # of the column for each feature
    worded: Collection[str]  # the columns of text or categories
    tally: Callable[[str], Tally]  # counts a column's values, with None or NaN for missing
    group_keys: NDArray[Any] | None
    place: str  # says where row 0 is, for errors; empty in the first block


def without_group(names: list[str], model: Forest, group_by: str | None) -> list[str]:
    """Leave out the column of groups, if a model without names would take it for a feature."""
    if model.feature_names or len(names) <= model.feature_count:
        return names
    return [name for name in names if name != group_by]


def feature_columns(names: list[str], model: Forest) -> dict[int, str]:
    """Find each feature's column by its name, or else by its position if the model has no names."""
    found = {at: name for name in names if (at := model._arranger.index(name)) is not None}
    if model.feature_names or len(found) == model.feature_count:
        return dict(sorted(found.items()))
    return dict(enumerate(names))


def check_group(names: list[str], group_by: str | None) -> None:
    if group_by is not None and group_by not in names:
        raise InputError(
            f"there is no column {group_by!r} to group by; there are {', '.join(names)}"
        )
