"""Has the libraries take turns on one model, and checks their outputs against the reference.

A shared machine can change its speed by half for seconds at a time. Libraries that take turns every
few milliseconds all meet the same changes, so their ratios hold where their speeds do not.
"""

import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

import tokenizers

from bench import shapes
from bench.contestant import Contestant
from bench.peers import peers_python
from bench.processes import ContestantError, in_turn
from bench.shapes import WARM_UP, Turn


@dataclass
class Result:
    """The timings of one measure, which is one cell of a table."""

    size: int = 0  # the bytes of text in one round
    seconds: dict[str, list[float]] = field(default_factory=dict)  # by library, for each round
    left_out: dict[str, str] = field(default_factory=dict)  # why a library does not count

    def speed(self, library: str) -> float:
        """The library's median speed in MB/s."""
        return self.size / median(self.seconds[library]) / 1e6

    def leads(self) -> dict[str, float]:
        """bitmill's speedup over each peer: the median of the ratios within each round."""
        ours = self.seconds["bitmill"]
        return {
            peer: median(their / our for their, our in zip(theirs, ours, strict=True))
            for peer, theirs in self.seconds.items()
            if peer != "bitmill"
        }


Results = dict[str, Result]  # by measure


class Race:
    """A comparison of bitmill with those peers that can load the model."""

    def __init__(self, model: Path, peers: Sequence[str], rounds: int) -> None:
        self._model, self._rounds = model, rounds
        self._libraries = ["bitmill", *peers]
        with self._started() as running:
            for library, contestant in running.items():
                try:
                    contestant.wait_until_ready()
                except ContestantError as error:
                    refusal = f"{library} does not load {model}: {error}"
                    if library == "bitmill":
                        raise ContestantError(refusal) from None
                    print(f"({refusal})", file=sys.stderr)
                    self._libraries.remove(library)
        self._reference = tokenizers.Tokenizer.from_file(str(model))
        self._reference.no_padding()
        self._reference.no_truncation()

    def run(self, turns: list[Turn], threads: int = 1) -> Results:
        expected = list(map(self._expected, turns))
        results = {turn.measure: Result() for turn in turns}
        for turn in turns:
            results[turn.measure].size += turn.size()
        for _ in range(self._rounds):
            with self._started(threads) as running:
                self._round(running, turns, expected, results)
        return {measure: result for measure, result in results.items() if measure != WARM_UP}

    def load(self) -> Results:
        """Time loading with an empty image cache, and then again in new processes."""
        results = {"first load": Result(), "reload": Result()}
        for _ in range(self._rounds):
            with tempfile.TemporaryDirectory() as folder:
                cache = {"BITMILL_CACHE": folder, "BITMILL_CACHE_BYTES": str(2**30)}
                for turns in map(shapes.load, results):
                    expected = list(map(self._expected, turns))
                    with self._started(preload=False, **cache) as running:
                        self._round(running, turns, expected, results)
        return results

    def _expected(self, turn: Turn) -> list[Any]:
        texts = turn.checked_texts()
        encodings = self._reference.encode_batch_fast(texts, add_special_tokens=False)
        ids = [encoding.ids for encoding in encodings]
        if turn.call == "decode":
            return self._reference.decode_batch(ids, skip_special_tokens=False)
        return ids

    @contextmanager
    def _started(
        self, threads: int = 1, preload: bool = True, **environment: str
    ) -> Iterator[dict[str, Contestant]]:
        options = {"threads": threads, "preload": preload, "environment": environment}
        with ExitStack() as stack:
            running = {}
            for library in self._libraries:
                python = sys.executable if library == "bitmill" else peers_python()
                contestant = Contestant(python, library, self._model, **options)
                running[library] = stack.enter_context(closing(contestant))
            yield running

    def _round(
        self,
        running: dict[str, Contestant],
        turns: list[Turn],
        expected: list[list[Any]],
        results: Results,
    ) -> None:
        """Run every turn once, and record the times of the libraries whose outputs are right."""
        for contestant in running.values():
            contestant.wait_until_ready()
        seconds: dict[tuple[str, str], float] = defaultdict(float)
        for number, (turn, right) in enumerate(zip(turns, expected, strict=True)):
            for library in in_turn(running, number):
                try:
                    answer = running[library].take(turn)
                except ContestantError as error:
                    running.pop(library).close()
                    for unfinished in turns[number:]:
                        self._leave_out(library, unfinished, results, f"fails ({error})")
                    continue
                seconds[turn.measure, library] += answer.seconds
                if answer.outputs != right:
                    self._leave_out(library, turn, results, "differs from the reference")
        for (measure, library), total in seconds.items():
            if library not in results[measure].left_out:
                results[measure].seconds.setdefault(library, []).append(total)

    def _leave_out(self, library: str, turn: Turn, results: Results, reason: str) -> None:
        if library == "bitmill":
            raise ContestantError(f"with {self._model}, bitmill {reason} on {turn.measure}")
        results[turn.measure].left_out[library] = reason
        results[turn.measure].seconds.pop(library, None)
