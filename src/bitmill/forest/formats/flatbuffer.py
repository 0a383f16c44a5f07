"""Reads FlatBuffers without a schema: a field is asked for by its number and type.

Whatever points outside the buffer raises ValueError, which `damage_to` explains.
"""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from bitmill.forest.formats.trees import Array

_MOST_READINGS = 8  # of each byte, on average; damaged offsets could repeat a vector without end


class Buffer:
    def __init__(self, data: memoryview) -> None:
        self._data, self._allowance = data, _MOST_READINGS * len(data)

    def root(self) -> "Table":
        return Table(self, self.follow(0))

    def integer(self, at: int, size: int, *, signed: bool = False) -> int:
        return int.from_bytes(self._span(at, size), "little", signed=signed)

    def follow(self, at: int) -> int:
        return at + self.integer(at, 4)

    def array(self, at: int, dtype: DTypeLike, count: int) -> Array:
        span = self._span(at, count * np.dtype(dtype).itemsize)
        self._allowance -= len(span)
        if self._allowance < 0:
            raise ValueError("its parts overlap")
        return np.frombuffer(span, dtype)

    def _span(self, at: int, size: int) -> memoryview:
        if not 0 <= at <= len(self._data) - size:
            raise ValueError("a part lies outside it")
        return self._data[at : at + size]


class Table:
    def __init__(self, buffer: Buffer, at: int) -> None:
        self._buffer = buffer
        layout = at - buffer.integer(at, 4, signed=True)
        count = min(max(buffer.integer(layout, 2) // 2 - 2, 0), 64)
        offsets = (buffer.integer(layout + 4 + 2 * field, 2) for field in range(count))
        self._places = {field: at + offset for field, offset in enumerate(offsets) if offset}

    def fields_from(self, first: int) -> list[int]:
        return [field for field in self._places if field >= first]

    def number(self, field: int, dtype: DTypeLike, default: float = 0) -> Any:
        if field not in self._places:
            return default
        return self._buffer.array(self._places[field], dtype, 1).item()

    def vector(self, field: int, dtype: DTypeLike) -> NDArray[Any]:
        if field not in self._places:
            return np.zeros(0, dtype)
        return self._vector_at(self._buffer.follow(self._places[field]), dtype)

    def text(self, field: int) -> bytes:
        return self.vector(field, np.uint8).tobytes()

    def texts(self, field: int) -> list[bytes]:
        return [self._vector_at(at, np.uint8).tobytes() for at in self._targets(field)]

    def table(self, field: int) -> "Table":
        if field not in self._places:
            raise ValueError("a part is missing")
        return Table(self._buffer, self._buffer.follow(self._places[field]))

    def tables(self, field: int) -> list["Table"]:
        return [Table(self._buffer, at) for at in self._targets(field)]

    def _vector_at(self, at: int, dtype: DTypeLike) -> NDArray[Any]:
        return self._buffer.array(at + 4, dtype, self._buffer.integer(at, 4))

    def _targets(self, field: int) -> list[int]:
        offsets = self.vector(field, "<u4").tolist()
        first = self._buffer.follow(self._places[field]) + 4 if offsets else 0
        return [first + 4 * index + offset for index, offset in enumerate(offsets)]
