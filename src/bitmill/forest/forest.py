"""The Forest: the public face of a compiled tree ensemble."""

import os
import sys
from collections.abc import Mapping
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bitmill import _native, runtime
from bitmill._native import for_all_threads
from bitmill.arguments import whole_number
from bitmill.errors import FormatError, InputError, option
from bitmill.forest.compiled import TABLES_VERSION, Compiled, Way
from bitmill.forest.compiler import compile_spec
from bitmill.forest.compiler.narrowing import narrowed
from bitmill.forest.inputs import Arranger, Rows
from bitmill.forest.leaves import leaf_numbers
from bitmill.forest.numpy_links import linked
from bitmill.forest.sparse import SparseArranger, is_sparse, takes_labels
from bitmill.forest.spec import U32, Flag, Floats, Label, Output
from bitmill.image.file import image_bytes, write_image
from bitmill.pickles import restore

_ROWS_OF_ONE_THREAD = 32  # by default, a call with at most this many rows uses one thread
_BOOLEANS = for_all_threads((int, np.bool_))
_DENSE = np.ndarray
_empty = for_all_threads(np.empty)

Iterations = int | Literal["best"] | None


class Forest:
    """Scores rows of features with a tree ensemble. `bitmill.forest.load` makes one.

    It is immutable, and may be shared by threads, inherited by `fork`, and pickled. The examples of
    its methods use this one:

    >>> from sklearn.tree import DecisionTreeRegressor
    >>> tree = DecisionTreeRegressor().fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 2, 3])
    >>> model = bitmill.forest.load(tree)
    >>> model.predict([[1, 0]]).tolist()
    [2.0]

    `X` is a NumPy or SciPy matrix, or a pandas, Polars or Arrow frame, whose columns are matched
    by name. Scores have the shape (rows,) or (rows, outputs), and the model's own precision.
    Three options are common to the methods that predict:

    - `raw` returns the scores before the link function. Otherwise classifiers give probabilities.
    - `iterations` is the number of boosting rounds to use, or "best" to stop at the best round that
      early stopping recorded.
    - `threads` limits the number of threads. Like grouping, it affects speed but never scores.
    """

    def __init__(self, compiled: Compiled, way: Way = Way.CHEAPEST) -> None:
        # The first release's pickles call this with the tables that they hold.
        if compiled.tables_version != TABLES_VERSION:
            compiled = compile_spec(compiled.spec, sys.maxsize)
        self._compiled, self._way = compiled, way
        self._instruction_set = runtime.instruction_set()
        self._arranger = for_all_threads(Arranger(compiled.spec.features))
        self._output = output = compiled.spec.output
        self._tree_counts = [0, *output.round_ends.tolist()]
        self._width, self._dtype = len(output.start), output.start.dtype
        self._numpy_links = output.numpy_exp
        scorer = _native.FloatScorer if self._dtype == np.float32 else _native.DoubleScorer
        self._scorer = scorer(compiled.tables, self._instruction_set, way)
        self._score_into = for_all_threads(self._scorer.score)
        if compiled.tables["start"].shape != output.start.shape:
            raise FormatError("the compiled table 'start' is damaged")
        tree_count = int(compiled.tables["output.tree_count"].view(np.uint64)[0])
        self._usual_tree_count = for_all_threads(tree_count)
        for_all_threads(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return restore, (image_bytes(self._compiled.to_sections()), {"way": self._way.name})

    def __copy__(self) -> "Forest":
        return Forest(self._compiled, self._way)

    def __repr__(self) -> str:
        return f"<Forest: {self._tree_counts[-1]:,} trees on {self.feature_count:,} features>"

    def predict(
        self,
        X: Any,
        *,
        raw: bool = False,
        threads: int | None = None,
        iterations: Iterations = None,
    ) -> Floats:
        """Score any rows. Constant columns are detected, and make scoring faster.

        >>> model.predict(np.array([[0.0, 1.0], [1.0, 1.0]])).tolist()
        [1.0, 3.0]

        Raises:
            TypeError: `X` is not a matrix or a frame, or an option has the wrong type.
            InputError: The columns do not match the model's features, a value cannot be used, or
                the model does not have the `iterations` that are asked for.
        """
        if type(X) is not _DENSE and is_sparse(X):
            return self._score_sparse({}, X, None, raw, threads, iterations)
        return self._score(self._arranger.rows(X), None, raw, threads, iterations)

    def predict_groups(
        self,
        X: Any,
        group_sizes: ArrayLike,
        *,
        raw: bool = False,
        threads: int | None = None,
        iterations: Iterations = None,
    ) -> Floats:
        """Score consecutive groups of rows, each of which has its own constant columns.

        >>> model.predict_groups([[0, 0], [0, 1], [1, 1]], group_sizes=[2, 1]).tolist()
        [0.0, 1.0, 3.0]

        Raises:
            TypeError: The sizes are not a sequence of integers, or as for `predict`.
            InputError: A size is negative, the sizes do not add up to the number of rows, or as for
                `predict`.
        """
        if is_sparse(X):
            ends = _group_ends(group_sizes, X.shape[0])
            return self._score_sparse({}, X, ends, raw, threads, iterations)
        rows = self._arranger.rows(X)
        ends = _group_ends(group_sizes, len(rows[0]))
        return self._score(rows, ends, raw, threads, iterations)

    def predict_fixed(
        self,
        X: Any,
        group_size: int,
        *,
        raw: bool = False,
        threads: int | None = None,
        iterations: Iterations = None,
    ) -> Floats:
        """Score consecutive groups that all have `group_size` rows.

        >>> model.predict_fixed([[0, 0], [0, 1], [1, 0], [1, 1]], group_size=2).tolist()
        [0.0, 1.0, 2.0, 3.0]

        Raises:
            TypeError: `group_size` is not an int, or as for `predict`.
            InputError: `group_size` is not a positive divisor of the number of rows, or as for
                `predict`.
        """
        if is_sparse(X):
            ends = _even_ends(group_size, X.shape[0])
            return self._score_sparse({}, X, ends, raw, threads, iterations)
        rows = self._arranger.rows(X)
        return self._score(rows, _even_ends(group_size, len(rows[0])), raw, threads, iterations)

    def predict_candidates(
        self,
        context: Mapping[Any, Any],
        candidates: Any,
        *,
        raw: bool = False,
        threads: int | None = None,
        iterations: Iterations = None,
    ) -> Floats:
        """Score the candidates of one request, which share the values of some features.

        `context` gives each shared feature's value once, by its name or index. `candidates` has one
        row for each candidate, with the other features: by name in a frame, or in the model's
        order. Here feature 0 is 1 for both candidates:

        >>> model.predict_candidates({0: 1}, [[0], [1]]).tolist()
        [2.0, 3.0]

        Raises:
            TypeError: `context` is not a mapping, or as for `predict`.
            InputError: The context has an unknown feature, a feature is given twice, or as for
                `predict`.
        """
        if is_sparse(candidates):
            return self._score_sparse(context, candidates, None, raw, threads, iterations)
        rows = self._arranger.candidates(context, candidates)
        return self._score(rows, None, raw, threads, iterations)

    def predict_leaves(
        self, X: Any, *, threads: int | None = None, iterations: Iterations = None
    ) -> NDArray[np.int32]:
        """Find each row's leaf in each tree, numbered as the model's library numbers them.

        The result has the shape (rows, trees). scikit-learn counts all of a tree's nodes:

        >>> model.predict_leaves([[0, 0], [1, 1]]).tolist()
        [[2], [6]]

        Raises:
            TypeError: As for `predict`.
            InputError: As for `predict`.
        """
        if not is_sparse(X):
            return self._find_leaves(self._arranger.rows(X), threads, iterations)
        model, arranger = self._for_sparse_rows
        blocks = arranger.blocks({}, X)
        return np.concatenate([model._find_leaves(rows, threads, iterations) for _, rows in blocks])

    def _find_leaves(
        self, rows: Rows, threads: int | None, iterations: Iterations
    ) -> NDArray[np.int32]:
        count = len(rows[0])
        is_small = threads is None and count <= _ROWS_OF_ONE_THREAD
        threads = 1 if is_small else runtime.thread_count(threads)
        trees = self._usual_tree_count if iterations is None else self._tree_count(iterations)
        leaves = np.empty(count * trees, np.uint32)
        self._scorer.find_leaves(leaves, self._leaf_numbers, *rows, trees, threads)
        return leaves.view(np.int32).reshape(count, trees)

    @cached_property
    def _leaf_numbers(self) -> U32:
        return leaf_numbers(self._compiled.spec)

    @cached_property
    def _for_sparse_rows(self) -> tuple["Forest", SparseArranger]:
        """A model that takes only the used features, if it can, and what arranges its rows."""
        spec = self._compiled.spec
        if spec.counters or takes_labels(spec.features):
            return copy(self), SparseArranger(spec, self._arranger, None)
        used, tables = narrowed(self._compiled.tables, spec.features.count)
        model = Forest(self._compiled._replace(tables=tables), self._way)
        return model, SparseArranger(spec, self._arranger, used)

    def _score_sparse(
        self,
        context: Mapping[Any, Any],
        X: Any,
        group_ends: NDArray[np.uint64] | None,
        raw: bool,
        threads: int | None,
        iterations: Iterations,
    ) -> Floats:
        model, arranger = self._for_sparse_rows
        scores = []
        for first, rows in arranger.blocks(context, X):
            ends = None if group_ends is None else _ends_within(group_ends, first, len(rows[0]))
            scores.append(model._score(rows, ends, raw, threads, iterations))
        return np.concatenate(scores)

    def _score(
        self,
        rows: Rows,
        group_ends: NDArray[np.uint64] | None,
        raw: bool,
        threads: int | None,
        iterations: Iterations,
    ) -> Floats:
        if not isinstance(raw, _BOOLEANS):
            raise TypeError(f"raw must be True or False, not {type(raw).__name__}")
        matrix, places, shared = rows
        count, width = len(matrix), self._width
        if threads is None and count <= _ROWS_OF_ONE_THREAD:
            threads = 1
        elif type(threads) is not int or threads != 1:
            threads = runtime.thread_count(threads)
        trees = self._usual_tree_count if iterations is None else self._tree_count(iterations)
        scores = _empty(count if width == 1 else (count, width), self._dtype)
        is_raw = True if raw else self._numpy_links
        self._score_into(scores, matrix, places, shared, group_ends, trees, is_raw, threads)
        return linked(scores, self._output.link) if is_raw and not raw else scores

    def _tree_count(self, iterations: int | str) -> int:
        if isinstance(iterations, str):
            if iterations != "best":
                raise TypeError(f'iterations must be a number or "best", not {iterations!r:.40}')
            best = self._output.best_iteration or self._output.recorded_best
            if not best:
                raise InputError(
                    "the model records no best iteration; leave out the option to use all of them"
                )
            return self._tree_counts[best]
        last = len(self._tree_counts) - 1
        if whole_number("iterations", iterations, least=1) > last:
            raise InputError(
                option("iterations") + f" is {iterations}, and the model has only {last}"
            )
        return self._tree_counts[iterations]

    @property
    def feature_count(self) -> int:
        """The number of features that the model takes.

        >>> model.feature_count
        2
        """
        return self._compiled.spec.features.count

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        """The names of the features in order, or None if the model was trained without names.

        >>> model.feature_names is None
        True
        """
        return self._compiled.spec.features.names

    @property
    def category_labels(self) -> dict[int, tuple[Label, ...]]:
        """The labels that each feature's codes stood for in training, by feature index.

        Features whose labels are not known are left out.

        >>> model.category_labels
        {}
        """
        labels = self._compiled.spec.features.labels
        return {e.feature: e.values for e in labels if e.feature is not None and not e.garbled}

    @property
    def rank_table_bytes(self) -> int:
        """The size of the tables that turn feature values into ranks.

        >>> model.rank_table_bytes < 1000
        True
        """
        return self._compiled.bytes_of("ranks.")

    @property
    def slot_bits(self) -> int:
        """The width of a rank table's slot numbers: 16, or 32 if a feature has over 65,536 slots.

        >>> model.slot_bits
        16
        """
        return 8 * self._compiled.tables["ranks.exception_slots"].itemsize

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a compiled image, which `bitmill.forest.load` maps into memory without compiling.

        >>> model.save("tree.bitmill")
        >>> bitmill.forest.load("tree.bitmill").feature_count
        2

        Raises:
            OSError: The file cannot be written. An existing file is then left as it was.
        """
        write_image(Path(path), self._compiled.to_sections())

    def describe(self) -> str:
        """Describe the model, and the tables that run it, for people to read.

        >>> print(model.describe())  # doctest: +ELLIPSIS
        reference:       scikit-learn
        trees:           1 (4 leaves, 0 category sets)
        ...
        """
        spec, tables = self._compiled.spec, self._compiled.tables
        leaves, sets = (int(spec.trees.has(flag).sum()) for flag in (Flag.LEAF, Flag.CATEGORICAL))
        slots, exceptions = len(tables["ranks.defaults"]), len(tables["ranks.exception_words"])
        output = spec.output
        facts = {
            "reference": spec.reference,
            "trees": f"{self._tree_counts[-1]:,} ({leaves:,} leaves, {sets:,} category sets)",
            "iterations": _describe_iterations(output),
            "features": f"{self.feature_count:,}, {len(spec.features.labels):,} with labels",
            "outputs": f"{len(output.start):,} {output.start.dtype}, {output.link} link",
            "instruction set": self._instruction_set,
            "nodes": self._scorer.form,
            "rank tables": (
                f"{self.rank_table_bytes:,} bytes ({slots:,} slots, {exceptions:,} exceptions "
                f"with {self.slot_bits}-bit slots)"
            ),
            "all tables": f"{self._compiled.bytes_of(''):,} bytes",
        }
        return "\n".join(f"{name + ':':17}{fact}" for name, fact in facts.items())


def _describe_iterations(output: Output) -> str:
    rounds = len(output.round_ends)
    if output.best_iteration:
        return f"{output.best_iteration:,} of {rounds:,}, which is the best iteration"
    if output.recorded_best:
        best = f'iterations="best" stops after {output.recorded_best:,}'
        return f"{rounds:,} of {rounds:,}; the model records a best iteration, and {best}"
    return f"{rounds:,} of {rounds:,}"


def _even_ends(group_size: int, row_count: int) -> NDArray[np.uint64] | None:
    size = whole_number("group_size", group_size, least=1)
    if row_count % size:
        raise InputError(f"{row_count:,} rows cannot be divided into groups of {size:,}")
    return np.arange(size, row_count + 1, size, dtype=np.uint64) if row_count else None


def _ends_within(ends: NDArray[np.uint64], first: int, count: int) -> NDArray[np.uint64]:
    """The ends of the groups in a block of rows, counted from its first row."""
    low, high = ends.searchsorted(np.array([first, first + count], np.uint64))
    return np.append(ends[low:high] - np.uint64(first), np.uint64(count))


def _group_ends(group_sizes: ArrayLike, row_count: int) -> NDArray[np.uint64]:
    sizes = np.asarray(group_sizes)
    if sizes.ndim != 1 or (sizes.size and sizes.dtype.kind not in "iu"):
        raise TypeError("group_sizes must be a sequence of whole numbers")
    if sizes.min(initial=0) < 0:
        raise InputError(f"a group's size is {sizes.min()}, and cannot be negative")
    total = sum(sizes.tolist()) if sizes.max(initial=0) > row_count else int(sizes.sum())
    if total != row_count:
        raise InputError(f"the group sizes add up to {total:,}, and there are {row_count:,} rows")
    return sizes.cumsum(dtype=np.uint64)
