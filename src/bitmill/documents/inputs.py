"""From files, folders, globs and URLs to a list of files."""

import errno
import glob
import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from bitmill.errors import InputError

Name = str | os.PathLike[str]
Names = Name | Iterable[Name]
Unwanted = Callable[[Path], bool]

_URL = re.compile(r"[a-zA-Z][\w+-]+(://|::)")
_SECRETS = re.compile(r"(?<=://)[^/]*:[^/]*@|\?.*")
_BOOKKEEPING = {"_SUCCESS", "_metadata", "_common_metadata", "Thumbs.db", "desktop.ini"}
_STAMPS = ("ETag", "etag", "md5Hash", "blob_id", "mtime", "last_modified", "modify", "created")


class Input(NamedTuple):
    name: str  # absolute, and without passwords
    size: int
    stamp: str  # changes with the content
    path: str
    system: Any = None  # of fsspec, unless the file is local

    def open(self) -> BinaryIO:
        return self.system.open(self.path, "rb") if self.system else Path(self.path).open("rb")

    def check_unchanged(self) -> None:
        if self.system:
            self.system.invalidate_cache(self.path)
        now = (
            _remote(self.system, self.system.info(self.path)) if self.system else _local(self.path)
        )
        if now.size != self.size or (now.stamp != self.stamp and not self.system):
            raise InputError(f"{self.name} has changed since the run began")


def is_url(name: Name) -> bool:
    return isinstance(name, str) and bool(_URL.match(name))


def find_inputs(names: Names, but: Unwanted | None = None) -> list[Input]:
    """In the order given, and by name within a folder or a glob."""
    inputs: list[Input] = []
    for name in [names] if isinstance(names, str | os.PathLike) else names:
        text = os.fspath(name)
        found = list(
            _find_remote(text, but) if is_url(name) else map(_local, _find_local(text, but))
        )
        if not found:
            raise InputError(f"there is no file to read in {text}")
        inputs += found
    if not inputs:
        raise InputError("there are no inputs")
    return inputs


def _is_listed(name: str) -> bool:
    return not name.startswith(".") and name not in _BOOKKEEPING


def _find_local(name: str, but: Unwanted | None) -> Iterator[Path]:
    is_there = os.path.lexists(name)
    matches = [name] if is_there else glob.glob(name, recursive=True)  # noqa: PTH207
    if not matches:
        raise FileNotFoundError(errno.ENOENT, "no such file, folder or match", name)
    files = {file for match in matches for file in _walk(Path(match).absolute(), ())}
    return (file for file in sorted(files, key=str) if not (but and but(file)))


def _walk(path: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    if not path.is_dir():
        yield path
    elif (real := path.resolve()) not in above:  # a link may lead back
        for child in path.iterdir():
            if _is_listed(child.name):
                yield from _walk(child, (*above, real))


def _local(path: Name) -> Input:
    status = Path(path).stat()
    if not stat.S_ISREG(status.st_mode):
        raise InputError(f"{path} is a pipe or a device; save its content to a file")
    path = Path(path).parent.resolve() / Path(path).name
    name = os.fsencode(path).decode(errors="backslashreplace")
    return Input(name, status.st_size, str(status.st_mtime_ns), str(path))


def _find_remote(url: str, but: Unwanted | None) -> Iterator[Input]:
    from fsspec.core import url_to_fs

    try:
        system, path = url_to_fs(url)
    except (ImportError, ValueError) as error:
        raise InputError(f"{_SECRETS.sub('', url)} cannot be opened: {error}") from None
    if "local" in system.protocol:
        yield from map(_local, _find_local(path, but))
        return
    matches = {path: system.info(path)} if system.exists(path) else system.glob(path, detail=True)
    if not matches:
        raise FileNotFoundError(errno.ENOENT, "no such file or match", _SECRETS.sub("", url))
    files = {}
    for match, facts in matches.items():
        if facts["type"] != "directory":
            files[match] = facts
            continue
        for name, inner in system.find(match, detail=True).items():
            if all(map(_is_listed, name.removeprefix(match).split("/"))):
                files[name] = inner
    yield from (_remote(system, files[name]) for name in sorted(files))


def _remote(system: Any, facts: dict[str, Any]) -> Input:
    stamp = next((str(facts[key]) for key in _STAMPS if facts.get(key)), "")
    name = _SECRETS.sub("", system.unstrip_protocol(facts["name"]))
    return Input(name, facts["size"] or 0, stamp, facts["name"], system)
