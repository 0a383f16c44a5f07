"""The types in which a library can be given rows. Category ids are whole numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.float64]


def doubles(rows: Rows) -> Rows:
    return rows.copy()


def singles(rows: Rows) -> NDArray[np.float32]:
    return rows.astype(np.float32)


def objects(rows: Rows, categories: Sequence[int]) -> NDArray[np.object_]:
    cells = rows.astype(object)
    cells[:, categories] = rows[:, categories].astype(int)
    return cells


def lists(rows: Rows, categories: Sequence[int]) -> Any:
    return objects(rows, categories).tolist()


def arrow(rows: Rows, categories: Sequence[int]) -> Any:
    import pyarrow

    types = (np.int32 if at in categories else np.float64 for at in range(rows.shape[1]))
    return pyarrow.record_batch({str(at): rows[:, at].astype(t) for at, t in enumerate(types)})


def features_data(rows: Rows, categories: Sequence[int]) -> Any:
    """CatBoost's own type, in which the categorical features come last."""
    from catboost import FeaturesData

    numbers, ids = np.hsplit(rows, [rows.shape[1] - len(categories)])
    texts = ids.astype(int).astype(bytes).astype(object)
    return FeaturesData(singles(numbers), texts if categories else None)
