"""CatBoost's models give CatBoost's scores."""

import functools
import pickle

import catboost
import numpy as np
import pandas
import polars
import pyarrow
import pytest
import scipy.sparse
from click.testing import CliRunner
from msgspec.structs import replace
from support.catboost_models import CATEGORIES, cbm, fitted, labelled, raw, with_counters
from support.forest import agrees, classes, data, each_way, hard_rows, same_bits

import bitmill
from bitmill import forest
from bitmill.cli import commands
from bitmill.forest import drift
from bitmill.forest.counters import Term
from tools.forests import flights

X, Y = data()
FRAME, TARGET = labelled()
NEW_ROWS = labelled(seed=1, rows=300, cities=15)[0]  # with cities that training did not see
SHAPES = {
    "symmetric": {},
    "missing above": {"nan_mode": "Max"},
    "many borders": {"border_count": 600, "depth": 9, "iterations": 3},
    "depthwise": {"grow_policy": "Depthwise", "nan_mode": "Max", "min_data_in_leaf": 90},
    "lossguide": {"grow_policy": "Lossguide", "max_leaves": 9, "depth": 7},
    "ignored features": {"ignored_features": [0, 6]},
}
ALL_COUNTERS = [
    "Borders:TargetBorderCount=3:Prior=0.3",
    "Buckets:TargetBorderCount=2",
    "BinarizedTargetMeanValue:TargetBorderCount=4",
    "Counter:Prior=0.5",
]
CATEGORICAL = {
    "usual": {},
    "missing above": {"nan_mode": "Max"},
    "one-hot": {"one_hot_max_size": 20},
    "depthwise": {"grow_policy": "Depthwise", "one_hot_max_size": 5},
    "two binnings": {"simple_ctr": ["Borders", "Borders:TargetBorderCount=5"]},
    **{each: {"simple_ctr": [each], "combinations_ctr": [each]} for each in ALL_COUNTERS},
}


@functools.cache
def numeric(shape):
    return fitted(X, Y, **SHAPES[shape])


@functools.cache
def categorical(name="usual"):
    return with_counters(max_ctr_complexity=4, model_size_reg=0, **CATEGORICAL[name])


def near(ours, theirs):
    """CatBoost's `exp` is an approximation."""
    np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-300, strict=True)


@pytest.mark.parametrize("shape", SHAPES)
def test_numeric_trees(shape, instruction_set):
    theirs = numeric(shape)
    model = forest.load(theirs)
    assert (model._scorer.form == "symmetric") == ("grow_policy" not in SHAPES[shape])
    rows = hard_rows(model, X[:200], [np.nan, np.inf, -np.inf, 0.0, -0.0, 3.4e38, -3.4e38])
    agrees(model, rows, functools.partial(raw, theirs))
    same_bits(model.predict(rows[:1]), raw(theirs, rows[:1]))
    same_bits(model.predict(rows, iterations=2), raw(theirs, rows, ntree_end=2))
    np.testing.assert_array_equal(model.predict_leaves(rows), theirs.calc_leaf_indexes(rows))


def test_missing_values_that_training_did_not_see():
    theirs = fitted(*data(missing=False), nan_mode="Forbidden")
    same_bits(forest.load(theirs).predict(X), raw(theirs, X))


@pytest.mark.parametrize("name", CATEGORICAL)
def test_categories(name, instruction_set):
    theirs, group = categorical(name), NEW_ROWS.assign(city="città 3", price=0.5)
    model = forest.load(theirs)
    for rows in (NEW_ROWS, NEW_ROWS[:1], group):
        expected = raw(theirs, rows)
        for each in each_way(model):
            same_bits(each.predict(rows), expected)
    leaves = theirs.calc_leaf_indexes(NEW_ROWS)
    np.testing.assert_array_equal(model.predict_leaves(NEW_ROWS), leaves)


def test_the_models_above_combine_each_kind_of_term():
    kinds = set()
    for name in ("usual", "missing above"):
        kinds.update(forest.load(categorical(name))._compiled.spec.counters.kinds.tolist())
    assert kinds == set(Term)


def test_groups_in_several_tasks():
    rows = labelled(seed=2, rows=9000)[0]
    rows["city"] = rows["city"].to_numpy()[::30].repeat(30)
    scores = forest.load(categorical()).predict_fixed(rows, 30, threads=2)
    same_bits(scores, raw(categorical(), rows))


@pytest.mark.parametrize(
    ("loss", "target"),
    [
        ("Logloss", classes(TARGET, 2)),
        ("CrossEntropy", classes(TARGET, 5) / 4),
        ("Focal:focal_alpha=0.5;focal_gamma=2", classes(TARGET, 2)),
        ("MultiClass", classes(TARGET, 3)),
        ("MultiClassOneVsAll", classes(TARGET, 3)),
        ("MultiLogloss", np.stack([TARGET > 2, TARGET > 4], axis=1).astype(int)),
    ],
)
def test_classifiers(loss, target):
    options = {"loss_function": loss, "cat_features": CATEGORIES}
    theirs = fitted(FRAME, target, catboost.CatBoostClassifier, **options)
    model, chances = forest.load(theirs), theirs.predict_proba(NEW_ROWS)
    same_bits(model.predict(NEW_ROWS, raw=True), raw(theirs, NEW_ROWS))
    is_binary = not loss.startswith("Multi")
    near(model.predict(NEW_ROWS), chances[:, 1] if is_binary else chances)


@pytest.mark.parametrize("loss", ["MultiClass", "MultiClassOneVsAll"])
@pytest.mark.parametrize("declared", [{"classes_count": 6}, {"class_names": [4, 3, 2, 1, 0]}])
def test_classes_that_training_lacked(loss, declared):
    target = 2 * classes(Y, 3)
    theirs = fitted(X, target, catboost.CatBoostClassifier, loss_function=loss, **declared)
    model = forest.load(theirs)
    same_bits(model.predict(X, raw=True), raw(theirs, X))
    near(model.predict(X), theirs.predict_proba(X))


@pytest.mark.parametrize("policy", ["SymmetricTree", "Lossguide"])
@pytest.mark.parametrize(
    "loss",
    [
        *("MAE", "Poisson", "Tweedie:variance_power=1.5", "RMSEWithUncertainty", "MultiRMSE"),
        "MultiQuantile:alpha=0.2,0.8",
    ],
)
def test_regressors(loss, policy):
    target = np.stack([Y, X[:, 4]], axis=1) if loss == "MultiRMSE" else np.abs(Y)
    options = {"loss_function": loss, "grow_policy": policy, "iterations": 4}
    theirs = fitted(X, target, catboost.CatBoostRegressor, **options)
    model = forest.load(theirs)
    same_bits(model.predict(X, raw=True), raw(theirs, X))
    near(model.predict(X), theirs.predict(X))


@pytest.mark.parametrize("loss", ["YetiRank", "PairLogitPairwise", "QueryRMSE"])
def test_rankers(loss):
    options = {"loss_function": loss, "cat_features": CATEGORIES, "iterations": 4}
    groups = {"group_id": np.arange(len(FRAME)) // 6}
    theirs = fitted(FRAME, classes(TARGET, 3) / 2, catboost.CatBoostRanker, groups, **options)
    same_bits(forest.load(theirs).predict_fixed(NEW_ROWS, 10), theirs.predict(NEW_ROWS))


@pytest.mark.parametrize("bias", [[0.0, 0.0], [0.1, -7.0]])
def test_scale_and_bias(bias):
    theirs = fitted(X, X[:, 4:6], loss_function="MultiRMSE")
    theirs.set_scale_and_bias(-0.3, bias)
    model = forest.load(theirs)
    same_bits(model.predict(X), raw(theirs, X))
    same_bits(model.predict(X, iterations=3), raw(theirs, X, ntree_end=3))


@pytest.mark.parametrize("loss", ["Logloss", "MultiClassOneVsAll"])
def test_a_sum_of_models_keeps_its_link(loss):
    target = classes(TARGET, 2 if loss == "Logloss" else 3)
    options = {"loss_function": loss, "cat_features": CATEGORIES}
    parts = [fitted(FRAME, target, random_seed=seed, **options) for seed in (1, 2)]
    theirs = catboost.sum_models(parts, [0.3, 0.7])
    model = forest.load(theirs)
    same_bits(model.predict(NEW_ROWS, raw=True), raw(theirs, NEW_ROWS))
    near(model.predict(NEW_ROWS), 1 / (1 + np.exp(-raw(theirs, NEW_ROWS))))


def test_labels_of_each_length_and_type():
    letters = np.random.default_rng(0).choice(list("abcdefg0123"), 300)
    labels = ["".join(letters[:size]) for size in [*range(70), 127, 128, 129, 192, 193, 300]]
    labels += ["é", "中文", "\U0001f600" * 9, "1", "-5", str(2**63 - 1), str(2**64 - 1)]
    rows = [[label] for label in labels]
    theirs = fitted(rows * 9, np.tile(np.arange(len(rows)) % 2, 9), cat_features=[0])
    rows += [[x] for x in (1, True, np.True_, np.int8(-5), 2**63 - 1, np.uint64(2**64 - 1), b"1")]
    scores = forest.load(theirs).predict(rows)
    same_bits(scores, raw(theirs, rows))
    assert raw(theirs, [["unseen"]])[0] not in scores


@pytest.mark.parametrize("label", [1.0, np.nan, None, 2**64, pandas.NA, "\ud800"], ids=ascii)
def test_what_catboost_refuses_as_a_label(label):
    rows = [[0.5, "città 1", "new", 0.5, 0], [0.5, "città 1", "new", 0.5, label]]
    with pytest.raises((catboost.CatBoostError, TypeError, OverflowError, SystemError)):
        raw(categorical(), rows)
    with pytest.raises(bitmill.InputError, match=r"'shop'.*row 1 holds.*strings or integers"):
        forest.load(categorical()).predict(rows)


@pytest.mark.parametrize("name", ["city", "shop"])
def test_a_frame_that_lacks_a_label(name):
    model, sound = forest.load(categorical()), pyarrow.table(NEW_ROWS)
    holed = pyarrow.array([*sound[name].to_pylist()[:-1], None])
    for column in (holed, holed.dictionary_encode()):
        table = sound.set_column(sound.column_names.index(name), name, column)
        nullable = table.to_pandas(types_mapper=pandas.ArrowDtype)
        for rows in (table, table.to_pandas(), nullable, polars.from_arrow(table)):
            with pytest.raises(bitmill.InputError, match=f"'{name}'.*strings or integers"):
                model.predict(rows)


def test_a_matrix_of_floats_has_no_labels():
    model = forest.load(categorical())
    with pytest.raises(bitmill.InputError, match="strings or integers"):
        model.predict(np.zeros((2, 5)))
    whole = np.arange(10).reshape(2, 5) * 1000 - 4000
    same_bits(model.predict(whole), raw(categorical(), whole))


def test_each_form_of_rows():
    model, expected = forest.load(categorical()), raw(categorical(), NEW_ROWS)
    assert model.feature_names == tuple(FRAME.columns)
    as_categories = NEW_ROWS.astype(dict.fromkeys(CATEGORIES, "category"))
    for rows in (
        NEW_ROWS[NEW_ROWS.columns[::-1]],
        NEW_ROWS.astype({"shop": str}),
        NEW_ROWS.to_numpy(),
        NEW_ROWS.to_numpy().tolist(),
        NEW_ROWS.to_dict("list"),
        NEW_ROWS.convert_dtypes(),
        as_categories,
        polars.from_pandas(NEW_ROWS),
        polars.from_pandas(NEW_ROWS).cast({"city": polars.Categorical}),
        pyarrow.table(NEW_ROWS),
        pyarrow.table(as_categories),
    ):
        same_bits(model.predict(rows), expected)
    assert model.predict(NEW_ROWS[:0]).shape == (0,)


def test_sparse_rows():
    whole = np.random.default_rng(0).integers(4, size=(200, 5))
    target = whole[:, 1] * whole[:, 3] % 3 + whole[:, 4]
    for categories in ([], [1, 3]):
        theirs, rows = (
            fitted(whole, target, cat_features=categories),
            scipy.sparse.csr_matrix(whole),
        )
        same_bits(forest.load(theirs).predict(rows), raw(theirs, rows))


def test_candidates():
    model, context = forest.load(categorical()), {"city": "città 2", "kind": "new", "shop": -1000}
    expected, rest = raw(categorical(), NEW_ROWS.assign(**context)), NEW_ROWS[["price", "size"]]
    for candidates in (rest, rest.to_numpy(), rest.to_numpy(np.float32)):
        same_bits(model.predict_candidates(context, candidates), expected)
    by_index = {1: "città 2", 2: "new", 4: -1000}
    same_bits(model.predict_candidates(by_index, rest.to_numpy()), expected)
    with pytest.raises(bitmill.InputError, match=r"'shop'.*strings or integers"):
        model.predict_candidates(context | {"shop": -1000.0}, rest)


def test_the_command_takes_cells_as_they_are_written(tmp_path):
    cities = np.array(["007", "7", "7.0", "NA", "", "a,b"])
    codes = np.arange(len(FRAME)) % len(cities)
    rows = FRAME.assign(city=cities[codes])
    theirs = fitted(rows, TARGET + 9 * codes, cat_features=CATEGORIES, one_hot_max_size=6)
    (tmp_path / "model").write_bytes(cbm(theirs))
    rows.to_csv(tmp_path / "rows.csv", index=False)
    rows.to_parquet(tmp_path / "rows.parquet")
    for name in ("rows.csv", "rows.parquet"):
        paths = [str(tmp_path / each) for each in ("model", name)]
        printed = CliRunner().invoke(commands, ["score", *paths]).stdout
        assert list(map(float, printed.split())) == raw(theirs, rows).tolist()


def test_a_model_without_names_takes_columns_in_order():
    model = forest.load(numeric("symmetric"))
    assert model.feature_names is None
    same_bits(model.predict(pandas.DataFrame(X, columns=list("gfedcba"))), model.predict(X))


def test_files_images_and_pickles(tmp_path):
    theirs = categorical().copy()
    theirs.set_scale_and_bias(0.7, 3.0)
    (tmp_path / "model").write_bytes(cbm(theirs))
    model = forest.load(tmp_path / "model")
    model.save(tmp_path / "image")
    recompiled = forest.Forest(model._compiled._replace(tables={}, tables_version=0))
    for each in (forest.load(tmp_path / "image"), pickle.loads(pickle.dumps(model)), recompiled):
        same_bits(each.predict(NEW_ROWS), raw(theirs, NEW_ROWS))
    assert model._compiled.spec.is_extended


@pytest.mark.parametrize("table", ["terms", "lookups", "parts", "keys", "buckets", "values"])
def test_damaged_tables_are_refused(table):
    compiled, name = forest.load(categorical())._compiled, f"counters.{table}"
    sound = compiled.tables[name]
    damaged = [sound[: len(sound) // 2]]
    if table != "values":
        damaged.append(np.full_like(sound, 2**31))
    for each in damaged:
        with pytest.raises(bitmill.FormatError, match="is damaged"):
            forest.Forest(compiled._replace(tables=compiled.tables | {name: each}))


def test_counters_of_a_feature_that_the_model_lacks():
    spec = forest.load(categorical())._compiled.spec
    with pytest.raises(bitmill.FormatError, match="do not fit"):
        replace(spec, counters=replace(spec.counters, features=spec.counters.features + 5))


def test_a_file_that_is_cut_short(tmp_path):
    content = cbm(categorical())
    for size in (4, 7, 100, len(content) // 2, len(content) - 1):
        (tmp_path / "model").write_bytes(content[:size])
        with pytest.raises(bitmill.FormatError, match="cut short"):
            forest.load(tmp_path / "model")


@pytest.mark.parametrize(
    ("form", "name"),
    [("json", "JSON"), ("onnx", "ONNX"), ("pmml", "PMML"), ("cpp", "source"), ("python", "source")],
)
def test_exports_are_refused(form, name, tmp_path):
    numeric("symmetric").save_model(str(tmp_path / "model"), format=form)
    with pytest.raises(bitmill.UnsupportedError, match=f"CatBoost's export as {name}"):
        forest.load(tmp_path / "model")


@pytest.mark.parametrize("kind", ["text", "embedding"])
def test_other_features_are_refused(kind):
    target = classes(Y[:60], 2)
    values = [f"word{n} and more" if kind == "text" else np.array([n, 1.0]) for n in target]
    rows = pandas.DataFrame({"a": values, "b": X[:60, 4]})
    theirs = fitted(rows, target, loss_function="Logloss", **{f"{kind}_features": ["a"]})
    with pytest.raises(bitmill.UnsupportedError, match=f"CatBoost's {kind} features"):
        forest.load(theirs)


def test_objects_that_are_not_fitted_models():
    with pytest.raises(bitmill.InputError, match="not been fitted"):
        forest.load(catboost.CatBoostRegressor())
    with pytest.raises(TypeError, match="Pool"):
        forest.load(catboost.Pool(X, Y))


def test_a_newer_release_is_doubted(monkeypatch):
    monkeypatch.setitem(drift.NEWEST_TESTED, "CatBoost", (1, 1))
    with pytest.warns(UserWarning, match="it comes from CatBoost"):
        forest.load(numeric("symmetric"))


@pytest.mark.slow
def test_flights():
    table, names = flights(every=40), ["carrier", "origin", "dest", "tailnum", "flight", "month"]
    rows = table[[*names, "dep_delay", "distance", "wind_gust", "pressure"]]
    options = {"cat_features": names, "depth": 6, "iterations": 40, "max_ctr_complexity": 4}
    theirs = fitted(rows[::2], table["arr_delay"][::2], one_hot_max_size=3, **options)
    same_bits(forest.load(theirs).predict(rows), raw(theirs, rows))
