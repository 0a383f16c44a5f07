"""Runs one library in a process of its own, which times each turn that it is sent."""

import gc
import importlib
import time
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

from bench import libraries
from bench.processes import Process, pin, serve
from bench.shapes import Turn, checked_rows


class Answer(NamedTuple):
    seconds: float
    outputs: list[Any]  # for each of the turn's checked texts


class Contestant(Process):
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
        setup = library, str(model.absolute()), threads, preload
        super().__init__(python, __name__, setup, limits | environment)

    def take(self, turn: Turn) -> Answer:
        return Answer(*self.ask(turn))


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


def _serve(connection: Connection) -> None:
    library, model, threads, preload = connection.recv()
    importlib.import_module(library)
    load = partial(getattr(libraries, library), model, threads)
    calls = load() if preload else None
    pin(threads)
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
    serve(_serve)
