"""Compare bitmill with the fastest other tokenizers, on your files or on public text."""

import argparse
import json
import sys
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from bench import inputs, shapes
from bench.chart import chart
from bench.peers import PEERS
from bench.processes import ContestantError
from bench.race import Race
from bench.tables import Row, print_table
from tools.downloads import UnavailableError

Races = dict[str, Race]  # by tokenizer
Corpora = dict[str, list[str]]


def calls(races: Races, corpora: Corpora) -> Iterator[Row]:
    turns = {text: shapes.calls(documents) for text, documents in corpora.items()}
    for name, race in races.items():
        for text in corpora:
            yield {"tokenizer": name, "text": text}, race.run(turns[text])


def batches(races: Races, corpora: Corpora) -> Iterator[Row]:
    turns = shapes.batches(inputs.mixed(corpora))
    for name, race in races.items():
        for threads in (1, 2):
            yield {"tokenizer": name, "threads": str(threads)}, race.run(turns, threads)


def words(races: Races, corpora: Corpora) -> Iterator[Row]:
    turns = shapes.words()
    for name, race in races.items():
        yield {"tokenizer": name}, race.run(turns)


def load(races: Races, corpora: Corpora) -> Iterator[Row]:
    for name, race in races.items():
        yield {"tokenizer": name}, race.load()


SHAPES = {shape.__name__: shape for shape in (calls, batches, words, load)}


def draw(rows: list[Row], path: Path) -> None:
    bars = {}
    for labels, results in rows:
        result = results["10 kB"]
        bars[", ".join(labels.values())] = {name: result.speed(name) for name in result.seconds}
    path.write_text(chart("Encoding new text on one core, in MB/s", bars))


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    inputs.add_options(parser)
    parser.add_argument(
        "--shape", action="append", choices=SHAPES, help="print only this table; repeatable"
    )
    parser.add_argument(
        "--peers", nargs="*", choices=PEERS, default=PEERS, help="the libraries to compare with"
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="write all timings to this file")
    parser.add_argument(
        "--chart", type=Path, metavar="SVG", help="draw the 10 kB column in this file"
    )
    options = parser.parse_args()
    options.shape = options.shape or list(SHAPES)
    if options.chart and "calls" not in options.shape:
        parser.error("--chart needs --shape calls")
    if (options.files or options.text) and not {"calls", "batches"} & set(options.shape):
        parser.error("only the shapes calls and batches take a text")
    if "batches" in options.shape:
        inputs.require_two_cores()
    for path in filter(None, (options.json, options.chart)):
        if not path.parent.is_dir():
            parser.error(f"there is no folder {path.parent}")
    return options


def main() -> None:
    options = parse_options()
    corpora = inputs.corpora(options)
    peers = list(dict.fromkeys(options.peers))
    races = {n: Race(model, peers, options.rounds) for n, model in inputs.models(options).items()}
    print("bitmill's speed in MB/s or its time, and its ratio to the fastest exact peer.\n")
    records = []
    for shape in options.shape:
        print(f"### {shape.capitalize()}\n")
        rows = print_table(SHAPES[shape](races, corpora))
        if options.chart and shape == "calls":
            draw(rows, options.chart)
        if options.json:
            records += [
                {"shape": shape, **labels, "measure": measure, **asdict(result)}
                for labels, results in rows
                for measure, result in results.items()
            ]
            options.json.write_text("".join(json.dumps(record) + "\n" for record in records))


if __name__ == "__main__":
    try:
        main()
    except (ContestantError, UnavailableError) as error:
        sys.exit(str(error))
