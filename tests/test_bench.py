"""The benchmark runs, and counts only what is right. No speed is asserted."""

import json
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support import config

from bench import shapes
from bench.contestant import ContestantError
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
