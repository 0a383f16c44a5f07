"""Finds which of a repository's files are in huggingface_hub's cache, and which are missing."""

import contextlib
import json
import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import huggingface_hub
import msgspec
from huggingface_hub import constants

from bitmill.files.atomic import write_atomically
from bitmill.tokenizer.sources.source import (
    ADDED_TOKENS,
    CHAT_TEMPLATE,
    COMPANIONS,
    CONFIG,
    MERGES,
    MODEL_CONFIG,
    MODEL_FILES,
    MORE_TEMPLATES,
    SPECIAL_TOKENS_MAP,
    is_named_template,
)

_BARE_VOCABULARIES = ("vocab.json", "vocab.txt")


def is_commit(revision: str) -> bool:
    return re.fullmatch("[0-9a-f]{40}", revision) is not None


def tokenizer_files(listing: Collection[str]) -> list[str]:
    """List the repository's files that a load reads, model first. It is empty without a model."""
    model = next((name for name in MODEL_FILES if name in listing), None)
    if model is None:
        return []
    names = [model, *_partners(model), *COMPANIONS, *filter(is_named_template, listing)]
    return [name for name in names if name in listing]


class Holdings(NamedTuple):
    """How much of the tokenizer of one commit is in the cache."""

    model: Path | None = None
    missing: tuple[str, ...] = ()  # these exist or may exist, and a load cannot do without them
    doubtful: tuple[str, ...] = ()  # these may exist, but seldom do or seldom change anything

    @property
    def complete_model(self) -> Path | None:
        return None if self.missing else self.model


class RepositoryCache:
    """One repository's folder in the cache. Failures to write to it are ignored."""

    def __init__(self, repository: str) -> None:
        self._repository = repository
        self._folder = Path(constants.HF_HUB_CACHE, "models--" + repository.replace("/", "--"))

    def commit_of(self, revision: str) -> str | None:
        """The commit at which a branch or tag was last seen."""
        if is_commit(revision):
            return revision
        try:
            commit = (self._folder / "refs" / revision).read_text("ascii").strip()
        except (OSError, ValueError):
            return None
        return commit if is_commit(commit) else None

    def record_commit(self, revision: str, commit: str) -> None:
        if self.commit_of(revision) != commit:
            _write(self._folder / "refs" / revision, commit.encode())

    def record_listing(self, commit: str, listing: list[str]) -> None:
        if self._own_listing(commit) != listing:
            _write(self._listing_path(commit), msgspec.json.encode(listing))

    def path_of(self, commit: str, name: str) -> Path:
        return self._folder / "snapshots" / commit / name

    def holdings(self, commit: str) -> Holdings:
        listing = self._own_listing(commit) or self._listing_of_snapshot_download(commit)
        if listing is None:
            return self._holdings_without_listing(commit)
        if not (names := tokenizer_files(listing)):
            return Holdings()
        missing = (name for name in names if not self.path_of(commit, name).is_file())
        return Holdings(self.path_of(commit, names[0]), tuple(missing))

    def _holdings_without_listing(self, commit: str) -> Holdings:
        """Infer the holdings from the `.no_exist` files that other programs leave after a 404."""

        def is_cached(name: str) -> bool:
            return self.path_of(commit, name).is_file()

        def is_unknown(name: str) -> bool:
            return not is_cached(name) and not (self._folder / ".no_exist" / commit / name).exists()

        if (model := next(filter(is_cached, MODEL_FILES), None)) is None:
            return Holdings()
        settings = _keys_with_values(self.path_of(commit, CONFIG))
        needed, optional = [MODEL_FILES[0], *_partners(model), CONFIG], [CHAT_TEMPLATE]
        if "added_tokens_decoder" not in settings:  # which takes the place of these two files
            needed.append(SPECIAL_TOKENS_MAP)
            (needed if model in _BARE_VOCABULARIES else optional).append(ADDED_TOKENS)
        if "tokenizer_class" not in settings:
            optional.append(MODEL_CONFIG)
        # Named templates come with a default one. transformers fetches them all in each load, and
        # such a load also asks for added_tokens.json.
        if is_cached(CHAT_TEMPLATE) and is_unknown(ADDED_TOKENS):
            optional.append(MORE_TEMPLATES)
        # A link that has lost its blob shows that the file exists.
        needed += (name for name in COMPANIONS if os.path.lexists(self.path_of(commit, name)))
        return Holdings(
            self.path_of(commit, model),
            missing=tuple(filter(is_unknown, dict.fromkeys(needed))),
            doubtful=tuple(filter(is_unknown, optional)),
        )

    def _listing_path(self, commit: str) -> Path:
        return self._folder / "bitmill" / f"{commit}.json"

    def _own_listing(self, commit: str) -> list[str] | None:
        try:
            return msgspec.json.decode(self._listing_path(commit).read_bytes(), type=list[str])
        except (OSError, ValueError, msgspec.DecodeError):
            return None

    def _listing_of_snapshot_download(self, commit: str) -> list[str] | None:
        """Read the listing that newer releases of huggingface_hub cache, if there is one."""
        if not hasattr(huggingface_hub, "get_cached_repo_tree"):
            return None
        try:
            files = huggingface_hub.get_cached_repo_tree(self._repository, revision=commit)
        except huggingface_hub.errors.CachedRepoTreeNotFoundError:
            return None
        return [file.path for file in files]


def _partners(model: str) -> list[str]:
    return [MERGES] if model == "vocab.json" else []


def _keys_with_values(path: Path) -> set[str]:
    """Return a JSON file's non-null keys, or none if it is missing or damaged.

    Reporting the damage is left to the file's reader.
    """
    try:
        return {key for key, value in json.loads(path.read_bytes()).items() if value is not None}
    except (OSError, ValueError, AttributeError, RecursionError):
        return set()


def _write(path: Path, data: bytes) -> None:
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, [data])
