"""The tables of linear leaves (forest/linear_leaves.h)."""

from bitmill.forest.spec import LinearLeaves, Trees
from bitmill.image.tables import Tables


def compile_linear(trees: Trees) -> Tables:
    if not isinstance(linear := trees.linear, LinearLeaves):
        return {}
    return {
        "constants": linear.constants,
        "starts": linear.starts,
        "columns": linear.features,
        "weights": linear.weights,
        "zero": float(linear.zero),
    }
