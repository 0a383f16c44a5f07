"""Locks on a corpus's folder, which the system releases when their process dies."""

import errno
import fcntl
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bitmill.errors import InputError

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
        self._set(fcntl.LOCK_EX, 0, 1)
        try:
            yield
        finally:
            self._set(fcntl.LOCK_UN, 0, 1)

    def claim(self, units: range) -> None:
        try:
            self._set(fcntl.LOCK_EX | fcntl.LOCK_NB, 1 + units.start, len(units))
        except (BlockingIOError, PermissionError):
            raise InputError(
                f"another run is writing to {self._folder}; wait for it to end, or stop it"
            ) from None

    def release(self, units: range) -> None:
        self._set(fcntl.LOCK_UN, 1 + units.start, len(units))

    def _set(self, action: int, start: int, count: int) -> None:
        try:
            if count and hasattr(fcntl, "F_OFD_SETLK"):  # these also exclude other threads
                kind = fcntl.F_UNLCK if action == fcntl.LOCK_UN else fcntl.F_WRLCK
                command = fcntl.F_OFD_SETLK if action & fcntl.LOCK_NB else fcntl.F_OFD_SETLKW
                # struct flock: | type: 2 bytes | whence: 2 | start: 8 | length: 8 | pid: 4 |
                request = struct.pack("hhqqi4x", kind, os.SEEK_SET, start, count, 0)
                fcntl.fcntl(self._file, command, request)
            elif count:
                fcntl.lockf(self._file, action, count, start)
        except OSError as error:
            if error.errno not in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP):
                raise
            raise InputError(
                f"the file system of {self._folder} has no locks; mount it with locking enabled"
            ) from None
