"""Validates the structure of the trees, and orders their nodes (forest/trees.h)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitmill.errors import FormatError, LimitError
from bitmill.forest.spec import U32, Flag, Trees

MAX_DEPTH = 10_000

Indices = NDArray[np.intp]


class Layout(NamedTuple):
    """The nodes, tree by tree and in level order within each. Unreachable nodes are left out."""

    order: Indices  # for each position, the node's index in the Spec
    lefts: U32  # for each position, that of the left child; a leaf points to itself
    roots: U32


def lay_out(trees: Trees, feature_count: int) -> Layout:
    starts, is_leaf = trees.starts.astype(np.intp), trees.has(Flag.LEAF)
    sizes = np.diff(starts)
    if not sizes.all():
        raise FormatError(f"tree {sizes.argmin()} is damaged: it has no nodes")

    places = np.full(len(is_leaf), -1, np.intp)
    next_places = np.ones(len(sizes), np.intp)  # by tree, counted from its root
    level, owners = starts[:-1], np.arange(len(sizes))
    places[level] = 0
    for _ in range(MAX_DEPTH + 1):
        forks = ~is_leaf[level]
        parents, owners = level[forks], owners[forks].repeat(2)
        if not len(parents):
            break
        children = np.stack([trees.lefts[parents], trees.rights[parents]], axis=1).ravel()
        _refuse(children >= sizes[owners], owners, "a child is out of range")
        _refuse(trees.features[parents] >= feature_count, owners[::2], "a feature is out of range")

        level = starts[owners] + children
        _refuse(places[level] >= 0, owners, "it has a cycle, or a node with two parents")
        firsts = np.flatnonzero(np.diff(owners, prepend=-1))
        counts = np.diff(firsts, append=len(owners))
        given = np.arange(len(level)) + (next_places[owners[firsts]] - firsts).repeat(counts)
        places[level] = given
        _refuse(places[level] != given, owners, "it has a node with two parents")
        next_places[owners[firsts]] += counts
    else:
        raise LimitError(f"tree {owners[0]} is deeper than the limit of {MAX_DEPTH:,} levels")

    roots = next_places.cumsum() - next_places
    reached = np.flatnonzero(places >= 0)
    places += roots.repeat(sizes)
    order = np.empty(len(reached), np.intp)
    order[places[reached]] = reached

    # Level order gives the children of a tree's split n the places 2n + 1 and 2n + 2, and a tree
    # has one node more than twice its splits.
    forks = ~is_leaf[order]
    first_children = 2 * forks.cumsum() - 1 + np.arange(len(sizes)).repeat(next_places)
    lefts = np.where(forks, first_children, np.arange(len(order))).astype(np.uint32)
    return Layout(order, lefts, roots.astype(np.uint32))


def _refuse(is_wrong: NDArray[np.bool_], owners: Indices, cause: str) -> None:
    if is_wrong.any():
        raise FormatError(f"tree {owners[is_wrong.argmax()]} is damaged: {cause}")
