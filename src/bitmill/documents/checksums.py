"""Computes the checksum of a file range's bytes while a reader reads them."""

import io
from typing import BinaryIO

import xxhash

from bitmill.documents import streams
from bitmill.documents.progress import ignore

_PREFIX = "xxh3_128:"


def checksum_of_bytes(data: bytes) -> str:
    return _PREFIX + xxhash.xxh3_128_hexdigest(data)


class SummingFile(io.RawIOBase):
    """A file that hashes its bytes from `begin` to `end`, in whatever order they are read.

    Without an `end`, the checksum goes to the end of the file.
    """

    def __init__(self, file: BinaryIO, begin: int, end: int | None) -> None:
        self._file, self._end = file, end
        self.summed_to = begin
        self._checksum = xxhash.xxh3_128()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._file.tell()

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._file.seek(offset, whence)

    def read(self, size: int = -1) -> bytes:
        position = self._file.tell()
        data = self._file.read(size)
        if position <= self.summed_to:
            end = None if self._end is None else max(self._end - position, 0)
            self._add(memoryview(data)[self.summed_to - position : end])
        return data

    def checksum(self) -> str:
        """Read any bytes that the reader has skipped, and return the checksum."""
        if self._file.tell() != self.summed_to:
            self._file.seek(self.summed_to)
        size = float("inf") if self._end is None else self._end - self.summed_to
        for chunk in streams.read(self._file, ignore, size):
            self._add(memoryview(chunk))
        return _PREFIX + self._checksum.hexdigest()

    def _add(self, data: memoryview) -> None:
        self._checksum.update(data)
        self.summed_to += len(data)
