"""Reads XGBoost's JSON and UBJSON into a Spec that predicts as its Booster does."""

import json
import math
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from msgspec import convert
from msgspec.structs import replace

from bitmill import _native
from bitmill.errors import FormatError, InputError, UnsupportedError
from bitmill.forest import drift
from bitmill.forest.formats import ubjson
from bitmill.forest.formats.trees import Array, Tree, damage_to, even_rounds, join, just_below
from bitmill.forest.formats.xgboost_fields import unknown_fields
from bitmill.forest.spec import Features, Label, Labels, Link, Output, Spec, check_counts

_LEAST_PROBABILITY = np.float32(1e-6)
_LEAST_GAP = np.float32(1e-6)  # between two expectiles
_UNLINKED = (
    "reg:squarederror reg:linear reg:squaredlogerror reg:pseudohubererror reg:absoluteerror "
    "reg:quantileerror reg:normal binary:logitraw rank:ndcg rank:map rank:pairwise"
)
_LOGARITHMIC = "count:poisson reg:gamma reg:tweedie survival:cox survival:aft"
_LINKS = {
    **dict.fromkeys(_UNLINKED.split(), Link.IDENTITY),
    **dict.fromkeys(_LOGARITHMIC.split(), Link.EXP),
    **dict.fromkeys(["binary:logistic", "reg:logistic"], Link.CAPPED_SIGMOID),
    **dict.fromkeys(["multi:softprob", "multi:softmax"], Link.SOFTMAX),
    "binary:hinge": Link.STEP,
    "reg:expectileerror": Link.SOFTPLUS_GAPS,
    "reg:squaredlog1perror": Link.EXP_MINUS_ONE,
}
_UNSIGNED_TYPES = {12: np.uint16, 14: np.uint32}  # by the "type" of numeric labels

Json = dict[str, Any]


def read_json(data: bytes) -> Spec:
    """Use the standard library's parser, which accepts the NaN and Infinity that XGBoost writes."""
    with damage_to("the model"):
        try:
            return _read(json.loads(data))
        except json.JSONDecodeError as error:
            raise FormatError(f"the model's JSON is truncated or damaged: {error}") from None


def read_ubjson(data: bytes) -> Spec:
    with damage_to("the model"):
        return _read(ubjson.decode(data))


def read_object(model: Any) -> Spec:
    """Unlike a Booster, an estimator stops at its best iteration and has a missing value."""
    booster = getattr(model, "_Booster", model)
    if not hasattr(booster, "save_raw"):
        raise InputError("it is not a fitted model")
    file = ubjson.decode(bytes(booster.save_raw("ubj")))
    if booster is model:
        return _read(file)
    spec = _read(file, missing=math.nan if model.missing is None else model.missing, in_place=True)
    best = booster.attr("best_iteration")
    return replace(spec, output=replace(spec.output, best_iteration=best and int(best) + 1))


def _read(file: Json, *, missing: float = math.nan, in_place: bool = False) -> Spec:
    file = file.get("Model", file)  # a Booster's whole state also has its "Config"
    if "learner" not in file:
        raise FormatError("this is not an XGBoost model, as it holds no learner")
    release = tuple(map(int, file.get("version", ())))
    doubts = drift.of_release("XGBoost", release) + drift.of_fields(unknown_fields(file))
    with drift.explaining(doubts), damage_to("the model"):
        spec = _read_learner(file["learner"], release, missing, in_place=in_place)
    return replace(spec, doubts=doubts + spec.doubts)


def _read_learner(learner: Json, release: drift.Release, missing: float, *, in_place: bool) -> Spec:
    booster, shape = learner["gradient_booster"], learner["learner_model_param"]
    if booster["name"] not in ("gbtree", "dart"):
        raise UnsupportedError(f"the booster {booster['name']!r} is not supported")
    link = _link(learner["objective"]["name"], release)
    model = booster.get("gbtree", booster)["model"]
    count = int(shape["num_feature"])
    outputs = max(int(shape["num_class"]), int(shape.get("num_target", 1)))
    check_counts(count, outputs)

    base = np.array(shape["base_score"].strip("[]").split(","), np.float32)
    start = _margins(np.broadcast_to(base, outputs), link, release)
    widths = {max(int(t["tree_param"].get("size_leaf_vector", 1)), 1) for t in model["trees"]}
    if len(widths) > 1:
        raise UnsupportedError(
            "a mix of trees with vector leaves and with scalar ones is not supported"
        )
    width = max(widths, default=1)
    trees = list(_trees(model, width, has_missing_range=not math.isnan(missing)))
    # The weights of dropout lie beside the model until 3.3, and inside it from 3.4 on.
    if (weights := booster.get("weight_drop", model.get("weight_drop"))) is not None:
        for tree, weight in zip(trees, np.asarray(weights, np.float32), strict=True):
            if in_place and release < (3, 3):  # each leaf is added to the base and taken off again
                tree.values[:] = tree.values + start[tree.output] - start[tree.output]
            tree.values[:] *= weight

    if "iteration_indptr" in model:
        round_ends = np.asarray(model["iteration_indptr"][1:], np.uint32)
    else:
        parallel = int(model["gbtree_model_param"].get("num_parallel_tree", 1))
        round_ends = even_rounds(len(trees), parallel * outputs // width)
    if [0, *round_ends][-1] != len(trees):
        raise FormatError("the model is damaged: its trees are not the ones that it lists")
    labels = tuple(_labels(model.get("cats", {}).get("enc", [])))
    features = Features(
        count,
        convert(learner.get("feature_names", ()), tuple[str, ...]) or None,
        stand_in="f",
        rounds_to_float=True,
        missing_range=(float(np.float32(missing)),) * 2,
        labels=labels,
        refuses_new_labels=True,
        coded=() if labels else _categorical_features(learner, trees),
    )
    output = Output(start, round_ends, link, recorded_best=_best(learner, len(round_ends)))
    doubts: tuple[str, ...] = ()
    if _has_changed_meaning(learner["objective"]["name"], trees, release):
        doubts = ("it is read as XGBoost reads it today, and not as the release that wrote it",)
    return Spec("XGBoost", features, join(trees, np.float32, width), output, doubts)


def _has_changed_meaning(objective: str, trees: list[Tree], release: drift.Release) -> bool:
    """Early releases took the logit of this base score, and had other rules for categories."""
    if objective == "binary:logitraw" and release < (1, 4):
        return True
    return release < (1, 7) and any(len(tree.set_sizes) for tree in trees)


def _categorical_features(learner: Json, trees: list[Tree]) -> tuple[int, ...]:
    """Find the categorical features from their types, which are optional, and from the splits."""
    features = {at for at, kind in enumerate(learner.get("feature_types", ())) if kind == "c"}
    for tree in trees:
        features.update(tree.features[tree.is_categorical & ~tree.is_leaf].tolist())
    return tuple(sorted(features))


def _best(learner: Json, round_count: int) -> int | None:
    """The number of rounds up to the best one, which XGBoost counts from 0."""
    index = str(learner.get("attributes", {}).get("best_iteration"))
    return int(index) + 1 if index.isdecimal() and int(index) < round_count else None


def _link(objective: str, release: drift.Release) -> Link:
    if objective not in _LINKS:
        raise UnsupportedError(f"the objective {objective!r} is not supported")
    if objective == "reg:quantileerror" and release >= (3, 4):
        return Link.SORTED
    return _LINKS[objective]


def _margins(base: Array, link: Link, release: drift.Release) -> Array:
    """The raw scores that the link turns into the base scores."""
    if link is Link.CAPPED_SIGMOID:
        if release >= (3, 2):
            base = base.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
        return -_each(_native.logf, 1 / base - 1)
    if link is Link.EXP:
        return _each(_native.logf, base)
    if link is Link.EXP_MINUS_ONE:
        return _each(_native.log1pf, base)
    if link is Link.SOFTPLUS_GAPS:
        gaps = np.maximum(np.diff(base) - _LEAST_GAP, _LEAST_GAP)
        return np.concatenate([base[:1], gaps + _each(_native.logf, -_each(_native.expm1f, -gaps))])
    return base.copy()


def _each(function: Callable[[float], float], values: Array) -> Array:
    """Call one of the C library's float32 functions, whose last bit often differs from NumPy's."""
    return np.fromiter(map(function, values.tolist()), np.float32, len(values))


def _trees(model: Json, width: int, *, has_missing_range: bool) -> Iterator[Tree]:
    for number, (fields, output) in enumerate(zip(model["trees"], model["tree_info"], strict=True)):
        with damage_to(f"tree {number}"):
            tree = _tree(fields, width)
        yield tree._replace(output=int(output), has_missing_range=has_missing_range)


def _tree(fields: Json, width: int) -> Tree:
    def array(name: str, dtype: type = np.int64) -> Array:
        found: Array = np.asarray(fields.get(name, ()) if "categ" in name else fields[name], dtype)
        return found.ravel()

    lefts, rights = array("left_children"), array("right_children")
    conditions, is_leaf = array("split_conditions", np.float32), lefts == -1
    if width == 1:
        values = conditions[is_leaf]
    elif "leaf_weights" in fields:
        values = array("leaf_weights", np.float32).reshape(-1, width)[rights[is_leaf]]
    else:
        values = array("base_weights", np.float32).reshape(-1, width)[is_leaf]

    # A split that training has pruned to a leaf keeps its set.
    nodes, sizes = array("categories_nodes"), array("categories_sizes")
    in_order = (np.diff(nodes, prepend=-1) > 0).all()
    if not (in_order and np.array_equal(array("categories_segments"), sizes.cumsum() - sizes)):
        raise ValueError("its category sets are out of order")
    if sizes.sum() != len(array("categories")) or sizes.max(initial=0) > sizes.sum():
        raise ValueError("its categories are not the ones that it lists")
    is_categorical = np.zeros(len(lefts), bool)
    is_categorical[nodes] = True
    return Tree(
        is_leaf,
        array("split_indices"),
        just_below(conditions),
        lefts,
        rights,
        values,
        missing_left=array("default_left", np.bool_),
        is_categorical=is_categorical,
        set_sizes=sizes[~is_leaf[nodes]],
        members=array("categories")[~is_leaf[nodes].repeat(sizes)],
        is_mirrored=is_categorical,
    )


def _labels(columns: list[Json]) -> Iterator[Labels]:
    for feature, column in enumerate(columns):
        if "offsets" not in column:
            # UBJSON has no wide unsigned integers, and stores their bits as signed ones.
            numbers = np.asarray(column["values"])
            numbers = numbers.astype(_UNSIGNED_TYPES.get(column.get("type", 0), numbers.dtype))
            yield Labels(convert(numbers.tolist(), tuple[Label, ...]), feature)
        elif spans := list(pairwise(map(int, column["offsets"]))):
            is_sound = "utf8_bytes" in column  # from XGBoost 3.5 on
            data = np.asarray(column["utf8_bytes" if is_sound else "values"]).astype("u1").tobytes()
            if is_sound:
                yield Labels(tuple(data[first:last].decode() for first, last in spans), feature)
            else:
                yield _string_labels(data, spans, feature)


def _string_labels(data: bytes, spans: list[tuple[int, int]], feature: int) -> Labels:
    """Read the string labels of XGBoost up to 3.4.

    For pandas columns it used character counts as byte offsets, which garbles all but ASCII.
    """
    stored = [data[first:last] for first, last in spans]
    try:
        words = tuple(word.decode() for word in stored)
    except UnicodeDecodeError:
        text = data.decode(errors="ignore")
        words = tuple(text[first:last] for first, last in spans if last <= len(text))
    return Labels(
        words, feature, () if data.isascii() else tuple(w.decode("latin-1") for w in stored)
    )
