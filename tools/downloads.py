"""Fetches other people's files into a cache, pinned by checksum. None is kept in the repository."""

import hashlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

import platformdirs

CACHE = Path(os.environ.get("BITMILL_TEST_CACHE") or platformdirs.user_cache_dir("bitmill-tests"))


class UnavailableError(Exception):
    """A file is not in the cache, and could not be downloaded."""


def cached(name: str, make: Callable[[], bytes], checksum: str | None = None) -> Path:
    """Return a cached file's path. `make` gives its bytes if it is missing or fails `checksum`."""
    path = CACHE / name
    if path.exists() and checksum in (None, hashlib.sha256(path.read_bytes()).hexdigest()):
        return path
    data = make()
    if checksum not in (None, hashlib.sha256(data).hexdigest()):
        raise ValueError(f"{name} does not have its pinned checksum")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.{os.getpid()}.tmp")
    partial.write_bytes(data)
    return partial.replace(path)


def from_hub(repository: str, name: str) -> bytes:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(repository, name)).read_bytes()
    except OSError as error:
        raise UnavailableError(
            f"{repository} is not cached, and the hub is out of reach"
        ) from error


def from_pypi(requirement: str, checksum: str | None = None) -> bytes:
    """Download a package's archive.

    Without a checksum only a wheel is accepted, because pip runs code from a source archive.
    """
    archive = _pip_download(requirement, checksum)
    if archive is None:
        raise UnavailableError(f"{requirement} is not cached, and pip could not download it")
    return archive


@cache
def _pip_download(requirement: str, checksum: str | None) -> bytes | None:
    with tempfile.TemporaryDirectory() as folder:
        listing = Path(folder, "requirements.txt")
        pin = f" --hash=sha256:{checksum}" if checksum else "\n--only-binary :all:"
        listing.write_text(requirement + pin)
        command = [sys.executable, "-m", "pip", "download", "--no-deps", "--retries", "1"]
        done = subprocess.run([*command, "-r", listing, "-d", f"{folder}/out"], capture_output=True)
        return None if done.returncode else next(Path(folder, "out").iterdir()).read_bytes()
