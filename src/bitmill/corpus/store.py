"""The files of a finished corpus, which are opened as they are needed."""

import errno
from collections import OrderedDict
from functools import cached_property
from pathlib import Path

from bitmill.corpus.folder import Folder
from bitmill.corpus.manifest import MANIFEST, File, Manifest, Shard
from bitmill.corpus.permutation import random_number
from bitmill.corpus.shards import FORMATS, format_of
from bitmill.corpus.shards.base import Reader
from bitmill.corpus.shards.mapping import mappings_are_scarce
from bitmill.corpus.sidecars import Sidecars, sidecar_names
from bitmill.errors import BitmillError, FormatError, blaming

_LEAST_OPEN = 16  # a corpus keeps so many shards, however many mappings the others hold


class OpenShard:
    """A shard's readers. Within `with`, the message of an error begins with the shard's path."""

    def __init__(self, folder: Path, manifest: Manifest, shard: Shard) -> None:
        self._folder, self._manifest, self._shard = folder, manifest, shard
        self.sidecars = Sidecars(folder, manifest, shard)

    @cached_property
    def reader(self) -> Reader:
        manifest, shard = self._manifest, self._shard
        require_files(self._folder, shard.files)
        paths = [self._folder / file.name for file in shard.files]
        reader = format_of(manifest.version, manifest.options).reader(paths, manifest.dtype)
        if len(reader) != shard.documents:
            raise FormatError(f"it has {len(reader):,} documents, not {shard.documents:,}")
        return reader

    def __enter__(self) -> "OpenShard":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, BitmillError):
            with blaming(str(self._folder / self._shard.name)):
                raise error


class Store:
    def __init__(self, path: Path) -> None:
        self.folder = Folder(path)
        self.manifest = _manifest_of(self.folder)
        self._open = OrderedDict[int, OpenShard]()

    def shard(self, number: int) -> OpenShard:
        while len(self._open) > _LEAST_OPEN and mappings_are_scarce():
            self._open.popitem(last=False)
        if not (shard := self._open.get(number)):
            shard = OpenShard(self.folder.path, self.manifest, self.manifest.shards[number])
            self._open[number] = shard
        return shard

    @cached_property
    def digest(self) -> int:
        """Tells this corpus from another one, but not from itself after it has been mended."""
        return random_number(*(f"{s.documents}:{s.tokens}" for s in self.manifest.shards))


def require_files(folder: Path, files: list[File]) -> None:
    for file in files:
        if not file.lies_in(folder):
            raise FormatError(
                f"{folder / file.name} is missing or of the wrong size; run the command that "
                "made the corpus again"
            )


def _manifest_of(folder: Folder) -> Manifest:
    if not folder.path.is_dir():
        raise FileNotFoundError(errno.ENOENT, "no such folder", str(folder.path))
    if not (manifest := folder.manifest()):
        state = (
            "is unfinished; run its command again" if folder.is_in_use() else f"has no {MANIFEST}"
        )
        raise FormatError(f"the corpus {folder.path} {state}")
    kind, shards = FORMATS[manifest.options.format], manifest.shards
    totals = sum(shard.documents for shard in shards), sum(shard.tokens for shard in shards)
    if (
        totals != (manifest.documents, manifest.tokens)
        or manifest.dtype != kind.dtype_for(manifest.tokenizer.vocab_size)
        or any(len(shard.files) != len(kind.suffixes) for shard in shards)
        or any(_sidecars_differ(manifest, shard) for shard in shards)
        or [shard.name for shard in shards] != sorted({shard.name for shard in shards})
    ):
        raise FormatError(f"{folder.path / MANIFEST} is damaged: it contradicts itself")
    return manifest


def _sidecars_differ(manifest: Manifest, shard: Shard) -> bool:
    expected = sidecar_names(shard.name, manifest.version, manifest.options)
    return [file.name for file in shard.sidecars] != list(expected.values())
