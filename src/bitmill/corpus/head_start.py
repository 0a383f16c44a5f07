"""Works on files before their turn has come, so that several are decompressed at once."""

import pickle
import threading
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Executor, wait
from pathlib import Path
from tempfile import SpooledTemporaryFile

from bitmill.corpus.encoding import Encoded
from bitmill.documents.blocks import Block, LongText, Unparsed

_BYTES_IN_MEMORY = 2**22


class HeadStart:
    """Reads and encodes a file on one of the pool's threads, until its turn comes.

    The results wait in memory if they are few, and otherwise in a temporary file in `scratch`.
    """

    def __init__(
        self,
        blocks: Generator[Block],
        encode: Callable[[Unparsed], Encoded],
        pool: Executor,
        scratch: Path,
    ) -> None:
        self._blocks, self._encode = blocks, encode
        self._spool = SpooledTemporaryFile(_BYTES_IN_MEMORY, dir=str(scratch))  # noqa: SIM115
        self._count = 0  # of the results in the spool
        self._stopped = threading.Event()
        self._task = pool.submit(self._work)

    def __iter__(self) -> Iterator[Encoded | Block]:
        """Yield what has been encoded, and then the other blocks. An error keeps its place."""
        self._stop()
        self._spool.seek(0)
        for _ in range(self._count):
            yield pickle.load(self._spool)
        if not self._task.cancelled() and (long_text := self._task.result()):
            yield long_text
        yield from self._blocks

    def close(self) -> None:
        self._stop()
        self._blocks.close()
        self._spool.close()

    def _stop(self) -> None:
        self._stopped.set()
        if not self._task.cancel():
            wait([self._task])

    def _work(self) -> LongText | None:
        """A long text ends the work, and is returned unread."""
        for block in self._blocks:
            if isinstance(block, LongText):
                return block
            pickle.dump(self._encode(block), self._spool, pickle.HIGHEST_PROTOCOL)
            self._count += 1
            if self._stopped.is_set():
                break
        return None
