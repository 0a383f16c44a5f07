"""Selects files of records as `corpus` does, and gives them the names that the user knows."""

import io
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from bitmill.cli.reading.finding import Exclusions
from bitmill.cli.reading.remarks import Remarks
from bitmill.documents.inputs import Input, hiding_secrets, is_url, local_name
from bitmill.documents.layout import Layout
from bitmill.documents.selection import select


def select_records(
    name: str, layout: Layout, exclusions: Exclusions, remarks: Remarks
) -> list[Input]:
    if Path(name).is_file():
        return [select(name, layout).inputs[0]._replace(name=local_name(Path(name)))]

    def is_excluded(path: str | Path) -> bool:
        shown, below = _shown(str(path), name)
        if found := exclusions.covers(shown, below):
            remarks.pass_over(shown, "excluded")
        return found

    selection = select(name, layout, is_excluded)
    for path, reason in selection.left_out.items():
        remarks.pass_over(_shown(path, name)[0], reason)
    return [
        source._replace(name=_shown(source.name, name)[0])
        for source in selection.inputs
        if source.is_local or not is_excluded(source.name)
    ]


def _shown(path: str, given: str) -> tuple[str, str]:
    """Spell an absolute path as the user would. Also return its part below a named folder."""
    if is_url(given):
        return path, ""
    if not Path(given).is_dir():
        return path if Path(given).is_absolute() else path.removeprefix(f"{Path.cwd()}/"), ""
    for top in Path(given).absolute(), Path(given).resolve():
        if (below := path.removeprefix(f"{top}/")) != path:
            return str(Path(given, below)), below
    return path, ""


@contextmanager
def opened(source: Input) -> Iterator[BinaryIO]:
    with hiding_secrets(), source.open() as file:
        yield file


def saved(name: str, stream: BinaryIO, stack: ExitStack) -> Input:
    """Copy a pipe to a temporary file, since records are sampled first and a table needs seeking.

    The file has no name, so that nothing is left behind if a signal ends the process.
    """
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(stream, copy)
    copy.flush()
    return _Saved(name, copy.tell(), "", str(copy.fileno()))


class _Saved(Input):
    """Its path is a file descriptor."""

    def open(self) -> BinaryIO:
        return io.BufferedReader(_Cursor(int(self.path), self.size))

    def check_unchanged(self) -> None:
        pass


class _Cursor(io.RawIOBase):
    """Reads an open file from a position of its own."""

    def __init__(self, descriptor: int, size: int) -> None:
        self._descriptor, self._size, self._at = descriptor, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._size)[whence]
        return self._at

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        size = os.preadv(self._descriptor, [buffer], self._at)
        self._at += size
        return size
