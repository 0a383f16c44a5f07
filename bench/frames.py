"""Times frames and contexts against the matrix that holds the same rows, on one thread.

Each call gets a frame of its own, as in a server, so no library has anything cached for it.
"""

import statistics
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from bench.tables import print_header, print_row
from bitmill import forest

WIDTH, ROWS, LARGE, CONTEXT = 300, 16, 20_000, 28
TREES, DEPTH = 500, 8
TURNS, CALLS = 5, 12
NAMES = [f"x{index}" for index in range(WIDTH)]
LABELLED, INTEGERS, FLAGS = NAMES[:4], NAMES[100:130], NAMES[130:134]
WORDS = [f"word {index}" for index in range(20)]

Call = Callable[[], Any]
Contestant = Callable[[pd.DataFrame], Call]  # prepares a call, which alone is timed


def drawn(rng: np.random.Generator, rows: int, *, mixed: bool) -> pd.DataFrame:
    values = rng.random((rows, WIDTH))
    if not mixed:
        return pd.DataFrame(values, columns=NAMES)
    columns: dict[str, Any] = dict(
        zip(NAMES, np.where(values < 0.02, np.nan, values).T, strict=True)
    )
    columns |= {n: pd.Categorical.from_codes(rng.integers(20, size=rows), WORDS) for n in LABELLED}
    columns |= {name: rng.integers(100, size=rows) for name in INTEGERS}
    columns |= {name: rng.random(rows) < 0.5 for name in FLAGS}
    return pd.DataFrame(columns)


def matrix_of(frame: pd.DataFrame) -> Any:
    codes = {name: frame[name].cat.codes for name in frame.select_dtypes("category")}
    return np.ascontiguousarray(frame.assign(**codes).to_numpy(np.float64))


def trained(rng: np.random.Generator, *, mixed: bool) -> forest.Forest:
    options = {"max_depth": DEPTH, "num_leaves": 2**DEPTH, "min_data_in_leaf": 2, "max_bin": 31}
    options |= {"feature_fraction": 0.05, "learning_rate": 0.01, "num_threads": 1, "verbose": -1}
    data = lightgbm.Dataset(drawn(rng, 2000, mixed=mixed), rng.random(2000))
    return forest.load(lightgbm.train(options, data, TREES))


def microseconds(
    contestants: Mapping[str, Contestant], draw: Callable[[], pd.DataFrame], calls: int = CALLS
) -> dict[str, float]:
    """Return each one's median time in its best turn. All must give the same bits."""
    best = dict.fromkeys(contestants, np.inf)
    for _ in range(TURNS):
        frames, outputs = [draw() for _ in range(calls)], set()
        for name, prepare in contestants.items():
            times, scores = [], []
            for call in list(map(prepare, frames)):
                start = time.perf_counter()
                scores.append(call())
                times.append(time.perf_counter() - start)
            best[name] = min(best[name], 1e6 * statistics.median(times))
            outputs.add(np.concatenate(scores).tobytes())
        if len(outputs) > 1:
            raise SystemExit(f"the scores of {', '.join(contestants)} differ")
    return best


def table_of(frame: pd.DataFrame) -> pa.Table:
    """Copy each column, since Polars makes a matrix of adjacent ones at no cost."""
    rows = pa.array(np.arange(len(frame)))
    return pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata().take(rows)


LIBRARIES: dict[str, Callable[[pd.DataFrame], Any]] = {
    "Polars": lambda frame: pl.from_arrow(table_of(frame)),
    "Arrow Table": table_of,
    "RecordBatch": lambda frame: table_of(frame).to_batches()[0],
    "pandas": pd.DataFrame.copy,
}

# The least that must be asked of each library: a frame's names and types, and its numbers.
ACCESSORS: dict[str, Callable[[Any], Any]] = {
    "Polars": lambda X: (X.columns, X.dtypes, X.to_numpy()),
    "Arrow Table": lambda X: (X.schema.names, X.to_batches()[0].to_tensor(True, False)),
    "RecordBatch": lambda X: (X.schema.names, X.to_tensor(True, False)),
    "pandas": lambda X: (X.columns.tolist(), X.to_numpy()),
}


def shuffled(frame: pd.DataFrame) -> pd.DataFrame:
    return frame[NAMES[::-1]].copy().assign(id="request", weight=1.0)


def frames(rng: np.random.Generator, models: Mapping[bool, forest.Forest]) -> Iterator[list[str]]:
    for title, rows, mixed, change in [
        ("floats", ROWS, False, None),
        ("floats, reordered, 2 more columns", ROWS, False, shuffled),
        ("4 categorical, 30 integer, 4 bool, nulls", ROWS, True, None),
        (f"the same, {LARGE:,} rows", LARGE, True, None),
    ]:
        predict = partial(models[mixed].predict, raw=True, threads=1)

        def given(convert: Any, predict: Any = predict, change: Any = change) -> Contestant:
            return lambda frame: partial(predict, convert(change(frame) if change else frame))

        contestants = {"matrix": given(matrix_of, change=None)}
        contestants |= {name: given(convert) for name, convert in LIBRARIES.items()}
        draw = partial(drawn, rng, rows, mixed=mixed)
        matrix, *others = microseconds(contestants, draw, CALLS if rows == ROWS else 1).values()
        yield [title, f"{matrix:,.0f}", *(f"{each:,.0f} ({each / matrix:.1f}x)" for each in others)]


def accessors(rng: np.random.Generator) -> list[str]:
    def given(name: str) -> Contestant:
        def call(X: Any) -> list[int]:
            ACCESSORS[name](X)
            return [0]

        return lambda frame: partial(call, LIBRARIES[name](frame))

    times = microseconds({n: given(n) for n in LIBRARIES}, partial(drawn, rng, ROWS, mixed=False))
    return ["floats: the library's own accessors alone", "", *(f"{t:,.0f}" for t in times.values())]


def requests(rng: np.random.Generator, model: forest.Forest) -> dict[str, float]:
    shared, own = NAMES[:CONTEXT], NAMES[CONTEXT:]

    def draw() -> pd.DataFrame:
        frame = drawn(rng, ROWS, mixed=True)
        frame[shared] = frame[shared].iloc[[0] * ROWS].reset_index(drop=True)
        return frame

    def given(convert: Any) -> Contestant:
        def prepare(frame: pd.DataFrame) -> Call:
            context, X = frame[shared].iloc[:1].to_dict("records")[0], convert(frame[own])
            return partial(model.predict_candidates, context, X, raw=True, threads=1)

        return prepare

    contestants = {"predict": lambda f: partial(model.predict, matrix_of(f), raw=True, threads=1)}
    contestants |= {name: given(each) for name, each in ({"matrix": matrix_of} | LIBRARIES).items()}
    return microseconds(contestants, draw)


def main() -> None:
    rng = np.random.default_rng(0)
    models = {mixed: trained(rng, mixed=mixed) for mixed in (False, True)}
    print(f"Microseconds for {ROWS} rows of {WIDTH} columns, on {TREES} trees of depth {DEPTH}.")
    print("The target for Polars and Arrow is 2x.\n")
    print_header(["columns", "matrix", *LIBRARIES])
    for row in frames(rng, models):
        print_row(row)
    print_row(accessors(rng))

    print(f"\nMicroseconds that a context of {CONTEXT} values by name, {len(LABELLED)} of them")
    print("labels, adds to `predict` on the whole matrix. The target for a matrix is 20.\n")
    whole, *others = requests(rng, models[True]).values()
    print_header(["predict", "candidates in a matrix", *LIBRARIES])
    print_row([f"{whole:,.0f}", *(f"{each - whole:+,.0f}" for each in others)])


if __name__ == "__main__":
    main()
