"""Compiles a Spec to an Image. Each module names the C++ file that reads its tables."""

import numpy as np

from bitmill.forest.compiled import TABLES_VERSION, Compiled
from bitmill.forest.compiler.counters import compile_counters
from bitmill.forest.compiler.labels import compile_labels, compile_names
from bitmill.forest.compiler.layout import lay_out
from bitmill.forest.compiler.linear import compile_linear
from bitmill.forest.compiler.output import compile_output
from bitmill.forest.compiler.rank_tables import compile_ranks
from bitmill.forest.spec import Flag, Spec
from bitmill.image.tables import Image

_BLOCK_BYTES = 8 * 2**20


def compile_spec(spec: Spec, max_rank_table_bytes: int, *, packing: bool = True) -> Compiled:
    """Compile a forest. Tests turn `packing` off, so that each category set takes a whole slot."""
    trees, features = spec.trees, spec.features
    column_count = features.count + (spec.counters.column_count if spec.counters else 0)
    layout = lay_out(trees, column_count)
    is_leaf = trees.has(Flag.LEAF)
    splits = layout.order[~is_leaf[layout.order]]
    ranks = compile_ranks(trees, splits, max_rank_table_bytes, packing=packing)

    tests = ranks.tests
    tests[is_leaf, 1] = np.arange(np.count_nonzero(is_leaf))
    # A node is three 32-bit words (forest/trees.h):
    #
    #           place               bound               left
    #   split   slot << 5 | shift   the test's bound    its left child; the right one follows
    #   leaf    0                   the leaf's number   its own index
    nodes = np.empty((len(layout.order), 3), np.uint32)
    nodes[:, :2], nodes[:, 2] = tests.take(layout.order, axis=0), layout.lefts

    image = Image()
    image.add(
        {
            "ranks": ranks.tables,
            "reading": {
                "column_count": column_count,
                "rounds_to_float": features.rounds_to_float,
                "least_category": float(features.least_category),
                "least_missing": float(features.missing_range[0]),
                "most_missing": float(features.missing_range[1]),
            },
            "trees": {
                "nodes": nodes,
                "roots": layout.roots,
                "outputs": trees.outputs,
                "leaf_count": int(np.count_nonzero(is_leaf)),
                "leaf_width": trees.leaf_width,
            },
            "counters": compile_counters(spec.counters) if spec.counters else {},
            "values": trees.values,
            "linear": compile_linear(trees),
            "start": spec.output.start,
            "output": compile_output(spec.output),
            "names": compile_names(features),
            "labels": compile_labels(features),
            "block_rows": _block_rows(ranks.slot_count),
        }
    )
    if scaling := spec.output.scaling:
        image.add({"scaling": {"factor": float(scaling.factor), "biases": scaling.biases}})
    return Compiled(spec, image.arrays, TABLES_VERSION)


def _block_rows(slot_count: int) -> int:
    """Choose the number of rows in a block, whose scratch has a word for each slot and row."""
    return next((rows for rows in (256, 128, 64) if 4 * rows * slot_count <= _BLOCK_BYTES), 32)
