"""What the compiler knows about one step between the text and the model."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitmill.image import Tables
from bitmill.tokenizer.spec import Split
from bitmill.tokenizer.unicode.charset import CharSet, Mask, Partition

Codes = NDArray[np.int64]


class Kind(IntEnum):
    """The numbers are those of splitter.cpp."""

    ADDED_TOKENS = 0
    NFC = 1
    PREFIX_SPACE = 2
    GRAMMAR = 3
    AUTOMATON = 4
    MATCHER = 5


class Cutting(NamedTuple):
    """What a step makes of a cut between two characters: rows are left, and columns right."""

    harmless: Mask  # the step does to the two sides what it would have done to the whole
    forced: Mask  # and a piece ends there anyway, so that no later step can tell


@dataclass(frozen=True, eq=False)
class Step:
    kind: Kind
    label: str
    tables: Tables
    # Characters that none of these tell apart are alike to `cutting`, which is given one of each.
    distinctions: list[CharSet | Partition] = field(default_factory=list)
    cutting: Callable[[Codes], Cutting] | None = None  # None: no cut is known to be harmless
    unstable: CharSet = field(default_factory=CharSet)  # may change, or change the one before
    tokens: tuple[str, ...] = ()  # strings that no cut may divide
    words: tuple[str, ...] = ()  # and that no cut may touch
    matcher: Split | None = None  # for Python to run
    replaces: int = 0  # how many of the next steps it stands in for, where it can run


def never_forced(harmless: Mask) -> Cutting:
    return Cutting(harmless, np.zeros_like(harmless))


def indifferent(codes: Codes) -> Cutting:
    return never_forced(np.ones((len(codes), len(codes)), bool))
