"""Times `encode_batch` and `count_batch` on each kind of column: `python -m bench.columns`."""

import argparse
import time
from collections import defaultdict
from itertools import cycle, islice
from statistics import median
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

import bitmill
from bench.tables import print_header, print_row
from tools import texts, vocabularies


def columns_of(rows: list[str]) -> dict[str, Any]:
    return {
        "Arrow string": pa.array(rows),
        "Arrow string view": pa.array(rows, pa.string_view()),
        "Arrow dictionary": pa.array(rows).dictionary_encode(),
        "pandas str": pd.Series(rows, dtype="string[pyarrow]"),
        "pandas object": pd.Series(rows, dtype=object),
        "pandas category": pd.Series(rows, dtype="category"),
        "Polars String": pl.Series(rows),
        "Polars Categorical": pl.Series(rows, dtype=pl.Categorical),
        "list": rows,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=500_000, help="lines of English in a column")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()

    tok = bitmill.load(vocabularies.tokenizer_json("llama3"))
    lines = filter(None, "\n".join(texts.english()).splitlines())
    rows = list(islice(cycle(lines), options.rows))
    megabytes = sum(len(row.encode()) for row in rows) / 1e6
    columns, right = columns_of(rows), tok.encode_batch(rows).lengths
    calls = {
        "encode_batch": lambda column: tok.encode_batch(column, threads=options.threads).lengths,
        "count_batch": lambda column: tok.count_batch(column, threads=options.threads),
    }
    times = defaultdict(list)
    for _ in range(options.rounds):
        for kind, column in columns.items():
            for name, call in calls.items():
                start = time.perf_counter()
                counts = call(column)
                times[kind, name].append(time.perf_counter() - start)
                np.testing.assert_array_equal(counts, right)

    print(f"MB/s on {len(rows):,} rows of {megabytes:.1f} MB in all\n")
    print_header(["column", *calls])
    for kind in columns:
        print_row([kind, *(f"{megabytes / median(times[kind, name]):.0f}" for name in calls)])


if __name__ == "__main__":
    main()
