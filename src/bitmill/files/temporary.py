"""A file for data that would not fit in memory."""

import tempfile
from pathlib import Path
from typing import BinaryIO, cast


def temporary_file(folder: Path | None = None) -> BinaryIO:
    """It is deleted when it is closed. On Windows it is a wrapper that has a file's methods."""
    return cast("BinaryIO", tempfile.TemporaryFile(dir=folder))
