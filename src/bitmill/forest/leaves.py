"""The numbers that each library gives to leaves.

A reader keeps a tree's nodes in its library's order, so a Spec need not store the numbers.
"""

import numpy as np

from bitmill.errors import UnsupportedError
from bitmill.forest.spec import U32, Flag, Spec

_COUNTING_LEAVES = ("LightGBM", "CatBoost")
_COUNTING_NODES = ("XGBoost", "scikit-learn", "Treelite")


def leaf_numbers(spec: Spec) -> U32:
    """Return the number of each leaf within its tree."""
    if spec.reference not in (*_COUNTING_LEAVES, *_COUNTING_NODES):
        raise UnsupportedError(f"it is not known how {spec.reference!r:.40} numbers its leaves")
    places, starts = np.flatnonzero(spec.trees.has(Flag.LEAF)), spec.trees.starts
    first_leaves = np.searchsorted(places, starts)
    if spec.reference in _COUNTING_LEAVES:
        places, starts = np.arange(len(places)), first_leaves.astype(np.uint32)
    return (places - starts[:-1].repeat(np.diff(first_leaves))).astype(np.uint32)
