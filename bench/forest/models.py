"""The models that are timed, which predict a flight's delay, and the requests that they get."""

import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xxhash

from bench.forest.inputs import Rows, objects
from tools.downloads import cached
from tools.forests import flights

NUMBERS = ["month", "day", "hour", "temp", "wind_speed", "precip", "visib", "pressure", "distance"]
CATEGORIES = ["origin", "carrier", "tailnum", "dest"]
FEATURES = NUMBERS + CATEGORIES
OWN = {"carrier", "tailnum", "dest", "distance"}
SHARED = [column for column, name in enumerate(FEATURES) if name not in OWN]
SEEN = 100_000  # the rows that models are trained on
SUFFIXES = {"lightgbm": ".txt", "xgboost": ".ubj", "catboost": ".cbm"}


class Recipe(NamedTuple):
    trainer: str
    trees: int
    options: dict[str, Any]
    categories: Sequence[int] = ()

    @property
    def hashed(self) -> list[int]:
        """The columns whose ids cannot be given as floats."""
        return list(self.categories) if self.trainer == "catboost" else []


_CATEGORIES = range(len(NUMBERS), len(FEATURES))
MODELS = {
    "LightGBM, categorical": Recipe(
        "lightgbm", 500, {"max_depth": 8, "num_leaves": 255}, _CATEGORIES
    ),
    "XGBoost, numeric": Recipe("xgboost", 500, {"max_depth": 8}),
    "LightGBM, shallow": Recipe("lightgbm", 500, {"max_depth": 4, "num_leaves": 16}),
    "LightGBM, deep": Recipe("lightgbm", 40, {"num_leaves": 1000}),
    "CatBoost, numeric": Recipe("catboost", 500, {"depth": 6}),
    "CatBoost, categorical": Recipe("catboost", 500, {"depth": 6}, _CATEGORIES),
}


@cache
def _flights() -> tuple[Rows, Rows]:
    """Every value fits a float32, so that each library may take the type that it likes best."""
    table = flights().sample(frac=1, random_state=0)
    codes = {name: table[name].astype("category").cat.codes for name in CATEGORIES}
    x = table.assign(**codes)[FEATURES].to_numpy(np.float32)
    return np.ascontiguousarray(x, np.float64), table.arr_delay.to_numpy()


def held_out() -> Rows:
    return _flights()[0][SEEN:]


def requests(
    rows: Rows, width: int, shared: Any, count: int, group: int | None = None
) -> list[Rows]:
    """Cut inputs of `width` rows. The `shared` columns are constant in each `group` of rows."""
    groups = rows[: count * width].reshape(-1, group or width, rows.shape[1]).copy()
    groups[:, :, shared] = groups[:, :1, shared]
    return list(groups.reshape(count, width, -1))


def trained(recipe: Recipe) -> Path:
    """Return the model's file, which is trained if it is not in the cache."""
    key = xxhash.xxh32_hexdigest(repr((recipe, FEATURES, SEEN)).encode())
    name = f"{recipe.trainer}-{key}{SUFFIXES[recipe.trainer]}"

    def train() -> bytes:
        x, y = (values[:SEEN] for values in _flights())
        with tempfile.TemporaryDirectory() as folder:
            _fit(recipe, x, y).save_model(f"{folder}/{name}")
            return Path(folder, name).read_bytes()

    return cached(f"forests/{name}", train)


def _fit(recipe: Recipe, x: Rows, y: Rows) -> Any:
    options, categories = recipe.options | {"learning_rate": 0.05}, list(recipe.categories)
    if recipe.trainer == "lightgbm":
        import lightgbm

        data = lightgbm.Dataset(x, y, categorical_feature=categories)
        return lightgbm.train(options | {"verbose": -1, "num_threads": 1}, data, recipe.trees)
    if recipe.trainer == "xgboost":
        import xgboost

        return xgboost.train(options | {"nthread": 1}, xgboost.DMatrix(x, y), recipe.trees)

    import catboost

    quiet = {"verbose": False, "allow_writing_files": False}
    model = catboost.CatBoostRegressor(recipe.trees, thread_count=1, **options, **quiet)
    return model.fit(objects(x, categories), y, cat_features=categories)
