"""Tiny CatBoost models, and rows for them."""

import tempfile
from pathlib import Path

import catboost
import numpy as np
import pandas

from support.forest import data

CATEGORIES = ["city", "kind", "shop"]


def fitted(x, y, kind=catboost.CatBoost, fit=None, **options):
    quiet = {"logging_level": "Silent", "thread_count": 1, "allow_writing_files": False}
    options = {"iterations": 9, "depth": 4, "border_count": 16} | quiet | options
    model = kind(options) if kind is catboost.CatBoost else kind(**options)
    model.fit(x, y, **fit or {})
    return model


def raw(model, x, **options):
    return model.predict(x, prediction_type="RawFormulaVal", thread_count=1, **options)


def cbm(model):
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(str(path := Path(folder, "model")))
        return path.read_bytes()


def labelled(seed=0, rows=600, cities=12):
    """A frame with labels of both kinds, and a target that depends on their combinations."""
    rng, (x, _) = np.random.default_rng(seed), data(seed, rows)
    city, kind, shop = (rng.integers(count, size=rows) for count in (cities, 2, 5))
    frame = pandas.DataFrame(
        {
            "price": x[:, 3],
            "city": [f"città {n}" for n in city],
            "kind": np.array(["new", "used"])[kind],
            "size": x[:, 4],
            "shop": shop * 1000 - 2000,
        }
    )
    is_dear = ~(x[:, 3] <= 0)
    y = np.sin(city * shop) + 2 * (city % 2 == kind) + 3 * (shop % 2 == is_dear) + kind + is_dear
    return frame, y + rng.normal(0, 0.1, rows)


def with_counters(**options):
    frame, y = labelled()
    return fitted(frame, y, **{"cat_features": CATEGORIES, "iterations": 30} | options)
