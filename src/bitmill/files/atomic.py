"""Writing a file so that no reader ever sees part of it."""

import errno
import os
from collections.abc import Iterable
from pathlib import Path

PARTIAL_SUFFIX = ".partial"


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
        partial.replace(target)
        if durably:
            sync_folder(target.parent)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        if partial.exists():
            partial.unlink()


def sync_folder(path: Path) -> None:
    """Sync a folder's entries to disk, if its file system supports that."""
    folder = os.open(path, os.O_RDONLY)
    try:
        os.fsync(folder)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.EOPNOTSUPP):
            raise
    finally:
        os.close(folder)
