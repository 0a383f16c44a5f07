"""LightGBM models, compared with LightGBM itself."""

import json
import re
from functools import partial

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support.forest import AWKWARD, agrees, classes, close, data, hard_rows, same_bits

from bitmill import FormatError, InputError, UnsupportedError, forest
from tools.forests import flights

QUIET = {
    "verbose": -1,
    "num_threads": 1,
    "min_data_in_leaf": 3,
    "min_data_per_group": 3,
    "cat_smooth": 1,
}


def train(x, y, rounds=12, categorical=(0, 1), group=None, **options):
    categorical = (
        "auto" if isinstance(x, pd.DataFrame) and categorical == (0, 1) else list(categorical)
    )
    dataset = lightgbm.Dataset(x, y, group=group, categorical_feature=categorical)
    return lightgbm.train(QUIET | options, dataset, rounds)


def check(booster, x, source=None):
    model, predict = forest.load(source or booster), partial(booster.predict, num_threads=1)
    rows = hard_rows(model, x, [*AWKWARD, np.inf, -np.inf])
    agrees(model, rows, partial(predict, raw_score=True), predict)
    return model


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"zero_as_missing": True},
        {"use_missing": False},
        {"num_leaves": 400, "min_data_in_leaf": 1, "max_bin": 1000, "min_data_in_bin": 1},
        {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.5},
        {"boosting": "dart"},
        {"max_cat_to_onehot": 100},
        {"min_data_in_leaf": 1000},
    ],
    ids=str,
)
def test_trees(options, instruction_set):
    x, y = data()
    check(train(x, y, **options), x)


@pytest.mark.parametrize(
    "objective",
    [
        "regression",
        "regression_l1",
        "huber",
        "fair",
        "quantile",
        "mape",
        "poisson",
        "gamma",
        "tweedie",
        "cross_entropy",
        "cross_entropy_lambda",
    ],
)
@pytest.mark.parametrize("squared", [False, True])
def test_regression(objective, squared):
    x, y = data(1, 200)
    check(train(x, 1 / (1 + np.exp(y)), 4, objective=objective, reg_sqrt=squared), x)


@pytest.mark.parametrize(
    ("count", "options"),
    [
        (2, {"objective": "binary", "sigmoid": 0.7}),
        (2, {"objective": "binary", "boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.5}),
        (11, {"objective": "multiclass", "num_class": 11}),
        (3, {"objective": "multiclassova", "num_class": 3, "sigmoid": 1.5}),
        (4, {"objective": "lambdarank", "group": [60] * 10}),
        (4, {"objective": "rank_xendcg", "group": [60] * 10}),
    ],
)
def test_classes_and_ranks(count, options):
    x, y = data(2)
    booster = train(x, classes(y, count), 6, **options)
    close(check(booster, x).predict(x, iterations=2), booster.predict(x, num_iteration=2))


def test_a_custom_objective():
    x, y = data()
    check(train(x, y, objective=lambda scores, _: (scores - y, np.ones(len(y)))), x)


def test_early_stopping(tmp_path):
    (x, y), (other_x, other_y) = data(), data(1)
    estimator = lightgbm.LGBMRegressor(learning_rate=0.9, verbose=-1, n_jobs=1)
    estimator.fit(
        x, y, eval_X=other_x, eval_y=other_y, callbacks=[lightgbm.early_stopping(5, verbose=False)]
    )
    same_bits(forest.load(estimator).predict(x), estimator.booster_.predict(x))

    booster = train(x, y)
    booster.best_iteration = 5
    same_bits(check(booster, x).predict(x, iterations=12), booster.predict(x, num_iteration=12))
    same_bits(forest.load(booster).predict(x, iterations="best"), booster.predict(x))
    booster.save_model(tmp_path / "all", num_iteration=-1)
    check(lightgbm.Booster(model_file=tmp_path / "all"), x, tmp_path / "all")


def test_a_matrix_of_integers_is_rounded_as_lightgbm_rounds_it():
    x = 2**25 + np.arange(400)[:, None] % 8
    booster = train(x.astype(float), x[:, 0] % 8, categorical=())
    assert (booster.predict(x) != booster.predict(x.astype(float))).any()
    same_bits(forest.load(booster).predict(x), booster.predict(x))


@pytest.fixture(scope="module")
def real():
    table = flights(20).rename(columns={"dep_delay": "dep delay"})
    labelled = ["month", "carrier", "tailnum", "origin", "dest"]
    frame = table[["dep delay", "hour", "distance", *labelled]].astype(
        dict.fromkeys(labelled, "category")
    )
    return frame, train(frame[::2], table.arr_delay[::2], 40)


def test_real_frames(real):
    frame, booster = real
    model, expected = forest.load(booster), booster.predict(frame)
    assert set(model.category_labels) == {3, 4, 5, 6, 7}
    recoded = frame.apply(
        lambda c: c.cat.reorder_categories(c.cat.categories[::-1]) if c.dtype == "category" else c
    )
    plain = frame.astype({"month": int, "carrier": object, "tailnum": str})
    for same in (
        frame,
        recoded[recoded.columns[::-1]].assign(extra="text"),
        plain,
        plain.convert_dtypes(),
        pa.Table.from_pandas(recoded),
        pl.from_pandas(plain),
        pl.from_pandas(plain).with_columns(pl.col("tailnum").cast(pl.Categorical)),
    ):
        same_bits(model.predict(same), expected)


def test_new_and_missing_labels(real):
    frame, booster = real
    frame = frame[:300].assign(tailnum=pd.Categorical(["new", None, "N14228"] * 100))
    for same in (frame, pa.Table.from_pandas(frame), pl.from_pandas(frame.astype({"month": int}))):
        same_bits(forest.load(booster).predict(same), booster.predict(frame))
    with pytest.raises(InputError, match="column 'carrier': row 0 holds 3, and the model's labels"):
        forest.load(booster).predict(frame.assign(carrier=3))


def test_one_request_with_labels(real):
    frame, booster = real
    context = frame.iloc[5][["origin", "month", "dep delay"]].to_dict()
    rows = frame[:100].assign(
        **{k: pd.Categorical([v] * 100) if k != "dep delay" else v for k, v in context.items()}
    )
    scores = forest.load(booster).predict_candidates(context, rows.drop(columns=list(context)))
    same_bits(scores, booster.predict(rows))


def test_labels_whose_columns_the_file_does_not_name():
    """An ordered category has labels and numeric splits. A declared integer has the reverse."""
    x, y = data(missing=False)
    frame = pd.DataFrame(
        {
            "id": x[:, 0].astype(int),
            "size": pd.Categorical(x[:, 1] * 10, ordered=True),
            "z": x[:, 3],
        }
    )
    for declared in (["id"], []):
        booster = train(frame, y, categorical=declared)
        same_bits(forest.load(booster).predict(frame), booster.predict(frame))
    frame["id"] %= 5
    with pytest.raises(InputError, match="does not say which"):
        forest.load(train(frame, y, categorical=["id"])).predict(frame.astype(float))


def test_files_as_people_save_them(tmp_path):
    x, y = data()
    booster = train(x, y)
    text = booster.model_to_string()
    for saved in (text.replace("\n", "\r\n").encode("utf-8-sig"), text.encode("utf-16")):
        (tmp_path / "model").write_bytes(saved)
        same_bits(forest.load(tmp_path / "model").predict(x), booster.predict(x))


@pytest.mark.parametrize(
    ("pattern", "replacement", "cause"),
    [
        (r"left_child=\S+", "left_child=0", "tree 0 is damaged: it has a cycle"),
        (r"left_child=(\S+)(.*\n)right_child=\S+", r"left_child=\1\2right_child=\1", "two parents"),
        (r"right_child=\S+", "right_child=30", "a child is out of range"),
        (r"right_child=\S+", "right_child=-99", "a child is out of range"),
        (r"split_feature=\S+", "split_feature=7", "a feature is out of range"),
        (r"split_feature=\S+", "split_feature=-1", "a feature is out of range"),
        (r"num_leaves=\S+", "num_leaves=4000000000", "leaf_value has 31 values"),
        (r"leaf_value=\S+", "leaf_value=x", "tree 0 is damaged"),
        (r"decision_type=.*\n", "", "it lacks 'decision_type'"),
        (r"(?s)Tree=5.*", "", "truncated"),
        (r"(?s)end of parameters.*", "", "truncated"),
        (r"(?s)end of trees.*", "", "truncated"),
        (r"(?s)version=v4(.*)end of trees.*", r"version=v2\1", "truncated"),
        (r"(?s)tree_sizes=[^\n]*(.*)Tree=5.*", r"\1\nfeature importances:\n", "truncated"),
        (r"(?s)Tree=5.*Tree=6", "Tree=6", "lacks some of the trees"),
        (r"feature_names=\S+", "feature_names=a b", "8 names for 7 features"),
    ],
)
def test_damage(pattern, replacement, cause, tmp_path):
    (tmp_path / "model").write_text(
        re.sub(pattern, replacement, train(*data()).model_to_string(), count=1)
    )
    with pytest.raises(FormatError, match=cause):
        forest.load(tmp_path / "model")


def test_what_is_refused(tmp_path):
    with pytest.raises(InputError, match="not a fitted model"):
        forest.load(lightgbm.LGBMRanker())
    (tmp_path / "dump").write_text(json.dumps(train(*data()).dump_model()))
    with pytest.raises(UnsupportedError, match="save_model"):
        forest.load(tmp_path / "dump")
