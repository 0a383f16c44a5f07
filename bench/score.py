"""Times `bitmill score` against `pandas.read_csv`: `python -m bench.score`.

Each run is a fresh process, whose imports are not timed. The two take turns, and the best run
counts. The model has one small tree, so the command's time is that of reading and writing. It
reads on one thread, and pandas 3.1 on several, so pandas is timed on one core and on all.
"""

import os
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from csv import QUOTE_MINIMAL, QUOTE_NONNUMERIC
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from bench.children import measure, report
from bench.tables import print_header, print_row

TARGET = 2  # times pandas' time
TURNS = 2
SMALL, LARGE = 25, 100  # megabytes
FILES = {  # columns of numbers, their decimals, columns of labels, and quoting
    "30 numbers of 17 digits": (30, None, 0, QUOTE_MINIMAL),
    "300 numbers of 3 decimals": (300, 3, 0, QUOTE_MINIMAL),
    "10 numbers, 10 labels": (10, 3, 10, QUOTE_MINIMAL),
    "10 numbers, 10 quoted labels": (10, 3, 10, QUOTE_NONNUMERIC),
}


def main() -> None:
    print_header(
        ["CSV", "MB", "bitmill score", "read_csv", "on all cores", "peak MB", "read_csv's"]
    )
    missed = []
    with TemporaryDirectory() as folder:
        model, data = Path(folder, "model.txt"), Path(folder, "data.csv")
        for name, shape in FILES.items():
            header, _, rows = _sample(model, *shape).partition(b"\n")
            for megabytes in (SMALL, LARGE) if shape[2] else (SMALL,):
                data.write_bytes(header + b"\n" + rows * round(megabytes * 1e6 / len(rows)))
                turns = [
                    [measure(sys.executable, "bench.score", 1, job, model, data) for job in JOBS]
                    for _ in range(TURNS)
                ]
                ours, theirs, threaded = map(min, zip(*turns, strict=True))
                if ours.result != theirs.result:
                    sys.exit(f"{name}: {ours.result} scores for {theirs.result} rows")
                ratio = ours.seconds / theirs.seconds
                seconds = [f"{ours.seconds:.2f} s"] + [
                    f"{cost.seconds:.2f} s ({ours.seconds / cost.seconds:.1f}x)"
                    for cost in (theirs, threaded)
                ]
                peaks = [f"{cost.megabytes:.0f}" for cost in (ours, theirs)]
                print_row([name, str(megabytes), *seconds, *peaks])
                if ratio > TARGET:
                    missed.append(f"{name} ({megabytes} MB)")
    print(f"\nOver {TARGET} times pandas' time on one core: {'; '.join(missed) or 'none'}")


def _sample(model: Path, numbers: int, decimals: int | None, labels: int, quoting: int) -> bytes:
    """Save a model, and return a CSV of its rows, in which a few values are missing."""
    import lightgbm
    import pandas as pd

    random, count = np.random.default_rng(0), 200_000 // (numbers + labels)
    values = random.normal(0, 10, (count, numbers))
    values[random.random(values.shape) < 0.02] = np.nan
    frame = pd.DataFrame(values if decimals is None else values.round(decimals)).add_prefix("x")
    for column in range(labels):
        words = [f"label {code}" for code in range(2 ** (column + 1))]
        codes = random.integers(-1, len(words), count)
        frame[f"c{column}"] = pd.Categorical.from_codes(codes, words)
    table = lightgbm.Dataset(frame, random.random(count))
    lightgbm.train({"verbose": -1, "num_threads": 1}, table, 1).save_model(model)
    return frame.to_csv(index=False, quoting=quoting).encode()


def _bitmill(model: str, data: str) -> None:
    import bitmill.forest.table_files.reading  # noqa: F401
    from bitmill.cli import commands

    def job() -> Path:
        scores = Path(data).with_name("scores.txt")
        with scores.open("w") as file, redirect_stdout(file):
            commands.main(["score", model, data], standalone_mode=False)
        return scores

    report(job, lambda scores: scores.read_bytes().count(b"\n"))


def _pandas(model: str, data: str) -> None:
    import pandas as pd

    report(lambda: pd.read_csv(data), len)


def _pandas_on_one_core(model: str, data: str) -> None:
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    _pandas(model, data)


JOBS: dict[str, Callable[..., Any]] = {
    "bitmill": _bitmill,
    "one-core": _pandas_on_one_core,
    "pandas": _pandas,
}

if __name__ == "__main__":
    if sys.argv[1:]:
        JOBS[sys.argv[1]](*sys.argv[2:])
    else:
        main()
