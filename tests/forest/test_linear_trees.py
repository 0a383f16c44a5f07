"""LightGBM's linear trees."""

import pickle
import re

import lightgbm
import numpy as np
import pandas as pd
import pytest
from support.forest import AWKWARD, agrees, classes, data, each_way, grouped, hard_rows, same_bits

from bitmill import FormatError, forest
from bitmill.image.file import read_image

X, Y = data()


def train(y=Y, rounds=5, start=None, **params):
    params = {"verbose": -1, "num_threads": 1, "linear_tree": True, "num_leaves": 8} | params
    table = lightgbm.Dataset(X, y, categorical_feature=[0, 1])
    return lightgbm.train(params, table, rounds, init_model=start)


def check(booster):
    model = forest.load(booster)
    x = hard_rows(model, X[:200], [*AWKWARD, np.inf])
    agrees(model, x, lambda rows: booster.predict(rows, raw_score=True))
    np.testing.assert_array_max_ulp(model.predict(X), booster.predict(X), 2)
    return model


@pytest.mark.parametrize(
    ("y", "params"),
    [
        (Y, {}),
        (Y, {"use_missing": False, "linear_lambda": 1}),
        (Y, {"min_gain_to_split": 1e9}),
        (Y, {"boosting": "dart", "drop_rate": 0.5}),
        (Y, {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.7}),
        (classes(Y, 2), {"objective": "binary"}),
        (classes(Y, 3), {"objective": "multiclass", "num_class": 3}),
    ],
)
def test_linear_scores(y, params):
    check(train(y, **params))


def test_linear_trees_after_constant_ones():
    booster = train(start=train(linear_tree=False))
    assert {*re.findall(r"is_linear=(.)", booster.model_to_string())} == {"0", "1"}
    check(booster)


def test_tiny_values_are_zero_in_a_leaf():
    def zeros(found):
        return re.sub(r"(?<=[= ])\S+", "0", found[0])

    text = re.sub(r"tree_sizes=.*\n", "", train().model_to_string())
    booster = lightgbm.Booster(model_str=re.sub(r"leaf_const=.*", zeros, text))
    x = np.repeat([[1e-36], [-1e-35], [2e-35]], 7, axis=1)
    assert (booster.predict(x) != 0).tolist() == [False, False, True]
    same_bits(forest.load(booster).predict(x), booster.predict(x))


def test_linear_trees_in_each_call(tmp_path):
    booster = train()
    model, x = forest.load(booster), np.tile(X, (12, 1))
    sizes = grouped(np.random.default_rng(0), x)
    model.save(tmp_path / "image")
    restored = forest.load(tmp_path / "image"), pickle.loads(pickle.dumps(model))
    for each in (*each_way(model), *restored):
        same_bits(each.predict_groups(x, sizes, threads=2), booster.predict(x))
    same_bits(model.predict(X, iterations=3), booster.predict(X, num_iteration=3))
    same_bits(model.predict(pd.DataFrame(X)), booster.predict(X))
    x[:, 3] = 0.25
    same_bits(model.predict_candidates({3: 0.25}, np.delete(x, 3, 1)), booster.predict(x))
    # The first release only warns of unknown fields, and refuses an unknown kind.
    assert read_image((tmp_path / "image").read_bytes())["kind"] != "forest"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (r"leaf_features=( *)\d", r"leaf_features=\g<1>7"),
        (r"leaf_features=( *)\d", r"leaf_features=\g<1>-1"),
        (r"num_features=\d", "num_features=-1"),
        (r"num_features=\d", "num_features=99999999999"),
        (r"leaf_const=\S+", "leaf_const="),
        (r"leaf_coeff=.*\n", ""),
    ],
)
def test_damaged_linear_trees(old, new, tmp_path):
    (tmp_path / "model").write_text(re.sub(old, new, train().model_to_string()))
    with pytest.raises(FormatError, match=r"tree \d is damaged"):
        forest.load(tmp_path / "model")


def test_damaged_linear_tables():
    compiled = forest.load(train())._compiled
    tables = {n: compiled.tables[f"linear.{n}"] for n in ("constants", "starts", "columns")}
    spoilt = [(name, table[:-1]) for name, table in tables.items()]
    spoilt += [("columns", tables["columns"] + 7), ("weights", np.zeros(1))]
    spoilt += [("starts", np.r_[np.uint32(999), tables["starts"][1:]])]
    for name, table in spoilt:
        with pytest.raises(FormatError, match=f"'{name}' is damaged"):
            forest.Forest(compiled._replace(tables=compiled.tables | {f"linear.{name}": table}))
