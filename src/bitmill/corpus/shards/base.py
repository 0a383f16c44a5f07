"""What each format of shards provides."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from bitmill.errors import FormatError
from bitmill.image.file import map_file

Ids = NDArray[np.integer[Any]]
I64 = NDArray[np.int64]

STEP = 2**20  # so many ids or documents are handled at a time


class Writer(Protocol):
    """Its bytes must not depend on how the documents are shared among the calls."""

    def write(self, ids: Ids, starts: I64) -> None:
        """Whole documents. `starts` begins with 0 and ends with `len(ids)`."""

    def write_long(self, length: int, file: BinaryIO) -> None:
        """One document, whose raw ids are the rest of `file`."""

    def finish(self) -> None: ...


class Reader(Protocol):
    def __len__(self) -> int: ...

    def __getitem__(self, index: int) -> Ids: ...

    def scan(self) -> Iterator[Ids]:
        """All ids, after a check of all that locates them."""


class ShardFormat(NamedTuple):
    suffixes: tuple[str, ...]  # in the order of putting in place
    dtype_for: Callable[[int], str]  # a vocabulary's size
    max_tokens: int  # in a shard
    writer: Callable[[list[BinaryIO], str], Writer]
    reader: Callable[[list[Path], str], Reader]


class FlatReader:
    """Of ids end to end."""

    def __init__(self, ids: Ids, starts: I64, unit: int = 1) -> None:
        self._ids, self._starts, self._unit = ids, starts, unit

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, index: int) -> Ids:
        begin, end = [*(self._starts[index : index + 2] // self._unit), len(self._ids)][:2]
        require(0 <= begin <= end <= len(self._ids))
        return self._ids[begin:end]

    def scan(self) -> Iterator[Ids]:
        require(self._starts[0] == 0 and self._starts[-1] <= self._unit * len(self._ids))
        for at in range(0, len(self), STEP):
            require((np.diff(self._starts[at : at + STEP + 1]) >= 0).all())
        return (self._ids[at : at + STEP] for at in range(0, len(self._ids), STEP))


def mapped(path: Path) -> NDArray[np.uint8]:
    with path.open("rb") as file:
        return np.frombuffer(map_file(file), np.uint8)


def require(condition: bool | np.bool_) -> None:
    if not condition:
        raise FormatError("its index or header is damaged")
