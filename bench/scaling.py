"""Measure what a second thread gains in a batch, and how much of a call no thread can share."""

import argparse
import pickle
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

import bitmill
from bench import inputs, shapes
from bench.shapes import Turn
from bench.tables import print_header, print_row
from tools.downloads import UnavailableError

MEASURES = ("medium", "large")
CORES = 64


class Scaling(NamedTuple):
    gain: float  # the speedup of two threads over one
    serial_share: float  # the part of the time on one thread that threads cannot divide


def projected_gain(serial_share: float, cores: int) -> float:
    """The speedup on `cores` cores, by Amdahl's law."""
    return 1 / (serial_share + (1 - serial_share) / cores)


def take(tok: bitmill.Tokenizer, turn: Turn, threads: int) -> tuple[int, int, bitmill.Batch]:
    """Return the total nanoseconds, those spent in the parallel section, and the last output."""
    batches = pickle.loads(pickle.dumps(turn.inputs))  # new strings, which no call has seen
    parallel_before = tok._core.encoder.counters()["parallel_nanoseconds"]
    start = time.perf_counter_ns()
    for texts in batches:
        output = tok.encode_batch(texts, threads=threads, add_special_tokens=False)
    whole = time.perf_counter_ns() - start
    return whole, tok._core.encoder.counters()["parallel_nanoseconds"] - parallel_before, output


def one_round(model: Path, turns: list[Turn]) -> dict[str, Scaling]:
    """Two copies of the tokenizer take turns, one on one thread and one on two."""
    copies = {threads: bitmill.load(model) for threads in (1, 2)}
    whole: Counter[tuple[str, int]] = Counter()
    parallel: Counter[tuple[str, int]] = Counter()
    for number, turn in enumerate(turns):
        outputs = []
        for threads in (2, 1) if number % 2 else (1, 2):
            spent, shared, output = take(copies[threads], turn, threads)
            whole[turn.measure, threads] += spent
            parallel[turn.measure, threads] += shared
            outputs.append(output.ids)
        if not np.array_equal(*outputs):
            sys.exit(f"with {model}, the ids on two threads differ from those on one")
    return {
        name: Scaling(whole[name, 1] / whole[name, 2], 1 - parallel[name, 1] / whole[name, 1])
        for name in MEASURES
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.scaling", description=__doc__)
    inputs.add_options(parser)
    options = parser.parse_args()
    inputs.require_two_cores()
    models = inputs.models(options)
    turns = shapes.batches(inputs.mixed(inputs.corpora(options)))

    projection = f"{CORES} cores, projected"
    print_header(["tokenizer", "batch", "two threads", "serial share", projection])
    for name, model in models.items():
        rounds = defaultdict(list)
        for _ in range(options.rounds):
            for measure, scaling in one_round(model, turns).items():
                rounds[measure].append(scaling)
        for measure, scalings in rounds.items():
            gain, share = map(median, zip(*scalings, strict=True))
            projected = projected_gain(share, CORES)
            print_row([name, measure, f"{gain:.2f}x", f"{share:.1%}", f"{projected:.0f}x"])
    print(f"\nThe last column is a projection by Amdahl's law. Nothing ran on {CORES} cores.")


if __name__ == "__main__":
    try:
        main()
    except UnavailableError as error:
        sys.exit(str(error))
