"""The driver without Python gives what Python gives. `make drivers` runs this on each build."""

import os
import subprocess
from pathlib import Path

import lightgbm
import numpy as np
import pytest
import xgboost
from sklearn.ensemble import ExtraTreesRegressor, RandomForestClassifier
from support import config, documents, load, real_file, splits
from support.catboost_models import CATEGORIES, fitted, labelled, raw
from support.forest import AWKWARD, classes, data, hard_rows
from support.gguf import hard_text

from bitmill import forest
from bitmill.forest.compiled import Way
from bitmill.forest.compiler import compile_spec
from tools.forests import generated, generated_rows

TOKENIZERS = [
    *((name, "tokenizer.json") for name in ("gpt2", "qwen", "deepseek-v3", "mistral-v1")),
    *((name, "tokenizer.json") for name in ("bert-base-uncased", "xlm-roberta-base", "t5-small")),
    *((name, None) for name in ("cl100k", "o200k", "tekken", "mistral-v3", "rwkv")),
    ("t5-small", "spiece.model"),
]
IMAGE = "an imagé 中"


@pytest.fixture
def drive(driver, tmp_path):
    words = driver.split()
    usual = {"BITMILL_THREADS": "3"} | dict(word.split("=") for word in words if "=" in word)
    *emulator, program = (word for word in words if "=" not in word)

    def drive(model, command, given, status=0, **settings):
        """The command "share" runs tests/native/sharing.cpp, from the driver's build."""
        image = tmp_path / ("image" if command == "share" else IMAGE)
        if model is not None:
            model.save(image)
        start = [program, command]
        if command == "share":
            start = [Path(program).parent / f"tests/native/sharing{Path(program).suffix}"]
            if not start[0].exists():
                pytest.skip(f"{start[0]} is not built")
        done = subprocess.run(
            [*emulator, *start, image],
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


def boosted(x, y, rounds, categorical="auto", **options):
    table = lightgbm.Dataset(x, y, categorical_feature=categorical)
    return lightgbm.train({"verbose": -1, "num_threads": 1, **options}, table, rounds)


FORESTS = {
    "categories": lambda x, y: boosted(x, y, 60, [0, 1], min_data_per_group=5),
    "linear": lambda x, y: boosted(x, y, 5, linear_tree=True),
    "deep": lambda x, y: boosted(x, y, 70, num_leaves=255, min_data_in_leaf=1, max_bin=1000),
    "deeper": lambda x, y: ExtraTreesRegressor(20, random_state=0).fit(x, y),
    "floats": lambda x, y: xgboost.XGBClassifier(n_estimators=20, n_jobs=1).fit(x, classes(y, 3)),
    "wide leaves": lambda x, y: RandomForestClassifier(7, random_state=0).fit(x, classes(y, 4)),
    "symmetric": lambda x, y: fitted(x, y, iterations=70, depth=6),
}


def as_lines(groups):
    return "\n\n".join("\n".join(" ".join(map(repr, row)) for row in g.tolist()) for g in groups)


@pytest.mark.parametrize("kind", FORESTS)
def test_forests(kind, drive):
    """A call's size, and what its groups share, decide which kernels run."""
    x, y = data()
    model = forest.load(FORESTS[kind](x, y))
    rows = np.tile(hard_rows(model, x, AWKWARD[:-1]), (8, 1))
    groups = np.split(rows, np.cumsum([1, 32, 64, 303, 1100, *[8, 24] * 12]))
    for at, group in enumerate(groups[1:-1]):
        shared = [slice(1, None, 2), slice(0, 6), slice(1, 7)][at % 3]
        group[:, shared] = group[0, shared]
    alone = [rows[:1], rows[700:701], rows[-8:], rows[-24:], *groups[5:7]]
    for call in (groups, *([group] for group in alone)):
        scores = np.array(drive(model, "score", as_lines(call)).split(), float)
        assert scores.tolist() == model.predict(np.vstack(call), raw=True).ravel().tolist()


@pytest.mark.parametrize(
    ("leaves", "size", "shared", "way"),
    [
        (256, 1, 0, Way.ROW_BY_ROW),
        (2048, 256, 0, Way.DESCEND),
        (16, 256, 0, Way.SWEEP),
        (2048, 256, 8, Way.PRUNE),
        (256, 8, 8, Way.DIVIDE),
        (256, 24, 8, Way.DIVIDE),
        (2048, 40, 8, Way.DIVIDE),
    ],
)
def test_each_way(leaves, size, shared, way, drive):
    """The driver cannot be told a way. These shapes make Python, with like prices, choose each."""
    shape = {"numeric": 10, "categorical": 0, "ids": 1}
    spec = generated(0, trees=5, leaves=leaves, share=0, **shape)
    model = forest.Forest(compile_spec(spec, 2**28))
    rows = generated_rows(np.random.default_rng(0), size, **shape)
    rows[:, :shared] = rows[0, :shared]
    scores = drive(model, "score", as_lines([rows])).split()
    assert list(map(float, scores)) == model.predict(rows, raw=True).tolist()
    assert model._scorer.rows_scored(way) == size


def test_rows_as_people_write_them(drive):
    x, y = data()
    model = forest.load(boosted(x, y, 3))
    clean = as_lines([x[:2], x[2:5]])
    loose = "\n" + clean.replace(" ", " \t").replace("\n", " \r\n") + "\n\n\n"
    assert drive(model, "score", loose) == drive(None, "score", clean)
    assert drive(None, "score", "") == ""
    assert "row 6 does not have 7 values" in drive(None, "score", clean + "\n1 2", status=1)
    assert "expected numbers" in drive(None, "score", clean.replace(" ", ","), status=1)


def test_threads_share_a_handle(drive):
    text = hard_text()[:20_000]
    for model in (real_file("gpt2", "tokenizer.json"), forest.load(FORESTS["floats"](*data()))):
        assert drive(model, "share", " " * 8 + text) == "the same"


def test_a_forest_with_counters(drive):
    (seen, y), (frame, _) = labelled(), labelled(seed=1, cities=15)
    for each in (seen, frame):
        each["city"] = each["city"].str.replace(" ", "_")
    theirs = fitted(seen, y, cat_features=CATEGORIES, iterations=30)
    theirs.set_scale_and_bias(0.3, 2.0)
    rows = frame.assign(**{name: "=" + frame[name].astype(str) for name in CATEGORIES})
    lines = "\n".join(" ".join(map(str, row)) for row in rows.to_numpy().tolist())
    scores = drive(forest.load(theirs), "score", lines).split()
    assert list(map(float, scores)) == raw(theirs, frame).tolist()


def test_refusals(drive, tmp_path):
    backtracking = load(config(pre_tokenizer=splits(r"(a)\1")))
    assert "only in Python" in drive(backtracking, "encode", "a", status=1)
    assert "UTF-8" in drive(load(config()), "encode", b"a\xff", status=1)
    assert "id 999 is not" in drive(None, "decode", "1 999", status=1)
    assert f"id {2**32 + 1} is not" in drive(None, "decode", f"{2**32 + 1}", status=1)
    assert "whole number" in drive(None, "decode", "1 -2", status=1)
    assert "not the image of a forest" in drive(None, "score", "1", status=1)
    assert "BITMILL_SIMD is 'other'" in drive(None, "encode", "a", status=1, BITMILL_SIMD="other")
    os.truncate(tmp_path / IMAGE, 1000)
    assert "truncated" in drive(None, "encode", "a", status=1)
