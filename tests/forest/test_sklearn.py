"""Models of scikit-learn and Treelite, compared with those libraries themselves."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import treelite
import xgboost
from sklearn import datasets, ensemble, linear_model, tree
from support.forest import AWKWARD, agrees, classes, close, data, each_way, hard_rows, same_bits

from bitmill import FormatError, InputError, UnsupportedError, forest
from bitmill.forest.drift import imported_release

FEW = {"n_estimators": 7, "random_state": 0}


@pytest.mark.parametrize(
    ("estimator", "target"),
    [
        (ensemble.RandomForestRegressor(**FEW), lambda y: y),
        (ensemble.ExtraTreesRegressor(**FEW, max_depth=5), lambda y: np.c_[y, -y * y]),
        (ensemble.RandomForestClassifier(**FEW, min_samples_leaf=3), lambda y: y > 1),
        (ensemble.ExtraTreesClassifier(**FEW), lambda y: classes(y, 5)),
        (tree.DecisionTreeRegressor(random_state=0), lambda y: y),
        (tree.DecisionTreeClassifier(max_depth=4, random_state=0), lambda y: classes(y, 3)),
    ],
)
def test_forests(estimator, target, instruction_set):
    x, y = data()
    model = forest.load(estimator.fit(x, target(y)))
    predict = getattr(estimator, "predict_proba", estimator.predict)
    rows = hard_rows(model, x, AWKWARD[:-1])
    agrees(model, rows, predict, predict)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")  # from its own fit
@pytest.mark.skipif(imported_release("sklearn") < (1, 10), reason="its trees take no categories")
@pytest.mark.parametrize(
    "estimator",
    [
        tree.DecisionTreeRegressor(random_state=0),
        tree.ExtraTreeClassifier(random_state=0),
        ensemble.RandomForestClassifier(**FEW),
        ensemble.ExtraTreesRegressor(**FEW),
    ],
)
def test_categories_in_trees_and_forests(estimator):
    x, y = data()
    x[:, 1] = x[:, 1] * 1000.5 - 1
    estimator.set_params(categorical_features=[0, 1]).fit(x, y > 1)
    model, predict = forest.load(estimator), getattr(estimator, "predict_proba", estimator.predict)
    agrees(model, hard_rows(model, x, AWKWARD[:-1]), predict)

    frame = pd.DataFrame({"size": x[:, 3], "kind": pd.Categorical([f"k{n}" for n in x[:, 0]])})
    frame.loc[::7, "kind"] = None
    estimator.set_params(categorical_features="from_dtype").fit(frame[:60], y[:60] > 1)
    same_bits(forest.load(estimator).predict(frame[["kind", "size"]]), predict(frame))


def test_columns_with_several_levels_are_taken_in_order():
    x, y = data()
    frame = pd.DataFrame(x[:, :4], columns=pd.MultiIndex.from_product([["a", "b"], ["c", "d"]]))
    estimator = ensemble.RandomForestRegressor(**FEW).fit(frame, y)
    same_bits(forest.load(estimator).predict(frame), estimator.predict(frame))


def test_the_first_trees_of_a_forest():
    x, y = data()
    few, more = (ensemble.RandomForestRegressor(n, random_state=0).fit(x, y) for n in (3, 6))
    same_bits(forest.load(more).predict(x, iterations=3), few.predict(x))


@pytest.mark.parametrize(
    ("estimator", "count"),
    [
        (ensemble.GradientBoostingRegressor(**FEW), 0),
        (ensemble.GradientBoostingRegressor(**FEW, loss="quantile", init="zero"), 0),
        (
            ensemble.GradientBoostingRegressor(learning_rate=1, n_iter_no_change=2, random_state=0),
            0,
        ),
        (ensemble.GradientBoostingClassifier(**FEW), 2),
        (ensemble.GradientBoostingClassifier(**FEW, loss="exponential"), 2),
        (ensemble.GradientBoostingClassifier(**FEW), 11),
        (ensemble.HistGradientBoostingRegressor(max_iter=9, categorical_features=[1, 0]), 0),
        (ensemble.HistGradientBoostingRegressor(max_iter=9, loss="poisson"), 0),
        (
            ensemble.HistGradientBoostingRegressor(
                learning_rate=1, early_stopping=True, random_state=0
            ),
            0,
        ),
        (ensemble.HistGradientBoostingClassifier(max_iter=9, categorical_features=[1]), 2),
        (ensemble.HistGradientBoostingClassifier(max_iter=4), 11),
    ],
)
def test_boosting(estimator, count):
    takes_missing = "Hist" in type(estimator).__name__
    x, y = data(missing=takes_missing)
    x[:, 1] = x[:, 1] * 1000.5 - 1  # its categories are labels, and need not be whole
    model = forest.load(estimator.fit(x, classes(y, count) if count else np.abs(y)))

    def raw(rows):
        scores = estimator._raw_predict(rows if takes_missing else rows.astype(np.float32))
        return scores if count > 2 else scores.ravel()

    def linked(rows):
        return (
            estimator.predict_proba(rows)[:, 1 if count == 2 else slice(None)]
            if count
            else estimator.predict(rows)
        )

    agrees(model, hard_rows(model, x, AWKWARD[not takes_missing : -1]), raw, linked)


def test_real_frames():
    frame, y = datasets.load_diabetes(return_X_y=True, as_frame=True)
    estimator = ensemble.RandomForestRegressor(**FEW).fit(frame, y)
    same_bits(forest.load(estimator).predict(frame[frame.columns[::-1]]), estimator.predict(frame))

    frame["band"] = pd.cut(frame.bmi, 5, labels=list("abcde")).where(frame.age > -0.05)
    estimator = ensemble.HistGradientBoostingRegressor(
        max_iter=20, max_features=0.3, random_state=0
    ).fit(frame, y)
    frame["band"] = frame.band.cat.rename_categories({"b": "new"})
    same_bits(forest.load(estimator).predict(frame), estimator.predict(frame))


def test_what_is_refused():
    x, y = data(missing=False)
    for estimator, target, cause in [
        (ensemble.AdaBoostRegressor(n_estimators=2), y, "AdaBoostRegressor"),
        (ensemble.GradientBoostingRegressor(**FEW, init=linear_model.Ridge()), y, "Ridge"),
        (ensemble.RandomForestClassifier(**FEW), np.c_[y > 0, y > 1], "several outputs"),
    ]:
        with pytest.raises(UnsupportedError, match=cause):
            forest.load(estimator.fit(x, target))
    with pytest.raises(InputError, match="not a fitted model"):
        forest.load(ensemble.RandomForestRegressor())


def from_lightgbm(x, y, **options):
    dataset = lightgbm.Dataset(x, y, categorical_feature=[0, 1])
    return treelite.frontend.from_lightgbm(
        lightgbm.train(
            {"verbose": -1, "num_threads": 1, "min_data_per_group": 3} | options, dataset, 5
        )
    )


def from_xgboost(x, y, **options):
    return treelite.frontend.from_xgboost(
        xgboost.train({"nthread": 1} | options, xgboost.DMatrix(x, y), 5)
    )


def built():
    """With the comparisons and the direction of sets that no importer makes."""
    from treelite import model_builder as b

    metadata = b.Metadata(7, "kRegressor", False, 1, [1], (1, 1))
    builder = b.ModelBuilder(
        threshold_type="float32",
        leaf_output_type="float32",
        metadata=metadata,
        tree_annotation=b.TreeAnnotation(5, [0] * 5, [0] * 5),
        postprocessor=b.PostProcessorFunc("sigmoid", sigmoid_alpha=1.5),
        base_scores=[0.1],
    )
    for number, comparison in enumerate(["<", "<=", ">", ">=", None]):
        builder.start_tree()
        builder.start_node(0)
        sides = {"default_left": number % 2 == 0, "left_child_key": 1, "right_child_key": 2}
        if comparison:
            builder.numerical_test(3, 0.5, opname=comparison, **sides)
        else:
            builder.categorical_test(
                0, category_list=[0, 2, 30], category_list_right_child=True, **sides
            )
        builder.end_node()
        for key in (1, 2):
            builder.start_node(key)
            builder.leaf(key / 3**number)
            builder.end_node()
        builder.end_tree()
    return builder.commit()


@pytest.mark.parametrize(
    "make",
    [
        from_lightgbm,
        lambda x, y: from_lightgbm(x, classes(y, 3), objective="multiclass", num_class=3),
        lambda x, y: from_xgboost(x, y > 1, objective="binary:logistic"),
        lambda x, y: from_xgboost(x, np.c_[y, -y]),
        lambda x, y: treelite.sklearn.import_model(
            ensemble.RandomForestClassifier(**FEW).fit(x, classes(y, 3))
        ),
        lambda x, y: treelite.sklearn.import_model(ensemble.RandomForestRegressor(**FEW).fit(x, y)),
        lambda x, y: built(),
    ],
)
def test_treelite(make):
    x, y = data()
    theirs = make(x, y)
    rows = hard_rows(forest.load(theirs), x).astype(theirs.input_type)
    raw, linked = (
        treelite.gtil.predict(theirs, rows, nthread=1, pred_margin=m).squeeze()
        for m in (True, False)
    )
    for model in each_way(forest.load(make(x, y))):
        same_bits(model.predict(rows, raw=True), raw)
    if theirs.get_header_accessor().get_field("postprocessor") == "softmax":
        np.testing.assert_allclose(model.predict(rows), linked, 1e-6)  # GTIL's is in float32
    else:
        close(model.predict(rows), linked)


@pytest.mark.slow
@pytest.mark.measures_memory
def test_treelite_checkpoints(tmp_path, monkeypatch):
    x, y = data()
    theirs, path = from_lightgbm(x, y), tmp_path / "checkpoint"
    saved = theirs.serialize_bytes()
    path.write_bytes(saved)
    same_bits(forest.load(path).predict(x), forest.load(theirs).predict(x))
    monkeypatch.setattr("bitmill.forest.formats.treelite._SECONDS", 3)
    for damaged in (saved[:300], saved[:40] + b"\xff" * 100 + saved[140:]):
        path.write_bytes(damaged)
        with pytest.raises(FormatError):
            forest.load(path)
