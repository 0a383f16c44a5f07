"""SciPy's sparse rows are read as the model's own library reads them."""

import tracemalloc

import catboost
import lightgbm
import numpy as np
import pytest
import scipy.sparse as sp
import treelite
import xgboost
from sklearn import ensemble
from support.forest import data, same_bits

from bitmill import FormatError, InputError, forest
from bitmill.forest import sparse

pytestmark = pytest.mark.filterwarnings("ignore:Converting data to scipy")

X, Y = data()
X = np.insert(X, [0, 3, 7], 0, axis=1)  # columns that no model uses


def of_lightgbm(**params):
    table = lightgbm.Dataset(X, Y, categorical_feature=[1, 2])
    booster = lightgbm.train({"verbose": -1, "num_threads": 1, **params}, table, 5)
    return booster, booster.predict


def of_xgboost(**options):
    model = xgboost.XGBRegressor(n_estimators=5, n_jobs=1, **options).fit(X, Y)
    return model, model.predict


def of_sklearn():
    model = ensemble.RandomForestRegressor(3, max_depth=6, random_state=0).fit(X, Y)
    return model, model.predict


def of_treelite():
    model = treelite.frontend.from_lightgbm(of_lightgbm()[0])
    return model, lambda x: treelite.gtil.predict(model, sp.csr_matrix(x), nthread=1).ravel()


MODELS = {
    "lightgbm": of_lightgbm,
    "linear": lambda: of_lightgbm(linear_tree=True),
    "no splits": lambda: of_lightgbm(min_gain_to_split=1e9),
    "xgboost": of_xgboost,
    "zero is missing": lambda: of_xgboost(missing=0.0),
    "sklearn": of_sklearn,
    "treelite": of_treelite,
}


@pytest.fixture(scope="module", params=MODELS)
def pair(request):
    source, theirs = MODELS[request.param]()
    return forest.load(source), theirs, request.param


def entries(*, missing=True):
    """Rows that lack some cells, and store zeros in others."""
    x = X[:120] if missing else np.nan_to_num(X[:120])
    is_stored = np.random.default_rng(0).random(x.shape) < 0.6
    is_stored[[0, 50, -1]] = False
    rows, columns = np.array(is_stored.nonzero(), np.int32)
    return sp.csr_matrix((x[is_stored], (rows, columns)), x.shape)


def test_sparse_formats(pair):
    model, theirs, name = pair
    x = entries(missing=name != "sklearn")
    assert (x.data == 0).any()
    kinds = sp.csr_matrix, sp.csr_array, sp.csc_matrix, sp.csc_array, sp.coo_array, sp.lil_matrix
    for kind in kinds:
        same_bits(model.predict(kind(x)), theirs(x))
    narrow = x.astype(np.float32)
    same_bits(model.predict(narrow), theirs(narrow.astype(float) if name == "treelite" else narrow))
    whole = entries(missing=False).astype(int)
    same_bits(model.predict(whole), theirs(whole.astype(float)))
    assert model.predict(x[:0]).shape == (0,)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_unsorted_and_repeated_entries(pair, dtype):
    model, theirs, name = pair
    rng = np.random.default_rng(0)
    values, columns = rng.random(600, dtype) * 3, rng.integers(10, size=600, dtype=np.int32)
    values[::7], values[::11] = 0, 1 if name == "sklearn" else np.nan
    x = sp.csr_matrix((values, columns, np.arange(0, 601, 6, dtype=np.int32)), (100, 10))
    if name == "treelite":  # which takes only CSR, in the model's precision
        x.data = values.astype(float)
    before = x.indices.tolist()
    for rows in (x,) if name == "treelite" else (x, x.tocsc(), x.tocoo()):
        same_bits(model.predict(rows), theirs(rows.copy()))
    assert x.indices.tolist() == before


@pytest.mark.parametrize("cells", [1, 50, 2**21])
def test_sparse_rows_in_each_call(pair, cells, monkeypatch):
    model, theirs, _ = pair
    monkeypatch.setattr(sparse, "_BLOCK_CELLS", cells)
    x = entries(missing=False)
    same_bits(model.predict_groups(x, [0, 7, 0, 100, 13, 0]), theirs(x))
    same_bits(model.predict_fixed(x, 24), theirs(x))
    same_bits(model.predict_groups(x[:0], []), theirs(x)[:0])
    full = sp.csr_array(X[:40] + 1)
    same_bits(model.predict(full, iterations=1), model.predict(X[:40] + 1, iterations=1))
    same_bits(model.predict_leaves(full), model.predict_leaves(X[:40] + 1))
    whole = sp.hstack([np.ones((120, 1)), x[:, 1:5], np.full((120, 1), 0.5), x[:, 6:]], "csr")
    own = x[:, [1, 2, 3, 4, 6, 7, 8, 9]]
    same_bits(model.predict_candidates({5: 0.5, 0: 1}, own), theirs(whole))


def test_labels_in_sparse_rows():
    x = np.nan_to_num(X) * 3
    source = ensemble.HistGradientBoostingRegressor(max_iter=3, categorical_features=[2]).fit(x, Y)
    same_bits(forest.load(source).predict(sp.csr_array(x)), source.predict(x))


@pytest.mark.parametrize("categories", [None, [1, 2]])
def test_sparse_rows_of_catboost(categories):
    x, rows = np.nan_to_num(X * 3).astype(int), (entries(missing=False) * 3).astype(int)
    source = catboost.CatBoostRegressor(
        5, depth=3, verbose=0, thread_count=1, allow_writing_files=False, cat_features=categories
    )
    model = forest.load(source.fit(x, Y))
    assert bool(model._compiled.spec.counters) == bool(categories)
    for each in (rows, rows.tocsc()) if categories else (rows, entries(), entries().tocsc()):
        same_bits(model.predict(each), source.predict(each))
        np.testing.assert_array_equal(model.predict_leaves(each), source.calc_leaf_indexes(each))


def test_a_wide_matrix_is_never_made_dense():
    rng, width = np.random.default_rng(0), 2**19
    columns = rng.choice(width, 30).astype(np.int32)[rng.integers(30, size=8000)]
    x = sp.csr_array((rng.random(8000), (np.arange(8000, dtype=np.int32) // 4, columns)))
    x.resize(2000, width)
    source = ensemble.ExtraTreesRegressor(1, max_depth=1).fit(x, rng.random(2000))
    model = forest.load(source)
    model.predict(x[:1])
    tracemalloc.start()
    scores = model.predict(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    same_bits(scores, source.predict(x))
    assert peak < width


def test_sparse_rows_that_cannot_be_used():
    model, x = forest.load(of_lightgbm()[0]), entries()
    with pytest.raises(InputError, match="9 columns"):
        model.predict(x[:, 1:])
    with pytest.raises(InputError, match="two dimensions"):
        model.predict(sp.coo_array(X[0]))
    with pytest.raises(TypeError, match="complex"):
        model.predict(x.astype(complex))
    with pytest.raises(TypeError, match="context must map"):
        model.predict_candidates([], x)
    tables = model._compiled.tables
    inputs = np.r_[np.uint32(10), tables["ranks.inputs"][1:]]
    spoilt = tables | {"ranks.inputs": inputs, "reading.column_count": np.uint64([11])}
    with pytest.raises(FormatError, match="do not fit"):
        forest.Forest(model._compiled._replace(tables=spoilt)).predict(x)
    for index in (-1, 10):
        x.indices[5] = index
        with pytest.raises(InputError, match="index is out of range"):
            model.predict(x)
