"""Reads and verifies a finished corpus."""

import errno
import operator
import os
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from typing import Any, SupportsIndex, overload

import msgspec

from bitmill.corpus.folder import Folder
from bitmill.corpus.manifest import MANIFEST, File, Manifest, Shard
from bitmill.corpus.shards import FORMATS
from bitmill.corpus.shards.base import Ids, Reader
from bitmill.documents.progress import progress_bar
from bitmill.errors import FormatError, blaming

_OPEN_SHARDS = 64  # a mapping holds a file descriptor
_REMEDY = "remove it, and run the command that made the corpus again"


class Corpus(Sequence[Ids]):
    """A finished corpus, as a sequence of documents that are each an array of ids.

    It can be pickled, for example for a data loader's workers. Reading a document raises
    FormatError if its shard is missing or damaged.

    >>> _ = Path("a.txt").write_text("Hello, world")
    >>> _ = bitmill.corpus.build(tok, "a.txt", "shards")
    >>> [ids.tolist() for ids in bitmill.corpus.open("shards")]
    [[15496, 11, 995, 50256]]
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._load(folder)
        if not self._folder.recipe.exists():  # if it exists, lost files are being rebuilt
            for shard in self._manifest.shards:
                self._require_files(shard)

    def _load(self, folder: str | os.PathLike[str]) -> None:
        self._folder = Folder(Path(folder).resolve())
        self._manifest = _manifest_of(self._folder)
        counts = (shard.documents for shard in self._manifest.shards)
        self._firsts = list(accumulate(counts, initial=0))
        self._reader = lru_cache(_OPEN_SHARDS)(self._open_shard)

    @property
    def manifest(self) -> dict[str, Any]:
        """The content of manifest.json: the tokenizer, options, inputs, shards and totals.

        >>> _ = Path("a.txt").write_text("Hello, world")
        >>> _ = bitmill.corpus.build(tok, "a.txt", "shards")
        >>> bitmill.corpus.open("shards").manifest["dtype"]
        'uint16'
        """
        return dict(msgspec.to_builtins(self._manifest))

    def __len__(self) -> int:
        return self._firsts[-1]

    @overload
    def __getitem__(self, index: SupportsIndex) -> Ids: ...
    @overload
    def __getitem__(self, index: slice) -> list[Ids]: ...
    def __getitem__(self, index: SupportsIndex | slice) -> Ids | list[Ids]:
        if isinstance(index, slice):
            return [self[at] for at in range(len(self))[index]]
        if not -len(self) <= (at := operator.index(index)) < len(self):
            raise IndexError(
                f"the corpus has {len(self):,} documents, so index {at:,} is out of range"
            )
        at %= len(self)
        shard = bisect_right(self._firsts, at) - 1
        with self._blaming(shard):
            return self._reader(shard)[at - self._firsts[shard]]

    def __iter__(self) -> Iterator[Ids]:
        return map(self.__getitem__, range(len(self)))

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopened, (self._folder.path,)

    def __repr__(self) -> str:
        return f"<Corpus: {len(self):,} documents, {self._manifest.tokens:,} tokens>"

    def _blaming(self, shard: int) -> Any:
        return blaming(f"{self._folder.path}{os.sep}{self._manifest.shards[shard].name}")

    def _require_files(self, shard: Shard) -> None:
        for file in shard.files:
            if not file.lies_in(self._folder.path):
                raise FormatError(
                    f"{self._folder.path / file.name} is missing or of the wrong size; run the "
                    "command that made the corpus again"
                )

    def _open_shard(self, number: int) -> Reader:
        shard = self._manifest.shards[number]
        self._require_files(shard)
        paths = [self._folder.path / file.name for file in shard.files]
        reader = FORMATS[self._manifest.options.format].reader(paths, self._manifest.dtype)
        if len(reader) != shard.documents:
            raise FormatError(f"it has {len(reader):,} documents, not {shard.documents:,}")
        return reader

    def _check_shard(self, number: int) -> None:
        tokens, shard = 0, self._manifest.shards[number]
        with self._blaming(number):
            for ids in self._open_shard(number).scan():
                if len(ids) and (ids.min() < 0 or ids.max() >= self._manifest.tokenizer.vocab_size):
                    raise FormatError("it has an id outside the vocabulary")
                tokens += len(ids)
            if tokens != shard.tokens:
                raise FormatError(f"it has {tokens:,} tokens, not {shard.tokens:,}")


def open(folder: str | os.PathLike[str]) -> Corpus:
    """Open a corpus that `build` has finished. Its shards are opened as they are needed.

    This checks the sizes of the files, but not their content; `check` does that.

    >>> _ = Path("a.txt").write_text("Hello, world")
    >>> _ = bitmill.corpus.build(tok, "a.txt", "shards")
    >>> tok.decode(bitmill.corpus.open("shards")[0])
    'Hello, world<|endoftext|>'

    Raises:
        FileNotFoundError: The folder does not exist.
        FormatError: The corpus is unfinished, its manifest is missing or damaged, or a shard is
            missing or has the wrong size.
        UnsupportedError: The manifest has a format version that this bitmill does not read.
    """
    return Corpus(folder)


def check(folder: str | os.PathLike[str], *, progress: bool | None = None) -> Corpus:
    """Read every byte of a corpus and compare it with the manifest, and then return the corpus.

    `progress` says whether to show a progress bar. By default it is shown only on a terminal.

    >>> _ = Path("a.txt").write_text("Hello, world")
    >>> _ = bitmill.corpus.build(tok, "a.txt", "shards")
    >>> bitmill.corpus.check("shards")
    <Corpus: 1 documents, 4 tokens>

    Raises:
        FileNotFoundError: The folder does not exist.
        FormatError: As for `open`, or a file's checksum, counts or ids are wrong, or the folder
            has a shard that the manifest does not list.
        UnsupportedError: As for `open`, or the shards are Parquet and pyarrow is not installed.
    """
    corpus = Corpus(folder)
    manifest, path = corpus._manifest, corpus._folder.path
    files = manifest.files()
    if strays := set(corpus._folder.shard_like_files()) - {file.name for file in files}:
        raise FormatError(
            f"{path / min(strays)} looks like a shard, but the manifest does not list it"
        )

    def check_files(files: list[File]) -> None:
        for file in files:
            if File.of(path / file.name, file.name) != file:
                raise FormatError(f"{path / file.name} has the wrong checksum; {_REMEDY}")
            advance(file.bytes)

    with progress_bar("Checking", sum(file.bytes for file in files), progress) as advance:
        for number, shard in enumerate(manifest.shards):
            corpus._require_files(shard)
            check_files(shard.files)
            corpus._check_shard(number)
        if manifest.rejects and not manifest.rejects.lies_in(path):
            raise FormatError(f"{path / manifest.rejects.name} is missing or of the wrong size")
        check_files([manifest.rejects] if manifest.rejects else [])
    return corpus


def _reopened(folder: Path) -> Corpus:
    """Unpickle a corpus. Like the original, it notices a lost shard only when that is read."""
    corpus = Corpus.__new__(Corpus)
    corpus._load(folder)
    return corpus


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
        or [shard.name for shard in shards] != sorted({shard.name for shard in shards})
    ):
        raise FormatError(f"{folder.path / MANIFEST} is damaged: it contradicts itself")
    return manifest
