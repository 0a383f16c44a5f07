"""Measure what a second Python thread gains on short calls to one model, where there is no GIL."""

import argparse
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

import bitmill
from bench import inputs
from tools import vocabularies

TARGET = 1.7
TURN_SECONDS = 0.1
CONTROL = "plain Python, for comparison"
FEATURES, TREES, LEAVES = 30, 100, 32

# A loop over some inputs, and what makes those. Each thread makes its own, as a server's would.
Work = tuple[Callable[[list[Any]], None], Callable[[], list[Any]]]


def short_texts() -> list[str]:
    prose = " ".join(Path(__file__).parents[1].joinpath("LICENSE").read_text().split())
    return [prose[at : at + 50] for at in range(0, 10_000, 50)]


def random_forest(objective: str) -> bitmill.forest.Forest:
    """Full trees in LightGBM's format, so that no library is needed to train them."""
    rng, splits = np.random.default_rng(0), LEAVES - 1
    children = [n if n < splits else ~(n - splits) for n in range(1, splits + LEAVES)]
    lines = ["tree", "version=v4", "num_class=1", "num_tree_per_iteration=1"]
    lines += [f"max_feature_idx={FEATURES - 1}", f"objective={objective}"]
    lines += ["feature_names=" + " ".join(f"Column_{n}" for n in range(FEATURES))]
    lines += ["feature_infos=" + " ".join(["[0:1]"] * FEATURES)]
    for tree in range(TREES):
        fields = {
            "num_leaves": [LEAVES],
            "num_cat": [0],
            "split_feature": rng.integers(FEATURES, size=splits),
            "threshold": rng.random(splits),
            "decision_type": [2] * splits,
            "left_child": children[::2],
            "right_child": children[1::2],
            "leaf_value": rng.normal(0, 0.1, LEAVES),
        }
        lines += ["", f"Tree={tree}", *(f"{k}={' '.join(map(str, v))}" for k, v in fields.items())]
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "model.txt")).write_text("\n".join([*lines, "", "end of trees", ""]))
        return bitmill.forest.load(path)


def works(tok: bitmill.Tokenizer) -> dict[str, Work]:
    def control(texts: list[str]) -> None:
        for text in texts:
            text.split()

    def encode(texts: list[str]) -> None:
        for text in texts:
            tok.encode(text)

    def count(texts: list[str]) -> None:
        for text in texts:
            tok.count(text)

    def decode(rows: list[list[int]]) -> None:
        for ids in rows:
            tok.decode(ids)

    def stream(rows: list[list[int]]) -> None:
        push = tok.decode_stream().push
        for ids in rows:
            for number in ids:
                push(number)

    def one_row(model: bitmill.forest.Forest) -> Work:
        def predict(rows: list[Any]) -> None:
            for row in rows:
                model.predict(row)

        return predict, lambda: list(np.random.default_rng(0).random((200, 1, FEATURES)))

    def short_ids() -> list[list[int]]:
        return list(map(tok.encode, short_texts()))

    return {
        CONTROL: (control, short_texts),
        "encode 50 bytes": (encode, short_texts),
        "count them": (count, short_texts),
        "decode their ids": (decode, short_ids),
        "stream their ids": (stream, short_ids),
        "one row of a regressor": one_row(random_forest("regression")),
        "one row of a classifier": one_row(random_forest("binary sigmoid:1")),
    }


def rate(work: Work, threads: int) -> float:
    """The inputs that the threads together get through in a second."""
    loop, make_inputs = work
    ready = threading.Barrier(threads)

    def run(_: int) -> float:
        loop(own := make_inputs())
        ready.wait()
        start, done = time.perf_counter(), 0
        while (seconds := time.perf_counter() - start) < TURN_SECONDS:
            loop(own)
            done += len(own)
        return done / seconds

    with ThreadPoolExecutor(threads) as pool:
        return sum(pool.map(run, range(threads)))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.free_threads", description=__doc__)
    parser.add_argument(
        "-t", "--tokenizer", help="anything that bitmill.load takes; default: GPT-2"
    )
    parser.add_argument("--rounds", type=int, choices=range(1, 100), metavar="N", default=11)
    options = parser.parse_args()
    inputs.require_two_cores()
    measures = works(bitmill.load(options.tokenizer or vocabularies.tokenizer_json("gpt2")))
    if getattr(sys, "_is_gil_enabled", lambda: True)():
        sys.exit("the GIL is on; run this with a free-threaded Python, such as 3.14t")

    print(f"| call | ns on one thread | gain of two | range | at least {TARGET} |")
    print("| --- " * 5 + "|")
    for name, work in measures.items():
        turns = [(rate(work, 1), rate(work, 2)) for _ in range(options.rounds)]
        gains = [two / one for one, two in turns]
        nanoseconds, gain = 1e9 / median(one for one, _ in turns), median(gains)
        verdict = "" if name == CONTROL else "yes" if gain >= TARGET else "no"
        spread = f"{min(gains):.2f} to {max(gains):.2f}"
        print(f"| {name} | {nanoseconds:,.0f} | {gain:.2f} | {spread} | {verdict} |", flush=True)


if __name__ == "__main__":
    main()
