"""Turns labels into the hashes that CatBoost knows them by (forest/label_hash.h)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitmill import _native
from bitmill.errors import InputError


def hashes(labels: list[Any]) -> NDArray[np.float64]:
    """Hash strings, bytes and integers. Anything else is an error, as it is in CatBoost."""
    found = np.empty(len(labels))
    if _native.hash_labels(labels, found) or _native.hash_labels(list(map(_plain, labels)), found):
        return found
    row = int(found.argmin())
    raise InputError(
        f"row {row} holds {labels[row]!r:.40}, and CatBoost's categories are strings or integers; "
        "write floats and missing values as the strings that stood for them in training"
    )


def usual_matrix(X: Any, is_label: bytes) -> NDArray[np.float64] | None:
    """Convert a matrix or list of rows at once, unless it holds more than plain labels and numbers.

    `is_label` has a byte for each column.
    """
    if type(X) is list and all(type(row) in (list, tuple) for row in X):
        X = np.array(X, object)
    if type(X) is not np.ndarray or X.dtype != object or X.shape[1:] != (len(is_label),):
        return None
    numbers = np.empty(X.shape)
    return numbers if _native.read_cells(X, is_label, numbers) else None


def _plain(label: Any) -> Any:
    if isinstance(label, np.uint64):  # CatBoost takes these beyond 2**63, unlike Python's ints
        return str(label)
    return int(label) if isinstance(label, int | np.integer | np.bool_) else label
