"""The calls, their errors, images, and `bitmill score`."""

import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from click.testing import CliRunner
from support.forest import data, each_way, same_bits

import bitmill
from bitmill import BitmillError, FormatError, InputError, UnsupportedError, forest
from bitmill.cli import commands
from bitmill.image.file import read_image, write_image

NAMES = ["shop", "kind", "a b", "é", "c", "d", "e"]
X, Y = data()
FRAME = pd.DataFrame(X, columns=NAMES)
LABELLED = FRAME.assign(
    kind=pd.Categorical.from_codes(X[:, 1].astype(int), ["007", "NA", "a;b", "x,y", "é"])
)


def train(rows, **options):
    return lightgbm.train(
        {"verbose": -1, "num_threads": 1, "min_data_per_group": 3},
        lightgbm.Dataset(rows, Y, **options),
        15,
    )


@pytest.fixture(scope="module")
def model():
    return forest.load(train(FRAME, categorical_feature=[0, 1]))


def test_any_layout_of_the_rows(model):
    expected = train(FRAME, categorical_feature=[0, 1]).predict(X)
    packed = np.zeros(len(X), [("pad", "u1"), ("x", "f8", 7)])
    packed["x"] = X
    for same in (
        np.asfortranarray(X),
        X[::-1, ::-1].copy()[::-1, ::-1],
        X.astype(">f8"),
        packed["x"],
        X.tolist(),
        np.where(np.isnan(X), None, X),
        np.ma.masked_equal(np.nan_to_num(X, nan=-99), -99),
        FRAME.convert_dtypes(),
        FRAME.to_dict("list"),
        pl.from_pandas(FRAME),
        pa.concat_tables([pa.Table.from_pandas(FRAME[:9]), pa.Table.from_pandas(FRAME[9:])]),
    ):
        same_bits(model.predict(same), expected)
    same_bits(model.predict(np.broadcast_to(X[0], (50, 7))), expected[[0] * 50])
    for scores in (
        model.predict(X[:0]),
        model.predict_groups(FRAME[:0], []),
        model.predict_fixed(X[:0], 3),
    ):
        same_bits(scores, expected[:0])


def test_one_request(model):
    rows = X[:100].copy()
    rows[:, [0, 2, 5]] = 3, np.nan, 0.25
    expected, others = model.predict(rows), [1, 3, 4, 6]
    for context in (
        {"d": 0.25, "shop": 3, "a b": None},
        {0: np.int8(3), 2: np.nan, np.int64(5): 0.25},
    ):
        for candidates in (rows[:, others], FRAME.iloc[:100, others[::-1]]):
            same_bits(model.predict_candidates(context, candidates), expected)
    same_bits(model.predict_candidates(FRAME.iloc[0], np.zeros((2, 0))), model.predict(X[[0, 0]]))


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda m: m.predict(X[:, :6]), InputError, "6 columns, and the model has 7"),
        (lambda m: m.predict(X[0]), InputError, "two dimensions"),
        (lambda m: m.predict([[1] * 7, [1]]), InputError, "one length"),
        (lambda m: m.predict(FRAME.drop(columns=["c", "e"])), InputError, "no column 'c', 'e'"),
        (
            lambda m: m.predict(FRAME.iloc[:, [0, 0, 1, 2, 3, 4, 5, 6]]),
            InputError,
            "two columns for 'shop'",
        ),
        (lambda m: m.predict(FRAME.assign(c="1")), InputError, "column 'c': row 0 holds '1'"),
        (
            lambda m: m.predict(FRAME.assign(c=pd.Timestamp(0))),
            InputError,
            "'c': it holds datetime",
        ),
        (lambda m: m.predict(FRAME.astype({"kind": "category"})), InputError, "has no labels"),
        (lambda m: m.predict([[10**400] * 7]), InputError, "too large"),
        (lambda m: m.predict("rows.csv"), TypeError, "not str"),
        (lambda m: m.predict(X, iterations=16), InputError, "only 15"),
        (lambda m: m.predict(X, iterations=0), InputError, "at least 1"),
        (lambda m: m.predict(X[:1], threads=0), InputError, "at least 1"),
        (lambda m: m.predict(X, raw="no"), TypeError, "True or False"),
        (lambda m: m.predict_groups(X, [300, 299]), InputError, "add up to 599, and there are 600"),
        (lambda m: m.predict_groups(X, [601, -1]), InputError, "negative"),
        (lambda m: m.predict_groups(X, [2**62] * 4 + [600]), InputError, "add up to"),
        (lambda m: m.predict_groups(X, [299.5, 300.5]), TypeError, "whole numbers"),
        (
            lambda m: m.predict_fixed(X, 7),
            InputError,
            "600 rows cannot be divided into groups of 7",
        ),
        (lambda m: m.predict_candidates({"f": 1}, X), InputError, "'f', which is not a feature"),
        (lambda m: m.predict_candidates({7: 1}, X), InputError, "7, which is not a feature"),
        (lambda m: m.predict_candidates({0: 1, "shop": 1}, X), InputError, "'shop' twice"),
        (lambda m: m.predict_candidates({0: 1}, X), InputError, "6 features besides the context"),
        (lambda m: m.predict_candidates({0: 1}, FRAME), InputError, "in the context and in the"),
        (lambda m: m.predict_candidates({0: "x"}, X[:, 1:]), InputError, "needs a number"),
        (lambda m: m.predict_candidates([1], X[:, 1:]), TypeError, "context must map"),
    ],
)
def test_bad_input(model, call, error, cause):
    with pytest.raises(error, match=cause):
        call(model)


def test_a_model_without_names():
    model = forest.load(train(X))
    stand_ins = FRAME.set_axis([f"Column_{n}" for n in range(7)], axis=1).iloc[:, ::-1]
    assert model.feature_names is None
    for same in (FRAME, stand_ins.assign(extra=1)):
        same_bits(model.predict(same), model.predict(X))
    with pytest.raises(InputError, match="8 columns"):
        model.predict(FRAME.assign(extra=1))


@pytest.mark.parametrize(
    ("content", "error", "cause"),
    [
        (b"", FormatError, "empty"),
        (b"a,b\n1,2", FormatError, "unknown"),
        (b'{"model": {}}', FormatError, "no learner"),
        (b'{"learner":' * 10**5, BitmillError, "nests too deeply"),
        (pickle.dumps({}), UnsupportedError, "pickle"),
        (b"version https://git-lfs", FormatError, "git lfs pull"),
    ],
    ids=range(6),
)
def test_other_files(content, error, cause, tmp_path):
    (tmp_path / "model").write_bytes(content)
    with pytest.raises(error, match=f"model: .*{cause}"):
        forest.load(tmp_path / "model")


def test_images_and_pickles(tmp_path):
    model, path = forest.load(train(LABELLED)), tmp_path / "image"
    model.save(path)
    sections = read_image(path.read_bytes())
    write_image(tmp_path / "older", sections | {"tables_version": 0, "tables": None})
    for copy in (
        forest.load(path),
        forest.load(tmp_path / "older"),
        pickle.loads(pickle.dumps(model)),
    ):
        same_bits(copy.predict(LABELLED), model.predict(LABELLED))
        assert copy.describe() == model.describe()
    assert f"{model.rank_table_bytes:,} bytes" in model.describe()
    with pytest.raises(FormatError, match="image of a 'forest'"):
        bitmill.load(path)
    with pytest.raises(AttributeError):
        model.slot_bits = 32


@pytest.mark.slow
def test_tables_that_are_wrong_under_a_right_checksum(model, tmp_path):
    rng, refused = np.random.default_rng(0), 0
    for _ in range(1500):
        sections = model._compiled.to_sections()
        arrays = sections["tables"] = dict(sections["tables"])
        if rng.random() < 0.3:
            sections["tables_version"], arrays = 0, sections["spec"]["trees"]
        name = rng.choice([name for name, array in arrays.items() if np.ndim(array) and len(array)])
        array = arrays[name] = arrays[name].copy()
        if rng.random() < 0.15:
            arrays[name] = array[:-1]
        else:
            array.view(np.uint8)[rng.integers(array.nbytes)] = rng.choice([0, 1, 2, 128, 255])
        write_image(tmp_path / "image", sections)
        try:
            for each in each_way(forest.load(tmp_path / "image")):
                each.predict(X[:70])
        except BitmillError:
            refused += 1
    assert 300 < refused < 1400


def test_many_threads_share_a_model(model):
    expected = model.predict(X)
    with ThreadPoolExecutor(8) as pool:
        found = pool.map(lambda n: (n, model.predict(X[n : 2 * n])), list(range(300)) * 3)
    for n, scores in found:
        same_bits(scores, expected[n : 2 * n])


@pytest.fixture
def score(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    train(LABELLED).save_model("named")
    train(X).save_model("nameless")

    def score(content, *options, model="named"):
        Path("data").write_bytes(content if isinstance(content, bytes) else content.encode())
        done = CliRunner().invoke(
            commands, ["score", model, "data", *options], catch_exceptions=False
        )
        return np.array(done.stdout.split(), float) if "--json" not in options else done.stdout

    return score


def test_csv_as_people_save_it(score):
    expected, clean = train(LABELLED).predict(LABELLED), LABELLED.to_csv(index=False)
    german = LABELLED.to_csv(sep=";", decimal=",")
    for same in (
        clean,
        clean.replace("\n", "\r\n").encode("utf-8-sig"),
        LABELLED.to_csv(sep="\t", na_rep="N/A").encode("utf-16"),
        LABELLED.to_csv(decimal=","),
        german,
        "sep=;\nFlights, in May;;;\n;;;\n" + german.replace("\n", ";\n\n;;;;\n"),
        LABELLED.iloc[:, ::-1].assign(note='say "x"\nagain').to_csv().rstrip(),
        LABELLED.to_parquet(),
    ):
        same_bits(score(same), expected)
    same_bits(score(clean, "--group-by", "kind", "--threads", "2"), expected)
    same_bits(score(LABELLED.to_parquet(), "--group-by", "kind"), expected)
    same_bits(
        score(clean, "--iterations", "2", "--raw"),
        train(LABELLED).predict(LABELLED, num_iteration=2),
    )
    assert json.loads(score(clean, "--json").splitlines()[1]) == {"score": expected[1]}


def test_labels_and_names_with_spaces(score):
    frame = FRAME.assign(
        kind=pd.Categorical.from_codes(X[:, 1].astype(int), [" a", " b", "b", "c ", "ü"])
    )
    frame = frame.rename(columns={"c": " c", "d": "d "})
    train(frame).save_model("spaced")
    for content in (frame.to_csv(), frame.to_csv().replace("ü", "u\u0308")):
        same_bits(score(content, model="spaced"), train(frame).predict(frame))
    with pytest.raises(InputError, match="labels are words"):
        score(frame.assign(kind=1).to_csv(), model="spaced")


@pytest.mark.parametrize("declared", [["shop"], []])
def test_ordered_numbers_as_labels(score, declared):
    frame = FRAME.fillna(0).assign(kind=pd.Categorical(X[:, 1].astype(int) * 10, ordered=True))
    booster = train(frame, categorical_feature=declared)
    booster.save_model("ordered")
    model = forest.load("ordered")
    assert model.category_labels == {1: (0, 10, 20, 30, 40)}
    same_bits(score(frame.to_csv(), model="ordered"), booster.predict(frame))
    others = frame[frame.kind == 30].drop(columns="kind")
    for context, candidates in [
        ({"kind": 30}, others),
        ({"kind": 30}, others.values),
        ({1: 3}, others.values),
    ]:
        same_bits(
            model.predict_candidates(context, candidates), booster.predict(frame[frame.kind == 30])
        )


def test_labels_too_long_for_a_float(score):
    ids = pd.array(2**62 + X[:, 1].astype(int), "Int64")
    ids[::9] = None
    plain = FRAME.assign(kind=ids)
    frame = plain.assign(
        kind=pd.Categorical.from_codes(pd.Categorical(ids).codes, 2**62 + np.arange(5))
    )
    train(frame).save_model("long")
    model, expected = forest.load("long"), train(frame).predict(frame)
    for same in (frame, plain, pl.from_pandas(plain), pa.Table.from_pandas(frame)):
        same_bits(model.predict(same), expected)
    same_bits(score(plain.to_csv(), model="long"), expected)


def test_csv_for_a_model_without_names(score):
    expected = train(X).predict(X)
    for same in (
        FRAME.to_csv(index=False, header=False),
        "Title;;\n" + FRAME.to_csv(index=False, header=False, sep=";", decimal=","),
        FRAME.to_csv(),
        pd.DataFrame(X).to_csv(index=False),
    ):
        same_bits(score(same, model="nameless"), expected)
    same_bits(score(FRAME.assign(q="x").to_csv(), "--group-by", "q", model="nameless"), expected)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("1;NA;1,234;0;0;0;0", "line 2, column 'a_b': '1,234' may have a decimal comma"),
        ("1;NA;1,5;1.234;0;0;0", "line 2, column 'é': '1.234' has '.'"),
        ("1;NA;0;0;0;0;0\n1;NA;0;0;5%;0;0", "line 3, column 'c': '5%' is not a number"),
        ("1;NA;0;0;x;0;0", "column 'c': row 0 holds 'x'"),
        ("1;NA;3.107;0;0;0;0", "'3.107' may have a decimal point"),
        ("1;3;0;0;0;0;0\n1;x;0;0;0;0;0;0", "line 3 has 8 cells"),
        ("1;NA;0;0", "line 2 has 4 cells, and line 1 has 7"),
        ("1;NA;0;0;0;0;0;0", "line 2 has 8 cells"),
        ('1;"NA;0;0;0;0;0', "check its quotes"),
    ],
)
def test_csv_that_cannot_be_scored(score, rows, cause):
    with pytest.raises(InputError, match=cause):
        score(";".join(NAMES) + "\n" + rows)


def test_other_data_that_cannot_be_scored(score):
    clean = LABELLED.to_csv(index=False)
    for content, options, cause in [
        (clean.encode("latin-1"), [], "line 1 is not UTF-8"),
        (clean.partition("\n")[2], [], "no header"),
        (clean.replace("shop", "Shop"), [], "no column 'shop'"),
        (clean, ["--group-by", "q"], "no column 'q' to group by"),
        (LABELLED.to_parquet()[:-9], [], "truncated"),
        ("", [], "no table"),
    ]:
        with pytest.raises(BitmillError, match=cause):
            score(content, *options)
    header = ";".join(NAMES)
    same_bits(
        score(header + "\n1;NA;1,234;;;;", "--decimal", "comma"),
        score(header + "\n1;NA;1.2340;;;;"),
    )
    command = [sys.executable, "-m", "bitmill", "score", "named", "-"]
    done = subprocess.run(command, input=b"shop\n1", capture_output=True)
    assert (done.returncode, done.stderr.count(b"\n")) == (1, 1)
