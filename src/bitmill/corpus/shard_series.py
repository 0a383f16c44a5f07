"""Fills one shard after another, and puts each in place only when it is whole and on the disk."""

import io
import os
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import xxhash

from bitmill.corpus.batch import Batch
from bitmill.corpus.manifest import File, Options, Shard
from bitmill.corpus.plan import PREFIX
from bitmill.corpus.shards import format_of
from bitmill.corpus.shards.base import I64
from bitmill.corpus.sidecars import SidecarWriter, sidecar_names
from bitmill.errors import LimitError
from bitmill.files.atomic import PARTIAL_SUFFIX, put_in_place, sync_folder

_MAX_SHARDS = 10**6
_TOKENS_PER_SYNC = 2**22


class _SummedFile(io.BufferedRandom):
    """Hashes its bytes as they are written. They need to be read again only after a seek."""

    def __init__(self, path: Path) -> None:
        super().__init__(io.FileIO(path, "x+"))
        self.path = path
        self._checksum, self._is_in_order = xxhash.xxh3_128(), True

    def write(self, data: Any) -> int:
        self._checksum.update(data)
        return super().write(data)

    def seek(self, offset: int, whence: int = 0) -> int:
        self._is_in_order = False
        return super().seek(offset, whence)

    def finish(self, name: str) -> File:
        self.flush()
        os.fsync(self.fileno())
        size = self.tell()
        self.close()
        if self._is_in_order:
            return File.summed(name, size, self._checksum)
        return File.of(self.path, name)


class _Draft:
    def __init__(
        self, name: str, scratch: Path, version: int, options: Options, dtype: str
    ) -> None:
        kind, sidecars = format_of(version, options), sidecar_names(name, version, options)
        own = [name + suffix for suffix in kind.suffixes]
        self.name, self.documents, self.tokens, self.synced_tokens = name, 0, 0, 0
        # The names are random, since a worker that was given up for dead may still be writing.
        self.files = {
            each: _SummedFile(scratch / (os.urandom(8).hex() + PARTIAL_SUFFIX))
            for each in [*own, *sidecars.values()]
        }
        self.writer = kind.writer([self.files[each] for each in own], dtype)
        self.sidecars = SidecarWriter({suffix: self.files[n] for suffix, n in sidecars.items()})
        self._own_count = len(own)

    def sync(self) -> None:
        for file in self.files.values():
            os.fsync(file.fileno())

    def commit(self, folder: Path) -> Shard:
        try:
            self.writer.finish()
            files = [file.finish(name) for name, file in self.files.items()]
            for new in files:
                if not new.is_intact_in(folder):
                    put_in_place(self.files[new.name].path, folder / new.name)
            own, sidecars = files[: self._own_count], files[self._own_count :]
            return Shard(self.name, self.documents, self.tokens, own, sidecars)
        finally:
            self.discard()

    def discard(self) -> None:
        for file in self.files.values():
            with suppress(OSError):  # the disk may be full, which has been reported already
                file.close()
            file.path.unlink(missing_ok=True)


class ShardSeries:
    """One unit's shards. A shard exceeds the chosen size only if it holds a single document."""

    def __init__(
        self, folder: Path, scratch: Path, unit: str, version: int, options: Options, dtype: str
    ) -> None:
        self._folder, self._scratch, self._unit = folder, scratch, unit
        self._version, self._options = version, options
        self._size, self._dtype = options.shard_size, dtype
        self._draft: _Draft | None = None
        self._committer = ThreadPoolExecutor(1)
        self._commits: list[Future[Shard]] = []
        self._sync: Future[None] = Future()
        self._sync.set_result(None)

    def write(self, batch: Batch, inputs: int | I64) -> None:
        """Write documents. `inputs` is the number of the input of all of them, or of each."""
        starts, first = batch.starts, 0
        while first < len(starts) - 1:
            draft = self._with_room_for(int(starts[first + 1] - starts[first]))
            limit = starts[first] + self._size - draft.tokens
            last = max(int(starts.searchsorted(limit, "right")) - 1, first + 1)
            part = batch.between(first, last)
            draft.writer.write(part.ids, part.starts)
            draft.sidecars.write(part, inputs if isinstance(inputs, int) else inputs[first:last])
            draft.documents += last - first
            draft.tokens += len(part.ids)
            first = last
            self._sync_ahead(draft)

    def write_long(self, length: int, file: BinaryIO, input_number: int, line: int) -> None:
        draft = self._with_room_for(length)
        draft.writer.write_long(length, file)
        without_ids = Batch(np.empty(0, self._dtype), np.zeros(2, np.int64), np.array([line]), [])
        draft.sidecars.write(without_ids, input_number)
        draft.documents += 1
        draft.tokens += length

    def finish(self) -> list[Shard]:
        self._commit()
        shards = [commit.result() for commit in self._commits]
        sync_folder(self._folder)
        return shards

    def close(self) -> None:
        self._committer.shutdown()
        if self._draft:
            self._draft.discard()

    def _sync_ahead(self, draft: _Draft) -> None:
        """Sync in the background, so that little is left to wait for when the shard ends."""
        if draft.tokens - draft.synced_tokens >= _TOKENS_PER_SYNC and self._sync.done():
            self._sync.result()  # a write error is reported only once
            draft.synced_tokens = draft.tokens
            self._sync = self._committer.submit(draft.sync)

    def _with_room_for(self, length: int) -> _Draft:
        if self._draft and self._draft.tokens + length > self._size:
            self._commit()
        if not self._draft:
            if len(self._commits) == _MAX_SHARDS:
                raise LimitError(f"one file needs over {_MAX_SHARDS:,} shards; choose larger ones")
            name = f"{PREFIX}{self._unit}-{len(self._commits):06}"
            self._draft = _Draft(name, self._scratch, self._version, self._options, self._dtype)
        return self._draft

    def _commit(self) -> None:
        self._sync.result()
        if self._commits:
            self._commits[-1].result()
        if self._draft:
            draft, self._draft = self._draft, None
            self._commits.append(self._committer.submit(draft.commit, self._folder))
