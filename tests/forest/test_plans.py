"""Planned requests give the same values and errors as those that are read column by column."""

import datetime
import gc
import itertools
import random
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from bitmill import InputError
from bitmill.forest.inputs import Arranger
from bitmill.forest.spec import Features, Labels

NAMES = ("a", "word", "b", "id", "c d")
WORDS, IDS = Labels(("x", "y", "é"), 1), Labels((7, 1, 2**62 + 1), 3)
RULES = {
    "numbers": {},
    "labels": {"labels": (WORDS, IDS), "labels_in_order": True},
    "strict": {"labels": (WORDS, IDS), "refuses_new_labels": True},
    "in matrices": {"labels": (IDS,), "labels_in_matrices": True, "reads_categories_as_values": 1},
    "rivals": {"labels": (WORDS, Labels(IDS.values, 3, rivals=(2,))), "labels_in_order": True},
    "unplaced": {"labels": (Labels(IDS.values, None, rivals=(2, 3)),), "labels_in_order": True},
    "coded": {"coded": (3,)},
    "hashed": {"hashed": (1, 3)},
}
LIBRARIES = {
    "Table": lambda table: table,
    "chunks": lambda table: pa.concat_tables([table[:1], table[1:]]),
    "RecordBatch": lambda table: table.to_batches()[0],
    "Polars": pl.from_arrow,
    "pandas": lambda table: table.to_pandas(),
    "pandas in pieces": lambda table: table.to_pandas(split_blocks=True),
    "nullable pandas": lambda table: table.to_pandas(types_mapper=NULLABLE.get),
    "pandas on Arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
}
NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}


def with_nulls(arrays):
    """Each has three rows, and starts in the middle of its buffers."""
    whole = [pa.concat_arrays([array[:1], array])[1:] for array in arrays]
    return whole + [array.take([0, None, 2]) for array in whole]


def extremes(dtype):
    limits = np.iinfo(dtype)
    return pa.array(np.array([limits.max, limits.min, limits.max // 3], dtype))


def among(labels, *others):
    return pa.DictionaryArray.from_arrays([0, 1, 2], [*labels, *others])


NUMBERS = with_nulls(
    [
        *map(extremes, "bBhHiIqQ"),
        pa.array([0.1, -0.0, np.nan], pa.float32()),
        pa.array([0.1, np.inf, 1e300]),
        pa.array([True, False, True]),
    ]
)
TEXTS = with_nulls(
    [
        pa.array(["y", "é", "x"]),
        pa.array(["y", "new", ""], pa.large_string()),
        among(["é", "y", "x"], "unused"),
        among(["y", "x", "new"], *map(str, range(300))),
    ]
)
KEYS = with_nulls([pa.array([1, 7, 2**62 + 1]), pa.array([1.0, 7.0, 0.5]), among([7, 1, 2**62])])
ODD = with_nulls(
    [
        pa.array([datetime.date(2020, 1, day) for day in (1, 2, 3)]),
        pa.array([1, 7, 3], pa.timestamp("ns")),
        pa.array([Decimal(1), Decimal("0.1"), Decimal(7)]),
        pa.array(np.array([1, 7, 0.1], np.float16)),
        pa.array([b"x", b"y", b""]),
        pa.array([[1], [2, 3], []]),
        pa.nulls(3),
    ]
)
VALUES = [0.1, 7, True, None, np.nan, np.float32(0.1), np.int8(1), 2**62 + 1]
ODD_VALUES = ["x", "new", np.str_("y"), pd.NA, 2**1023, 2**2000, [1], Decimal(7), np.float32("nan")]


def arranger_for(rules, names=NAMES):
    return Arranger(Features(len(NAMES), names, "f", **RULES[rules]))


def outcome(arrange, context, X):
    """The bits that the scorer would see, or the error; and the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            matrix, places, shared = arrange(context, X)
        except (InputError, TypeError) as error:
            return type(error), str(error)
    if shared is not None:
        matrix = np.hstack([matrix, np.tile(shared, (len(matrix), 1))])
    values = matrix[:, slice(None) if places is None else places].astype(float)
    return np.where(np.isnan(values), np.nan, values).tobytes(), [str(w.message) for w in caught]


def compare(arranger, context, X):
    """Return whether a plan was used."""
    expected = outcome(arranger.column_by_column, context, X)
    assert outcome(arranger.candidates, context, X) == expected, (context, X)
    return arranger._plans.rows(context, X) is not None


@pytest.mark.parametrize("library", LIBRARIES)
def test_each_pair_of_numeric_types(library):
    arranger = Arranger(Features(2, ("a", "b")))
    pairs = list(itertools.combinations_with_replacement(NUMBERS, 2))
    frames = [LIBRARIES[library](pa.table(list(pair), names=["b", "a"])) for pair in pairs]
    assert sum(compare(arranger, {}, frame) for frame in frames) > 0.7 * len(frames)


def test_arrow_columns_of_other_types_under_the_same_names():
    arranger = Arranger(Features(2, ("a", "b")))
    for odd, other in itertools.product(ODD + TEXTS + KEYS, [NUMBERS[0], NUMBERS[8], ODD[3]]):
        arranger.rows(pa.table({"a": [1.0], "b": [2.0]}))
        assert compare(arranger, {}, pa.table({"a": [1.0], "b": [2.0]}))
        compare(arranger, {}, pa.table({"a": odd, "b": other}))


def random_request(rng, rules):
    has_words = rules in ("labels", "strict", "rivals", "hashed")
    usual = {"word": TEXTS if has_words else NUMBERS, "id": KEYS}
    anything = NUMBERS + TEXTS + KEYS + ODD
    context, columns = {}, {}
    for name in rng.sample(NAMES, len(NAMES)):
        is_odd = rng.random() < 0.06
        if rng.random() < 0.2:
            values = ["x", "é", "new", None] if name == "word" and has_words else VALUES
            key = name if rng.random() < 0.8 else NAMES.index(name)
            context[key] = rng.choice(VALUES + ODD_VALUES if is_odd else values)
        elif rng.random() < 0.98:
            columns[name] = rng.choice(anything if is_odd else usual.get(name, NUMBERS))
    extras = {f"extra {index}": rng.choice(anything) for index in range(rng.choice([1, 1, 2, 18]))}
    return context, pa.table(rng.choice([columns | extras, extras | columns]))


@pytest.mark.parametrize("count", [60, pytest.param(300, marks=pytest.mark.slow)])
@pytest.mark.parametrize("rules", RULES)
def test_random_requests(rules, count):
    rng, arranger, planned = random.Random(rules), arranger_for(rules), set()
    for _ in range(count):
        context, table = random_request(rng, rules)
        library = rng.choice(list(LIBRARIES))
        if compare(arranger, context, LIBRARIES[library](table)):
            planned.add(library)
        matrix = np.full((2, len(NAMES) - len(context)), 7, rng.choice("fd"))
        if compare(arranger, context, matrix):
            planned.add("matrix")
    assert bool(planned) == (rules != "unplaced")
    assert len(arranger._plans._plans) <= 64


def usual_table():
    columns = [NUMBERS[9], TEXTS[6], NUMBERS[10], KEYS[0], NUMBERS[17], ODD[0]]
    return pa.table(columns, names=[*NAMES, "day"]).select([5, 3, 1, 0, 4, 2])


@pytest.mark.parametrize("library", list(LIBRARIES)[:-1])
def test_usual_requests_are_planned_and_their_frames_are_not_kept(library):
    arranger, convert = arranger_for("labels"), LIBRARIES[library]
    frame = convert(usual_table())
    assert compare(arranger, {}, frame)
    assert compare(arranger, {"word": "y", 0: 1}, convert(usual_table().drop(["word", "a"])))
    assert compare(arranger, {"word": "new", "id": 7, "a": None}, np.ones((2, 2)))
    compare(arranger, {}, frame[:0])
    if not isinstance(frame, pa.Table | pa.RecordBatch):
        reference = weakref.ref(frame)
        del frame
        gc.collect(1)
        assert reference() is None


def test_a_pandas_frame_that_changes():
    arranger = arranger_for("numbers")
    frame = pd.DataFrame(np.arange(10.0).reshape(2, 5), columns=NAMES)
    names = np.array([*NAMES, "extra"], object)

    def rename_in_place():
        names[:2] = names[1], names[0]

    for change in [
        lambda: None,
        lambda: frame.replace(1.0, -1.0, inplace=True),
        lambda: frame.__setitem__("b", [3, 4]),
        lambda: frame.insert(0, "extra", 0.5),
        lambda: frame.__setitem__("a", frame.pop("a")),
        lambda: setattr(frame, "columns", pd.Index(names, object, copy=False)),
        rename_in_place,
        frame._consolidate_inplace,
    ]:
        change()
        assert compare(arranger, {}, frame)
    frame["b"] = pd.to_datetime([1, 2])
    assert not compare(arranger, {}, frame)


def test_a_polars_frame_that_changes():
    arranger = arranger_for("numbers")
    frame = pl.DataFrame(np.arange(12.0).reshape(2, 6), [*NAMES, "extra"])
    assert compare(arranger, {}, frame)
    assert frame.width == 6
    frame.columns = frame.columns[::-1]
    assert compare(arranger, {}, frame)
    frame.replace_column(2, frame.to_series(2).cast(pl.Date))
    assert not compare(arranger, {}, frame)


def test_names_and_keys_that_are_equal_and_yet_differ():
    arranger = Arranger(Features(2, ("0", "1")))
    for names in ([0, 1], [0.0, 1.0], [False, True], [1, 0], ["1", "0"], ["0", "0"]):
        compare(arranger, {}, pd.DataFrame([[1.0, 2.0]], columns=names))
    assert compare(arranger, {1: 5.0}, np.ones((1, 1)))
    assert not compare(arranger, {1.0: 5.0}, np.ones((1, 1)))


@pytest.mark.parametrize("library", ["Table", "Polars", "pandas"])
def test_a_model_without_names(library):
    arranger = arranger_for("numbers", names=None)
    for names in (NAMES, ["f4", "f1", "f2", "f3", "f0"]):
        assert compare(arranger, {}, LIBRARIES[library](pa.table(NUMBERS[5:10], names=names)))


def test_names_that_polars_takes_for_patterns():
    frame = pl.DataFrame(np.arange(20.0)[None], ["^c.*$", "*", *(f"c{i}" for i in range(18))])
    compare(Arranger(Features(2, ("*", "^c.*$"))), {}, frame)


def test_threads_with_more_layouts_than_are_remembered():
    arranger = arranger_for("numbers")
    row = dict(zip(NAMES, np.arange(5.0)[:, None], strict=True))
    tables = [pa.table(row).select(order) for order in itertools.permutations(range(5))]

    def arranged(table):
        matrix, places, _ = arranger.rows(table)
        return tuple(matrix[0, places])

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(arranged, tables * 3)) == {(0, 1, 2, 3, 4)}
