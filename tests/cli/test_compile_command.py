"""`bitmill compile SOURCE`, for both engines."""

import json
import lzma
from pathlib import Path

import lightgbm
import numpy as np
import pytest
import treelite
import xgboost
from click.testing import CliRunner
from support import config
from support.catboost_models import cbm, fitted
from support.forest import data, same_bits

import bitmill
from bitmill import forest
from bitmill.cli import commands
from bitmill.forest.compiled import TABLES_VERSION
from bitmill.image.file import read_image, write_image

STORED = Path(__file__).parents[1] / "stored"
X, Y = data(rows=100)


@pytest.fixture(scope="module")
def files():
    text = lightgbm.train({"verbose": -1, "num_threads": 1}, lightgbm.Dataset(X, Y), 2)
    booster = xgboost.train({"nthread": 1}, xgboost.DMatrix(X, Y), 2)
    as_json = json.loads(booster.save_raw("json"))
    return {
        "lightgbm": text.model_to_string().encode(),
        "lightgbm from Windows": text.model_to_string().replace("\n", "\r\n").encode("utf-8-sig"),
        "xgboost": bytes(booster.save_raw("ubj")),
        "xgboost as JSON": json.dumps(dict(reversed(as_json.items())), indent=1).encode("utf-16"),
        "catboost": cbm(fitted(X, Y, iterations=2)),
        "treelite": treelite.frontend.from_lightgbm(text).serialize_bytes(),
    }


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch, files):
    monkeypatch.chdir(tmp_path)
    Path("forest").write_bytes(files["lightgbm"])
    Path("tokenizer").write_text(json.dumps(config()))


def run(arguments, status=0):
    done = CliRunner().invoke(commands, ["compile", *arguments.split()], catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.output


@pytest.mark.parametrize(
    "kind",
    [
        *("lightgbm", "lightgbm from Windows", "xgboost", "xgboost as JSON", "catboost"),
        pytest.param("treelite", marks=pytest.mark.slow),
    ],
)
def test_a_forest_is_known_by_its_content(kind, files):
    Path("model").write_bytes(files[kind])
    assert json.loads(run("model --out image --json"))["image"] == "image"
    same_bits(forest.load("image").predict(X), forest.load("model").predict(X))


def test_a_vocabulary_is_not_taken_for_a_forest():
    Path("vocab.txt").write_text("tree\nlearner\n[UNK]\n")
    run("vocab.txt --out image")
    assert bitmill.load("image").encode("learner", add_special_tokens=False) == [1]


def test_an_old_forest_is_refreshed_in_place():
    old = STORED / "forest-1-xgboost.bitmill.xz"
    Path("image").write_bytes(lzma.decompress(old.read_bytes()))
    run("image --out image")
    assert read_image(Path("image").read_bytes())["tables_version"] == TABLES_VERSION
    right = json.loads((STORED / "expected.json").read_bytes())[old.name]
    scores = forest.load("image").predict(np.array(right["rows"], float), raw=True)
    assert scores.tolist() == right["raw"]


def test_an_old_tokenizer_is_refreshed_in_place():
    run("tokenizer --out new")
    sections = read_image(Path("new").read_bytes())
    write_image(Path("old"), sections | {"tables_version": 0, "compiled": None})
    run("old --out old")
    assert read_image(Path("old").read_bytes())["tables_version"] == sections["tables_version"]
    assert bitmill.load("old").encode("ab") == [256]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--out image", "give one SOURCE"),
        ("forest -t tokenizer --out image", "give one SOURCE"),
        ("forest", "give --out"),
        ("forest --out forest", "own file"),
        ("tokenizer --out tokenizer", "own files"),
        ("forest --out image --pattern .", "--pattern does not apply"),
        ("forest --out image --revision main", "--revision does not apply"),
        ("tokenizer --out image --categorical a", "--categorical does not apply"),
        ("tokenizer --out image --max-rank-table-bytes 9", "--max-rank-table-bytes does not"),
    ],
)
def test_what_does_not_apply_is_refused(arguments, cause):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert cause in run(arguments, status=2)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_forest_is_refused_for_its_own_cause():
    with pytest.raises(bitmill.LimitError, match="rank"):
        run("forest --out image --max-rank-table-bytes 9")
    Path("dump").write_text('{"name": "tree", "version": "v4"}')
    with pytest.raises(bitmill.UnsupportedError, match="dump_model"):
        run("dump --out image")
