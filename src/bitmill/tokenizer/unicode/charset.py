"""Sets of code points."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

CODE_POINTS = 0x110000

Mask = NDArray[np.bool_]


class CharSet(Struct, frozen=True):
    """A set of code points, held as the sorted places where membership changes."""

    edges: tuple[int, ...] = ()

    @staticmethod
    def between(first: int, last: int) -> CharSet:
        return CharSet((first, last + 1))

    @staticmethod
    def of(chars: Iterable[str] | Iterable[int]) -> CharSet:
        codes = {ord(char) if isinstance(char, str) else char for char in chars}
        return CharSet(tuple(sorted(codes ^ {code + 1 for code in codes})))

    @staticmethod
    def where(by_code: NDArray[np.uint8] | Mask) -> CharSet:
        """The code points whose value is not 0."""
        starts = np.append(0, 1 + np.flatnonzero(by_code[1:] != by_code[:-1]))
        changes = np.diff(by_code[starts] != 0, prepend=False, append=False)
        return CharSet(tuple(np.append(starts, len(by_code))[changes].tolist()))

    @staticmethod
    def union(sets: Iterable[CharSet]) -> CharSet:
        edges: list[int] = []
        for start, stop in sorted(span for chars in sets for span in chars.spans()):
            if edges and start <= edges[-1]:
                edges[-1] = max(edges[-1], stop)
            else:
                edges += (start, stop)
        return CharSet(tuple(edges))

    def spans(self) -> Iterable[tuple[int, int]]:
        """The half-open ranges of members."""
        return zip(self.edges[::2], self.edges[1::2], strict=True)

    def holds(self, codes: Sequence[int] | NDArray[np.integer]) -> Mask:
        return (np.searchsorted(self.edges, codes, side="right") % 2).astype(bool)

    def _combine(self, other: CharSet, rule: Callable[[Mask, Mask], Mask]) -> CharSet:
        places = np.array(sorted({*self.edges, *other.edges}), np.int64)
        inside = rule(self.holds(places), other.holds(places))
        return CharSet(tuple(places[np.diff(inside, prepend=False)].tolist()))

    def __or__(self, other: CharSet) -> CharSet:
        return self._combine(other, np.logical_or)

    def __and__(self, other: CharSet) -> CharSet:
        return self._combine(other, np.logical_and)

    def __sub__(self, other: CharSet) -> CharSet:
        return self._combine(other, np.greater)

    def __xor__(self, other: CharSet) -> CharSet:
        return self._combine(other, np.logical_xor)

    def __invert__(self) -> CharSet:
        return ANY - self


ANY = CharSet((0, CODE_POINTS))


class Partition(Struct, frozen=True, eq=False):
    """The code points in classes: the range that begins at `starts[i]` is in `classes[i]`."""

    starts: NDArray[np.int64]
    classes: NDArray[np.int64]

    @staticmethod
    def by(distinctions: Iterable[CharSet | Partition]) -> Partition:
        """Make the coarsest partition that separates whatever any of `distinctions` separates."""
        parts = [Partition._of(d) if isinstance(d, CharSet) else d for d in distinctions]
        # Without the counts, np.unique would import numpy.ma, which is a tenth of a first load.
        starts, _ = np.unique(np.concatenate([[0], *(p.starts for p in parts)]), return_counts=True)
        classes = np.zeros_like(starts)
        for part in parts:
            pairs = classes * len(part.starts) + part.classify(starts)
            classes = np.unique(pairs, return_inverse=True)[1]
        return Partition(starts, classes)

    @staticmethod
    def _of(chars: CharSet) -> Partition:
        starts = np.array(sorted({0, *chars.edges} - {CODE_POINTS}), np.int64)
        return Partition(starts, np.arange(len(starts)) % 2)

    def classify(self, codes: Sequence[int] | NDArray[np.integer]) -> NDArray[np.int64]:
        return self.classes[np.searchsorted(self.starts, codes, side="right") - 1]

    def examples(self) -> NDArray[np.int64]:
        """One code point of each class."""
        return self.starts[np.unique(self.classes, return_index=True)[1]]
