"""Local paths as text. bitmill writes them with forward slashes, which every system accepts."""

import os
import stat
import sys


def slashed(path: str | os.PathLike[str]) -> str:
    """Where a backslash divides a path, replace it. Elsewhere it is part of a name."""
    text = os.fspath(path)
    return text.replace("\\", "/") if sys.platform == "win32" else text


def as_prefix(folder: str | os.PathLike[str]) -> str:
    """The folder's path with one slash at its end."""
    return f"{slashed(folder).removesuffix('/')}/"


def is_real_folder(entry: os.DirEntry[str]) -> bool:
    """Whether it is a folder, and neither a symbolic link to one nor a junction."""
    is_folder = entry.is_dir(follow_symlinks=False)
    if sys.platform == "win32" and is_folder:
        return entry.stat(follow_symlinks=False).st_reparse_tag != stat.IO_REPARSE_TAG_MOUNT_POINT
    return is_folder
