"""Reads CatBoost's .cbm files: a FlatBuffer for the model, then one for each table of counters."""

import json
import math
import re
import tempfile
from collections.abc import Iterator
from enum import IntEnum
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import UNSET, UnsetType

from bitmill.errors import FormatError, InputError, UnsupportedError
from bitmill.forest import drift
from bitmill.forest.counters import Counters
from bitmill.forest.formats.catboost_counters import (
    Places,
    counter_columns,
    join_columns,
    one_hot_column,
)
from bitmill.forest.formats.catboost_trees import Splits, other_tree, symmetric_trees
from bitmill.forest.formats.flatbuffer import Buffer, Table
from bitmill.forest.formats.trees import Array, Tree, damage_to, even_rounds, join
from bitmill.forest.spec import Features, Link, Output, Scaling, Spec, check_counts

MAGIC = b"CBM1"

_FORMAT = b"FlabuffersModel_v1"  # as CatBoost spells it
_COUNTER_TABLES = b"static_provider_v1"
_NAN_AS_TRUE = 2
_LINKS = {
    "Logloss": Link.SIGMOID,
    "CrossEntropy": Link.SIGMOID,
    "Focal": Link.SIGMOID,
    "MultiLogloss": Link.SIGMOID,
    "MultiCrossEntropy": Link.SIGMOID,
    "MultiClassOneVsAll": Link.SIGMOID,
    "MultiClass": Link.SOFTMAX,
    "Poisson": Link.EXP,
    "Tweedie": Link.EXP,
    "RMSEWithUncertainty": Link.MEAN_AND_VARIANCE,
}


class Field(IntEnum):
    """The fields of the table that CatBoost calls TModelTrees."""

    DIMENSION = 0
    SPLITS = 1
    TREE_SIZES = 2
    TREE_STARTS = 3
    CATEGORIES = 4
    FLOATS = 5
    ONE_HOTS = 6
    COUNTERS = 7
    LEAVES = 8
    LEAF_WEIGHTS = 9
    STEPS = 10
    LEAF_OF_NODE = 11
    TEXTS = 12
    ESTIMATED = 13
    SCALE = 14
    BIAS = 15
    BIASES = 16
    REPACKED_SPLITS = 17
    EMBEDDINGS = 18


def read_object(model: Any) -> Spec:
    if not hasattr(model, "is_fitted"):
        raise TypeError(f"source must be a model, not CatBoost's {type(model).__name__}")
    if not model.is_fitted():
        raise InputError("the model has not been fitted")
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(str(path := Path(folder, "model.cbm")))
        return read_cbm(path.read_bytes())


def read_cbm(data: bytes) -> Spec:
    file = _File(data)
    with damage_to("the model"):
        core = file.table()
        if (version := core.text(0)) != _FORMAT:
            raise UnsupportedError(f"CatBoost's format {version[:40]!r} is not supported")
        model, notes = core.table(1), {note.text(0): note.text(1) for note in core.tables(2)}
        _refuse_unsupported(model, core.texts(3))
        doubts = _doubts(model, notes)
    with drift.explaining(doubts), damage_to("the model"):
        tables = [file.table() for _ in range(file.size() if core.texts(3) else 0)]
        features, places = _features(model)
        splits, counters = _splits(model, tables, places, features.count)
        classes = json.loads(notes.get(b"class_params") or notes.get(b"multiclass_params", b"{}"))
        leaves, biases = _leaves(model, classes, features.count)
        trees = join(_trees(model, splits, leaves), np.float64, len(biases))
        output = Output(
            start=np.zeros(len(biases)),
            round_ends=even_rounds(len(trees.outputs), 1),
            link=_link(notes, classes, len(biases)),
            scaling=_scaling(model.number(Field.SCALE, "<f8", 1), biases),
        )
        return Spec("CatBoost", features, trees, output, doubts, counters)


class _File:
    def __init__(self, data: bytes) -> None:
        self._rest = memoryview(data)[len(MAGIC) :]

    def size(self) -> int:
        size = int.from_bytes(self._take(4), "little")
        return size if size < 2**32 - 1 else int.from_bytes(self._take(8), "little")

    def table(self) -> Table:
        return Buffer(self._take(self.size())).root()

    def _take(self, size: int) -> memoryview:
        if size > len(self._rest):
            raise FormatError("the model is damaged: the file is cut short")
        taken, self._rest = self._rest[:size], self._rest[size:]
        return taken


def _refuse_unsupported(model: Table, parts: list[bytes]) -> None:
    for field in (Field.TEXTS, Field.EMBEDDINGS, Field.ESTIMATED):
        if model.tables(field):
            kind = field.name.lower().removesuffix("s")
            raise UnsupportedError(f"CatBoost's {kind} features are not supported")
    if others := [part for part in parts if part != _COUNTER_TABLES]:
        raise UnsupportedError(f"CatBoost's model part {others[0][:40]!r} is not supported")


def _doubts(model: Table, notes: dict[bytes, bytes]) -> tuple[str, ...]:
    tag = re.search(rb"tags/v(\d{1,4})\.(\d{1,4})", notes.get(b"catboost_version_info", b""))
    of_release = drift.of_release("CatBoost", tuple(map(int, tag.groups()))) if tag else ()
    return of_release + drift.of_fields(f"number {n}" for n in model.fields_from(len(Field)))


def _features(model: Table) -> tuple[Features, Places]:
    places, names = Places({}, {}, set()), []
    for feature in model.tables(Field.FLOATS):
        place = places.floats[feature.number(1, "<i4", -1)] = feature.number(2, "<i4", -1)
        names.append((place, feature.text(4).decode()))
        if feature.number(0, "?") and feature.number(5, "u1") == _NAN_AS_TRUE:
            places.missing_above.add(place)
    for feature in model.tables(Field.CATEGORIES):
        place = places.categories[feature.number(0, "<i4", -1)] = feature.number(1, "<i4", -1)
        names.append((place, feature.text(2).decode()))

    by_place = dict(names)
    if len(by_place) < len(names) or min(by_place, default=0) < 0:
        raise FormatError("the model is damaged: its features' positions are not valid")
    check_counts(count := max(by_place, default=-1) + 1, 1)
    named = tuple(by_place.get(place) or str(place) for place in range(count))
    features = Features(
        count,
        names=named if any(by_place.values()) else None,
        rounds_to_float=True,
        rounds_integers=True,
        hashed=tuple(sorted(places.categories.values())),
    )
    return features, places


def _splits(
    model: Table, tables: list[Table], places: Places, feature_count: int
) -> tuple[Splits, Counters | UnsetType]:
    """CatBoost numbers the floats' borders, then the one-hot values, then the counters' borders."""
    floats, one_hots, counted = map(model.tables, (Field.FLOATS, Field.ONE_HOTS, Field.COUNTERS))
    hashes = [feature.vector(1, "<i4") for feature in one_hots]
    looked_up = [
        one_hot_column(places.categories[feature.number(0, "<i4", -1)], own)
        for feature, own in zip(one_hots, hashes, strict=True)
    ]
    looked_up += counter_columns(counted, tables, places)
    counters, numbers = join_columns(looked_up) if looked_up else (UNSET, np.zeros(0, int))

    operands = [
        *(feature.vector(3, "<f4") for feature in floats),
        *(np.arange(len(own)) for own in hashes),
        *(np.arange(len(feature.vector(1, "<f4"))) for feature in counted),
    ]
    sizes = list(map(len, operands))
    own_places = [feature.number(2, "<i4", -1) for feature in floats]
    columns = np.array([*own_places, *(feature_count + numbers)]).repeat(sizes)
    is_one_hot = np.repeat([False, True, False], [len(floats), len(one_hots), len(counted)])
    missing_left = ~np.isin(columns, list(places.missing_above))
    joined = np.concatenate(operands, dtype=np.float64)
    return Splits(columns, joined, is_one_hot.repeat(sizes), missing_left), counters


def _leaves(model: Table, classes: dict[str, Any], feature_count: int) -> tuple[Array, Array]:
    """The leaves' values by output, and the biases. A class that training lacked scores -inf."""
    check_counts(feature_count, width := model.number(Field.DIMENSION, "<i4"))
    leaves = model.vector(Field.LEAVES, "<f8").reshape(-1, width)
    biases = model.vector(Field.BIASES, "<f8")
    biases = np.zeros(width) + (biases if len(biases) else model.number(Field.BIAS, "<f8"))
    declared = classes.get("classes_count") or len(classes.get("class_names", ()))
    if width == 1 or declared <= width or len(classes["class_to_label"]) != width:
        return leaves, biases
    check_counts(feature_count, declared)
    outputs = np.array(classes["class_to_label"], np.intp)
    all_leaves, all_biases = np.zeros((len(leaves), declared)), np.full(declared, -np.inf)
    all_leaves[:, outputs], all_biases[outputs] = leaves, biases
    return all_leaves, all_biases


def _scaling(factor: float, biases: Array) -> Scaling | UnsetType:
    if not math.isfinite(factor):
        raise FormatError(f"the model is damaged: its scale is {factor}")
    if biases.any():
        return Scaling(factor, biases)
    return UNSET if factor == 1 else Scaling(factor, np.full_like(biases, -0.0))  # adds nothing


def _trees(model: Table, splits: Splits, leaves: Array) -> Iterator[Tree]:
    numbers, sizes = model.vector(Field.SPLITS, "<u4"), model.vector(Field.TREE_SIZES, "<u4")
    starts = model.vector(Field.TREE_STARTS, "<u4")
    if sizes.sum() != len(numbers) or not np.array_equal(starts, sizes.cumsum() - sizes):
        raise FormatError("the model is damaged: its splits do not fit its trees")
    spans = list(map(slice, starts.tolist(), (starts + sizes).tolist()))
    steps = model.vector(Field.STEPS, "<u4").view("<u2").reshape(-1, 2)
    if not len(steps):
        return symmetric_trees(splits, [numbers[span] for span in spans], leaves)
    ends = model.vector(Field.LEAF_OF_NODE, "<u4").astype(int) // model.number(
        Field.DIMENSION, "<i4"
    )
    return (other_tree(splits, numbers[span], steps[span], ends[span], leaves) for span in spans)


def _link(notes: dict[bytes, bytes], classes: dict[str, Any], width: int) -> Link:
    """A sum of models keeps only its `loss_function`, and a custom loss only its classes."""
    parameters = json.loads(notes.get(b"params", b"{}"))
    loss = json.loads(notes.get(b"loss_function", b"{}")) or parameters.get("loss_function", {})
    name = loss.get("type", "")
    if name in _LINKS:
        return _LINKS[name]
    if classes and (not name or name.startswith("Python")):
        return Link.SIGMOID if width == 1 else Link.SOFTMAX
    return Link.IDENTITY
