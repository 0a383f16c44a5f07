"""What the readers share: a common form for one tree, and the joining of trees into a Spec's."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bitmill.errors import BitmillError, FormatError, LimitError
from bitmill.forest.spec import MAX_NODES, U32, Flag, Trees

Array = NDArray[Any]

_NONE = np.zeros(0, np.int64)


class Tree(NamedTuple):
    """One tree, as arrays with an item for each node. A flag may also be one bool for all nodes."""

    is_leaf: Array
    features: Array
    thresholds: Array
    lefts: Array
    rights: Array
    values: Array  # by leaf
    missing_left: Array | bool = False
    is_categorical: Array | bool = False
    set_sizes: Array = _NONE  # by categorical split
    members: Array = _NONE
    is_mirrored: Array | bool = False  # what passes the test goes right
    has_missing_range: Array | bool = False
    output: int = 0


def join(trees: Iterable[Tree], precision: type, leaf_width: int = 1) -> Trees:
    parts = [_unmirrored(tree, number, leaf_width) for number, tree in enumerate(trees)]

    def joined(arrays: Iterable[Array], dtype: type) -> Array:
        return np.concatenate(
            [np.zeros(0, dtype), *arrays], axis=None, dtype=dtype, casting="unsafe"
        )

    def indices(arrays: Iterable[Array]) -> U32:
        """Convert to uint32. A value that does not fit becomes 2**32 - 1, which is never valid."""
        return np.minimum(joined(arrays, np.int64).view(np.uint64), 2**32 - 1).astype(np.uint32)

    return Trees(
        starts=_starts([len(tree.is_leaf) for tree in parts], "nodes"),
        outputs=indices([np.array([tree.output for tree in parts])]),
        flags=joined(map(_flags, parts), np.uint8),
        features=indices(tree.features for tree in parts),
        thresholds=joined((tree.thresholds for tree in parts), np.float64),
        lefts=indices(tree.lefts for tree in parts),
        rights=indices(tree.rights for tree in parts),
        set_starts=_starts(joined((tree.set_sizes for tree in parts), np.int64), "categories"),
        members=indices(tree.members for tree in parts),
        values=joined((tree.values for tree in parts), precision),
        leaf_width=leaf_width,
    )


def _unmirrored(tree: Tree, number: int, leaf_width: int) -> Tree:
    by_node = (tree.features, tree.thresholds, tree.lefts, tree.rights, tree.missing_left)
    fits = (
        all(np.shape(array) in (tree.is_leaf.shape, ()) for array in by_node)
        and tree.values.size == np.count_nonzero(tree.is_leaf) * leaf_width
        and len(tree.set_sizes) == np.count_nonzero(tree.is_categorical & ~tree.is_leaf)
        and len(tree.members) == tree.set_sizes.sum()
        and min(tree.members.min(initial=0), tree.set_sizes.min(initial=0)) >= 0
    )
    if not fits:
        raise FormatError(f"tree {number} is damaged: its arrays do not fit together")
    return tree._replace(
        lefts=np.where(tree.is_mirrored, tree.rights, tree.lefts),
        rights=np.where(tree.is_mirrored, tree.lefts, tree.rights),
        missing_left=tree.missing_left ^ tree.is_mirrored,
    )


def _flags(tree: Tree) -> Array:
    of_split = (
        tree.is_categorical * Flag.CATEGORICAL.value
        + tree.missing_left * Flag.MISSING_LEFT.value
        + tree.has_missing_range * Flag.MISSING_RANGE.value
    )
    return np.where(tree.is_leaf, Flag.LEAF.value, of_split)


def _starts(sizes: ArrayLike, what: str) -> U32:
    starts = np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])
    if starts[-1] > MAX_NODES:
        raise LimitError(f"the model has {starts[-1]:,} {what}, and the limit is {MAX_NODES:,}")
    return starts.astype(np.uint32)


def just_below(thresholds: Array) -> Array:
    """Convert thresholds for `<` into the equivalent thresholds for `<=`."""
    wide = thresholds.astype(np.float64)
    return np.where(wide == -np.inf, np.nan, np.nextafter(wide, -np.inf))


def set_bits(words: Array, ends: Sequence[int] | Array) -> tuple[Array, Array]:
    """The sizes and members of bitsets that lie end to end in 32-bit words."""
    used = np.flatnonzero(words)
    bits = np.flatnonzero(
        np.unpackbits(words[used].astype("<u4").view(np.uint8), bitorder="little")
    )
    at = used[bits // 32]
    sizes = np.diff(np.searchsorted(at, ends), prepend=0)
    firsts = np.concatenate([[0], ends])[:-1].astype(np.intp)
    return sizes, (at - firsts.repeat(sizes)) * 32 + bits % 32


def even_rounds(tree_count: int, trees_per_round: int) -> U32:
    if trees_per_round < 1 or tree_count % trees_per_round:
        raise FormatError(f"{tree_count} trees cannot form iterations of {trees_per_round}")
    return np.arange(trees_per_round, tree_count + 1, trees_per_round).astype(np.uint32)


@contextmanager
def damage_to(what: str) -> Iterator[None]:
    """Turn the errors from a missing, mistyped or wrongly sized field into a FormatError."""
    try:
        with np.errstate(all="ignore"):
            yield
    except BitmillError:
        raise
    except KeyError as error:
        raise FormatError(f"{what} is damaged: it lacks {error}") from None
    except (ValueError, TypeError, IndexError, AttributeError, ArithmeticError) as error:
        raise FormatError(f"{what} is damaged: {error!s:.200}") from None
    except RecursionError:
        raise LimitError(f"{what} nests too deeply") from None
