"""What the compiler knows about one step between the text and the model."""

from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from bitmill.image.tables import Tables
from bitmill.tokenizer.spec import Split
from bitmill.tokenizer.unicode.charset import CharSet, Mask, Partition

Codes = NDArray[np.int64]


class Kind(IntEnum):
    """The numbers are those of splitter.cpp."""

    ADDED_TOKENS = 0
    AUTOMATON = 1
    CHAR_MAP = 2
    CLASS_SPLIT = 3
    GRAMMAR = 4
    MAP_CHARS = 5
    MARKS = 6
    MATCHER = 7
    METASPACE = 8
    PREPEND = 9
    REPLACE = 10
    REPLACE_BY_MATCHER = 11
    SCRIPT_SPLIT = 12
    STRIP = 13


class Cutting(NamedTuple):
    """How a step treats a cut. Rows are the character before it, and columns the one after."""

    harmless: Mask  # the step does to the two sides what it would have done to the whole
    forced: Mask  # and a piece ends there anyway, so that no later step can tell


class Becomes(NamedTuple):
    """Later steps find `char` at the edges of where one of `chars` was."""

    chars: CharSet
    char: str
    surely: bool = True  # if not, they may also find the character as it was


class Step(Struct, frozen=True, eq=False):
    kind: Kind
    label: str
    tables: Tables
    matcher: Split | None = None  # for Python to run
    replaces: int = 0  # how many of the next steps it stands in for, where it can run

    # The rest is for the proof of seams.
    # These divide the characters into classes, and `cutting` is given one example of each class.
    distinctions: list[CharSet | Partition] = []
    cutting: Callable[[Codes], Cutting] | None = None  # None: no cut is known to be harmless
    becomes: tuple[Becomes, ...] = ()
    unstable: CharSet = CharSet()  # characters that change in other ways, or change a neighbour
    looks_ahead: bool = False  # an unstable character may change the one before it
    knows_start: bool = False  # it asks whether the window's first piece began in an earlier one
    tokens: tuple[str, ...] = ()  # strings that no cut may divide
    words: tuple[str, ...] = ()  # and that no cut may touch


def never_forced(harmless: Mask) -> Cutting:
    return Cutting(harmless, np.zeros_like(harmless))


def pairs(left: Mask | None = None, right: Mask | None = None) -> Mask:
    """Select the cuts between a character of `left` and one of `right`. None means any."""
    anything = np.ones_like(left if right is None else right, bool)
    return np.outer(anything if left is None else left, anything if right is None else right)


def indifferent(codes: Codes) -> Cutting:
    return never_forced(np.ones((len(codes), len(codes)), bool))
