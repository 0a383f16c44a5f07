"""Writing a file so that no reader ever sees part of it."""

import os
from collections.abc import Iterable
from pathlib import Path

PARTIAL_SUFFIX = ".partial"


def write_atomically(path: Path, parts: Iterable[bytes | memoryview]) -> None:
    """Whoever has the old file open or mapped keeps it."""
    if path.exists() and not path.is_file():  # a device or a pipe is written to, never replaced
        with path.open("wb") as file:
            file.writelines(parts)
        return
    target = path.resolve()
    partial = target.with_name(f"{target.name[:80]}.{os.urandom(8).hex()}{PARTIAL_SUFFIX}")
    try:
        with partial.open("xb") as file:
            file.writelines(parts)
        partial.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        if partial.exists():
            partial.unlink()
