"""Reads CatBoost's trees. Each keeps its leaves in CatBoost's order, which gives their numbers."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bitmill.errors import FormatError
from bitmill.forest.formats.trees import Array, Tree

_MOST_LEVELS = 16  # of a symmetric tree, as in CatBoost


class Splits(NamedTuple):
    """Every test that the model makes, which its trees refer to by number."""

    columns: Array
    operands: Array  # a border, above which a value goes right; or the one category that does
    is_one_hot: Array
    missing_left: Array

    def tree(self, numbers: Array, lefts: Array, rights: Array, values: Array) -> Tree:
        """Make a tree whose splits come before its leaves."""
        columns, operands, is_one_hot, missing_left = (each[numbers] for each in self)

        def by_node(by_split: Array) -> Array:
            return np.concatenate([by_split, np.zeros(len(values), by_split.dtype)])

        return Tree(
            is_leaf=np.arange(len(numbers) + len(values)) >= len(numbers),
            features=by_node(columns),
            thresholds=by_node(operands),
            lefts=by_node(lefts),
            rights=by_node(rights),
            values=values,
            missing_left=by_node(missing_left),
            is_categorical=by_node(is_one_hot),
            set_sizes=np.ones(np.count_nonzero(is_one_hot), np.int64),
            members=operands[is_one_hot].astype(np.int64),
            is_mirrored=by_node(is_one_hot),
        )


def symmetric_trees(splits: Splits, numbers: list[Array], leaves: Array) -> Iterator[Tree]:
    """A tree's split n gives bit n of its leaf's number, so the last split is the root's."""
    depths = list(map(len, numbers))
    if max(depths, default=0) > _MOST_LEVELS or sum(2**depth for depth in depths) != len(leaves):
        raise FormatError("the model is damaged: its leaves do not fit its trees")
    first = 0
    for own in numbers:
        count = 2 ** len(own)
        by_node, lefts = own[::-1].repeat(2 ** np.arange(len(own))), np.arange(1, 2 * count - 1, 2)
        yield splits.tree(by_node, lefts, lefts + 1, leaves[first : first + count])
        first += count


def other_tree(splits: Splits, numbers: Array, steps: Array, ends: Array, leaves: Array) -> Tree:
    """Each node has a step to each child. One of 0 leads to the node's own leaf, in `ends`."""
    forks, is_end = steps.any(axis=1), ~steps.all(axis=1)
    first, last = ends[is_end].min(), ends[is_end].max()
    if last - first >= len(steps):
        raise FormatError("the model is damaged: its leaves do not fit its trees")
    as_leaf = np.count_nonzero(forks) + ends - first
    as_node = np.where(forks, forks.cumsum() - 1, as_leaf)
    targets = np.arange(len(steps))[:, None] + steps
    lefts, rights = np.where(steps > 0, as_node[targets], as_leaf[:, None])[forks].T
    return splits.tree(numbers[forks], lefts, rights, leaves[np.arange(first, last + 1)])
