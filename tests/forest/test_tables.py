"""The rank tables and the kernels, on generated models, against a plain interpreter."""

import contextlib
import tracemalloc
from functools import cache

import numpy as np
import pytest
from support.forest import each_way, grouped, interpret, same_bits

from bitmill import LimitError, forest
from bitmill.forest.compiled import Way
from bitmill.forest.compiler import compile_spec
from bitmill.forest.formats.trees import Tree
from tools.forests import full_tree, generated, generated_rows, spec_of


def compiled(spec, limit=2**28, *, packing=True):
    return forest.Forest(compile_spec(spec, limit, packing=packing))


def random_tree(rng, leaves, ids):
    """A tree of any shape. Features 0 to 2 have sets, which often nest; 2 has thresholds too."""
    lefts, open_nodes = np.zeros(2 * leaves - 1, int), [0]
    for made in range(1, 2 * leaves - 1, 2):
        lefts[open_nodes.pop(-1 if rng.random() < 0.5 else rng.integers(len(open_nodes)))] = made
        open_nodes += [made, made + 1]
    features = rng.integers(6, size=len(lefts))
    is_categorical = (features + rng.integers(2, size=len(lefts)) * (features == 2) < 3) & (
        lefts > 0
    )
    sets = [
        ids[: rng.integers(len(ids))]
        if rng.random() < 0.3
        else rng.choice(ids, rng.integers(len(ids)))
        for _ in range(is_categorical.sum())
    ]
    thresholds = rng.choice(
        [*rng.standard_normal(2000), *[np.nan, np.inf, -np.inf, 0] * 30], len(lefts)
    )
    return Tree(
        lefts == 0,
        features,
        thresholds,
        lefts,
        lefts + 1,
        rng.standard_normal(leaves) * 10.0 ** rng.integers(-8, 8),
        missing_left=rng.random(len(lefts)) < 0.5,
        is_categorical=is_categorical,
        set_sizes=np.array(list(map(len, sets)), int),
        members=np.concatenate([ids[:0], *sets]),
    )


@pytest.mark.parametrize("seed", range(12))
def test_random_models_in_every_way_and_grouping(seed, instruction_set):
    rng = np.random.default_rng(seed)
    ids = rng.permutation([0, 1, 2**32 - 1, *rng.integers(10**6, size=rng.choice([3, 40, 400]))])
    sizes = rng.choice([1, 2, 5, 31, 256, 257, 700], rng.choice([1, 3, 35]))
    spec = spec_of([random_tree(rng, leaves, ids) for leaves in sizes], 6)
    rows = rng.standard_normal((700, 6))
    rows[:, :3] = rng.choice([*ids, 0.5, 7, -0.5, -1, 2**32, 1e300], (700, 3))
    rows[:, 5] = rng.choice(spec.trees.thresholds, 700)
    rows[rng.random(rows.shape) < 0.05] = np.nan
    groups, expected = grouped(rng, rows), interpret(spec, rows)
    for packing in (True, False):
        for model in each_way(compiled(spec, packing=packing)):
            same_bits(model.predict(rows), expected)
            same_bits(model.predict_groups(rows, groups), expected)
            same_bits(model.predict_fixed(rows, 7), expected)


def test_threads_change_nothing():
    shape = {"numeric": 6, "categorical": 2, "ids": 100}
    model = compiled(generated(0, trees=600, leaves=16, share=0.3, **shape))
    rng = np.random.default_rng(0)
    rows = generated_rows(rng, 9000, **shape)
    groups = grouped(rng, rows)
    expected = forest.Forest(model._compiled, Way.ROW_BY_ROW).predict(rows, threads=1)
    for threads in (1, 2, 3, 50):
        same_bits(model.predict(rows, threads=threads), expected)
        for sizes in (groups, [1, 8998, 1], [0, 4000, 0, 5000, 0]):
            same_bits(model.predict_groups(rows, sizes, threads=threads), expected)


@pytest.mark.parametrize(
    ("leaves", "count", "constant", "way"),
    [
        (256, 1, 0, Way.ROW_BY_ROW),
        (2048, 256, 0, Way.DESCEND),
        (16, 256, 0, Way.SWEEP),
        (2048, 256, 8, Way.PRUNE),
        (256, 16, 8, Way.DIVIDE),
    ],
)
def test_each_way_is_chosen_where_it_serves(leaves, count, constant, way):
    shape = {"numeric": 10, "categorical": 0, "ids": 1}
    model = compiled(generated(0, trees=3, leaves=leaves, share=0, **shape))
    rows = generated_rows(np.random.default_rng(0), count, **shape)
    rows[:, :constant] = np.nan
    model.predict(rows)
    assert model._scorer.rows_scored(way) == count


def sets_spec(*sets_by_feature):
    trees = [
        full_tree(
            np.random.default_rng(0),
            np.array([feature]),
            is_categorical=np.ones(1, bool),
            set_sizes=np.array([len(members)]),
            members=np.array(members),
        )._replace(missing_left=False)
        for feature, sets in enumerate(sets_by_feature)
        for members in sets
    ]
    return spec_of(trees, len(sets_by_feature))


def test_the_layout():
    """Three nested sets take two bits, a fourth one more, and a code lists only what differs."""
    tables = compiled(sets_spec([[70], [70, 80], [70, 80, 90], [80, 70], [5]]))._compiled.tables
    found = {name.removeprefix("ranks."): table.tolist() for name, table in tables.items()}
    assert (found["ids"], found["defaults"]) == ([5, 70, 80, 90], [0, 0b1_11])
    assert found["exception_starts"] == [0, 0, 0, 1, 2, 3, 4]
    assert found["exception_slots"] == [0, 0, 0, 0]
    assert found["exception_words"] == [0b0_11, 0b1_00, 0b1_01, 0b1_10]


@cache
def many_sets(*counts):
    """Each feature has the given number of different sets, with 20 or more of 512 ids in each."""
    rng, trees = np.random.default_rng(0), []
    for feature, count in enumerate(counts):
        numbers = np.arange(-count % 1023 + count) % count
        bits = numbers[:, None] >> np.arange(18) & 1
        members = np.hstack([2 * np.arange(18) + bits, 36 + numbers[:, None] * [1, 7, 49] % 476])
        for part in members.reshape(-1, 1023, 21):
            sets = {"set_sizes": np.full(1023, 21), "members": part.ravel()}
            tree = full_tree(
                rng, np.full(1023, feature), is_categorical=np.ones(1023, bool), **sets
            )
            trees.append(tree._replace(missing_left=feature == 0))
    numeric = full_tree(rng, np.full(7, len(counts)))
    return spec_of([*trees[:70], numeric, *trees[70:]], len(counts) + 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("counts", "bits"),
    [((65_536, 9), 16), ((65_537, 9), 32), ((9, 65_537), 32), ((40_000, 40_000), 16)],
)
def test_both_widths(counts, bits):
    spec, rng = many_sets(*counts), np.random.default_rng(1)
    unpacked, packed = compiled(spec, packing=False), compiled(spec)
    tables = unpacked._compiled.tables
    assert tables["ranks.inputs"].reshape(-1, 8)[1:, 4].tolist() == list(counts)
    assert (unpacked.slot_bits, packed.slot_bits) == (bits, 16)
    assert tables["ranks.exception_slots"].max() == max(counts) - 1
    exceptions = tables["ranks.exception_slots"].nbytes + tables["ranks.exception_words"].nbytes
    assert exceptions == len(tables["ranks.exception_words"]) * (4 + bits // 8)

    # Common codes are restored by a copy, and rare ones slot by slot.
    values = [*range(0, 36, 5), *range(36, 512, 9), 999, np.nan]
    rows = np.c_[rng.choice(values, (120, 2)), rng.standard_normal(120)]
    rows[60:80] = rows[60]
    expected = interpret(spec, rows)
    for model in (packed, unpacked):
        same_bits(np.concatenate([model.predict(row[None]) for row in rows]), expected)
    for model in each_way(unpacked):
        same_bits(model.predict(rows), expected)
    pruning = forest.Forest(unpacked._compiled, Way.PRUNE)
    for varying in range(8):
        groups = np.where(varying >> np.arange(3) & 1, rows, rows[::40].repeat(40, axis=0))
        for model in (unpacked, pruning):
            same_bits(model.predict_fixed(groups, 40), packed.predict(groups))


@pytest.mark.parametrize("counts", [(9, 300), (9, 65_537)])
@pytest.mark.parametrize("packing", [True, False])
def test_the_cap_is_the_true_size(counts, packing, tmp_path):
    spec = many_sets(*counts)
    model = compiled(spec, packing=packing)
    size = model.rank_table_bytes
    assert compiled(spec, size, packing=packing).rank_table_bytes == size
    with pytest.raises(LimitError, match=f"{size:,} bytes, and max_rank_table_bytes"):
        compiled(spec, size - 1, packing=packing)
    model.save(tmp_path / "image")
    assert forest.load(tmp_path / "image", max_rank_table_bytes=size).slot_bits == model.slot_bits
    with pytest.raises(LimitError):
        forest.load(tmp_path / "image", max_rank_table_bytes=size - 1)


def test_the_cap_refuses_before_the_memory_is_taken():
    spec = many_sets(*[2046] * 30)
    size = compiled(spec, packing=False).rank_table_bytes

    def peak(limit):
        tracemalloc.start()
        with contextlib.suppress(LimitError):
            compile_spec(spec, limit, packing=False)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(size) - peak(size - 1) > 0.6 * size


def test_a_tree_too_deep():
    def chain(depth):
        nodes = np.arange(2 * depth + 1)
        is_leaf = (nodes % 2 == 1) | (nodes == 2 * depth)
        return spec_of(
            [Tree(is_leaf, 0 * nodes, nodes / 2, nodes + 1, nodes + 2, np.arange(depth + 1.0))], 1
        )

    rows = np.array([[-1.0], [77], [1e9]])
    for model in each_way(compiled(chain(10_000))):
        assert model.predict(rows).tolist() == [0, 77, 10_000]
    with pytest.raises(LimitError, match="deeper"):
        compiled(chain(10_001))
