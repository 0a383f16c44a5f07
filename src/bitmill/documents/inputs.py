"""One input file, on this machine, on a web server or on a file system of fsspec."""

import io
import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from bitmill.documents import web
from bitmill.errors import BitmillError, InputError
from bitmill.files.paths import as_prefix, slashed

Name = str | os.PathLike[str]
Names = Name | Iterable[Name]

SMALL_FILE = 2**17  # bytes

_READ_BYTES = os.O_RDONLY | getattr(os, "O_BINARY", 0)
_URL = re.compile(r"[a-zA-Z][\w+-]+(://|::)")
_SECRETS = re.compile(r"(?<=://)[^/]*:[^/]*@|(?:(?<=http://)|(?<=https://))[^/]*@|\?.*")
_URL_WITH_SECRET = re.compile(r"://([^/\s]*@|\S*\?)")
_STAMPS = ("ETag", "etag", "md5Hash", "blob_id", "mtime", "last_modified", "modify", "created")


class Input(NamedTuple):
    name: str  # absolute, with forward slashes, and without passwords
    size: int
    stamp: str  # a time or an ETag that changes with the content, or "" if none is known
    path: str
    system: Any = None  # the fsspec file system that holds the file, if any

    @property
    def is_local(self) -> bool:
        return not self.system and (self.path.startswith("/") or not is_web_url(self.path))

    def open(self) -> BinaryIO:
        if self.is_local:
            return Path(self.path).open("rb")
        if self.system:
            file: BinaryIO = self.system.open(self.path, "rb")
            return file
        return io.BufferedReader(web.WebFile(self.path, web.Version(self.size, self.stamp)))

    def read_at_once(self) -> bytes | None:
        """The bytes of a small local file that is unchanged, or else None.

        It is much quicker than `open`, which the caller then uses, and which raises any errors.
        """
        if self.size > SMALL_FILE or not self.is_local:
            return None
        try:
            file = os.open(self.path, _READ_BYTES)
            try:
                data, status = os.read(file, self.size + 1), os.fstat(file)
            finally:
                os.close(file)
        except OSError:
            return None
        return data if (len(data), str(status.st_mtime_ns)) == (self.size, self.stamp) else None

    def check_unchanged(self) -> None:
        if self.is_local:
            now = local_input(self.path)
            is_same = (now.size, now.stamp) == (self.size, self.stamp)
        elif self.system:
            self.system.invalidate_cache(self.path)
            is_same = remote_input(self.system, self.system.info(self.path)).size == self.size
        else:
            is_same = True  # a WebFile checks the version in every response
        if not is_same:
            raise InputError(f"{self.name} has changed since the run began")


class FileRange(NamedTuple):
    """The records of a file that begin in a range of its bytes."""

    input: Input
    begin: int = 0
    end: int | None = None


def is_url(name: Name) -> bool:
    return isinstance(name, str) and bool(_URL.match(name))


def is_web_url(name: Name) -> bool:
    return isinstance(name, str) and name.lower().startswith(("http://", "https://"))


def without_secrets(text: str) -> str:
    return _SECRETS.sub("", text)


@contextmanager
def hiding_secrets() -> Iterator[None]:
    """Remove passwords and signatures from URLs that the errors of other libraries quote."""
    try:
        yield
    except Exception as error:
        message = str(error)
        if isinstance(error, BitmillError) or not _URL_WITH_SECRET.search(message):
            raise
        raise OSError(without_secrets(message)) from None


def local_name(path: Name) -> str:
    return os.fsencode(slashed(path)).decode(errors="backslashreplace")


def local_input(path: Name, real_folder: str | None = None) -> Input:
    """`real_folder` is the file's folder without symbolic links, if the caller knows it."""
    status = os.stat(path)  # noqa: PTH116 - a Path for each of many small files is too slow
    if not stat.S_ISREG(status.st_mode):
        raise InputError(f"{path} is a pipe or a device; save its content to a file")
    folder, slash, file = slashed(path).rpartition("/")
    real_folder = real_folder or os.path.realpath(folder + slash)
    path = as_prefix(real_folder) + file
    return Input(local_name(path), status.st_size, str(status.st_mtime_ns), path)


def web_input(url: str) -> Input:
    return Input(web.public_name(url), *web.version_of(url), url)


def remote_input(system: Any, facts: dict[str, Any]) -> Input:
    stamp = next((str(facts[key]) for key in _STAMPS if facts.get(key)), "")
    name = without_secrets(system.unstrip_protocol(facts["name"]))
    return Input(name, facts["size"] or 0, stamp, facts["name"], system)
