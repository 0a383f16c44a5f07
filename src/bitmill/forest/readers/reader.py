"""What the readers of all libraries have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Codes = Callable[[list[Any]], Iterable[float]]  # gives the numbers that stand for labels
Wanted = Mapping[int, Codes | None]  # columns by position; None for those that hold numbers
Parts = list[NDArray[Any]]  # matrices with a row for each of a frame's columns


class UnusualError(Exception):
    """The input must be read column by column. That way also reports what is wrong with it."""


class OutdatedError(Exception):
    """The columns' types do not suit the reader, though those of the next such frame may."""


class Reader(ABC):
    """Reads the wanted columns of any frame that has the layout of the first. It keeps no frame."""

    order: list[int]  # the positions of the columns that `read` returns
    categorical: Collection[int] = ()

    @abstractmethod
    def __init__(self, X: Any, wanted: Wanted) -> None: ...

    @staticmethod
    @abstractmethod
    def layout(X: Any) -> Hashable | None:
        """All that a reader assumes without checking, or None if no reader will do."""

    @staticmethod
    @abstractmethod
    def names(X: Any) -> Sequence[str] | None: ...

    @abstractmethod
    def read(self, X: Any) -> Parts: ...


def are_few(categories: int, rows: int) -> bool:
    """Whether it is cheaper to list all categories than to have the library pick out the rows'."""
    return categories <= rows + 200


def part_of(columns: list[Any]) -> Parts:
    """Stack columns of numbers, in which None is missing."""
    return [np.array(columns, np.float64)] if columns else []
