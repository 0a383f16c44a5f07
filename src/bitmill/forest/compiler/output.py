"""The tables that turn the sums of the leaves into scores (forest/output.h)."""

import numpy as np

from bitmill.forest.spec import Average, Link, Output
from bitmill.image.tables import Tables


def compile_output(output: Output) -> Tables:
    ends = output.round_ends
    return {
        "tree_count": int(ends[(output.best_iteration or 0) - 1]) if len(ends) else 0,
        "average": list(Average).index(output.average),
        "offsets": np.empty(0) if output.offset is None else output.offset,
        "link": list(Link).index(output.link),
        "slope": float(output.slope),
    }
