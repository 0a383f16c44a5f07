"""XGBoost models, compared with XGBoost itself."""

import json
import random

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from support.forest import agrees, classes, close, data, hard_rows, same_bits

from bitmill import BitmillError, FormatError, InputError, UnsupportedError, forest
from bitmill.forest.drift import imported_release
from tools.forests import flights

TYPES = ["c", "c", *["q"] * 5]
RELEASE = imported_release("xgboost")

# Newer releases deprecate some boosters and objectives, and still run them.
pytestmark = pytest.mark.filterwarnings("ignore:.*(booster=|now ).*deprecated")


def matrix(x, types=TYPES, **info):
    types = None if isinstance(x, pd.DataFrame) else types
    return xgboost.DMatrix(x, feature_types=types, enable_categorical=True, nthread=1, **info)


def train(x, y, rounds=10, types=TYPES, **options):
    info = {"group": [60] * 10} if options.get("objective", "").startswith("rank") else {}
    if options.get("objective") == "survival:aft":
        info = {"label_lower_bound": y, "label_upper_bound": y}
    return xgboost.train({"nthread": 1} | options, matrix(x, types, label=y, **info), rounds)


def check(booster, x, source=None):
    def predict(rows, **options):
        return booster.predict(matrix(rows, None), **options)

    model = forest.load(source or booster)
    agrees(model, hard_rows(model, x), lambda rows: predict(rows, output_margin=True), predict)
    return model


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"max_cat_to_onehot": 100},
        {
            "max_depth": 0,
            "grow_policy": "lossguide",
            "max_leaves": 400,
            "min_child_weight": 0,
            "lambda": 0,
        },
        {"tree_method": "exact", "gamma": 2, "types": None},
        {"num_parallel_tree": 3, "subsample": 0.5},
        {"booster": "dart", "rate_drop": 0.4},
        {"booster": "dart", "rate_drop": 0.4, "normalize_type": "forest", "num_parallel_tree": 2},
        {"gamma": 1e9},
    ],
    ids=str,
)
def test_trees(options, instruction_set, tmp_path):
    x, y = data()
    booster = train(x, y, **options)
    for name in ("model.json", "model.ubj"):
        booster.save_model(tmp_path / name)
        model = check(booster, x, tmp_path / name)
    same_bits(model.predict(x, iterations=3), booster.predict(matrix(x), iteration_range=(0, 3)))


@pytest.mark.parametrize(
    "objective",
    [
        "reg:squaredlogerror",
        "reg:pseudohubererror",
        "reg:absoluteerror",
        "reg:logistic",
        "reg:gamma",
        "reg:tweedie",
        "count:poisson",
        "survival:cox",
        "survival:aft",
    ],
)
def test_regression(objective):
    x, y = data(1, 200)
    check(train(x, 1 / (1 + np.exp(y)), 4, objective=objective), x)


@pytest.mark.parametrize(
    "objective",
    [
        "binary:logistic",
        "binary:logitraw",
        "binary:hinge",
        "rank:ndcg",
        "rank:map",
        "rank:pairwise",
    ],
)
def test_two_classes_and_ranks(objective):
    x, y = data(2)
    check(train(x, y > 1, objective=objective), x)


def test_the_base_margin_to_its_last_bit():
    x, y = data(2, 50)
    for base in [1e-7, *np.random.default_rng(0).random(100)]:
        booster = train(x, y > 1, 1, objective="binary:logistic", base_score=base)
        same_bits(
            forest.load(booster).predict(x, raw=True),
            booster.predict(matrix(x), output_margin=True),
        )


@pytest.mark.parametrize("strategy", ["one_output_per_tree", "multi_output_tree"])
def test_several_outputs(strategy):
    x, y = data(3)
    options = {"multi_strategy": strategy, "types": None}
    check(train(x, classes(y, 11), 4, objective="multi:softprob", num_class=11, **options), x)
    check(train(x, np.c_[y, y * y], 4, **options), x)


def test_quantiles_and_softmax():
    x, y = data(3)
    model = check(train(x, y, objective="reg:quantileerror", quantile_alpha=[0.45, 0.5, 0.55]), x)
    assert (np.diff(model.predict(x, raw=True)) < 0).any()
    assert (np.diff(model.predict(x)) >= 0).all() == (RELEASE >= (3, 4))
    booster = train(x, classes(y, 3), objective="multi:softmax", num_class=3)
    assert (forest.load(booster).predict(x).argmax(axis=1) == booster.predict(matrix(x))).all()


@pytest.mark.skipif(RELEASE < (3, 4), reason="test_releases.py has models of XGBoost 3.4")
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"rate_drop": 0.4},
        {"multi_strategy": "multi_output_tree"},
        {"multi_strategy": "multi_output_tree", "rate_drop": 0.4},
    ],
    ids=str,
)
def test_expectiles_and_dropout_in_any_booster(options):
    x, y = data(3)
    for alphas in (0.3, [0.05, 0.3, 0.31, 0.9]):
        booster = train(x, y - 1, objective="reg:expectileerror", expectile_alpha=alphas, **options)
        same_bits(check(booster, x).predict(x), booster.predict(matrix(x)))


@pytest.mark.parametrize(
    "options", [{}, {"missing": 0.0}, {"booster": "dart", "rate_drop": 0.3}], ids=str
)
def test_an_estimator_stops_early_and_its_file_does_not(options, tmp_path):
    (x, y), (other_x, other_y) = data(), data(1)
    estimator = xgboost.XGBClassifier(learning_rate=1, early_stopping_rounds=4, n_jobs=1, **options)
    estimator.fit(x, y > 1, eval_set=[(other_x, other_y > 1)], verbose=False)
    assert estimator.best_iteration + 1 < estimator.get_booster().num_boosted_rounds()
    model = forest.load(estimator)
    agrees(model, hard_rows(model, x), lambda rows: estimator.predict(rows, output_margin=True))
    close(model.predict(x), estimator.predict_proba(x)[:, 1])
    estimator.save_model(tmp_path / "model.ubj")
    booster = xgboost.Booster(model_file=tmp_path / "model.ubj")
    saved, best = check(booster, x, tmp_path / "model.ubj"), estimator.best_iteration + 1
    close(
        saved.predict(x, iterations="best"), booster.predict(matrix(x), iteration_range=(0, best))
    )
    same_bits(model.predict(x, iterations="best"), model.predict(x))
    assert f'iterations="best" stops after {best}' in saved.describe()
    assert "which is the best iteration" in model.describe()


def test_a_best_iteration_that_is_absent_or_cut_off():
    x, y = data()
    booster = train(x, y, 3)
    for best in (None, "3"):
        booster.set_attr(best_iteration=best)
        with pytest.raises(InputError, match="records no best iteration"):
            forest.load(booster).predict(x, iterations="best")
    booster.set_attr(best_iteration="0")
    same_bits(forest.load(booster).predict(x, iterations="best"), booster[:1].predict(matrix(x)))


def test_a_frame_gives_its_codes_to_a_model_without_labels():
    x, y = data()
    booster = train(x, y)
    model, frame = forest.load(booster), pd.DataFrame(x)
    frame[0] = pd.Categorical.from_codes(
        np.nan_to_num(x[:, 0], nan=-1).astype(int), range(40, 0, -1)
    )
    frame[1] = pd.Categorical.from_codes(x[:, 1].astype(int), list("edcba"))
    same_bits(model.predict(frame), booster.predict(matrix(frame), validate_features=False))
    same_bits(model.predict(frame), model.predict(x))
    for other in (frame.astype({1: str}), pl.from_pandas(frame.astype({0: float}))):
        with pytest.raises(
            InputError, match="column 1: it holds labels, and the model stores none"
        ):
            model.predict(other)
    with pytest.raises(InputError, match="column 3: it is categorical"):
        model.predict(frame.astype({3: "category"}))


@pytest.mark.parametrize("dtype", ["i1", "u1", "u2", "u4", "i8"])
def test_numbers_as_labels(dtype, tmp_path):
    if dtype in ("u2", "u4") and RELEASE < (3, 4):
        pytest.skip("XGBoost cannot store these")
    x, y = data(missing=False)
    labels = np.iinfo(dtype).max - np.arange(5, dtype=dtype)[::-1]
    frame = pd.DataFrame({"id": pd.Categorical.from_codes(x[:, 1].astype(int), labels)})
    booster = train(frame, y, 3)
    for name in ("model.json", "model.ubj"):
        booster.save_model(tmp_path / name)
        same_bits(forest.load(tmp_path / name).predict(frame), booster.predict(matrix(frame)))


def test_columns_with_several_levels():
    x, y = data()
    levels = [("size", "mean"), ("size", "max"), ("id", ""), ("year", 2024), ("a b", "c")]
    frame = pd.DataFrame(x[:, 2:], columns=pd.MultiIndex.from_tuples(levels))
    booster = train(frame, y)
    model, predict = forest.load(booster), booster.predict
    same_bits(model.predict(frame.iloc[:, ::-1]), predict(matrix(frame)))
    frame["size", "max"] = 0.5
    scores = model.predict_candidates({("size", "max"): 0.5}, frame.drop(columns=levels[1:2]))
    same_bits(scores, predict(matrix(frame)))


def test_real_frames(tmp_path):
    table, labelled = flights(20), ["month", "carrier", "tailnum", "dest"]
    frame = table[["dep_delay", "distance", *labelled]].astype(dict.fromkeys(labelled, "category"))
    booster = train(frame, table.arr_delay, 20)
    booster.save_model(tmp_path / "model.json")
    model, expected = forest.load(tmp_path / "model.json"), booster.predict(matrix(frame))
    few = frame[:500].apply(
        lambda c: c.cat.remove_unused_categories() if c.dtype == "category" else c
    )
    same_bits(booster.predict(matrix(few)), expected[:500])
    for same in (few, few[few.columns[::-1]], pl.from_pandas(few.astype({"month": int}))):
        same_bits(model.predict(same), expected[:500])
    with pytest.raises(InputError, match="'dest': row 0 holds 'new', which training did not see"):
        model.predict(few.assign(dest="new"))


@pytest.mark.parametrize(
    "words",
    [["Bern", "Genève", "Zürich", "Århus"], ["éa", "ûb", "üc", "ýd"], ["a", "b", "cé", "d"]],
)
def test_labels_beyond_ascii(words):
    """XGBoost up to 3.4 stores these garbled. No label may ever be taken for another."""
    x, y = data(missing=False)
    frame = pd.DataFrame({"town": pd.Categorical.from_codes(x[:, 1].astype(int) % 4, words)})
    booster = train(frame, y)
    model, expected = forest.load(booster), booster.predict(matrix(frame))
    same_bits(model.predict(frame), expected)
    first = (frame.town == words[0]).to_numpy()
    same_bits(model.predict(frame[first].astype(str)), expected[first])


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("left_children", 0, "cycle"),
        ("right_children", 10**6, "a child is out of range"),
        ("right_children", -1, "a child is out of range"),
        ("split_indices", 7, "a feature is out of range"),
        ("split_conditions", "x", "tree 2 is damaged"),
        ("categories_sizes", 10**12, "tree 2 is damaged"),
    ],
)
def test_damage(field, value, cause, tmp_path):
    file = json.loads(train(*data()).save_raw("json"))
    file["learner"]["gradient_booster"]["model"]["trees"][2][field][0] = value
    (tmp_path / "model").write_text(json.dumps(file))
    with pytest.raises(FormatError, match=cause):
        forest.load(tmp_path / "model")


@pytest.mark.filterwarnings("ignore:.*Its scores may be wrong")
@pytest.mark.parametrize("kind", ["json", "ubj"])
def test_random_damage_is_an_error_or_harmless(kind, tmp_path):
    x, y = data()
    saved, rng, refused = train(x, y, 2, max_depth=2).save_raw(kind), random.Random(0), 0
    for _ in range(400):
        damaged = saved[: rng.randrange(len(saved))] if rng.random() < 0.1 else saved.copy()
        at = rng.randrange(len(saved))
        damaged[at : at + 1] = rng.choice([b"9", b"-", b"\xff", b"\x7f", b"[", b"0"])
        (tmp_path / "model").write_bytes(damaged)
        try:
            forest.load(tmp_path / "model").predict(x[:40])
        except BitmillError:
            refused += 1
    assert 100 < refused < 400


def test_what_is_refused():
    x, y = data()
    with pytest.raises(UnsupportedError, match="gblinear"):
        forest.load(train(x, y, types=None, booster="gblinear"))
    with pytest.raises(InputError, match="not a fitted model"):
        forest.load(xgboost.XGBRanker())
