"""Megatron's indexed dataset, with one sequence for each document."""

import shutil
import struct
from pathlib import Path
from typing import BinaryIO

import numpy as np

from bitmill.corpus.shards.base import I64, STEP, FlatReader, Ids, ShardFormat, require
from bitmill.corpus.shards.mapping import mapped

# The .idx file of n sequences, in little-endian order:
#
#   header  | magic: 9 bytes | version: u64 | type of ids: u8 | n: u64 | documents + 1: u64 |
#   arrays  | lengths: n x i32 | byte offsets in .bin: n x i64 | first sequences: (n + 1) x i64 |
#
# The last array has the first sequence of each document, which here is 0, 1, ..., n.
_HEADER = struct.Struct("<9sQBQQ")
_TYPES = {"uint16": 8, "int32": 4}


def _header(dtype: str, count: int) -> bytes:
    return _HEADER.pack(b"MMIDIDX", 1, _TYPES[dtype], count, count + 1)


class _Writer:
    def __init__(self, files: list[BinaryIO], dtype: str) -> None:
        (self._ids, self._index), self._dtype = files, dtype
        self._index.write(_header(dtype, 0))

    def write(self, ids: Ids, starts: I64) -> None:
        self._ids.write(ids.data)
        self._index.write(np.diff(starts).astype("<i4").data)

    def write_long(self, length: int, file: BinaryIO) -> None:
        shutil.copyfileobj(file, self._ids)
        self._index.write(struct.pack("<i", length))

    def finish(self) -> None:
        index, width, written = self._index, np.dtype(self._dtype).itemsize, 0
        count = (index.tell() - _HEADER.size) // 4
        for at in range(0, count, STEP):
            index.seek(_HEADER.size + 4 * at)
            lengths = np.frombuffer(index.read(4 * min(STEP, count - at)), "<i4")
            ends = written + lengths.cumsum(dtype=np.int64)
            index.seek(0, 2)
            index.write(((ends - lengths) * width).data)
            written = ends[-1]
        for at in range(0, count + 1, STEP):
            index.write(np.arange(at, min(at + STEP, count + 1), dtype="<i8").data)
        index.seek(0)
        index.write(_header(self._dtype, count))


def _read(paths: list[Path], dtype: str) -> FlatReader:
    data, index = map(mapped, paths)
    count, odd = divmod(len(index) - _HEADER.size - 8, 20)
    width = np.dtype(dtype).itemsize
    require(count > 0 and not odd and len(data) % width == 0)
    require(index[: _HEADER.size].tobytes() == _header(dtype, count))
    starts = np.frombuffer(index.data, "<i8", count, _HEADER.size + 4 * count)
    return FlatReader(data.view(dtype), starts, width)


MEGATRON = ShardFormat(
    (".bin", ".idx"), lambda size: "uint16" if size < 65_500 else "int32", 2**31 - 1, _Writer, _read
)
