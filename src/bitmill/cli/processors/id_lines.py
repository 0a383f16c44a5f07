"""Writes a line of ids for each document, for `bitmill encode`."""

import json
import shutil
import sys
from contextlib import ExitStack
from tempfile import SpooledTemporaryFile
from typing import IO

import msgspec

from bitmill.cli.reading.encoding import Ids, PartEncoder, TextEncoder
from bitmill.cli.terminal import write
from bitmill.documents.blocks import LongText, Texts
from bitmill.documents.ordered_pool import OrderedPool
from bitmill.documents.processing import DocumentFile, Processor

_IDS_AT_A_TIME = 65_536
_HELD_IN_MEMORY = 2**24  # bytes of a long document's line

_Numbers = list[bytes] | IO[bytes]  # those of several documents, or of a long one


class IdLines(Processor[_Numbers]):
    def __init__(self, encoder: TextEncoder, *, as_json: bool) -> None:
        self._encoder, self._as_json = encoder, as_json
        self._separator, self._end = (b",", b"]}\n") if as_json else (b" ", b"\n")

    def process(self, texts: Texts) -> _Numbers:
        return list(map(self._spelled, self._encoder.encode(texts)))

    def process_long(self, text: LongText, pool: OrderedPool) -> _Numbers:
        """Hold the line back, since the text may yet turn out to be invalid."""
        with ExitStack() as on_error:
            spool = on_error.enter_context(SpooledTemporaryFile(_HELD_IN_MEMORY))

            def append(numbers: bytes) -> None:
                spool.write(self._separator + numbers if numbers and spool.tell() else numbers)

            PartEncoder(self._encoder, text, pool, self._spelled, append).run()
            on_error.pop_all()
        return spool

    def use(self, result: _Numbers, file: DocumentFile, lines: list[int]) -> None:
        starts = self._starts(file, lines)
        if isinstance(result, list):
            write(self._end.join(map(bytes.__add__, starts, result)))
        else:
            with result:
                write(starts[0])
                result.seek(0)
                shutil.copyfileobj(result, sys.stdout.buffer)
        write(self._end)

    def _starts(self, file: DocumentFile, lines: list[int]) -> list[bytes]:
        if not self._as_json:
            return [b""] * len(lines)
        source = json.dumps(file.name).encode()
        if not file.has_records:
            return [b'{"source": %s, "ids": [' % source]
        return [b'{"source": %s, "line": %d, "ids": [' % (source, line) for line in lines]

    def _spelled(self, ids: Ids) -> bytes:
        # msgspec writes numbers several times faster than str does.
        parts = (ids[at : at + _IDS_AT_A_TIME] for at in range(0, len(ids), _IDS_AT_A_TIME))
        numbers = b",".join(msgspec.json.encode(part.tolist())[1:-1] for part in parts)
        return numbers.replace(b",", self._separator)
