"""The driver without Python gives what Python gives. `make drivers` runs this on each build."""

import os
import subprocess

import lightgbm
import numpy as np
import pytest
import xgboost
from sklearn.ensemble import RandomForestClassifier
from support import config, documents, load, real_file, splits
from support.catboost_models import CATEGORIES, labelled, raw, with_counters
from support.forest import AWKWARD, classes, data, hard_rows
from support.gguf import hard_text

from bitmill import forest
from bitmill.forest.hashed_labels import hashes

TOKENIZERS = [
    *((name, "tokenizer.json") for name in ("gpt2", "qwen", "deepseek-v3", "mistral-v1")),
    *((name, "tokenizer.json") for name in ("bert-base-uncased", "xlm-roberta-base", "t5-small")),
    *((name, None) for name in ("cl100k", "o200k", "tekken", "mistral-v3", "rwkv")),
    ("t5-small", "spiece.model"),
]


@pytest.fixture
def drive(driver, tmp_path):
    words = driver.split()
    usual = {"BITMILL_THREADS": "3"} | dict(word.split("=") for word in words if "=" in word)
    program = [word for word in words if "=" not in word]

    def drive(model, command, given, status=0, **settings):
        if model is not None:
            model.save(tmp_path / "image")
        done = subprocess.run(
            [*program, command, tmp_path / "image"],
            input=given if isinstance(given, bytes) else given.encode(),
            capture_output=True,
            env=os.environ | usual | settings,
        )
        assert done.returncode == status, done.stderr.decode()
        return (done.stderr if status else done.stdout).decode()

    return drive


@pytest.mark.parametrize(("name", "file"), TOKENIZERS)
def test_tokenizers(name, file, drive):
    tok = real_file(name, file)
    runs = "".join(unit * 300 for unit in ("a", " ", "\n", "я", "中", "12"))
    text = "".join(documents()[::2]) + hard_text(*list(tok.special_tokens)[:3]) + runs
    printed = drive(tok, "encode", text)
    ids = tok.encode(text)
    same = list(map(int, printed.split())) == ids, drive(None, "decode", printed) == tok.decode(ids)
    assert same == (True, True)


def test_the_portable_kernels(drive):
    tok, text = real_file("gpt2", "tokenizer.json"), hard_text()
    printed = drive(tok, "encode", text, BITMILL_SIMD="portable")
    assert list(map(int, printed.split())) == tok.encode(text)


def trained():
    x, y = data()
    table = lightgbm.Dataset(x, y, categorical_feature=[0, 1])
    yield lightgbm.train({"verbose": -1, "min_data_per_group": 5}, table, 60)
    yield lightgbm.train({"verbose": -1, "linear_tree": True}, lightgbm.Dataset(x, y), 5)
    yield xgboost.XGBClassifier(n_estimators=20).fit(x, classes(y, 3))
    yield RandomForestClassifier(7, random_state=0).fit(x, classes(y, 4))


def test_forests(drive):
    for model in map(forest.load, trained()):
        rows = np.tile(hard_rows(model, data()[0], AWKWARD[:-1]), (8, 1))
        groups = np.split(rows, [1, 33, 97, 400, 1500])
        for group in groups[1:-1]:
            group[:, 1::2] = group[0, 1::2]
        lines = ("\n".join(" ".join(map(repr, row)) for row in g.tolist()) for g in groups)
        scores = np.array(drive(model, "score", "\n\n".join(lines)).split(), float)
        assert scores.tolist() == model.predict(rows, raw=True).ravel().tolist()


def test_a_forest_with_counters(drive):
    theirs, frame = with_counters(), labelled(seed=1, cities=15)[0]
    theirs.set_scale_and_bias(0.3, 2.0)
    rows = frame.assign(**{name: hashes(frame[name].tolist()) for name in CATEGORIES})
    lines = "\n".join(" ".join(map(repr, row)) for row in rows.to_numpy().tolist())
    scores = drive(forest.load(theirs), "score", lines).split()
    assert list(map(float, scores)) == raw(theirs, frame).tolist()


def test_refusals(drive, tmp_path):
    backtracking = load(config(pre_tokenizer=splits(r"(a)\1")))
    assert "only in Python" in drive(backtracking, "encode", "a", status=1)
    assert "UTF-8" in drive(load(config()), "encode", b"a\xff", status=1)
    assert "id 999 is not" in drive(None, "decode", "1 999", status=1)
    assert "not the image of a forest" in drive(None, "score", "1", status=1)
    assert "cannot run" in drive(None, "encode", "a", status=1, BITMILL_SIMD="other")
    os.truncate(tmp_path / "image", 1000)
    assert "truncated" in drive(None, "encode", "a", status=1)
