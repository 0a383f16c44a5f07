"""The on-disk cache of compiled images. Failures to read or write it are ignored."""

import contextlib
import hashlib
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from bitmill import _native
from bitmill.errors import BitmillError, InputError
from bitmill.files.atomic import PARTIAL_SUFFIX
from bitmill.image.file import map_file, read_image, write_image

DEFAULT_MAX_BYTES = 2**30

_PACKAGE = Path(__file__).parents[1]
_ENTRIES = "[0-9a-f]" * 64 + ".image"
_ABANDONED_AFTER = 3600  # seconds


class CacheEntry:
    """The place for what this installation of bitmill compiles from `inputs`."""

    def __init__(self, inputs: Iterable[bytes]) -> None:
        self._folder, self._max_bytes = _folder(), _max_bytes()
        key = hashlib.sha256(_installation())
        for part in inputs if self._max_bytes else ():
            key.update(b"%d:" % len(part))
            key.update(part)
        self._key = key.hexdigest()
        self._path = self._folder / f"{self._key}.image"

    def read(self) -> dict[str, Any] | None:
        if not self._max_bytes:
            return None
        try:
            with self._path.open("rb") as file:
                sections = read_image(map_file(file))
            if str(sections.get("key")) != self._key:
                return None
        except (OSError, BitmillError):
            return None
        with contextlib.suppress(OSError):
            os.utime(self._path)
        return sections

    def write(self, sections: Mapping[str, object]) -> None:
        if not self._max_bytes:
            return
        with contextlib.suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            write_image(self._path, {"key": self._key, **sections})
            self._shrink()

    def _shrink(self) -> None:
        """Evict the least recently used entries, but never a file that bitmill did not write."""
        entries = []
        for path in self._folder.glob(_ENTRIES + "*"):
            with contextlib.suppress(OSError):  # another process may be doing the same
                status = path.stat()
                if path.suffix == ".image":
                    entries.append((status.st_mtime_ns, status.st_size, path))
                elif (
                    path.suffix == PARTIAL_SUFFIX
                    and time.time() - status.st_mtime > _ABANDONED_AFTER
                ):
                    path.unlink()
        total = 0
        for _, size, path in sorted(entries, reverse=True):
            if total + size > self._max_bytes:
                with contextlib.suppress(OSError):  # it is gone already, or open on Windows
                    path.unlink()
            else:
                total += size


def cached_images() -> Iterator[tuple[Path, dict[str, Any]]]:
    """Yield the path and the sections of each entry that can be read."""
    for path in _folder().glob(_ENTRIES):
        try:
            with path.open("rb") as file:
                sections = read_image(map_file(file))
        except (OSError, BitmillError):
            continue
        yield path, sections


def _folder() -> Path:
    if setting := os.environ.get("BITMILL_CACHE"):
        return Path(os.path.expanduser(setting))  # noqa: PTH111 - Path.expanduser can raise
    import platformdirs

    return platformdirs.user_cache_path("bitmill")


def _max_bytes() -> int:
    setting = os.environ.get("BITMILL_CACHE_BYTES", "").strip() or str(DEFAULT_MAX_BYTES)
    if not (setting.isascii() and setting.isdigit()):
        raise InputError(f"BITMILL_CACHE_BYTES must be a whole number, not {setting!r}")
    return int(setting)


@cache
def _installation() -> bytes:
    """Return a signature that, unlike the version, changes with any file of the package."""
    paths = [_native.__file__]
    for folder, folders, names in os.walk(_PACKAGE):
        folders[:] = sorted(set(folders) - {"__pycache__"})
        paths += (f"{folder}/{name}" for name in sorted(names))
    return repr([(status.st_size, status.st_mtime_ns) for status in map(os.stat, paths)]).encode()
