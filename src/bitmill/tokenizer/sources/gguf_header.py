"""Parses the key-value header of a GGUF file. The tensors are never read."""

import mmap
import struct
from typing import Any

import numpy as np

from bitmill.errors import FormatError, LimitError, UnsupportedError
from bitmill.tokenizer.sources.source import MAX_FILE_BYTES

MAX_KEYS = 100_000
MAX_STRINGS = 8_000_000

# The header's layout, with all numbers little-endian:
#
#   header   "GGUF" | version: u32 | tensors: u64 | keys: u64 | entry ...
#   entry    key: string | type: u32 | value
#   string   size: u64 | bytes
#   array    item type: u32 | count: u64 | value ...
_STRING, _ARRAY = 8, 9
_NUMBERS = dict(zip([*range(8), 10, 11, 12], "BbHhIif?Qqd", strict=True))


def header_of(data: bytes | mmap.mmap) -> bytes:
    parser = _Parser(data)
    parser.values(keep=False)
    return data[: parser.at]


def read_values(data: bytes) -> dict[str, Any]:
    """Return the header's values. Strings are bytes, and numeric arrays are NumPy arrays."""
    return _Parser(data).values(keep=True)


class _Parser:
    def __init__(self, data: bytes | mmap.mmap) -> None:
        self.data, self.at = data, 4
        self._strings_left = MAX_STRINGS

    def values(self, *, keep: bool) -> dict[str, Any]:
        version = self._number("I")
        if version not in (2, 3):
            what = "big-endian GGUF" if version in (2 << 24, 3 << 24) else f"GGUF version {version}"
            raise UnsupportedError(f"{what} is not supported; convert the model again")
        self._number("Q")  # the count of tensors
        count = self._number("Q")
        self._need(12 * count)
        if count > MAX_KEYS:
            raise LimitError(f"the GGUF header has more keys than the limit of {MAX_KEYS:,}")
        values = {}
        for _ in range(count):
            key = self._strings(1, keep=True)[0].decode(errors="replace")
            values[key] = self._value(key, keep)
        return values

    def _value(self, key: str, keep: bool) -> Any:
        kind = self._number("I")
        is_array = kind == _ARRAY
        kind, count = (self._number("I"), self._number("Q")) if is_array else (kind, 1)
        if kind == _STRING:
            strings = self._strings(count, keep=keep or not is_array)
            return strings if is_array else strings[0]
        if kind not in _NUMBERS:
            raise FormatError(
                f"the GGUF header is damaged: {key[:80]!r} has the unknown type {kind}"
            )
        if not is_array:
            return self._number(_NUMBERS[kind])
        dtype = np.dtype("<" + _NUMBERS[kind])
        start = self._take(count * dtype.itemsize)
        return np.frombuffer(self.data, dtype, count, start) if keep else None

    def _strings(self, count: int, *, keep: bool) -> list[bytes]:
        self._need(8 * count)
        self._strings_left -= count
        if self._strings_left < 0:
            raise LimitError(f"the GGUF header has more strings than the limit of {MAX_STRINGS:,}")
        data, at, size_at = self.data, self.at, struct.Struct("<Q").unpack_from
        last, strings = min(len(data), MAX_FILE_BYTES), []
        for _ in range(count):
            start = at + 8
            at = start + (size_at(data, at)[0] if start <= last else 0)
            if at > last:
                break
            if keep:
                strings.append(data[start:at])
        self._take(at - self.at)
        return strings

    def _number(self, code: str) -> Any:
        return struct.unpack_from("<" + code, self.data, self._take(struct.calcsize(code)))[0]

    def _take(self, size: int) -> int:
        self._need(size)
        self.at += size
        return self.at - size

    def _need(self, size: int) -> None:
        if self.at + size > len(self.data):
            raise FormatError(
                f"the GGUF header is truncated or damaged: at byte {self.at:,} it claims {size:,} "
                f"more, and the file has {len(self.data):,}; download it again"
            )
        if self.at + size > MAX_FILE_BYTES:
            raise LimitError(
                f"the GGUF header is larger than the limit of {MAX_FILE_BYTES:,} bytes"
            )
