"""Decodes Universal Binary JSON. Each typed array becomes a NumPy view of the data."""

from typing import Any

import numpy as np

from bitmill.errors import FormatError

_NUMBERS = {
    ord(marker): np.dtype(kind)
    for marker, kind in zip("iUIlLdD", ["i1", "u1", ">i2", ">i4", ">i8", ">f4", ">f8"], strict=True)
}
_CONSTANTS = {ord("Z"): None, ord("T"): True, ord("F"): False}


def decode(data: bytes) -> Any:
    return _Reader(data).value()


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._data, self._at = memoryview(data), 0

    def value(self) -> Any:
        marker = self._take(1)[0]
        if marker in _NUMBERS:
            return self._numbers(marker, 1).item()
        if marker in _CONSTANTS:
            return _CONSTANTS[marker]
        match chr(marker):
            case "S":
                return self._text()
            case "[":
                return self._array()
            case "{":
                fields = {}
                while not self._skips("}"):
                    key = self._text()
                    fields[key] = self.value()
                return fields
            case _:
                raise self._damaged()

    def _array(self) -> Any:
        if self._skips("$"):
            marker = self._take(1)[0]
            if marker not in _NUMBERS or not self._skips("#"):
                raise self._damaged()
            return self._numbers(marker, self._count())
        if self._skips("#"):
            return [self.value() for _ in range(self._count())]
        values = []
        while not self._skips("]"):
            values.append(self.value())
        return values

    def _numbers(self, marker: int, count: int) -> Any:
        return np.frombuffer(self._take(count * _NUMBERS[marker].itemsize), _NUMBERS[marker])

    def _text(self) -> str:
        return str(self._take(self._count()), "utf-8")

    def _count(self) -> int:
        dtype = _NUMBERS.get(self._take(1)[0])
        if dtype is None or dtype.kind == "f":
            raise self._damaged()
        return int.from_bytes(self._take(dtype.itemsize))

    def _skips(self, marker: str) -> bool:
        found = self._take(1)[0] == ord(marker)
        self._at -= not found
        return found

    def _take(self, size: int) -> memoryview:
        if size > len(self._data) - self._at:
            raise FormatError("the model is truncated or damaged; copy it again")
        self._at += size
        return self._data[self._at - size : self._at]

    def _damaged(self) -> FormatError:
        return FormatError(f"the model's UBJSON is damaged at byte {self._at - 1:,}")
