"""Tables that read a matrix of only those columns that the model uses."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitmill.forest.compiler.rank_tables import Input

Arrays = dict[str, NDArray[Any]]


def narrowed(tables: Arrays) -> tuple[NDArray[np.uint32], Arrays]:
    """Return the features that are used, in order, and the tables for them. Most are shared."""
    inputs = tables["ranks.inputs"].reshape(-1, len(Input._fields)).copy()
    of_splits = inputs[:, Input._fields.index("column")]
    of_leaves = tables.get("linear.columns", of_splits[:0])
    used = np.union1d(of_splits, of_leaves)
    of_splits[:] = used.searchsorted(of_splits)
    changed = {
        "ranks.inputs": inputs.ravel(),
        "reading.column_count": np.array([len(used)], np.uint64),
    }
    if len(of_leaves):
        changed["linear.columns"] = used.searchsorted(of_leaves).astype(np.uint32)
    return used, tables | changed
