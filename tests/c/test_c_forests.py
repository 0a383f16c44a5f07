"""The forests of bitmill.h give Python's scores."""

import ctypes
import lzma
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
import treelite
import xgboost
from click.testing import CliRunner
from msgspec.structs import replace
from sklearn import ensemble
from support import config, load
from support.c_library import C, CError, Text
from support.catboost_models import labelled, with_counters
from support.forest import classes, data, hard_rows, same_bits

from bitmill import forest
from bitmill.cli import commands
from bitmill.forest.compiler import compile_spec
from bitmill.forest.spec import Link
from bitmill.image.file import image_bytes

STORED = Path(__file__).parents[1] / "stored"
X, Y = data(rows=300)
FULL, THREE, POSITIVE = np.nan_to_num(X), classes(Y, 3), np.exp(Y / 4)


class CForest:
    def __init__(self, library, image):
        self.library = library
        self.handle = None
        self.handle = library.make("forest_from_memory", image, len(image))

    @staticmethod
    def of(library, model):
        return CForest(library, image_bytes(model._compiled.to_sections()))

    def __del__(self):
        self.library.forest_free(self.handle)

    def score(self, rows, *, groups=None, context=None, flags=0, threads=0):
        rows = np.ascontiguousarray(rows, float)
        scores = np.empty((len(rows), self.library.forest_output_count(self.handle)))
        name, arguments = "score", [rows.ctypes.data, *rows.shape]
        if groups is not None:
            name, arguments = "score_groups", [*arguments, sizes(groups), len(groups)]
        if context is not None:
            values = (ctypes.c_double * len(context))(*context.values())
            name, arguments = "score_candidates", [sizes(context), values, len(context), *arguments]
        self.library.call(name, self.handle, *arguments, flags, threads, scores.ctypes.data)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def label(self, feature, label):
        value = ctypes.c_double()
        kind, label = ("integer", label) if isinstance(label, int) else ("text", Text.of(label))
        self.library.call(f"forest_{kind}_label", self.handle, feature, label, ctypes.byref(value))
        return value.value

    def rows(self, frame):
        """Every cell that is not a float is a label."""
        return [
            [
                cell if isinstance(cell, float) else self.label(at, cell)
                for at, cell in enumerate(row)
            ]
            for row in frame.astype(object).to_numpy().tolist()
        ]


def sizes(values):
    return (ctypes.c_size_t * len(values))(*values)


def refused(status, cause, call, *arguments, **options):
    with pytest.raises(CError, match=cause) as caught:
        call(*arguments, **options)
    assert caught.value.status == status


def lgb(y=Y, x=X, rounds=4, **options):
    return lightgbm.train(
        {"verbose": -1, "num_threads": 1} | options, lightgbm.Dataset(x, y), rounds
    )


def xgb(y=Y, x=X, **options):
    return xgboost.train(
        {"nthread": 1} | options, xgboost.DMatrix(x, y, enable_categorical=True), 4
    )


def stopped_early():
    model = xgboost.XGBRegressor(n_estimators=30, n_jobs=1, early_stopping_rounds=2)
    return model.fit(X, Y, eval_set=[(X, Y[::-1])], verbose=False)


BAGGED = {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.7}
MODELS = {
    "LightGBM": lgb,
    "LightGBM, classes": lambda: lgb(THREE, objective="multiclass", num_class=3),
    "LightGBM, averaged": lambda: lgb(Y > 0, objective="binary", sigmoid=0.7, **BAGGED),
    "LightGBM, linear": lambda: lgb(POSITIVE, objective="poisson", linear_tree=True),
    "XGBoost": lambda: xgb(Y > 0, objective="binary:logistic"),
    "XGBoost, classes": lambda: xgb(THREE, objective="multi:softprob", num_class=3),
    "XGBoost, stopped early": stopped_early,
    "random forest": lambda: ensemble.RandomForestClassifier(3, random_state=0).fit(X, THREE),
    "gradient boosting": lambda: ensemble.GradientBoostingClassifier(n_estimators=3).fit(
        FULL, Y > 0
    ),
    "Treelite": lambda: treelite.frontend.from_xgboost(xgb(POSITIVE, objective="reg:gamma")),
}


def agrees(library, model):
    ours, rows = CForest.of(library, model), hard_rows(model, X)
    rows[:400, [1, 4]] = rows[0, [1, 4]]
    context, candidates = {4: rows[0, 4], 1: rows[0, 1]}, np.delete(rows[:400], [1, 4], 1)
    for flags in (0, C.RAW):
        right = model.predict(rows, raw=bool(flags)).astype(float)
        same_bits(ours.score(rows, flags=flags), right)
        same_bits(ours.score(rows[:1], flags=flags), right[:1])
        same_bits(ours.score(rows, groups=[0, 7, 393, 200], flags=flags), right)
        same_bits(ours.score(candidates, context=context, flags=flags), right[:400])


@pytest.mark.parametrize("name", MODELS)
def test_each_library(library, name):
    agrees(library, forest.load(MODELS[name]()))


@pytest.mark.parametrize("name", ["LightGBM, classes", "XGBoost, classes"])
def test_each_link_in_each_precision(library, name):
    spec = forest.load(MODELS[name]())._compiled.spec
    for link in Link:
        linked = replace(spec, output=replace(spec.output, link=link))
        agrees(library, forest.Forest(compile_spec(linked, 2**28)))


@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (ensemble.HistGradientBoostingRegressor(loss="poisson", max_iter=3), POSITIVE),
        (ensemble.HistGradientBoostingClassifier(max_iter=3), THREE),
        (ensemble.GradientBoostingClassifier(n_estimators=2), classes(Y, 11)),
    ],
)
def test_the_links_for_which_python_uses_numpy(library, estimator, y):
    model = forest.load(estimator.fit(FULL, y))
    ours, right = CForest.of(library, model), model.predict(X)
    same_bits(ours.score(X, flags=C.RAW), model.predict(X, raw=True))
    np.testing.assert_allclose(ours.score(X), right, rtol=(right[0].size + 2) * 2**-52)


def test_threads(library):
    model = forest.load(lgb(Y > 0, rounds=60, objective="binary"))
    ours, rows = CForest.of(library, model), np.tile(X, (40, 1))
    with ThreadPoolExecutor(4) as pool:
        for scores in pool.map(lambda threads: ours.score(rows, threads=threads), range(4)):
            same_bits(scores, model.predict(rows))


def shops(cities=("Oslo", "Lima", "Pune", "")):
    rng = np.random.default_rng(0)
    city, shop = rng.integers(4, size=(2, 300))
    frame = pd.DataFrame(
        {
            "city": pd.Categorical.from_codes(city, cities),
            "prix é": FULL[:, 3] + 0.5,
            "shop": pd.Categorical.from_codes(shop, [40, -7, 2, 2**40]),
        }
    )
    return frame, city % 2 + shop**2 + FULL[:, 3]


def with_unseen(frame):
    frame = frame.astype({"city": object, "shop": int})
    frame.loc[:9, "city"], frame.loc[5:14, "shop"] = "Bonn", 1
    return frame


@pytest.mark.parametrize("kind", ["LightGBM", "scikit-learn"])
def test_labels_where_an_unseen_one_is_missing(library, kind):
    frame, y = shops(["Zürich", "Lima", "Pune", ""])
    boosted = ensemble.HistGradientBoostingRegressor(max_iter=3)
    model = forest.load(lgb(y, frame) if kind == "LightGBM" else boosted.fit(frame, y))
    ours, frame = CForest.of(library, model), with_unseen(frame)
    same_bits(ours.score(ours.rows(frame)), model.predict(frame))
    assert np.isnan(ours.label(0, "Bonn"))
    assert ours.label(1, 7) == 7
    refused(C.ERROR_INPUT, "'city' are text", ours.label, 0, 1)
    refused(C.ERROR_INPUT, "'shop' are numbers", ours.label, 2, "40")
    refused(C.ERROR_INPUT, "stores no labels", ours.label, 1, "Lima")
    refused(C.ERROR_INPUT, "not UTF-8", ours.label, 0, "Zürich".encode("latin-1"))
    refused(C.ERROR_INPUT, "no feature 3", ours.label, 3, 1)
    names = [library.forest_feature_name(ours.handle, at) for at in range(4)]
    assert tuple(bytes(name).decode() for name in names[:3]) == model.feature_names
    assert not names[3].data
    if kind == "scikit-learn":
        refused(C.ERROR_INPUT, "'city' holds no label in row 0", ours.score, [[1, 0, 40]])


def test_a_matrix_of_scikit_learn_holds_labels(library):
    rows = X * [1, 2.5, 1, 1, 1, 1, 1]
    boosted = ensemble.HistGradientBoostingRegressor(max_iter=5, categorical_features=[1])
    model = forest.load(boosted.fit(rows, Y + X[:, 1] % 2))
    rows[:20, 1], rows[20:30, 1] = 1, np.nan
    ours = CForest.of(library, model)
    same_bits(ours.score(rows), boosted.predict(rows))
    assert ours.label(1, 5) == 5


def test_xgboost_refuses_unseen_labels(library):
    frame, y = shops()
    model = forest.load(xgb(y, frame))
    ours = CForest.of(library, model)
    same_bits(ours.score(ours.rows(frame)), model.predict(frame).astype(float))
    refused(C.ERROR_INPUT, "training did not see", ours.label, 0, "Bonn")
    refused(C.ERROR_INPUT, "training did not see", ours.label, 2, 1)


def test_catboost(library):
    model, (frame, _) = forest.load(with_counters(loss_function="RMSEWithUncertainty")), labelled(1)
    frame.loc[:9, "city"], frame["shop"] = "Bonn", -1000
    ours, right = CForest.of(library, model), model.predict(frame)
    rows = np.array(ours.rows(frame))
    same_bits(ours.score(rows), right)
    same_bits(ours.score(rows[:, :4], context={4: ours.label(4, "-1000")}), right)
    for value in (-1000, 7, np.nan):
        rows[3, 4] = value
        refused(C.ERROR_INPUT, "'shop' holds no label in row 3", ours.score, rows)


def test_labels_whose_column_is_open_are_settled_by_compile(library, tmp_path):
    codes = np.random.default_rng(0).integers(4, size=(2, 300))
    frame = pd.DataFrame({"shop": pd.Categorical(codes[0] + 1), "quarter": codes[1]})
    booster = lgb(codes[0] % 2 + codes[1] ** 2, frame)
    ours = CForest.of(library, forest.load(booster))
    for feature in (0, 1):
        refused(C.ERROR_UNSUPPORTED, "compile MODEL --categorical", ours.label, feature, 1)
    booster.save_model(path := tmp_path / "model")
    arguments = ["compile", str(path), "--categorical", "shop", "--out", str(tmp_path / "image")]
    assert CliRunner().invoke(commands, arguments).exit_code == 0
    ours = CForest(library, (tmp_path / "image").read_bytes())
    same_bits(ours.score(ours.rows(frame)), booster.predict(frame))


def test_bad_requests(library):
    ours = CForest.of(library, forest.load(lgb()))
    assert ours.score(X[:0]).shape == ours.score(X[:0], groups=[]).shape == (0,)
    whole = ours.score(np.empty((2, 0)), context=dict(enumerate(X[0])))
    same_bits(whole, ours.score(X[[0, 0]]))
    assert not library.forest_feature_name(None, 0).data
    refused(C.ERROR_INPUT, "6 columns, and the model has 7", ours.score, X[:, 1:])
    refused(C.ERROR_INPUT, "6 features besides", ours.score, X, context={0: 1})
    refused(C.ERROR_INPUT, "which the model lacks", ours.score, X[:, 1:], context={7: 1})
    refused(C.ERROR_INPUT, "add up to 5", ours.score, X, groups=[5])
    refused(C.ERROR_INPUT, "add up to more", ours.score, X, groups=[301, 2**64 - 1])
    refused(C.ERROR_ARGUMENT, "flag", ours.score, X, flags=1)
    rows, scores, call = X.ctypes.data, (ctypes.c_double * 1)(), library.call
    twice = (sizes([1, 1]), rows, 2, rows, 1, 5, 0, 0, scores)
    refused(C.ERROR_INPUT, "twice", call, "score_candidates", ours.handle, *twice)
    for cause, arguments in [
        ("forest", (None, rows, 1, 7, 0, 0, scores)),
        ("rows", (ours.handle, None, 1, 7, 0, 0, scores)),
        ("scores", (ours.handle, rows, 1, 7, 0, 0, None)),
        ("scores", (ours.handle, rows, 2**62, 7, 0, 0, scores)),
    ]:
        refused(C.ERROR_ARGUMENT, cause, call, "score", *arguments)


def test_the_first_tables_are_refused_until_they_are_refreshed(library, tmp_path):
    path = tmp_path / "image"
    path.write_bytes(lzma.decompress((STORED / "forest-1-lightgbm.bitmill.xz").read_bytes()))
    refused(C.ERROR_VERSION, "bitmill compile", library.make, "forest_open", bytes(path))
    assert CliRunner().invoke(commands, ["compile", str(path), "-o", str(path)]).exit_code == 0
    handle = library.make("forest_open", bytes(path))
    assert library.forest_feature_count(handle) == forest.load(path).feature_count
    library.forest_free(handle)


@pytest.mark.parametrize("name", ["stored", "random forest", "Treelite", "XGBoost, stopped early"])
def test_the_released_class_still_runs_the_first_tables(request, tmp_path, name):
    if name == "stored":
        image = lzma.decompress((STORED / "forest-1-lightgbm.bitmill.xz").read_bytes())
    else:
        sections = forest.load(MODELS[name]())._compiled.to_sections()
        tables = {key: table for key, table in sections["tables"].items() if "output." not in key}
        image = image_bytes(sections | {"tables": tables, "tables_version": 1})
    tokenizer, path = tmp_path / "tokenizer", tmp_path / "forest"
    load(config()).save(tokenizer)
    path.write_bytes(image)
    program = Path(request.config.getoption("library")).parent / "tests/native/classes"
    printed = subprocess.check_output([program, tokenizer, path, "a", *map(str, FULL[:5].flat)])
    right = forest.load(path).predict(FULL[:5], raw=True)
    assert list(map(float, printed.splitlines()[-1].split())) == right.ravel().tolist()


def test_each_new_table_is_checked(library):
    frame, y = shops()
    model = forest.load(ensemble.HistGradientBoostingRegressor(max_iter=2).fit(frame, y))
    sections = model._compiled.to_sections()
    tables = sections["tables"]
    names = [name for name in tables if name.startswith(("output.", "names.", "labels."))]
    assert len(names) == 17
    for name in names:
        table = tables[name]
        damaged = [table[:-1] if len(table) else np.zeros(2)]
        if table.dtype.kind == "u" and not name.endswith(("bytes", "codes")):
            damaged.append(np.full_like(table, 200))
        for each in damaged:
            image = image_bytes(sections | {"tables": tables | {name: each}})
            refused(C.ERROR_FORMAT, "damaged", CForest, library, image)
