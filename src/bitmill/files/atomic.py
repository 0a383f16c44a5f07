"""Writing a file so that no reader ever sees part of it."""

import errno
import os
import sys
import time
from collections.abc import Iterable
from pathlib import Path

PARTIAL_SUFFIX = ".partial"

_PAUSES = (0.01, 0.03, 0.1, 0.3, 1.0)  # seconds


def write_atomically(
    path: Path, parts: Iterable[bytes | memoryview], *, durably: bool = False
) -> None:
    """Write a temporary file, and rename it to `path`.

    A process that has the old file open or mapped keeps its content. With `durably`, the new file
    is also synced to disk, so that it survives a power failure.
    """
    if path.exists() and not path.is_file():  # a device or a pipe is written to, never replaced
        with path.open("wb") as file:
            file.writelines(parts)
        return
    target = path.resolve()
    partial = target.with_name(f"{target.name[:80]}.{os.urandom(8).hex()}{PARTIAL_SUFFIX}")
    try:
        with partial.open("xb") as file:
            file.writelines(parts)
            if durably:
                file.flush()
                os.fsync(file.fileno())
        put_in_place(partial, target)
        if durably:
            sync_folder(target.parent)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        if partial.exists():
            partial.unlink()


def put_in_place(file: Path, target: Path) -> None:
    """Rename a closed file, replacing any at `target`.

    Windows refuses while either is open, as it is for a moment in a reader or a virus scanner.
    """
    for pause in _PAUSES if sys.platform == "win32" else ():
        try:
            file.replace(target)
        except PermissionError:
            time.sleep(pause)
        else:
            return
    file.replace(target)


def sync_folder(path: Path) -> None:
    """Sync a folder's entries to disk, if its file system supports that."""
    if sys.platform == "win32":  # `os.open` takes no folder there
        return
    folder = os.open(path, os.O_RDONLY)
    try:
        os.fsync(folder)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.EOPNOTSUPP):
            raise
    finally:
        os.close(folder)
