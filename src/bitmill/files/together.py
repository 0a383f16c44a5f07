"""Writing several files of one folder, so that all of them change or none does."""

import contextlib
import errno
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

from bitmill.files.atomic import PARTIAL_SUFFIX, put_in_place


def write_together(files: Mapping[Path, bytes | None]) -> None:
    """Write each file, or remove it if its content is None. The first one's folder is created.

    Nothing is renamed until all is written, and a failure undoes the renames. A link is replaced,
    so the file that it shares with another folder stays as it is.
    """
    for path in files:
        if path.exists() and not path.is_file():
            raise OSError(errno.EEXIST, "It exists, and is not a regular file", str(path))
    folder = next(iter(files)).parent
    if folder.exists() and not folder.is_dir():
        raise OSError(errno.ENOTDIR, os.strerror(errno.ENOTDIR), str(folder))
    with contextlib.ExitStack() as undo:
        for missing in reversed([each for each in (folder, *folder.parents) if not each.exists()]):
            missing.mkdir()
            undo.callback(missing.rmdir)
        with tempfile.TemporaryDirectory(PARTIAL_SUFFIX, ".", folder) as scratch:
            _swap(files, Path(scratch))
        undo.pop_all()


def _swap(files: Mapping[Path, bytes | None], scratch: Path) -> None:
    for number, (path, content) in enumerate(files.items()):
        try:
            if content is not None:
                (scratch / f"new{number}").write_bytes(content)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path)) from None
    with contextlib.ExitStack() as undo:
        for number, (path, content) in enumerate(files.items()):
            if os.path.lexists(path):
                put_in_place(path, scratch / f"old{number}")
                undo.callback(put_in_place, scratch / f"old{number}", path)
            if content is not None:
                put_in_place(scratch / f"new{number}", path)
                undo.callback(path.unlink)
        undo.pop_all()
