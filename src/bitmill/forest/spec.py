"""What a tree ensemble does, whatever library made it.

Saved images hold a Spec under these names, so each name and field is part of their format.
Pickles hold the fields by position, so a new one comes last and has a default.
"""

from enum import IntFlag, StrEnum
from typing import Annotated, Any

import numpy as np
from msgspec import UNSET, Meta, Struct, UnsetType
from numpy.typing import NDArray

from bitmill.errors import FormatError, LimitError
from bitmill.forest.counters import Counters
from bitmill.image.spec_codec import check_array

MAX_FEATURES = 2**20
MAX_OUTPUTS = 2**16
MAX_NODES = 2**31

U32 = NDArray[np.uint32]
Floats = NDArray[np.floating[Any]]
Label = str | int | float | bool | None
Count = Annotated[int, Meta(ge=0)]


class Flag(IntFlag):
    LEAF = 1
    CATEGORICAL = 2  # the members of its set go left; otherwise values up to its threshold do
    MISSING_LEFT = 4
    MISSING_RANGE = 8  # values in `Features.missing_range` are missing, as NaN is


class LinearLeaves(Struct, frozen=True, eq=False):
    """Each leaf's value is a constant, to which its terms are added in order.

    A row that lacks one of the leaf's features gets the leaf's item of `Trees.values` instead.
    """

    constants: NDArray[np.float64]
    starts: U32  # where each leaf's terms start, and where the last leaf's end
    features: U32
    weights: NDArray[np.float64]
    zero: float  # magnitudes up to this are read as 0

    def check(self, leaf_count: int, feature_count: int) -> None:
        check_array(self.constants, np.float64, leaf_count)
        _check_starts(self.starts, leaf_count, len(self.features))
        check_array(self.features, np.uint32, below=feature_count)
        check_array(self.weights, np.float64, len(self.features))


class Trees(Struct, frozen=True, eq=False):
    """The nodes of all trees, end to end.

    A tree's first node is its root, and the indices of its children count from there.
    """

    starts: U32  # where each tree's nodes start, and where the last tree's end
    outputs: U32  # for each tree, the first output that it adds to
    flags: NDArray[np.uint8]
    features: U32
    thresholds: NDArray[np.float64]  # NaN sends no number left
    lefts: U32
    rights: U32
    set_starts: U32  # the same for the `members` of each categorical node
    members: U32
    values: Floats  # `leaf_width` for each leaf, in the precision of the sums
    leaf_width: Count = 1
    linear: LinearLeaves | UnsetType = UNSET  # if unset, an image does not store it

    def has(self, flag: Flag) -> NDArray[np.bool_]:
        return (self.flags & np.uint8(flag)).astype(bool)


class Labels(Struct, frozen=True):
    """What a column's codes stood for in training."""

    values: tuple[Label, ...]
    feature: Count | None  # None: the file does not say
    garbled: tuple[str, ...] = ()  # as XGBoost may have stored them, with a character for each byte
    rivals: tuple[Count, ...] = ()  # other features that they may belong to


class Features(Struct, frozen=True, omit_defaults=True):
    count: Count
    names: tuple[str, ...] | None = None
    stand_in: str = ""  # the prefix of the library's default names, as in "f0"
    rounds_to_float: bool = False  # each value is rounded to float32 before any split sees it
    rounds_integers: bool = False  # the same, but only for a matrix of integers
    missing_range: tuple[float, float] = (0.0, 0.0)
    least_category: float = 0.0  # values from here up are categories, once truncated
    labels: tuple[Labels, ...] = ()
    labels_in_order: bool = False  # they belong to a frame's label columns, whichever those are
    labels_in_matrices: bool = False  # a matrix also holds labels, rather than codes
    reads_categories_as_values: bool = False  # a feature without labels takes a categorical column
    refuses_new_labels: bool = False  # if not, labels unseen in training count as missing
    coded: tuple[Count, ...] = ()  # categorical without labels, so a pandas column gives its codes
    hashed: tuple[Count, ...] = ()  # always given as labels, whose hashes only the counters read


class Link(StrEnum):
    """Tables number these in order, as they do the kinds of average, so a new one comes last."""

    IDENTITY = "identity"
    SIGMOID = "sigmoid"
    CAPPED_SIGMOID = "capped sigmoid"
    SOFTMAX = "softmax"
    PAIRWISE_SOFTMAX = "pairwise softmax"  # with NumPy's order of adding
    EXP = "exp"
    EXP_MINUS_ONE = "exp minus one"  # kept finite and above -1
    SOFTPLUS = "softplus"
    SIGNED_SQUARE = "signed square"
    STEP = "step"
    SORTED = "sorted"  # a row's outputs are put in ascending order
    SOFTPLUS_GAPS = "softplus gaps"  # each output exceeds the one before by a softplus
    MEAN_AND_VARIANCE = "mean and variance"  # the second output is the log of a deviation


class Average(StrEnum):
    NEVER = "never"
    ALWAYS = "always"
    UNLESS_RAW = "unless raw"


class Scaling(Struct, frozen=True, eq=False):
    """The kernels multiply each sum by the factor, and then add its output's bias."""

    factor: float
    biases: NDArray[np.float64]


class Output(Struct, frozen=True, eq=False):
    """How leaves become scores.

    They are added to `start`, and the sum is scaled, averaged, offset, and passed through the link.
    """

    start: Floats  # by output
    round_ends: U32  # the number of trees after each iteration
    link: Link = Link.IDENTITY
    slope: float = 1.0  # of a sigmoid
    numpy_exp: bool = False  # use NumPy's exp, which on some CPUs rounds differently from C's
    average: Average = Average.NEVER
    offset: NDArray[np.float64] | None = None
    best_iteration: Count | None = None  # if set, only this many iterations are used by default
    recorded_best: Count | None = None  # a best iteration that counts only when it is asked for
    scaling: Scaling | UnsetType = UNSET


class Spec(Struct, frozen=True, eq=False):
    reference: str  # the library whose scores these are
    features: Features
    trees: Trees
    output: Output
    doubts: tuple[str, ...] = ()  # reasons to fear that the reader missed something; see drift.py
    counters: Counters | UnsetType = UNSET

    @property
    def is_extended(self) -> bool:
        """Whether it has parts that the first release would ignore, and so must refuse."""
        return any(p is not UNSET for p in (self.trees.linear, self.counters, self.output.scaling))

    def __post_init__(self) -> None:
        """Check the shapes only. The compiler checks the trees' structure as it walks them."""
        features, trees, output = self.features, self.trees, self.output
        check_counts(features.count, len(output.start))
        for name in features.names or ():
            if not name.isascii() and name != name.encode(errors="replace").decode():
                raise FormatError(f"the feature name {name!r} is not valid Unicode")
        if features.names is not None and len(features.names) != features.count:
            raise FormatError(
                f"there are {len(features.names)} names for {features.count} features"
            )
        if any(max([e.feature or 0, *e.rivals]) >= features.count for e in features.labels):
            raise FormatError("there are labels for a feature that the model lacks")
        if max(features.coded + features.hashed, default=0) >= features.count:
            raise FormatError("a feature is out of range")
        if self.counters is not UNSET:
            self.counters.check(features.count)
            check_counts(features.count + self.counters.column_count, len(output.start))

        precision = np.float32 if trees.values.dtype == np.float32 else np.float64
        leaves, sets = (np.count_nonzero(trees.has(f)) for f in (Flag.LEAF, Flag.CATEGORICAL))
        _check_starts(trees.starts, len(trees.outputs), len(trees.flags))
        _check_starts(trees.set_starts, int(sets), len(trees.members))
        check_array(trees.outputs, np.uint32, below=len(output.start) - trees.leaf_width + 1)
        check_array(trees.thresholds, np.float64, len(trees.flags))
        for column in (trees.features, trees.lefts, trees.rights):
            check_array(column, np.uint32, len(trees.flags))
        check_array(trees.members, np.uint32)
        check_array(trees.values, precision, int(leaves) * trees.leaf_width)
        if trees.linear is not UNSET:
            trees.linear.check(int(leaves), features.count)
        check_array(output.round_ends, np.uint32, below=len(trees.outputs) + 1)
        check_array(output.start, precision)
        if output.scaling is not UNSET:
            check_array(output.scaling.biases, np.float64, len(output.start))
        if output.offset is not None:
            check_array(output.offset, np.float64, len(output.start))
        if output.numpy_exp and output.link not in (Link.EXP, Link.SOFTMAX, Link.PAIRWISE_SOFTMAX):
            raise FormatError(f"the {output.link} link does not use NumPy's exp")
        if max(output.best_iteration or 0, output.recorded_best or 0) > len(output.round_ends):
            raise FormatError("the best iteration is past the last one")


def check_counts(features: int, outputs: int) -> None:
    for name, count, limit in (
        ("features", features, MAX_FEATURES),
        ("outputs", outputs, MAX_OUTPUTS),
    ):
        if count < 1:
            raise FormatError(f"the model has no {name}")
        if count > limit:
            raise LimitError(f"the model has {count:,} {name}, and the limit is {limit:,}")


def _check_starts(starts: U32, count: int, total: int) -> None:
    check_array(starts, np.uint32, count + 1)
    if starts[0] != 0 or starts[-1] != total or (starts[1:] < starts[:-1]).any():
        raise FormatError("the model's arrays do not fit together")
