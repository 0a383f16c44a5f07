"""Does one unit of work: reads on this thread, encodes on a pool, and writes in order."""

from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import BinaryIO, NamedTuple

import numpy as np

from bitmill.corpus.encoding import DocumentEncoder, Encoded
from bitmill.corpus.folder import Folder, Outcome
from bitmill.corpus.head_start import HeadStart
from bitmill.corpus.manifest import Filtered, Options, RangeFacts
from bitmill.corpus.mending import Mending
from bitmill.corpus.plan import Unit
from bitmill.corpus.rejects import RejectsWriter
from bitmill.corpus.shard_series import ShardSeries
from bitmill.corpus.shards import FORMATS
from bitmill.corpus.shards.base import I64
from bitmill.documents.blocks import Bad, BadRecordError, Block, LongText
from bitmill.documents.bundles import Bundle, bundled, is_small
from bitmill.documents.inputs import FileRange
from bitmill.documents.kinds import has_compressed_name
from bitmill.documents.one_pass import OnePassReader
from bitmill.documents.ordered_pool import OrderedPool
from bitmill.documents.progress import Advance
from bitmill.documents.reader import Reader, Receipt
from bitmill.errors import InputError
from bitmill.files.temporary import temporary_file
from bitmill.tokenizer.cutting.cutter import Part


class Job(NamedTuple):
    """What all units share."""

    encoder: DocumentEncoder
    options: Options
    folder: Folder
    version: int  # of the manifest
    mending: Mending | None = None  # if the corpus is finished, but has lost files
    one_pass: OnePassReader | None = None  # reads the only input, if that is no file


class Share(NamedTuple):
    """What one unit may use of a pool."""

    pool: Executor
    depth: int  # the number of blocks that may be under way
    ahead: int  # the number of compressed files that may be begun before their turn


def run_unit(job: Job, unit: Unit, share: Share, advance: Advance) -> None:
    with closing(_Run(job, unit, share, advance)) as run:
        outcome = run.finish(run.read())
        if job.mending:
            job.mending.review(unit, outcome)
        job.folder.record(unit, outcome)


@dataclass
class _Place:
    """How far a file range, or a bundle of files, has been written."""

    index: int  # among the unit's file ranges
    bundle: Bundle | None
    lines: int = 0

    def locate(self, lines: I64) -> tuple[I64, I64]:
        """For lines of the next block, return the index of each's range, and its line in that."""
        if not self.bundle:
            return np.full(len(lines), self.index), lines + self.lines
        files, lines = self.bundle.locate(lines + self.lines)
        return files + self.index, lines


class _Run:
    def __init__(self, job: Job, unit: Unit, share: Share, advance: Advance) -> None:
        self._job, self._unit, self._share = job, unit, share
        self._ordered = OrderedPool(share.pool, share.depth)
        self._head_starts: dict[int, HeadStart] = {}
        self._reader = job.one_pass or Reader(job.options.layout, advance)
        self._scratch = scratch = job.folder.fresh_scratch(unit)
        self._rejects = RejectsWriter(scratch)
        self._receipts: dict[int, Receipt] = {}
        target = scratch if job.mending else job.folder.path
        self._shards = ShardSeries(
            target, scratch, unit.name, job.version, job.options, job.encoder.dtype
        )
        self._filtered = Filtered(0, 0, 0)

    def read(self) -> _Place:
        """Read all file ranges, and return the place of the last."""
        ranges, reader = self._unit.ranges, self._reader
        waiting = deque(at for at, each in enumerate(ranges) if at and _gains_from_head_start(each))
        for index, bundle in bundled(reader, ranges) if isinstance(reader, Reader) else [(0, None)]:
            place = _Place(index, bundle)
            if bundle:
                self._receipts.update(enumerate(bundle.receipts, index))
                self._add(place, bundle.blocks)
                continue
            begun = self._head_starts.pop(index, None)
            with closing(begun or self._blocks_of(index)) as blocks:
                self._give_head_starts(waiting, index)
                if begun:
                    self._ordered.drain()
                self._add(place, blocks)
        return place

    def _blocks_of(self, index: int) -> Generator[Block]:
        keep_receipt = partial(self._receipts.__setitem__, index)
        return self._reader.read(self._unit.ranges[index], keep_receipt)

    def _give_head_starts(self, waiting: deque[int], current: int) -> None:
        while waiting and len(self._head_starts) < self._share.ahead:
            if (index := waiting.popleft()) > current:
                blocks, encode = self._blocks_of(index), self._job.encoder.encode
                head_start = HeadStart(blocks, encode, self._share.pool, self._scratch)
                self._head_starts[index] = head_start

    def _add(self, place: _Place, blocks: Iterable[Encoded | Block]) -> None:
        for block in blocks:
            if isinstance(block, Encoded):  # these come first, when the pool has been drained
                self._write(place, block)
            elif isinstance(block, LongText):
                self._ordered.drain()
                with temporary_file(self._scratch) as spool:
                    self._write_long(place, block, spool)
            else:
                encode = partial(self._job.encoder.encode, block)
                self._ordered.add(encode, partial(self._write, place), block.size)

    def finish(self, last: _Place) -> Outcome:
        self._ordered.drain()
        facts = [RangeFacts(*self._receipts[at]) for at in range(len(self._unit.ranges))]
        return Outcome(
            self._shards.finish(), *self._rejects.finish(), last.lines, facts, self._filtered
        )

    def close(self) -> None:
        self._ordered.drop()
        for head_start in self._head_starts.values():
            head_start.close()
        self._shards.close()
        self._rejects.close()

    def _write(self, place: _Place, encoded: Encoded) -> None:
        for bad in encoded.bad:
            self._reject(place, bad)
        indices, lines = place.locate(encoded.batch.lines)
        self._shards.write(encoded.batch._replace(lines=lines), self._unit.first_input + indices)
        self._filtered = Filtered.total([self._filtered, encoded.filtered])
        place.lines += encoded.line_count

    def _reject(self, place: _Place, bad: Bad) -> None:
        [index], [line] = place.locate(np.array([bad.line]))
        file_range, bad = self._unit.ranges[index], bad._replace(line=int(line))
        if self._job.options.on_bad_record == "fail":
            raise self._reader.error(file_range, bad)
        self._rejects.add(file_range.input.name, bad)

    def _write_long(self, place: _Place, text: LongText, spool: BinaryIO) -> None:
        """Spool a long text's ids to a file, since its length and validity show only at its end."""
        encoder, kind = self._job.encoder, self._job.options.format
        before, after = encoder.before.astype(encoder.dtype), encoder.after.astype(encoder.dtype)
        spool.write(before.data)
        try:
            for part in encoder.parts(text):
                encode = partial(self._encode_part, part, text.line)
                self._ordered.add(encode, spool.write, len(part.text))
            self._ordered.drain()
            spool.write(after.data)
            verdict = encoder.lengths.judge(length := spool.tell() // after.itemsize)
            if verdict.truncated:
                length = encoder.lengths.most
                spool.seek((length - len(after)) * after.itemsize)
                spool.write(after.data)
                spool.truncate()
            is_kept = not (verdict.too_short or verdict.too_long)
            if is_kept and length > FORMATS[kind].max_tokens:
                raise BadRecordError(Bad(text.line, f"{length:,} tokens are too many for {kind}"))
        except BadRecordError as error:
            self._ordered.drop()
            self._reject(place, error.bad)
        else:
            self._filtered = Filtered.total([self._filtered, verdict])
            if is_kept:
                spool.seek(0)
                input_number = self._unit.first_input + place.index
                self._shards.write_long(length, spool, input_number, text.line)

    def _encode_part(self, part: Part, line: int) -> memoryview:
        try:
            return self._job.encoder.encode_part(part).data
        except InputError as error:
            raise BadRecordError(Bad(line, str(error))) from None


def _gains_from_head_start(file_range: FileRange) -> bool:
    """A remote file gets none, since its connection might then be idle for long."""
    source = file_range.input
    return has_compressed_name(source.name) and not is_small(file_range) and source.is_local
