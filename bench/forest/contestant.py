"""The process of one library, which times the requests that it is sent."""

import gc
import time
from multiprocessing.connection import Connection
from statistics import median
from typing import NamedTuple

import numpy as np

from bench.forest import libraries
from bench.forest.inputs import Rows
from bench.processes import pin, serve


class Turn(NamedTuple):
    requests: list[Rows]
    is_trial: bool  # a trial picks the library's fastest call, for the turns that follow


def _timed(call: libraries.Call, requests: list[Rows]) -> tuple[float, Rows]:
    """Return the median seconds of a call, and all scores."""
    times, scores = [], []
    for request in list(map(call.prepare, requests)):
        start = time.perf_counter()
        output = call.predict(request)
        times.append(time.perf_counter() - start)
        scores.append(output)
    return median(times), np.concatenate(scores, axis=None, dtype=np.float64)


def _answer(connection: Connection) -> None:
    library, model = connection.recv()
    calls = getattr(libraries, library)(model)
    pin(1)
    connection.send(None)

    gc.disable()
    while True:
        requests, is_trial = connection.recv()
        if is_trial:
            for call in calls:
                _timed(call, [requests[0][:1]])
            answers = {call: _timed(call, requests) for call in calls}
            fastest = min(calls, key=lambda call: answers[call][0])
        connection.send(answers[fastest] if is_trial else _timed(fastest, requests))


if __name__ == "__main__":
    serve(_answer)
