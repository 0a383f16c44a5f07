"""The Forest: the public face of a compiled tree ensemble."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bitmill import _native, runtime
from bitmill.arguments import whole_number
from bitmill.errors import FormatError, InputError, option
from bitmill.forest.compiled import TABLES_VERSION, Compiled, Way
from bitmill.forest.compiler import compile_spec
from bitmill.forest.inputs import Arranger, Rows
from bitmill.forest.links import finish
from bitmill.forest.spec import Flag, Floats, Label, Output
from bitmill.image.file import image_bytes, write_image
from bitmill.pickles import restore

_ROWS_OF_ONE_THREAD = 32  # no fewer are ever shared out

Iterations = int | Literal["best"] | None


class Forest:
    """Rows of features to scores. `bitmill.forest.load` makes one.

    It is immutable, and may be shared by threads, inherited by `fork`, and pickled.

    `X` is a NumPy matrix, or a pandas, Polars or Arrow frame, whose columns are matched by name.
    Each call returns an array of shape (rows,) or (rows, outputs) in the model's own precision.
    Classifiers give probabilities unless `raw`. `iterations` uses only the first so many boosting
    rounds, or with "best" those up to the best one that early stopping recorded. Grouping and
    `threads` change speed, never scores.
    """

    def __init__(self, compiled: Compiled, way: Way = Way.CHEAPEST) -> None:
        # The first release's pickles call this with the tables that they hold.
        if compiled.tables_version != TABLES_VERSION:
            compiled = compile_spec(compiled.spec, sys.maxsize)
        self._compiled, self._way = compiled, way
        self._instruction_set = runtime.instruction_set()
        self._arranger = Arranger(compiled.spec.features)
        self._output = output = compiled.spec.output
        self._tree_counts = [0, *output.round_ends.tolist()]
        self._usual_tree_count = self._tree_counts[output.best_iteration or -1]
        scorer = _native.FloatScorer if output.start.dtype == np.float32 else _native.DoubleScorer
        self._scorer = scorer(compiled.tables, self._instruction_set, way)
        if compiled.tables["start"].shape != output.start.shape:
            raise FormatError("the compiled table 'start' is damaged")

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
        """Score any rows. Columns that are constant are found and exploited."""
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
        """Score consecutive groups of any sizes, each with its own constant columns."""
        rows = self._arranger.rows(X)
        ends = _group_ends(group_sizes, len(rows.matrix))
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
        """Score consecutive groups of one size."""
        rows = self._arranger.rows(X)
        count, size = len(rows.matrix), whole_number("group_size", group_size, least=1)
        if count % size:
            raise InputError(f"{count:,} rows do not make groups of {size:,}")
        ends = np.arange(size, count + 1, size, dtype=np.uint64) if count else None
        return self._score(rows, ends, raw, threads, iterations)

    def predict_candidates(
        self,
        context: Mapping[Any, Any],
        candidates: Any,
        *,
        raw: bool = False,
        threads: int | None = None,
        iterations: Iterations = None,
    ) -> Floats:
        """Score one request.

        `context` gives each shared feature's value once, by its name or index. `candidates` has a
        row a candidate, with the other features: by name in a frame, or in the model's order.
        """
        rows = self._arranger.candidates(context, candidates)
        return self._score(rows, None, raw, threads, iterations)

    def _score(
        self,
        rows: Rows,
        group_ends: NDArray[np.uint64] | None,
        raw: bool,
        threads: int | None,
        iterations: Iterations,
    ) -> Floats:
        if not isinstance(raw, int | np.bool_):
            raise TypeError(f"raw must be True or False, not {type(raw).__name__}")
        is_small = threads is None and len(rows.matrix) <= _ROWS_OF_ONE_THREAD
        threads = 1 if is_small else runtime.thread_count(threads)
        trees = self._usual_tree_count if iterations is None else self._tree_count(iterations)
        sums = self._scorer.score(*rows, group_ends, trees, threads)
        width = len(self._output.start)
        trees_per_output = trees * self._compiled.spec.trees.leaf_width // width
        scores = finish(sums.reshape(-1, width), self._output, trees_per_output, raw=raw)
        return scores.ravel() if width == 1 else scores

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
        return self._compiled.spec.features.count

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        """None if the model was trained without names."""
        return self._compiled.spec.features.names

    @property
    def category_labels(self) -> dict[int, tuple[Label, ...]]:
        """By feature index, the labels that its codes stood for in training, where known."""
        labels = self._compiled.spec.features.labels
        return {e.feature: e.values for e in labels if e.feature is not None and not e.garbled}

    @property
    def rank_table_bytes(self) -> int:
        """The memory of the tables that turn feature values into ranks."""
        return self._compiled.bytes_of("ranks.")

    @property
    def slot_bits(self) -> int:
        """The width of an exception's slot: 16, or 32 if a feature has over 65,536 slots."""
        return 8 * self._compiled.tables["ranks.exception_slots"].itemsize

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a compiled image, which `bitmill.forest.load` maps without compiling anything."""
        write_image(Path(path), self._compiled.to_sections())

    def describe(self) -> str:
        """What really runs, for people to read."""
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
