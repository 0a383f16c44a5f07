"""Has the libraries take turns on one model, and checks their scores against its trainer's."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from statistics import median

import numpy as np

from bench.forest import contestant, peers
from bench.forest.contestant import Turn
from bench.forest.inputs import Rows
from bench.forest.libraries import Model
from bench.forest.models import SHARED, Recipe, held_out, requests, trained
from bench.processes import ContestantError, Process, in_turn
from bench.race import Result

# The rows of a request, its constant columns, and the requests in a turn.
SHAPES = {
    "1 row": (1, SHARED, 200),
    "8 rows": (8, SHARED, 60),
    "24 rows": (24, SHARED, 30),
    "128 rows": (128, SHARED, 9),
    "1,024 rows": (1024, SHARED, 3),
    "10,000 unrelated": (10_000, [], 1),
}
MOST_ROUNDS = 13  # for which the rows last
TOLERANCE = 1e-4  # of the largest score, which leaves room for sums in float32


@dataclass
class Timings(Result):
    inexact: set[str] = field(default_factory=set)  # libraries whose scores are only close

    def label(self, library: str) -> str:
        return library.replace("_", " ") + "†" * (library in self.inexact)

    def microseconds(self, library: str) -> str:
        taken = 1e6 * median(self.seconds[library])
        return f"{taken:,.{int(taken < 100)}f}"

    def cell(self) -> str:
        """bitmill's time, and its lead over the fastest peer. A loss is bold."""
        lead, peer = min((lead, peer) for peer, lead in self.leads().items())
        ratio = f"**{min(lead, 0.99):.2f}x**" if lead < 1 else f"{lead:.1f}x"
        return f"{self.microseconds('bitmill')} ({ratio} {self.label(peer)})"

    def details(self) -> str:
        return ", ".join(f"{self.label(each)} {self.microseconds(each)}" for each in self.seconds)


def turns(rounds: int) -> Iterator[tuple[str, Turn]]:
    """Yield each shape's trial and rounds. No row is in two of them."""
    rows = held_out()
    for shape, (width, shared, count) in SHAPES.items():
        for number in range(1 + rounds):
            yield shape, Turn(requests(rows, width, shared, count), is_trial=number == 0)
            rows = rows[width * count :]


def race(recipe: Recipe, rivals: Iterable[str], rounds: int, limit: int) -> dict[str, Timings]:
    """Time bitmill, the trainer, and the rivals that compile the model within `limit` seconds."""
    path, own = trained(recipe), ("bitmill", recipe.trainer)
    model = Model(str(path), recipe.hashed)
    results = {shape: Timings() for shape in SHAPES}

    def leave_out(library: str, reason: str, shapes: list[str]) -> None:
        if library in own:
            raise ContestantError(f"with {path}, {library} {reason} on {shapes[0]}")
        for shape in shapes:
            results[shape].left_out[library] = reason
            results[shape].seconds.pop(library, None)

    with ExitStack() as stack:
        running = {}
        for library in (*own, *(peer for peer in rivals if recipe.trainer in peers.PEERS[peer])):
            try:
                compiled = peers.compiled(library, path, limit)
                setup = library, model._replace(compiled=compiled and str(compiled))
                python = sys.executable if library in own else peers.python()
                process = Process(python, contestant.__name__, setup, {"OMP_NUM_THREADS": "1"})
                stack.enter_context(closing(process)).wait_until_ready()
                running[library] = process
            except ContestantError as error:
                leave_out(library, f"does not load ({error})", list(SHAPES))

        for number, (shape, turn) in enumerate(turns(rounds)):
            answers, result = {}, results[shape]
            for library in in_turn([x for x in running if x not in result.left_out], number):
                try:
                    answers[library] = running[library].ask(turn)
                except ContestantError as error:
                    running.pop(library).close()
                    leave_out(library, f"fails ({error})", [*SHAPES][[*SHAPES].index(shape) :])
            _, expected = answers[recipe.trainer]
            for library, (seconds, scores) in sorted(answers.items()):
                if scores.tobytes() != expected.tobytes():
                    if library == "bitmill" or not _close(scores, expected):
                        leave_out(library, f"differs from {recipe.trainer}", [shape])
                        continue
                    result.inexact.add(library)
                if not turn.is_trial:
                    result.seconds.setdefault(library, []).append(seconds)
    return results


def _close(scores: Rows, expected: Rows) -> bool:
    margin = TOLERANCE * np.abs(expected).max()
    return scores.shape == expected.shape and np.allclose(scores, expected, 0, margin)
