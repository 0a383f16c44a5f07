"""Matches paths against patterns in the syntax of .gitignore, and finds those that git applies."""

import codecs
import os
import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from wcmatch import glob

_FLAGS = glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX
_TRAILING_SPACES = re.compile(rb"(\\.)| +$", re.DOTALL)  # an escaped one stays
# git matches nothing with an empty name, or with a backslash that escapes no character.
_MATCHES_NOTHING = re.compile(rb"^$|//|/$|(?<!\\)(\\\\)*\\$")


class _Rule(NamedTuple):
    ignores: bool
    is_for_folders: bool
    pattern: bytes


class Patterns:
    """The lines of one .gitignore. As in git, they match bytes, and the last match decides."""

    def __init__(self, lines: Iterable[bytes]) -> None:
        rules = [rule for line in lines if (rule := _rule_of(line))]
        self._for_folders = _joined(rules)
        self._for_files = _joined([rule for rule in rules if not rule.is_for_folders])

    def verdict(self, path: str, is_folder: bool) -> bool | None:
        """Whether this relative path itself is ignored, or None if no pattern matches it."""
        name = os.fsencode(path)
        runs = self._for_folders if is_folder else self._for_files
        return next((ignores for ignores, regex in runs if regex.match(name)), None)

    def covers(self, path: str) -> bool:
        """Whether the file with this relative path is ignored, or a folder above it."""
        parts = path.split("/")
        folders = ("/".join(parts[:count]) for count in range(1, len(parts)))
        return any(self.verdict(each, True) for each in folders) or bool(self.verdict(path, False))


def _rule_of(line: bytes) -> _Rule | None:
    line = _TRAILING_SPACES.sub(rb"\1", line)
    pattern = line.removeprefix(b"!").removesuffix(b"/")
    if line.startswith(b"#") or _MATCHES_NOTHING.search(pattern):
        return None
    pattern = re.sub(rb"(?<![^/])\*{3,}(?![^/])", b"**", pattern)
    pattern = pattern.removeprefix(b"/") if b"/" in pattern else b"**/" + pattern
    if pattern.endswith(b"/**"):  # everything in a folder, but not the folder
        pattern += b"/*"
    return _Rule(not line.startswith(b"!"), line.endswith(b"/"), pattern)


def _joined(rules: list[_Rule]) -> list[tuple[bool, re.Pattern[bytes]]]:
    """Make one regex of each run of rules with the same effect, with the last run first."""
    runs = []
    for ignores, run in groupby(reversed(rules), lambda rule: rule.ignores):
        regexes, _ = glob.translate([rule.pattern for rule in run], flags=_FLAGS, limit=0)
        runs.append((ignores, re.compile(b"|".join(regexes))))
    return runs


class _Scope(NamedTuple):
    patterns: Patterns
    prefix: str  # the path from the patterns' folder to the current one, ending in a slash


class GitIgnores(NamedTuple):
    """The ignore files that apply in one folder, from the outermost to the innermost."""

    scopes: tuple[_Scope, ...] = ()

    @staticmethod
    def at(folder: str) -> "GitIgnores":
        """Read the folder's own rules, and those above it up to its repository's root, if any."""
        path = Path(folder).resolve()
        root = next((each for each in (path, *path.parents) if _is_root(each)), path)
        ignores = GitIgnores().entering(root)
        for part in path.relative_to(root).parts:
            ignores = ignores.entering(root := root / part)
        return ignores

    def entering(self, folder: Path) -> "GitIgnores":
        """The rules of a subfolder. Those of a repository do not reach into one that it holds."""
        if _is_root(folder):
            outer = list(_scope_of(_git_folder(folder) / "info" / "exclude"))
        else:
            outer = [_Scope(each.patterns, f"{each.prefix}{folder.name}/") for each in self.scopes]
        return GitIgnores((*outer, *_scope_of(folder / ".gitignore")))

    def ignores(self, name: str, is_folder: bool) -> bool:
        for patterns, prefix in reversed(self.scopes):
            if (verdict := patterns.verdict(prefix + name, is_folder)) is not None:
                return verdict
        return False


def _is_root(folder: Path) -> bool:
    return (folder / ".git").exists()


def _git_folder(root: Path) -> Path:
    """In a submodule or a linked worktree, .git is a file that names the real folder."""
    folder = root / ".git"
    if folder.is_file():
        folder = root / os.fsdecode(folder.read_bytes()).removeprefix("gitdir:").strip()
    if (common := folder / "commondir").is_file():
        folder /= os.fsdecode(common.read_bytes()).strip()
    return folder


def _scope_of(file: Path) -> Iterator[_Scope]:
    if file.is_file():
        lines = re.split(rb"\r?\n", file.read_bytes().removeprefix(codecs.BOM_UTF8))
        yield _Scope(Patterns(lines), "")
