"""Runs one library in a process of its own, which times each turn that it is sent."""

import gc
import importlib
import os
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any, NamedTuple

from bench import libraries
from bench.shapes import Turn, checked_rows

PATIENCE = 60  # the seconds that a turn may take


class Answer(NamedTuple):
    seconds: float
    outputs: list[Any]  # for each of the turn's checked texts


class ContestantError(Exception):
    """The library raised an error, crashed or took too long."""


class Contestant:
    """A handle on one library's process. Without `preload`, its first turn must be a load."""

    def __init__(
        self,
        python: str,
        library: str,
        model: Path,
        *,
        threads: int,
        preload: bool,
        environment: dict[str, str],
    ) -> None:
        limits = {f"{name}_THREADS": str(threads) for name in ("FASTOKENS_BPE", "RAYON_NUM")}
        self._connection, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [python, "-m", __name__, str(theirs.fileno())],
                cwd=Path(__file__).parents[1],
                env=os.environ | limits | {"OPENBLAS_NUM_THREADS": "1"} | environment,
                pass_fds=[theirs.fileno()],
                stdout=subprocess.DEVNULL,
            )
        self._connection.send((library, str(model.absolute()), threads, preload))

    def wait_until_ready(self) -> None:
        self._receive()

    def take(self, turn: Turn) -> Answer:
        with suppress(ConnectionError):  # a process that has ended is reported below
            self._connection.send(turn)
        return Answer(*self._receive())

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._connection.close()

    def _receive(self) -> Any:
        if not self._connection.poll(PATIENCE):
            raise ContestantError(f"no answer in {PATIENCE} seconds")
        try:
            message = self._connection.recv()
        except (EOFError, ConnectionError):
            raise ContestantError(f"exit status {self._process.wait()}") from None
        if isinstance(message, str):
            raise ContestantError(message)
        return message


def _timed(calls: libraries.Calls, turn: Turn) -> Answer:
    call = getattr(calls, turn.call)
    inputs = list(map(calls.to_list, turn.inputs)) if turn.call == "decode" else turn.inputs
    dropped, kept = inputs[: -turn.kept()], inputs[-turn.kept() :]
    start = time.perf_counter()
    for item in dropped:
        call(item)
    outputs = list(map(call, kept))
    seconds = time.perf_counter() - start

    if turn.call == "batch":
        pairs = zip(outputs, kept, strict=True)
        rows = (calls.row(output, row) for output, texts in pairs for row in checked_rows(texts))
        outputs = [list(map(int, row)) for row in rows]
    elif turn.call == "to_anything":
        outputs = [list(map(int, calls.ids(output))) for output in outputs]
    return Answer(seconds, outputs)


def _pin(cores: int) -> None:
    """Puts every contestant's threads on the same cores, so that they meet the same noise."""
    if hasattr(os, "sched_setaffinity"):
        chosen = sorted(os.sched_getaffinity(0))[-cores:]
        for thread in Path("/proc/self/task").iterdir():
            with suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread.name), chosen)


def _serve(connection: Connection) -> None:
    library, model, threads, preload = connection.recv()
    importlib.import_module(library)
    load = partial(getattr(libraries, library), model, threads)
    calls = load() if preload else None
    _pin(threads)
    connection.send(None)

    if calls is None:
        [text] = connection.recv().inputs
        start = time.perf_counter()
        calls = load()
        ids = calls.to_list(text)
        connection.send((time.perf_counter() - start, [ids]))

    gc.disable()
    while True:
        connection.send(tuple(_timed(calls, connection.recv())))


if __name__ == "__main__":
    with Connection(int(sys.argv[1])) as race, suppress(ConnectionError):
        try:
            _serve(race)
        except BaseException as error:  # a Rust panic is not an Exception
            race.send(f"{type(error).__name__}: {error}".splitlines()[0])
