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

STEP = 2**20  # the number of ids or documents that are handled at a time


class Writer(Protocol):
    """Writes a shard, whose bytes must not depend on how documents are divided among the calls."""

    def write(self, ids: Ids, starts: I64) -> None:
        """Write whole documents. `starts` begins with 0 and ends with `len(ids)`."""

    def write_long(self, length: int, file: BinaryIO) -> None:
        """Write one document, whose raw ids are the rest of `file`."""

    def finish(self) -> None: ...


class Reader(Protocol):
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


class FlatReader:
    """Reads documents from one flat array of ids. `starts` counts `unit` for each id."""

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
