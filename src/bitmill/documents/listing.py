"""Lists the files that a name stands for, whether it is a file, a folder, a glob or a URL."""

# For a small file, pathlib would cost more than reading and encoding it.
# ruff: noqa: PTH112, PTH207

import errno
import glob
import os
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path, PurePath, PurePosixPath
from typing import Any, NamedTuple

from bitmill.documents import inputs, web
from bitmill.documents.inputs import Input, Name, without_secrets
from bitmill.errors import InputError
from bitmill.files.paths import as_prefix, slashed

Unwanted = Callable[[str], bool]  # takes an absolute path with forward slashes


class Entry(NamedTuple):
    """A file, or a hidden folder, which is not entered."""

    name: str  # as it is shown
    folders: tuple[str, ...]  # the folders above it that the user did not spell out
    file: str  # its own name, or "" if the user spelled that out
    walked: tuple[str, ...]  # the end of its path, below the folder that was named or matched
    look_up: Callable[[], Input]  # this raises for a pipe or a broken link


def list_entries(name: Name, but: Unwanted | None = None) -> list[Entry]:
    """List the entries in the order of their paths, omitting local ones for which `but` is true."""
    text = os.fspath(name)
    if inputs.is_web_url(name):
        return [Entry(web.public_name(text), (), "", (), partial(inputs.web_input, text))]
    if not inputs.is_url(name):
        return _list_local(text, but)
    from fsspec.core import url_to_fs

    shown = without_secrets(text)
    with inputs.hiding_secrets():
        try:
            system, path = url_to_fs(text)
            if "local" not in system.protocol:
                return _list_remote(system, path)
        except (ImportError, ValueError) as error:
            raise InputError(f"{shown} cannot be opened: {without_secrets(str(error))}") from None
        except FileNotFoundError:
            raise FileNotFoundError(errno.ENOENT, "no such file or match", shown) from None
    return _list_local(path, but)


def _entry(
    name: str, pattern: str, match: str, walked: tuple[str, ...], look_up: Callable[[], Input]
) -> Entry:
    spelled, matched = PurePosixPath(pattern).parts, PurePosixPath(match).parts
    *folders, file = [*("" if part in spelled else part for part in matched), *walked] or [""]
    return Entry(name, tuple(filter(None, folders)), file, walked, look_up)


class _Folder(NamedTuple):
    """What the entries of a local folder have in common."""

    path: Path  # absolute
    real: str  # without symbolic links
    folders: tuple[str, ...]
    walked: tuple[str, ...]

    def child(self, name: str) -> "_Folder":
        path = self.path / name
        return _Folder(path, os.path.realpath(path), (*self.folders, name), (*self.walked, name))


def _list_local(pattern: str, but: Unwanted | None) -> list[Entry]:
    is_there = os.path.lexists(pattern)
    matches = [pattern] if is_there else glob.glob(pattern, recursive=True)
    if not matches:
        raise FileNotFoundError(errno.ENOENT, "no such file, folder or match", pattern)
    spelled = PurePath(pattern).parts
    entries = {}

    @cache
    def folder_at(match: str) -> _Folder:
        unspelled = tuple(part for part in PurePath(match).parts if part not in spelled)
        return _Folder(Path(match).absolute(), os.path.realpath(match), unspelled, ())

    def add(folder: _Folder, file: str, unspelled: str, walked: tuple[str, ...]) -> None:
        path = as_prefix(folder.path) + file
        if not (but and but(path)):
            look_up = partial(inputs.local_input, path, folder.real)
            name = inputs.local_name(path)
            entries[path] = Entry(name, folder.folders, unspelled, walked, look_up)

    for match in sorted(map(slashed, matches)):  # so a file's own match follows its folder's
        if os.path.isdir(match):
            for folder, file in _walk(folder_at(match), ()):
                add(folder, file, file, (*folder.walked, file))
        else:
            parent, file = os.path.split(match)
            add(folder_at(parent), file, "" if file in spelled else file, ())
    return [entries[path] for path in sorted(entries)]


def _walk(folder: _Folder, above: tuple[str, ...]) -> Iterator[tuple[_Folder, str]]:
    """Yield the folder and the name of each file and of each hidden folder."""
    if folder.real in above:  # a symbolic link may form a cycle
        return
    for child in list(os.scandir(folder.path)):
        is_folder = os.path.isdir(child) if child.is_symlink() else child.is_dir()
        if is_folder and not child.name.startswith("."):
            yield from _walk(folder.child(child.name), (*above, folder.real))
        else:
            yield folder, child.name


def _list_remote(system: Any, pattern: str) -> list[Entry]:
    is_there = system.exists(pattern)
    matches = {pattern: system.info(pattern)} if is_there else system.glob(pattern, detail=True)
    if not matches:
        raise FileNotFoundError
    entries = {}
    for match, facts in sorted(matches.items()):
        files = system.find(match, detail=True) if facts["type"] == "directory" else {match: facts}
        for path, inner in files.items():
            walked = tuple(filter(None, path.removeprefix(match).split("/")))
            name = without_secrets(system.unstrip_protocol(path))
            look_up = partial(inputs.remote_input, system, inner)
            entries[path] = _entry(name, pattern, match, walked, look_up)
    return [entries[path] for path in sorted(entries)]
