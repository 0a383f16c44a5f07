"""The list of bad records. Each unit writes its own, and they are joined at the end."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from bitmill.documents.blocks import Bad
from bitmill.errors import with_flags

_SHOWN_BYTES = 500


class Reject(msgspec.Struct):
    file: str
    line: int
    cause: str
    record: str  # only the first _SHOWN_BYTES bytes


class RejectsWriter:
    def __init__(self, scratch: Path) -> None:
        self._name, self._count = f"{os.urandom(8).hex()}.rejects", 0
        self._file = (scratch / self._name).open("xb")

    def add(self, file: str, bad: Bad) -> None:
        record = bad.record[:_SHOWN_BYTES].decode(errors="backslashreplace")
        cause = with_flags(bad.cause)  # always, so that the bytes do not depend on the caller
        self._file.write(msgspec.json.encode(Reject(file, bad.line, cause, record)) + b"\n")
        self._count += 1

    def finish(self) -> tuple[int, str]:
        """Sync the file to disk, and return the number of records and the file's name."""
        if self._count:
            self._file.flush()
            os.fsync(self._file.fileno())
        return self._count, self._name

    def close(self) -> None:
        with suppress(OSError):  # the disk may be full, which has been reported already
            self._file.close()


def renumbered(path: Path, lines_before: int) -> Iterator[bytes]:
    with path.open("rb") as file:
        for line in file:
            reject = msgspec.json.decode(line, type=Reject)
            reject.line += lines_before
            yield msgspec.json.encode(reject) + b"\n"
