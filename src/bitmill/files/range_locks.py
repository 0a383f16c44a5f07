"""Exclusive locks on ranges of a file's bytes, which end when it is closed or its process dies.

`try_lock` returns False if another holds a part of the range. A file's own ranges must not overlap,
and each must be unlocked as it was locked.
"""

import os
import sys
from typing import BinaryIO

if sys.platform == "win32":
    import msvcrt
    import time

    def lock(file: BinaryIO, start: int, count: int) -> None:
        while not try_lock(file, start, count):  # LK_LOCK would give up after ten seconds
            time.sleep(0.02)

    def _lock_at_once(file: BinaryIO, start: int, count: int) -> None:
        _set(file, msvcrt.LK_NBLCK, start, count)

    def unlock(file: BinaryIO, start: int, count: int) -> None:
        _set(file, msvcrt.LK_UNLCK, start, count)

    def _set(file: BinaryIO, action: int, start: int, count: int) -> None:
        if count:
            os.lseek(file.fileno(), start, os.SEEK_SET)
            msvcrt.locking(file.fileno(), action, count)

else:
    import fcntl
    import struct

    def lock(file: BinaryIO, start: int, count: int) -> None:
        _set(file, fcntl.LOCK_EX, start, count)

    def _lock_at_once(file: BinaryIO, start: int, count: int) -> None:
        _set(file, fcntl.LOCK_EX | fcntl.LOCK_NB, start, count)

    def unlock(file: BinaryIO, start: int, count: int) -> None:
        _set(file, fcntl.LOCK_UN, start, count)

    def _set(file: BinaryIO, action: int, start: int, count: int) -> None:
        if not count:  # which would mean all the rest of the file
            return
        if sys.platform == "linux" and hasattr(fcntl, "F_OFD_SETLK"):  # these exclude threads too
            kind = fcntl.F_UNLCK if action == fcntl.LOCK_UN else fcntl.F_WRLCK
            command = fcntl.F_OFD_SETLK if action & fcntl.LOCK_NB else fcntl.F_OFD_SETLKW
            # Linux's struct flock: | type: 2 bytes | whence: 2 | start: 8 | length: 8 | pid: 4 |
            fcntl.fcntl(file, command, struct.pack("hhqqi4x", kind, os.SEEK_SET, start, count, 0))
        else:
            fcntl.lockf(file, action, count, start)


def try_lock(file: BinaryIO, start: int, count: int) -> bool:
    try:
        _lock_at_once(file, start, count)
    except (BlockingIOError, PermissionError):
        return False
    return True
