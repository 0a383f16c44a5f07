"""Every way and instruction set gives the same bits, on random models of each shape."""

import functools

import numpy as np
import pytest
from msgspec.structs import replace
from support.forest import each_way, grouped, interpret, same_bits

from bitmill import forest
from bitmill.forest.compiler import compile_spec
from bitmill.forest.formats.trees import Tree
from tools.forests import spec_of, symmetric_tree

ROWS = 400


def grown(rng, leaves, features, thresholds, *, deepening=0.0, categorical=0.0):
    """A tree that splits its newest leaf with the chance `deepening`, and otherwise any leaf."""
    lefts, tips = np.zeros(2 * leaves - 1, int), [0]
    for made in range(1, 2 * leaves - 1, 2):
        lefts[tips.pop(-1 if rng.random() < deepening else rng.integers(len(tips)))] = made
        tips += rng.permutation([made, made + 1]).tolist()
    is_categorical = (rng.random(len(lefts)) < categorical) & (lefts > 0)
    sets = [rng.choice(12, rng.integers(1, 9)) for _ in range(is_categorical.sum())]
    return Tree(
        lefts == 0,
        np.where(is_categorical, 0, rng.integers(1, features, size=len(lefts))),
        np.linspace(-2, 2, thresholds)[rng.integers(thresholds, size=len(lefts))],
        lefts,
        lefts + 1,
        rng.standard_normal(leaves) * 10.0 ** rng.integers(-8, 8),
        missing_left=rng.random(len(lefts)) < 0.5,
        is_categorical=is_categorical,
        set_sizes=np.array(list(map(len, sets)), int),
        members=np.concatenate([np.zeros(0, int), *sets]),
    )


def symmetric(rng, depth, features):
    tree = symmetric_tree(rng, rng.integers(1, features, size=depth))
    levels = np.log2(np.arange(len(tree.is_leaf)) + 1).astype(int)
    return tree._replace(is_mirrored=(rng.random(depth + 1) < 0.3)[levels])


def sizes(rng, count, choices):
    return rng.choice(choices, count).tolist()


# For each shape: the form that its nodes must take, its features, and a maker of its trees.
SHAPES = {
    "shallow": ("narrow", 9, lambda r: [grown(r, n, 9, 40) for n in sizes(r, 270, [1, 2, 16])]),
    "of each size of table": (
        "narrow",
        60,
        lambda r: [grown(r, n, 60, 40) for n in (16, 17, 32, 33, 64, 65, 128, 129, 256, 257)],
    ),
    "many features": ("narrow", 70, lambda r: [grown(r, 60, 70, 40) for _ in range(35)]),
    "many thresholds": ("narrow", 3, lambda r: [grown(r, 90, 3, 900) for _ in range(33)]),
    "lopsided": (
        "narrow",
        9,
        lambda r: [grown(r, n, 9, 300, deepening=0.9) for n in sizes(r, 20, [3, 40, 1000])],
    ),
    "categorical": (
        "narrow",
        6,
        lambda r: [grown(r, 40, 6, 300, categorical=0.3) for _ in range(40)],
    ),
    "too large to pack": ("wide", 300, lambda r: [grown(r, 2**13, 300, 50), grown(r, 9, 300, 9)]),
    "symmetric": ("symmetric", 9, lambda r: [symmetric(r, d, 9) for d in sizes(r, 260, [0, 1, 6])]),
    "symmetric and deep": ("symmetric", 70, lambda r: [symmetric(r, d, 70) for d in (7, 8, 9, 11)]),
    "nearly symmetric": ("narrow", 9, lambda r: [symmetric(r, 3, 9), grown(r, 3, 9, 40)]),
}


@functools.cache
def case(shape):
    _, features, make = SHAPES[shape]
    rng = np.random.default_rng(list(SHAPES).index(shape))
    spec = spec_of(make(rng), features)
    rows = rng.standard_normal((ROWS, features))
    rows[:, 0] = rng.integers(-1, 14, ROWS)
    rows[:, 1] = rng.choice(spec.trees.thresholds, ROWS)
    rows[rng.random(rows.shape) < 0.05] = np.nan
    groups = grouped(rng, rows)
    return spec, rows, groups


@functools.cache
def expected(shape, precision):
    spec, rows, _ = case(shape)
    spec = replace(
        spec,
        trees=replace(spec.trees, values=spec.trees.values.astype(precision)),
        output=replace(spec.output, start=np.zeros(1, precision)),
    )
    return compile_spec(spec, 2**28), interpret(spec, rows)


@pytest.mark.parametrize("precision", [np.float32, np.float64])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_same_bits(shape, precision, instruction_set):
    (_, rows, groups), (compiled, scores) = case(shape), expected(shape, precision)
    for model in each_way(forest.Forest(compiled)):
        assert model._scorer.form == SHAPES[shape][0]
        same_bits(model.predict(rows), scores)
        same_bits(model.predict_groups(rows, groups), scores)
        same_bits(model.predict_fixed(rows, 8), scores)
