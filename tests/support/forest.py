"""What the forest's tests share."""

import math

import numpy as np

from bitmill import forest
from bitmill.forest.compiled import Way
from bitmill.forest.spec import Flag

TINY = float(np.float32(1e-35))
AWKWARD = [
    np.nan,
    0.0,
    -0.0,
    1e-36,
    -1e-36,
    TINY,
    -TINY,
    1.1e-35,
    -1.1e-35,
    -0.5,
    -1,
    0.5,
    2.9,
    1e9,
    3e38,
]


def data(seed=0, rows=600, *, missing=True):
    """Columns 0 and 1 are categories, and 2 is often zero."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((rows, 7))
    x[:, 0], x[:, 1] = rng.integers(40, size=rows), rng.integers(5, size=rows)
    x[rng.random(rows) < 0.4, 2] = 0
    y = (
        np.sin(x[:, 0])
        + (x[:, 1] == 0)
        + (x[:, 2] == 0)
        + x[:, 3] * x[:, 4]
        + rng.normal(0, 0.3, rows)
    )
    if missing:
        for column in (0, 2, 3):
            holes = rng.random(rows) < 0.1
            x[holes, column], y[holes] = np.nan, y[holes] + column - 1
    return x, y


def classes(y, count):
    return np.searchsorted(np.quantile(y, np.arange(1, count) / count), y)


def hard_rows(model, x, awkward=AWKWARD):
    """Rows with awkward values, and with those on and beside the model's thresholds."""
    rng, trees = np.random.default_rng(1), model._compiled.spec.trees
    rows = np.vstack([x, x])
    spoilt = rng.random(x.shape) < 0.25
    rows[: len(x)][spoilt] = rng.choice(awkward, spoilt.sum())
    numeric = ~trees.has(Flag.LEAF | Flag.CATEGORICAL) & (np.abs(trees.thresholds) < 1e30)
    for column in range(x.shape[1]):
        if len(edges := trees.thresholds[numeric & (trees.features == column)]):
            near = [
                np.nextafter(e, e.dtype.type(to))
                for e in (edges, edges.astype("f4"))
                for to in (-np.inf, np.inf)
            ]
            rows[len(x) :, column] = rng.choice(np.concatenate([edges, *near]), len(x))
    return rows


def same_bits(ours, theirs):
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    np.testing.assert_array_equal(ours, theirs)
    assert ours.tobytes() == np.ascontiguousarray(theirs).tobytes()


def close(ours, theirs):
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    np.testing.assert_array_max_ulp(ours, theirs, 2)


def each_way(model):
    return [forest.Forest(model._compiled, way) for way in Way]


def agrees(model, x, raw, linked=None):
    """`raw` and `linked` score rows as the reference does. Each way is tried, also on a group."""
    group = x[:300].copy()
    group[:, ::2] = group[7, ::2]
    for rows in (x, x.astype(np.float32), group):
        expected = raw(rows)
        for each in each_way(model):
            same_bits(each.predict(rows, raw=True), expected)
    if linked:
        close(model.predict(x), linked(x))


def interpret(spec, x):
    """Score rows by walking a Spec one node at a time. The model must have one output."""
    trees = spec.trees
    leaf_numbers, set_numbers = (trees.has(f).cumsum() - 1 for f in (Flag.LEAF, Flag.CATEGORICAL))
    flags, scores = trees.flags.tolist(), []
    for row in x.tolist():
        total = spec.output.start[0]
        for root in trees.starts[:-1].tolist():
            at = root
            while not flags[at] & Flag.LEAF.value:
                value = row[trees.features[at]]
                if math.isnan(value):
                    left = flags[at] & Flag.MISSING_LEFT.value
                elif flags[at] & Flag.CATEGORICAL.value:
                    first, last = trees.set_starts[set_numbers[at] :][:2]
                    left = 0 <= value < 2**32 and int(value) in trees.members[first:last].tolist()
                else:
                    left = value <= trees.thresholds[at]
                at = root + int((trees.lefts if left else trees.rights)[at])
            total += trees.values[leaf_numbers[at]]
        scores.append(total)
    return np.array(scores, trees.values.dtype)


def grouped(rng, rows):
    """Makes groups of many sizes, in each of which other columns are constant."""
    sizes = []
    while (first := sum(sizes)) < len(rows):
        size = rng.choice([0, 1, 2, 9, 16, 17, 31, 32, 33, 64, 65, 129, 256, 257])
        sizes.append(min(size, len(rows) - first))
        constant = rng.random(rows.shape[1]) < rng.choice([0, 0.5, 0.8, 1])
        rows[first : first + sizes[-1], constant] = rows[first, constant]
    return sizes
