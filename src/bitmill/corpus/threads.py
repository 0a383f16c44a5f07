"""Runs units on this machine's threads."""

import threading
from collections.abc import Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait

from bitmill.corpus.plan import Unit
from bitmill.corpus.unit import Job, Share, run_unit
from bitmill.documents.progress import Advance


def run_on_threads(job: Job, units: Sequence[Unit], threads: int, advance: Advance) -> None:
    """Encode on all threads, and read several units at once, since decompression is serial."""
    lanes = max(min(len(units), (threads + 1) // 2), 1)
    # Units begin files early until about as many are being read as three quarters of the threads.
    ahead = max(3 * threads // 4 + 1 - lanes, 0) // lanes
    stopped = threading.Event()

    def advance_unless_stopped(size: int) -> None:
        if stopped.is_set():
            raise CancelledError
        advance(size)

    def run(unit: Unit) -> None:
        try:
            advance_unless_stopped(0)
            share = Share(pool, 4 * threads // lanes, ahead)
            run_unit(job, unit, share, advance_unless_stopped)
        except CancelledError:
            pass
        except BaseException:
            stopped.set()
            raise

    with ThreadPoolExecutor(threads) as pool, ThreadPoolExecutor(lanes) as readers:
        try:
            for future in [readers.submit(run, unit) for unit in units]:
                while not future.done():  # on Windows, Ctrl-C does not end a wait
                    wait([future], timeout=0.2)
                future.result()
        finally:
            stopped.set()
