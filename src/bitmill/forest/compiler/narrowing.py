"""Tables that read a matrix of only those columns that the model uses."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitmill.forest.compiler.rank_tables import Input
from bitmill.image.spec_codec import check_array

Arrays = dict[str, NDArray[Any]]


def narrowed(tables: Arrays, feature_count: int) -> tuple[NDArray[np.uint32], Arrays]:
    """Return the features that are used, in order, and the tables for them. Most are shared."""
    words, width = tables["ranks.inputs"], len(Input._fields)
    check_array(words, np.uint32, len(words) // width * width)
    inputs = words.reshape(-1, width).copy()
    of_splits = inputs[:, Input._fields.index("column")]
    of_leaves = tables.get("linear.columns", of_splits[:0])
    used = np.union1d(of_splits, of_leaves)
    check_array(used, np.uint32, below=feature_count)
    of_splits[:] = used.searchsorted(of_splits)
    changed = {
        "ranks.inputs": inputs.ravel(),
        "reading.column_count": np.array([len(used)], np.uint64),
    }
    if len(of_leaves):
        changed["linear.columns"] = used.searchsorted(of_leaves).astype(np.uint32)
    return used, tables | changed
