"""`predict_leaves` gives the numbers of the model's own library."""

import lzma
import pickle
from pathlib import Path

import lightgbm
import numpy as np
import pytest
import treelite
import xgboost
from sklearn import ensemble, tree
from support.forest import classes, data, each_way, hard_rows

from bitmill import InputError, forest

X, Y = data()
STORED = Path(__file__).parents[1] / "stored"


def of_lightgbm(y=Y, **params):
    table = lightgbm.Dataset(X, y, categorical_feature=[0, 1])
    booster = lightgbm.train({"verbose": -1, "num_threads": 1, **params}, table, 4)
    return booster, lambda x: booster.predict(x, pred_leaf=True)


def of_xgboost(y=Y, **params):
    booster = xgboost.train({"nthread": 1, **params}, xgboost.DMatrix(X, y), 4)
    return booster, lambda x: booster.predict(xgboost.DMatrix(x), pred_leaf=True)


def of_sklearn(model, y=Y):
    return model.fit(np.nan_to_num(X), y), model.apply


def of_treelite():
    model = treelite.frontend.from_lightgbm(of_lightgbm()[0])
    return model, lambda x: treelite.gtil.predict_leaf(model, x, nthread=1)


MODELS = {
    "lightgbm": of_lightgbm,
    "multiclass": lambda: of_lightgbm(classes(Y, 3), objective="multiclass", num_class=3),
    "linear": lambda: of_lightgbm(linear_tree=True),
    "one leaf": lambda: of_lightgbm(min_gain_to_split=1e9),
    "xgboost": of_xgboost,
    "stumps": lambda: of_xgboost(max_depth=1),
    "pruned": lambda: of_xgboost(tree_method="exact", gamma=3),
    "parallel": lambda: of_xgboost(classes(Y, 3), num_class=3, num_parallel_tree=2),
    "vectors": lambda: of_xgboost(np.c_[Y, -Y], multi_strategy="multi_output_tree"),
    "deep tree": lambda: of_sklearn(tree.DecisionTreeRegressor()),
    "forest": lambda: of_sklearn(ensemble.RandomForestClassifier(3), classes(Y, 3)),
    "boosting": lambda: of_sklearn(
        ensemble.GradientBoostingClassifier(n_estimators=2), classes(Y, 3)
    ),
    "treelite": of_treelite,
}


@pytest.mark.parametrize("name", MODELS)
def test_leaves_are_those_of_the_library(name, tmp_path):
    source, theirs = MODELS[name]()
    model = forest.load(source)
    model.save(tmp_path / "image")
    restored = forest.load(tmp_path / "image"), pickle.loads(pickle.dumps(model))
    x = hard_rows(model, X[:150], [0.0, 0.5, 2.9] if name == "boosting" else [0.0, np.nan, 2.9])
    x = np.nan_to_num(x) if name == "boosting" else x
    group = x[:70].copy()
    group[:, ::2] = group[7, ::2]
    for rows in (x, group, x[:1]):
        expected = theirs(rows).reshape(len(rows), -1).astype(np.int32)
        for each in (*each_way(model), *restored):
            np.testing.assert_array_equal(each.predict_leaves(rows), expected, strict=True)


def test_the_options_of_leaves():
    booster, _ = MODELS["multiclass"]()
    model, x = forest.load(booster), np.tile(X, (12, 1))
    expected = booster.predict(x, pred_leaf=True, num_iteration=3)
    np.testing.assert_array_equal(model.predict_leaves(x, iterations=3, threads=3), expected)
    assert model.predict_leaves(x[:0]).shape == (0, 12)
    with pytest.raises(InputError, match="has only 4"):
        model.predict_leaves(X, iterations=5)
    with pytest.raises(InputError, match="6 columns"):
        model.predict_leaves(X[:, 1:])


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_the_leaves_of_released_images_add_up_to_their_scores(library, tmp_path):
    packed = (STORED / f"forest-1-{library}.bitmill.xz").read_bytes()
    (tmp_path / "image").write_bytes(lzma.decompress(packed))
    model = forest.load(tmp_path / "image")
    spec, x = model._compiled.spec, np.resize(X, (50, model.feature_count))
    leaves_before = np.r_[0, (spec.trees.flags & 1).cumsum(dtype=int)]
    roots, found = spec.trees.starts[:-1], model.predict_leaves(x)
    found = leaves_before[roots] + found if library == "lightgbm" else leaves_before[roots + found]
    sums = np.tile(spec.output.start, (len(x), 1))
    for output, leaves in zip(spec.trees.outputs, found.T, strict=True):
        sums[:, output] += spec.trees.values[leaves]
    np.testing.assert_array_equal(sums.ravel(), model.predict(x, raw=True).ravel())
