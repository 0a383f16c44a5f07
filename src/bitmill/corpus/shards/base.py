"""What each format of shards provides."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from bitmill.errors import FormatError

Ids = NDArray[np.integer[Any]]
I64 = NDArray[np.int64]

STEP = 2**20  # the number of ids or documents that are handled at a time


class Writer(Protocol):
    """Writes a shard, whose bytes must not depend on how documents are divided among the calls."""

    def write(self, ids: Ids, starts: I64) -> None:
        """Write whole documents. `starts` begins with 0 and ends with `len(ids)`."""

    def write_long(self, length: int, file: BinaryIO) -> None:
        """Write one document, whose raw ids are the rest of `file`."""

    def finish(self) -> None: ...


class Reader(Protocol):
    @property
    def flat(self) -> "FlatReader":
        """The shard as one array of ids."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int) -> Ids: ...

    def scan(self) -> Iterator[Ids]:
        """Validate the shard's index, and then yield all of its ids in parts."""


class ShardFormat(NamedTuple):
    suffixes: tuple[str, ...]  # in the order in which the files get their final names
    dtype_for: Callable[[int], str]  # from a vocabulary's size to the type of its ids
    max_tokens: int  # in a shard
    writer: Callable[[list[BinaryIO], str], Writer]
    reader: Callable[[list[Path], str], Reader]


class IdArray(Protocol):
    def __len__(self) -> int: ...

    def __getitem__(self, span: slice, /) -> Ids: ...


class FlatReader:
    """Reads documents from one flat array of ids. `starts` counts `unit` for each id."""

    def __init__(self, ids: IdArray, starts: I64, unit: int = 1) -> None:
        self._ids, self._starts, self._unit = ids, starts, unit
        # Megatron's starts are not aligned, so NumPy would copy them all for each search.
        self._numbers = starts.view(np.uint8).data.cast("q")

    @property
    def flat(self) -> "FlatReader":
        return self

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, index: int) -> Ids:
        return self.span(self.offset(index), self.offset(index + 1))

    def offset(self, index: int) -> int:
        """The number of tokens before a document, which may be the one after the last."""
        return self._numbers[index] // self._unit if index < len(self._numbers) else len(self._ids)

    def span(self, begin: int, end: int) -> Ids:
        require(0 <= begin <= end <= len(self._ids))
        return self._ids[begin:end]

    def lengths(self, first: int, last: int) -> I64:
        """The lengths of the documents from `first` to before `last`, which is greater."""
        starts, lengths = self._starts[first:last], np.empty(last - first, np.int64)
        np.subtract(starts[1:], starts[:-1], out=lengths[:-1])
        lengths //= self._unit
        lengths[-1] = self.offset(last) - self.offset(last - 1)
        require(lengths.min() >= 0)
        return lengths

    def starts_between(self, begin: int, end: int) -> I64:
        """The offsets at which documents start, after the token `begin` and before `end`."""
        first = bisect_right(self._numbers, begin * self._unit)
        last = bisect_left(self._numbers, end * self._unit, first)
        starts = self._starts[first:last] // self._unit
        require(len(starts) < 2 or (starts[1:] >= starts[:-1]).all())
        return starts

    def scan(self) -> Iterator[Ids]:
        require(self._starts[0] == 0 and self._starts[-1] <= self._unit * len(self._ids))
        for at in range(0, len(self), STEP):
            require((np.diff(self._starts[at : at + STEP + 1]) >= 0).all())
        return (self._ids[at : at + STEP] for at in range(0, len(self._ids), STEP))


def require(condition: bool | np.bool_) -> None:
    if not condition:
        raise FormatError("its index or header is damaged")
