"""The benchmark runs, and counts only what is right. No speed is asserted."""

import json
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from support import config

from bench import shapes
from bench.forest import race as forest_race
from bench.forest.models import SHARED, Recipe, held_out
from bench.forest.peers import compiled
from bench.processes import ContestantError, Process
from bench.race import Race, Result
from bench.scaling import projected_gain
from bench.tables import cell, print_table

ROOT = Path(__file__).parents[1]
DOCUMENTS = [" ".join(f"ab{number}" for number in range(5000))]

# A stand-in for gigatoken that is wrong only in its batches, and fails on the text "stop".
PEER = """
import numpy, tokenizers, types

class Tokenizer:
    def __init__(self, path):
        self.tok, self.backend = tokenizers.Tokenizer.from_file(path), self

    def encode(self, text):
        if text == "stop":
            raise ValueError("as asked")
        return numpy.array(self.tok.encode(text).ids)

    def decode(self, ids):
        return self.tok.decode(ids).encode()

    def encode_batch(self, texts, parallel):
        return [types.SimpleNamespace(to_numpy=lambda: [0]) for _ in texts]
"""

# A stand-in for lignum that is exact on one row, close on eight, wrong on 24, and fails on more.
FOREST_PEER = """
import types
from bitmill import forest

def load(path, **options):
    model = forest.load(path)
    return types.SimpleNamespace(
        predict=lambda x, **options: model.predict(x) + {1: 0, 8: 1e-9, 24: 1}[len(x)]
    )
"""


@pytest.fixture
def model(tmp_path):
    path = tmp_path / "tokenizer.json"
    path.write_text(json.dumps(config()))
    return path


@pytest.fixture
def _stand_ins(tmp_path, monkeypatch):
    (tmp_path / "gigatoken.py").write_text(PEER)
    (tmp_path / "splintr.py").write_text("def from_json(path): raise ValueError('not for me')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr("bench.race.peers_python", lambda: sys.executable)


def run(*arguments):
    command = [sys.executable, "-m", *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, text=True, capture_output=True)


@pytest.mark.slow
def test_every_shape_is_printed_written_and_drawn(model, tmp_path):
    times, chart = tmp_path / "times.jsonl", tmp_path / "chart.svg"
    options = ["--rounds", "1", "--json", times, "--chart", chart]
    done = run("bench", "LICENSE", "-t", model, *options, "--peers")
    assert done.returncode == 0, done.stderr
    assert re.findall(r"(?m)^\| tokenizer \| (.*) \|$", done.stdout) == [
        "text | 10 kB | 50 B | 2 kB | decode",
        "threads | medium | tiny | large",
        "one character | DNA | proteins | digits | base64",
        "first load | reload",
    ]
    records = list(map(json.loads, times.read_text().splitlines()))
    assert [len(record["seconds"]["bitmill"]) for record in records] == [1] * 17
    assert f"{model}, LICENSE" in ElementTree.parse(chart).getroot().itertext()


@pytest.mark.usefixtures("_stand_ins")
def test_a_peer_counts_only_where_it_is_right(model, capsys):
    race = Race(model, ["gigatoken", "splintr"], rounds=2)
    assert re.search("splintr does not load .*not for me", capsys.readouterr().err)
    turns = [
        *shapes.calls(DOCUMENTS),
        shapes.Turn("wrong", "batch", [["ab", "b"]]),
        shapes.Turn("fatal", "to_list", ["ab"]),
        shapes.Turn("fatal", "to_list", ["stop"]),
        shapes.Turn("later", "to_list", ["a"]),
    ]
    results = race.run(turns)
    counted = [measure for measure, result in results.items() if result.leads()]
    assert counted == ["10 kB", "50 B", "2 kB", "decode"]
    assert all(len(result.seconds["bitmill"]) == 2 for result in results.values())
    print_table([({"tokenizer": "tiny"}, results)])
    assert re.findall("(?m)^- tiny: (.*)", capsys.readouterr().out) == [
        "gigatoken differs from the reference on wrong",
        "gigatoken fails (ValueError: as asked) on fatal; later",
    ]


def test_a_wrong_output_of_bitmill_ends_the_race(model):
    race = Race(model, [], rounds=1)
    model.write_text(json.dumps(config(merges=())))  # the reference has the old merges
    with pytest.raises(ContestantError, match="bitmill differs from the reference on 10 kB"):
        race.run(shapes.calls(DOCUMENTS))


def test_a_cell_has_the_least_lead_within_rounds():
    seconds = {"bitmill": [1, 2, 4], "near": [3, 3, 12], "far": [9, 9, 9]}
    assert cell(Result(10**8, seconds)) == "50 (3.0x)"
    assert cell(Result(0, seconds)) == "2,000 ms (3.0x)"


@pytest.mark.parametrize("shape", [shapes.calls, shapes.batches])
def test_no_text_is_encoded_twice(shape):
    turns = [t for t in shape(DOCUMENTS) if t.measure not in (shapes.WARM_UP, "decode")]
    batches = [texts for t in turns for texts in (t.inputs if t.call == "batch" else [t.inputs])]
    encoded = "".join(text for texts in batches for text in texts)
    assert DOCUMENTS[0].startswith(encoded)
    assert len(encoded) > 0.99 * len(DOCUMENTS[0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--shape", "load", "--chart", "x.svg"], "--chart needs --shape calls"),
        (["--shape", "words", "LICENSE"], "only the shapes calls and batches take a text"),
        (["LICENSE", "-t", "missing"], "missing is neither a file nor one of"),
    ],
)
def test_bad_options(options, message):
    done = run("bench", *options)
    assert done.returncode != 0
    assert message in done.stderr


def test_scaling(model):
    done = run("bench.scaling", "LICENSE", "-t", model, "--rounds", "1")
    assert done.returncode == 0, done.stderr
    rows = re.findall(r"\| (\w+) \| [\d.]+x \| ([\d.]+)% \| \d+x \|", done.stdout)
    assert [batch for batch, _ in rows] == ["medium", "large"]
    assert all(0 < float(share) < 100 for _, share in rows)
    assert "projection" in done.stdout


def test_projection():
    assert [projected_gain(share, 64) for share in (0, 1 / 63, 1)] == pytest.approx([64, 32, 1])


@pytest.fixture
def forest_peers(tmp_path, monkeypatch):
    """A folder for stand-ins, with an empty cache and random rows in place of the flights."""
    rows = np.random.default_rng(0).integers(9, size=(32_000, 13)).astype(float)
    monkeypatch.setattr("bench.forest.models._flights", lambda: (rows, rows.sum(axis=1)))
    monkeypatch.setattr("bench.forest.models.SEEN", 500)
    monkeypatch.setattr("bench.forest.peers.python", lambda: sys.executable)
    monkeypatch.setattr("tools.downloads.CACHE", tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    return tmp_path


@pytest.mark.slow
def test_a_forest_peer_counts_only_where_it_is_close(forest_peers, capsys):
    (forest_peers / "lignum.py").write_text(FOREST_PEER)
    (forest_peers / "lleaves.py").write_text("raise ValueError('not for me')")
    results = forest_race.race(Recipe("lightgbm", 3, {}), ["lignum", "lleaves"], rounds=1, limit=60)
    assert [set(result.leads()) for result in results.values()] == [
        *[{"lightgbm", "lignum"}] * 2,
        *[{"lightgbm"}] * 4,
    ]
    assert [shape for shape, result in results.items() if result.inexact] == ["8 rows"]
    print_table([({"model": "tiny"}, results)], forest_race.Timings.cell)
    assert re.findall("(?m)^- tiny: (.*)", capsys.readouterr().out) == [
        "lleaves does not load (ValueError: not for me)",
        "lignum differs from lightgbm on 24 rows",
        "lignum fails (KeyError: 128) on 128 rows; 1,024 rows; 10,000 unrelated",
    ]


@pytest.mark.slow
@pytest.mark.usefixtures("forest_peers")
def test_one_wrong_bit_of_bitmill_ends_the_forest_race(monkeypatch):
    class Nudged(Process):
        def __init__(self, python, module, setup, environment):
            super().__init__(python, module, setup, environment)
            self.is_ours = setup[0] == "bitmill"

        def ask(self, message):
            seconds, scores = super().ask(message)
            return seconds, np.nextafter(scores, np.inf) if self.is_ours else scores

    monkeypatch.setattr(forest_race, "Process", Nudged)
    with pytest.raises(ContestantError, match="bitmill differs from lightgbm on 1 row"):
        forest_race.race(Recipe("lightgbm", 3, {}), [], rounds=1, limit=60)


def test_a_compiler_that_runs_out_of_time_is_not_tried_again(forest_peers, capsys):
    (forest_peers / "lleaves.py").write_text("import signal; signal.pause()")
    for _ in range(2):
        with pytest.raises(ContestantError, match="not compiled within 0 seconds"):
            compiled("lleaves", forest_peers / "model.txt", limit=0)
    assert capsys.readouterr().err.count("compiling") == 1


@pytest.mark.usefixtures("forest_peers")
def test_no_row_is_scored_twice_and_groups_share_features():
    turns = list(forest_race.turns(rounds=1))
    rows = np.concatenate([rows for _, turn in turns for rows in turn.requests])
    own = np.setdiff1d(range(13), SHARED)
    assert np.array_equal(rows[:, own], held_out()[: len(rows), own])
    for shape, turn in turns:
        assert np.ptp(turn.requests[0][:, SHARED], axis=0).any() == ("unrelated" in shape)


def test_a_forest_cell_names_the_fastest_peer_and_shows_a_loss():
    seconds = {"bitmill": [2e-5], "far": [9e-5], "near": [3e-5]}
    assert forest_race.Timings(seconds=seconds).cell() == "20.0 (1.5x near)"
    lost = forest_race.Timings(seconds=seconds | {"near": [1e-5]}, inexact={"near"})
    assert lost.cell() == "20.0 (**0.50x** near†)"
