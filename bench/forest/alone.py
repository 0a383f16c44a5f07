"""The jobs that time bitmill alone: its calls, a very large model, and its ways of scoring."""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from bench.forest import models
from bench.forest.inputs import Rows
from bench.forest.models import MODELS, SHARED, held_out, trained
from bitmill import forest
from bitmill.forest.compiled import Way
from bitmill.forest.compiler import compile_spec
from tools.forests import generated, generated_rows

Call = Callable[[Rows], Any]
Table = Iterator[list[str]]

WIDTHS = (1, 32, 512, 1024)
HEADINGS = ("1 row", "32 rows", "512 rows", "1,024 rows")
LARGE = {"numeric": 32, "categorical": 8, "ids": 100_000}


def microseconds(calls: Mapping[str, Call], inputs: list[Rows]) -> dict[str, float]:
    """Return each call's median time in its best of three turns. All must give the same bits."""
    best = dict.fromkeys(calls, np.inf)
    for turn in range(3):
        outputs = set()
        for name, call in calls.items():
            call(inputs[0][::-1])
            times, scores = [], []
            for rows in inputs[turn::3]:
                start = time.perf_counter()
                scores.append(call(rows))
                times.append(time.perf_counter() - start)
            best[name] = min(best[name], 1e6 * statistics.median(times))
            outputs.add(np.concatenate(scores).tobytes())
        if len(outputs) > 1:
            raise SystemExit(f"the scores of {' and '.join(calls)} differ")
    return best


def requests(rows: Rows, width: int, shared: Any, group: int | None = None) -> list[Rows]:
    count = min(len(rows) // width, max(9, 6000 // width), 900)
    return models.requests(rows, width, shared, count, group)


def scoring(model: forest.Forest) -> Call:
    return partial(model.predict, raw=True, threads=1)


def groups() -> Table:
    """Microseconds per row, for 12,800 rows in groups of each size."""
    model = forest.load(trained(MODELS["LightGBM, categorical"]))
    rows, sizes = held_out(), (2, 8, 32, 128)

    def timed(size: int) -> dict[str, float]:
        one, each = scoring(model), np.full(12_800 // size, size)
        calls: dict[str, Call] = {
            "`predict_fixed`": partial(model.predict_fixed, group_size=size, threads=1),
            "`predict_groups`": partial(model.predict_groups, group_sizes=each, threads=1),
            "one `predict`": one,
            "a `predict` for each": lambda x: np.concatenate([*map(one, np.split(x, len(each)))]),
        }
        return microseconds(calls, requests(rows, 12_800, SHARED, size))

    yield ["call", *map(str, sizes)]
    yield from by_call(map(timed, sizes), lambda taken: f"{taken / 12_800:.2f}")


@cache
def large_model() -> tuple[forest.Forest, float]:
    spec = generated(0, trees=600, leaves=4096, share=0.108, **LARGE)
    start = time.perf_counter()
    return forest.Forest(compile_spec(spec, 2**28)), time.perf_counter() - start


def large() -> Table:
    """A generated model of 600 trees with 4,096 leaves each."""
    model, seconds = large_model()
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model.bitmill"))
        start = time.perf_counter()
        forest.load(path)
        mapping = time.perf_counter() - start
    sets = len(model._compiled.spec.trees.set_starts) - 1
    sizes = model.rank_table_bytes, model._compiled.bytes_of("")
    yield ["category sets", "from its Spec", "from an image", "rank tables", "all tables"]
    yield [
        f"{sets:,}",
        f"{seconds:.2f} s",
        f"{mapping:.2f} s",
        *(f"{n / 1e6:.1f} MB" for n in sizes),
    ]


def large_requests(width: int) -> list[Rows]:
    rows = generated_rows(np.random.default_rng(width), 20_000, **LARGE)
    return requests(rows, width, [*range(22), *range(32, 38)])


def slots() -> Table:
    """Microseconds per call for the generated model, with its slots as built and widened."""
    narrow, name = large_model()[0], "ranks.exception_slots"
    tables = narrow._compiled.tables | {name: narrow._compiled.tables[name].astype(np.uint32)}
    wide = forest.Forest(narrow._compiled._replace(tables=tables))
    calls = {f"{model.slot_bits} bits": scoring(model) for model in (narrow, wide)}
    yield ["slots", *HEADINGS]
    yield from by_call((microseconds(calls, large_requests(w)) for w in WIDTHS), "{:,.0f}".format)


def ways() -> Table:
    """Microseconds per call for each way of scoring, for native/forest/ways/prices.h."""
    widths = (1, 4, 8, 16, 32, 256)
    cases = {
        name: (forest.load(trained(recipe)), lambda w: requests(held_out(), w, SHARED))
        for name, recipe in MODELS.items()
        if not recipe.hashed
    }
    yield ["model", "way", *map(str, widths)]
    for name, (model, inputs) in (
        cases | {"generated": (large_model()[0], large_requests)}
    ).items():
        calls = {way.name.lower(): scoring(forest.Forest(model._compiled, way)) for way in Way}
        times = (microseconds(calls, inputs(width)[:90]) for width in widths)
        yield from ([name, *line] for line in by_call(times, "{:,.0f}".format))


def by_call(columns: Iterable[dict[str, float]], cell: Callable[[float], str]) -> Table:
    times = list(columns)
    return ([name, *(cell(column[name]) for column in times)] for name in times[0])
