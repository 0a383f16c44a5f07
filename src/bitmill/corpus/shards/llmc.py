"""llm.c's token files. They do not delimit documents, so a second file has each one's start."""

import shutil
from pathlib import Path
from typing import BinaryIO

import numpy as np

from bitmill.corpus.shards.base import I64, FlatReader, Ids, ShardFormat, require
from bitmill.corpus.shards.mapping import mapped

_HEADER_BYTES = 1024
_MAGIC_AND_VERSION = {"uint16": (20240520, 1), "uint32": (20240801, 7)}


def _header(dtype: str, tokens: int) -> bytes:
    # .bin:    | magic: i32 | version: i32 | tokens: i32 | zeros up to byte 1,024 | ids |
    # .starts: | the index of each document's first id: i64 |
    numbers = np.array([*_MAGIC_AND_VERSION[dtype], tokens]).astype("<i4")
    return numbers.tobytes().ljust(_HEADER_BYTES, b"\0")


class _Writer:
    def __init__(self, files: list[BinaryIO], dtype: str) -> None:
        (self._starts, self._ids), self._dtype, self._tokens = files, dtype, 0
        self._ids.write(_header(dtype, 0))

    def write(self, ids: Ids, starts: I64) -> None:
        self._ids.write(ids.data)
        self._starts.write((starts[:-1] + self._tokens).data)
        self._tokens += len(ids)

    def write_long(self, length: int, file: BinaryIO) -> None:
        shutil.copyfileobj(file, self._ids)
        self._starts.write(self._tokens.to_bytes(8, "little"))
        self._tokens += length

    def finish(self) -> None:
        self._ids.seek(0)
        self._ids.write(_header(self._dtype, self._tokens))


def _read(paths: list[Path], dtype: str) -> FlatReader:
    starts, data = map(mapped, paths)
    tokens, odd = divmod(len(data) - _HEADER_BYTES, np.dtype(dtype).itemsize)
    require(tokens >= 0 and not odd and len(starts) > 0 and len(starts) % 8 == 0)
    require(data[:_HEADER_BYTES].tobytes() == _header(dtype, tokens))
    return FlatReader(data[_HEADER_BYTES:].view(dtype), starts.view("<i8"))


LLMC = ShardFormat(
    (".starts", ".bin"),
    lambda size: "uint16" if size <= 2**16 else "uint32",
    2**31 - 1,
    _Writer,
    _read,
)
