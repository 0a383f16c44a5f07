"""Times bitmill.forest on one thread. Each call gets rows that it has not seen."""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitmill import forest
from bitmill.forest.compiled import Way
from bitmill.forest.compiler import compile_spec
from tools.forests import flights, generated, generated_rows

Rows = NDArray[np.float64]
Call = Callable[[Rows], Any]
Table = Iterator[list[str]]

WIDTHS = (1, 32, 512, 1024)
HEADINGS = ("1 row", "32 rows", "512 rows", "1,024 rows")
SHARED = ["month", "day", "hour", "origin", "temp", "wind_speed", "precip", "visib", "pressure"]
OWN = ["carrier", "tailnum", "dest", "distance"]
CATEGORIES = ["origin", "carrier", "tailnum", "dest"]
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
    """Cut inputs of `width` rows. The `shared` columns are constant in each `group` of rows."""
    count = min(len(rows) // width, max(9, 6000 // width), 900)
    groups = rows[: count * width].reshape(-1, group or width, rows.shape[1]).copy()
    groups[:, :, shared] = groups[:, :1, shared]
    return list(groups.reshape(count, width, -1))


def scoring(model: forest.Forest) -> Call:
    return partial(model.predict, raw=True, threads=1)


@cache
def trained() -> tuple[Rows, dict[str, tuple[Any, Call]]]:
    """Return held-out rows, and each library's model of a flight's delay."""
    import lightgbm
    import xgboost

    table = flights().sample(frac=1, random_state=0)
    codes = {name: table[name].astype("category").cat.codes for name in CATEGORIES}
    x, y = table.assign(**codes)[SHARED + OWN].to_numpy(float), table.arr_delay.to_numpy()
    seen, is_category = slice(100_000), np.isin(SHARED + OWN, CATEGORIES)
    options = {"max_depth": 8, "learning_rate": 0.05}
    data = lightgbm.Dataset(
        x[seen], y[seen], categorical_feature=np.flatnonzero(is_category).tolist()
    )
    light = lightgbm.train(options | {"num_leaves": 255, "verbose": -1}, data, 500)
    extreme = xgboost.train(options, xgboost.DMatrix(x[seen], y[seen]), 500)
    extreme.set_param("nthread", 1)
    return np.ascontiguousarray(x[seen.stop :]), {
        "LightGBM, categorical": (light, partial(light.predict, raw_score=True, num_threads=1)),
        "XGBoost, numeric": (extreme, partial(extreme.inplace_predict, predict_type="margin")),
    }


def libraries() -> Table:
    """Microseconds per call, and the ratio to the model's own library."""
    rows, models = trained()
    shared = slice(len(SHARED))
    yield ["model", *HEADINGS, "10,000 unrelated"]
    for name, (booster, theirs) in models.items():
        calls = {"bitmill": scoring(forest.load(booster)), name: theirs}
        shapes = [*(requests(rows, width, shared) for width in WIDTHS), requests(rows, 10_000, [])]
        times = (microseconds(calls, inputs) for inputs in shapes)
        yield [name, *(f"{t['bitmill']:,.0f} ({t[name] / t['bitmill']:.0f}x)" for t in times)]


def groups() -> Table:
    """Microseconds per row, for 12,800 rows in groups of each size."""
    rows, models = trained()
    model, sizes = forest.load(models["LightGBM, categorical"][0]), (2, 8, 32, 128)

    def timed(size: int) -> dict[str, float]:
        one, each = scoring(model), np.full(12_800 // size, size)
        calls: dict[str, Call] = {
            "`predict_fixed`": partial(model.predict_fixed, group_size=size, threads=1),
            "`predict_groups`": partial(model.predict_groups, group_sizes=each, threads=1),
            "one `predict`": one,
            "a `predict` for each": lambda x: np.concatenate([*map(one, np.split(x, len(each)))]),
        }
        return microseconds(calls, requests(rows, 12_800, slice(len(SHARED)), size))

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
    rows, models = trained()
    widths = (1, 4, 8, 16, 32, 256)
    cases = {
        name: (forest.load(booster), lambda w: requests(rows, w, slice(len(SHARED))))
        for name, (booster, _) in models.items()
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


def main() -> None:
    jobs = {job.__name__: job for job in (libraries, groups, large, slots, ways)}
    parser = argparse.ArgumentParser(prog="python -m bench.forest", description=__doc__)
    parser.add_argument(
        "jobs", nargs="*", help=f"any of {', '.join(jobs)}; by default all but the last"
    )
    chosen = parser.parse_args().jobs or list(jobs)[:-1]
    if unknown := set(chosen) - set(jobs):
        parser.error(f"there is no job {unknown.pop()!r}")
    for job in map(jobs.__getitem__, chosen):
        print(f"\n{job.__doc__}\n")
        for number, line in enumerate(job()):
            rule = "\n|" + " --- |" * len(line) if number == 0 else ""
            print(f"| {' | '.join(line)} |{rule}", flush=True)


if __name__ == "__main__":
    main()
