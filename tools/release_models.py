"""Trains small models with the installed release of XGBoost or LightGBM, for tests/releases.

usage: python -m tools.release_models xgboost|lightgbm

Each model is stored with that release's own predictions, so that the tests cover releases which
cannot be installed beside the pinned one.
"""

import json
import lzma
import sys
import tempfile
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

FOLDER = Path(__file__).parents[1] / "tests" / "releases"
KINDS = ["ling", "cod", "hake", "eel"]  # the labels of column 0, in the order of their codes
ROUNDS, ROWS_KEPT = 6, 40

Case = tuple[str, Any, Any, Any]  # a name, a booster, its raw scores and its scores


def training_data() -> tuple[Any, Any]:
    rng = np.random.default_rng(0)
    x = rng.standard_normal((300, 3)).round(2)
    x[:, 0] = rng.integers(len(KINDS), size=len(x))
    y = x[:, 0] % 2 + x[:, 1] * x[:, 2] + rng.normal(0, 0.3, len(x))
    x[rng.random(x.shape) < 0.1] = np.nan
    return x, y


def as_frame(x: Any) -> Any:
    import pandas

    kinds = pandas.Categorical.from_codes(np.nan_to_num(x[:, 0], nan=-1).astype(int), KINDS)
    return pandas.DataFrame({"kind": kinds, "a": x[:, 1], "b": x[:, 2]})


def xgboost_cases(xgboost: Any, release: tuple[int, ...], x: Any, y: Any) -> Iterator[Case]:
    cases: dict[str, tuple[Any, dict[str, Any]]] = {
        "frame": (y, {}),
        "dropout": (y, {"booster": "dart", "rate_drop": 0.4}),
        "rare class": (y > 1, {"objective": "binary:logistic", "base_score": 1e-7}),
        "classes": (np.digitize(y, [0, 1]), {"objective": "multi:softprob", "num_class": 3}),
        "ranks": (y > 1, {"objective": "rank:ndcg"}),
    }
    alphas = [0.45, 0.5, 0.55]
    if release >= (2, 0):
        cases["quantiles"] = (y, {"objective": "reg:quantileerror", "quantile_alpha": alphas})
    if release >= (3, 3):
        cases["expectiles"] = (y, {"objective": "reg:expectileerror", "expectile_alpha": alphas})
        cases["vectors"] = (np.c_[y, -y], {"multi_strategy": "multi_output_tree", "rate_drop": 0.4})
    if release >= (3, 5):
        cases["mean and variance"] = (y, {"objective": "reg:normal"})
        cases["log1p"] = (np.exp(y) - 0.9, {"objective": "reg:squaredlog1perror"})
        cases["log1p at its limits"] = (np.exp(9 * y), cases["log1p"][1] | {"eta": 4})
    for name, (target, options) in cases.items():
        rows = as_frame(x) if name == "frame" else x
        table = xgboost.DMatrix(rows, target, enable_categorical=True)
        booster = xgboost.train({"max_depth": 3, "tree_method": "hist"} | options, table, ROUNDS)
        kept = xgboost.DMatrix(rows[:ROWS_KEPT], enable_categorical=True)
        yield name, booster, booster.predict(kept, output_margin=True), booster.predict(kept)


def lightgbm_cases(lightgbm: Any, release: tuple[int, ...], x: Any, y: Any) -> Iterator[Case]:
    bagging = {"bagging_freq": 1, "bagging_fraction": 0.5, "feature_fraction": 0.7}
    cases: dict[str, tuple[Any, dict[str, Any]]] = {
        "regression": (y, {}),
        "cross entropy": (y > 1, {"objective": "xentropy"}),
        "classes": (np.digitize(y, [0, 1]), {"objective": "multiclass", "num_class": 3}),
        "random forest": (y > 1, {"objective": "binary", "boosting": "rf"} | bagging),
    }
    for name, (target, options) in cases.items():
        table = lightgbm.Dataset(x, target.astype(float), categorical_feature=[0])
        booster = lightgbm.train({"verbose": -1, "num_leaves": 6} | options, table, ROUNDS)
        kept = x[:ROWS_KEPT]
        yield name, booster, booster.predict(kept, raw_score=True), booster.predict(kept)


def main(library_name: str) -> None:
    library = import_module(library_name)
    release = tuple(map(int, library.__version__.split(".")[:2]))
    cases = {"xgboost": xgboost_cases, "lightgbm": lightgbm_cases}[library_name]
    x, y = training_data()
    models = {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        for name, booster, raw, scores in cases(library, release, x, y):
            booster.save_model(str(path))
            models[name] = {
                "file": path.read_text(),
                "raw": raw.tolist(),
                "scores": scores.tolist(),
            }
    content = json.dumps({"rows": x[:ROWS_KEPT].tolist(), "models": models}).encode()
    (FOLDER / f"{library_name}-{library.__version__}.json.xz").write_bytes(lzma.compress(content))


if __name__ == "__main__":
    main(sys.argv[1])
