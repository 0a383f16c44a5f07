"""Locks on a corpus's folder, which the system releases when their process dies."""

import errno
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeVar

from bitmill.errors import InputError
from bitmill.files.range_locks import lock, try_lock, unlock

T = TypeVar("T")

LOCK = ".lock"
ALL_UNITS = range(2**31 - 2)


class Locks:
    """Byte-range locks on one file. Byte 0 guards the folder's bookkeeping, and 1 + n unit n."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._file = (folder / LOCK).open("ab")

    def close(self) -> None:
        self._file.close()

    @contextmanager
    def on_records(self) -> Iterator[None]:
        self._apply(lock, 0, 1)
        try:
            yield
        finally:
            self._apply(unlock, 0, 1)

    def claim(self, units: range) -> None:
        if not self._apply(try_lock, 1 + units.start, len(units)):
            raise InputError(
                f"another run is writing to {self._folder}; wait for it to end, or stop it"
            )

    def release(self, units: range) -> None:
        self._apply(unlock, 1 + units.start, len(units))

    def _apply(self, action: Callable[[BinaryIO, int, int], T], start: int, count: int) -> T:
        try:
            return action(self._file, start, count)
        except OSError as error:
            if error.errno not in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP):
                raise
            raise InputError(
                f"the file system of {self._folder} has no locks; mount it with locking enabled"
            ) from None
