"""Finds the files of a folder or a glob, where each file is to be one document."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from wcmatch import glob

from bitmill.cli.reading.remarks import Remarks
from bitmill.documents.ignoring import GitIgnores, Patterns
from bitmill.files.paths import as_prefix, is_real_folder, slashed


class Exclusions:
    """The patterns of --exclude, for paths from the current folder or from a named one."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._patterns = Patterns(
            os.fsencode(slashed(each).removeprefix("./")) for each in patterns
        )
        self._here = as_prefix(Path.cwd())

    def has(self, path: str, below: str, is_folder: bool) -> bool:
        """Whether a folder's entry is excluded. `below` is its path from the named folder."""
        forms = below, self._from_here(path)
        return any(self._patterns.verdict(form, is_folder) for form in forms)

    def covers(self, path: str, below: str = "") -> bool:
        """Whether a file is excluded, or a folder on the way to it."""
        if not below:
            return self._patterns.covers(self._from_here(path).lstrip("/"))
        top, parts = path.removesuffix(below), below.split("/")
        ways = ["/".join(parts[: count + 1]) for count in range(len(parts))]
        return any(self.has(top + way, way, way != below) for way in ways)

    def _from_here(self, path: str) -> str:
        return slashed(os.path.normpath(path)).removeprefix(self._here)


class Finder:
    def __init__(
        self, exclusions: Exclusions, remarks: Remarks, *, hidden: bool, ignore: bool
    ) -> None:
        self._exclusions, self._remarks = exclusions, remarks
        self._takes_hidden, self._asks_git = hidden, ignore

    def find(self, name: str) -> list[str]:
        """The paths in a folder, or those that match a glob, in order and each once."""
        if Path(name).is_dir():
            return list(self._in_folder(name))
        # Unlike the standard library's, this ** follows no link, so it finds no file twice.
        flags = glob.GLOBSTAR | (glob.DOTGLOB if self._takes_hidden else 0)
        matches = glob.glob(slashed(name), flags=flags)
        if not matches:
            raise FileNotFoundError(errno.ENOENT, "No such file, folder or match", name)
        paths: dict[str, None] = {}
        walked = None
        for match in sorted(map(Path, matches), key=lambda match: match.parts):
            if walked and match.is_relative_to(walked):
                continue
            path = slashed(match)
            if self._exclusions.covers(path) or (
                match.is_dir() and self._exclusions.has(path, match.name, True)
            ):
                self._remarks.pass_over(path, "excluded")
            elif match.is_dir():
                paths |= dict.fromkeys(self._in_folder(path))
                walked = match
            elif match.is_file():
                paths[path] = None
            else:
                self._remarks.pass_over(path, "not a regular file")
        return list(paths)

    def _in_folder(self, name: str) -> Iterator[str]:
        top = "" if Path(name) == Path() else as_prefix(Path(name))
        return self._walk(top, "", GitIgnores.at(name) if self._asks_git else None)

    def _walk(self, top: str, below: str, git: GitIgnores | None) -> Iterator[str]:
        with os.scandir(top + below or ".") as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
        for entry in entries:
            inner, is_folder = below + entry.name, is_real_folder(entry)
            path = top + inner
            if entry.name == ".git":
                continue
            if self._exclusions.has(path, inner, is_folder):
                self._remarks.pass_over(path, "excluded")
            elif git and git.ignores(entry.name, is_folder):
                self._remarks.pass_over(path, "git-ignored")
            elif entry.name.startswith(".") and not self._takes_hidden:
                self._remarks.pass_over(path, "hidden")
            elif is_folder:
                yield from self._walk(top, f"{inner}/", git.entering(Path(path)) if git else None)
            elif Path(path).is_file() if entry.is_symlink() else entry.is_file():
                yield path
            else:
                reason = "link to a folder" if Path(path).is_dir() else "not a regular file"
                self._remarks.pass_over(path, reason)
