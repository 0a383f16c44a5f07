"""Does one unit of work: reads on this thread, encodes on a pool, and writes in order."""

import tempfile
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import BinaryIO, NamedTuple

from bitmill.corpus.encoding import DocumentEncoder, Encoded
from bitmill.corpus.folder import Folder, Outcome
from bitmill.corpus.manifest import Filtered, Options, RangeFacts
from bitmill.corpus.mending import Mending
from bitmill.corpus.plan import Unit
from bitmill.corpus.rejects import RejectsWriter
from bitmill.corpus.shard_series import ShardSeries
from bitmill.corpus.shards import FORMATS
from bitmill.documents.blocks import Bad, BadRecordError, LongText
from bitmill.documents.inputs import FileRange
from bitmill.documents.one_pass import OnePassReader
from bitmill.documents.ordered_pool import OrderedPool
from bitmill.documents.progress import Advance
from bitmill.documents.reader import Reader, Receipt
from bitmill.errors import InputError
from bitmill.tokenizer.cutting.cutter import Part


class Job(NamedTuple):
    """What all units share."""

    encoder: DocumentEncoder
    options: Options
    folder: Folder
    version: int  # of the manifest
    mending: Mending | None = None  # if the corpus is finished, but has lost files
    one_pass: OnePassReader | None = None  # reads the only input, if that is no file


def run_unit(job: Job, unit: Unit, ordered: OrderedPool, advance: Advance) -> None:
    with closing(_Run(job, unit, ordered, advance)) as run:
        places = [run.read(each, at) for at, each in enumerate(unit.ranges, unit.first_input)]
        outcome = run.finish(places[-1])
        if job.mending:
            job.mending.review(unit, outcome)
        job.folder.record(unit, outcome)


@dataclass
class _Place:
    """How far a file range has been written."""

    file_range: FileRange
    input_number: int
    lines: int = 0


class _Run:
    def __init__(self, job: Job, unit: Unit, ordered: OrderedPool, advance: Advance) -> None:
        self._job, self._ordered = job, ordered
        self._reader = job.one_pass or Reader(job.options.layout, advance)
        self._scratch = scratch = job.folder.fresh_scratch(unit)
        self._rejects = RejectsWriter(scratch)
        self._receipts: list[Receipt] = []
        target = scratch if job.mending else job.folder.path
        self._shards = ShardSeries(
            target, scratch, unit.name, job.version, job.options, job.encoder.dtype
        )
        self._filtered = Filtered(0, 0, 0)

    def read(self, file_range: FileRange, input_number: int) -> _Place:
        place = _Place(file_range, input_number)
        with closing(self._reader.read(file_range, self._receipts.append)) as blocks:
            for block in blocks:
                if isinstance(block, LongText):
                    self._ordered.drain()
                    with tempfile.TemporaryFile(dir=self._scratch) as spool:
                        self._write_long(place, block, spool)
                else:
                    encode = partial(self._job.encoder.encode, block)
                    self._ordered.add(encode, partial(self._write, place), block.size)
        return place

    def finish(self, last: _Place) -> Outcome:
        self._ordered.drain()
        facts = [RangeFacts(*receipt) for receipt in self._receipts]
        return Outcome(
            self._shards.finish(), *self._rejects.finish(), last.lines, facts, self._filtered
        )

    def close(self) -> None:
        self._ordered.drop()
        self._shards.close()
        self._rejects.close()

    def _write(self, place: _Place, encoded: Encoded) -> None:
        for bad in encoded.bad:
            self._reject(place, bad)
        batch = encoded.batch._replace(lines=encoded.batch.lines + place.lines)
        self._shards.write(batch, place.input_number)
        self._filtered = Filtered.total([self._filtered, encoded.filtered])
        place.lines += encoded.line_count

    def _reject(self, place: _Place, bad: Bad) -> None:
        bad = bad._replace(line=place.lines + bad.line)
        if self._job.options.on_bad_record == "fail":
            raise self._reader.error(place.file_range, bad)
        self._rejects.add(place.file_range.input.name, bad)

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
                self._shards.write_long(length, spool, place.input_number, text.line)

    def _encode_part(self, part: Part, line: int) -> memoryview:
        try:
            return self._job.encoder.encode_part(part).data
        except InputError as error:
            raise BadRecordError(Bad(line, str(error))) from None
