"""Reads and verifies a finished corpus."""

import operator
import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Any, SupportsIndex, overload

import msgspec

from bitmill.arguments import whole_number
from bitmill.corpus import splitting
from bitmill.corpus.batch import Mask
from bitmill.corpus.manifest import File
from bitmill.corpus.packing import PackedConversations
from bitmill.corpus.shards.base import I64, Ids, Reader
from bitmill.corpus.sidecars import Source
from bitmill.corpus.store import OpenShard, Store, require_files
from bitmill.corpus.subset import Subset
from bitmill.corpus.windows import CutText, Kind, Origin, Shuffled, Supply, Windows
from bitmill.documents.progress import progress_bar
from bitmill.errors import FormatError, InputError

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
        store = Store(Path(folder).resolve())
        if not store.folder.recipe.exists():  # if it exists, lost files are being rebuilt
            for shard in store.manifest.shards:
                require_files(store.folder.path, shard.all_files)
        self._subset = Subset(store)
        self._origin: Origin = _reopened, (store.folder.path,)

    @property
    def manifest(self) -> dict[str, Any]:
        """The content of manifest.json: the tokenizer, options, inputs, shards and totals.

        A part from `split` has the manifest of the whole corpus.

        >>> _ = Path("a.txt").write_text("Hello, world")
        >>> _ = bitmill.corpus.build(tok, "a.txt", "shards")
        >>> bitmill.corpus.open("shards").manifest["dtype"]
        'uint16'
        """
        return dict(msgspec.json.decode(msgspec.json.encode(self._subset.store.manifest)))

    @cached_property
    def lengths(self) -> I64:
        r"""The number of tokens in each document, as a read-only array that is made on first use.

        >>> _ = Path("a.jsonl").write_text('{"text": "Hello, world", "id": 7}\n{"text": "Again"}\n')
        >>> _ = bitmill.corpus.build(tok, "a.jsonl", "shards")
        >>> bitmill.corpus.open("shards").lengths.tolist()
        [4, 2]
        """
        lengths = self._subset.lengths(0, len(self))
        lengths.flags.writeable = False
        return lengths

    def source(self, index: SupportsIndex) -> Source:
        r"""The name of a document's input, and its line or row there, counted from 1.

        >>> _ = Path("a.jsonl").write_text('{"text": "Hello, world", "id": 7}\n{"text": "Again"}\n')
        >>> _ = bitmill.corpus.build(tok, "a.jsonl", "shards")
        >>> bitmill.corpus.open("shards").source(1).line
        2

        Raises:
            IndexError: There is no such document.
            InputError: The corpus is of the first format version, which has no sources.
        """
        shard, at = self._locate(index)
        with shard:
            return shard.sidecars.source(at)

    def fields(self, index: SupportsIndex) -> dict[str, Any]:
        r"""The fields that `keep` stored for a document, with None for one that it lacked.

        >>> _ = Path("a.jsonl").write_text('{"text": "Hello, world", "id": 7}\n{"text": "Again"}\n')
        >>> _ = bitmill.corpus.build(tok, "a.jsonl", "shards", keep=["id"])
        >>> bitmill.corpus.open("shards").fields(0)
        {'id': 7}

        Raises:
            IndexError: There is no such document.
        """
        shard, at = self._locate(index)
        with shard:
            return shard.sidecars.fields(at)

    def loss_mask(self, index: SupportsIndex) -> Mask | None:
        r"""Whether each token of a conversation counts for the loss, or None for plain text.

        >>> _ = Path("a.jsonl").write_text('{"text": "Hello, world", "id": 7}\n{"text": "Again"}\n')
        >>> _ = bitmill.corpus.build(tok, "a.jsonl", "shards")
        >>> print(bitmill.corpus.open("shards").loss_mask(0))
        None

        Raises:
            IndexError: There is no such document.
        """
        shard, at = self._locate(index)
        with shard:
            if (mask := shard.sidecars.mask) is None:
                return None
            return mask[shard.reader.flat.offset(at) : shard.reader.flat.offset(at + 1)]

    def windows(self, length: int, seed: int | None = None) -> Windows:
        r"""The corpus as windows of `length` tokens for training, shuffled if there is a seed.

        Plain text is cut across documents, and a last part window is dropped. Conversations are
        packed whole and padded, and without a seed the longest come first. `labels` are the ids,
        not shifted, and -100 where there is no loss. `position_ids` count from 0 in each document.
        A window depends only on the corpus, `length`, `seed` and its index.

        >>> _ = Path("a.jsonl").write_text('{"text": "Hello, world", "id": 7}\n{"text": "Again"}\n')
        >>> _ = bitmill.corpus.build(tok, "a.jsonl", "shards")
        >>> window = bitmill.corpus.open("shards").windows(6)[0]
        >>> window["input_ids"].tolist(), window["position_ids"].tolist()
        ([15496, 11, 995, 50256, 15316, 50256], [0, 1, 2, 3, 0, 1])

        Raises:
            InputError: `length` is below 1 or below a conversation's, or `seed` is negative.
            TypeError: `length` or `seed` is not an int.
        """
        length, manifest = whole_number("length", length, least=1), self._subset.store.manifest
        seed = None if seed is None else whole_number("seed", seed)
        make = PackedConversations if manifest.options.chat else CutText
        supply: Supply = make(self._subset, length)
        if seed is not None:
            supply = Shuffled(supply, seed)
        origin = _windows_again, (self, self._subset.store.digest, length, seed)
        return Windows(supply, Kind(length, manifest.tokenizer.fingerprint), origin)

    def split(self, fraction: float, seed: int = 0) -> "tuple[Corpus, Corpus]":
        r"""Divide the documents at random into two corpora, of which the first has `fraction`.

        Each keeps the order of its documents. If both have over 4,096, the smaller is drawn as that
        many runs of neighbours, so that a corpus of any size is split at once.

        >>> _ = Path("a.jsonl").write_text('{"text": "Hello, world", "id": 7}\n{"text": "Again"}\n')
        >>> _ = bitmill.corpus.build(tok, "a.jsonl", "shards")
        >>> [len(part) for part in bitmill.corpus.open("shards").split(0.5)]
        [1, 1]

        Raises:
            InputError: `fraction` is not between 0 and 1, a part would be empty, or `seed` is
                negative.
            TypeError: `fraction` is not a number, or `seed` is not an int.
        """
        if isinstance(fraction, bool) or not isinstance(fraction, Real):
            raise TypeError(f"fraction must be a number, not {type(fraction).__name__}")
        if not 0 < float(fraction) < 1:
            raise InputError(f"fraction must be between 0 and 1, not {fraction}")
        if not 0 < (count := round(float(fraction) * len(self))) < len(self):
            raise InputError(
                f"a fraction of {fraction} of {len(self):,} documents leaves one part empty"
            )
        seed = whole_number("seed", seed)
        call = self, self._subset.store.digest, float(fraction), seed
        first, second = (
            _corpus_of(self._subset.take(runs), (_part_again, (*call, number)))
            for number, runs in enumerate(splitting.split(len(self), count, seed))
        )
        return first, second

    def __len__(self) -> int:
        return len(self._subset)

    @overload
    def __getitem__(self, index: SupportsIndex) -> Ids: ...
    @overload
    def __getitem__(self, index: slice) -> list[Ids]: ...
    def __getitem__(self, index: SupportsIndex | slice) -> Ids | list[Ids]:
        if isinstance(index, slice):
            return [self[at] for at in range(len(self))[index]]
        shard, at = self._locate(index)
        with shard:
            return shard.reader[at]

    def __iter__(self) -> Iterator[Ids]:
        return map(self.__getitem__, range(len(self)))

    def __reduce__(self) -> Origin:
        return self._origin

    def __repr__(self) -> str:
        return f"<Corpus: {len(self):,} documents, {len(self._subset.tokens):,} tokens>"

    def _locate(self, index: SupportsIndex) -> tuple[OpenShard, int]:
        if not -len(self) <= (at := operator.index(index)) < len(self):
            raise IndexError(
                f"the corpus has {len(self):,} documents, so index {at:,} is out of range"
            )
        return self._subset.locate(at % len(self))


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
    store = corpus._subset.store
    manifest, path = store.manifest, store.folder.path
    files = manifest.files()
    if strays := set(store.folder.shard_like_files()) - {file.name for file in files}:
        raise FormatError(
            f"{path / min(strays)} looks like a shard, but the manifest does not list it"
        )

    def check_files(files: list[File]) -> None:
        for file in files:
            if File.of(path / file.name, file.name) != file:
                raise FormatError(f"{path / file.name} has the wrong checksum; {_REMEDY}")
            advance(file.bytes)

    with progress_bar("Checking", sum(file.bytes for file in files), progress) as advance:
        for shard in manifest.shards:
            require_files(path, shard.all_files)
            check_files(shard.all_files)
            with OpenShard(path, manifest, shard) as opened:
                _check_ids(opened.reader, shard.tokens, manifest.tokenizer.vocab_size)
                opened.sidecars.check()
        if manifest.rejects and not manifest.rejects.lies_in(path):
            raise FormatError(f"{path / manifest.rejects.name} is missing or of the wrong size")
        check_files([manifest.rejects] if manifest.rejects else [])
    return corpus


def _check_ids(reader: Reader, expected: int, vocab_size: int) -> None:
    tokens = 0
    for ids in reader.scan():
        if len(ids) and (ids.min() < 0 or ids.max() >= vocab_size):
            raise FormatError("it has an id outside the vocabulary")
        tokens += len(ids)
    if tokens != expected:
        raise FormatError(f"it has {tokens:,} tokens, not {expected:,}")


def _corpus_of(subset: Subset, origin: Origin) -> Corpus:
    corpus = Corpus.__new__(Corpus)
    corpus._subset, corpus._origin = subset, origin
    return corpus


# Pickles name the next three functions.


def _reopened(folder: Path) -> Corpus:
    """Unpickle a corpus. Like the original, it notices a lost shard only when that is read."""
    return _corpus_of(Subset(Store(folder)), (_reopened, (folder,)))


def _part_again(corpus: Corpus, digest: int, fraction: float, seed: int, number: int) -> Corpus:
    return _unchanged(corpus, digest).split(fraction, seed)[number]


def _windows_again(corpus: Corpus, digest: int, length: int, seed: int | None) -> Windows:
    return _unchanged(corpus, digest).windows(length, seed)


def _unchanged(corpus: Corpus, digest: int) -> Corpus:
    if (store := corpus._subset.store).digest != digest:
        raise FormatError(f"{store.folder.path} held another corpus when this was pickled")
    return corpus
