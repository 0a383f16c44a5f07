"""Reads LightGBM's text format into a Spec that predicts as its Booster does."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import replace

from bitmill.errors import FormatError, InputError, UnsupportedError
from bitmill.forest import drift
from bitmill.forest.formats.lightgbm_labels import read_labels
from bitmill.forest.formats.trees import Array, Tree, damage_to, even_rounds, join, set_bits
from bitmill.forest.spec import Average, Features, LinearLeaves, Link, Output, Spec, check_counts

ZERO = float(np.float32(1e-35))  # magnitudes up to this are read as 0

_CATEGORICAL, _DEFAULT_LEFT = 1, 2  # bits of a decision type; the next two say what is missing
_NOTHING_MISSING, _ZERO_MISSING = 0, 1
_LAST_DECISION_TYPE = 0b1011

_LINKS = {
    **dict.fromkeys(
        ["regression", "regression_l1", "huber", "fair", "quantile", "mape"], Link.IDENTITY
    ),
    **dict.fromkeys(["lambdarank", "rank_xendcg", "custom"], Link.IDENTITY),
    **dict.fromkeys(["binary", "multiclassova", "cross_entropy", "xentropy"], Link.SIGMOID),
    **dict.fromkeys(["poisson", "gamma", "tweedie"], Link.EXP),
    "multiclass": Link.SOFTMAX,
    **dict.fromkeys(["cross_entropy_lambda", "xentlambda"], Link.SOFTPLUS),
}

_END = "\nend of trees"
_FORMAT_VERSIONS = ("v2", "v3", "v4")
_HEADER_FIELDS = (
    "tree version num_class num_tree_per_iteration label_index max_feature_idx objective "
    "average_output feature_names monotone_constraints feature_infos tree_sizes"
)
_TREE_FIELDS = (
    "num_leaves num_cat split_feature split_gain threshold decision_type left_child right_child "
    "leaf_value leaf_weight leaf_count internal_value internal_weight internal_count "
    "cat_boundaries cat_threshold is_linear shrinkage "
    "leaf_const num_features leaf_features leaf_coeff"
)

Fields = dict[str, str]


def read_object(model: Any) -> Spec:
    booster = getattr(model, "_Booster", model)
    if not hasattr(booster, "model_to_string"):
        raise InputError("it is not a fitted model")
    if getattr(model, "_other_params", {}).get("pred_early_stop"):
        raise UnsupportedError("pred_early_stop is not supported")
    spec = read_text(booster.model_to_string(num_iteration=-1).encode())
    best = min(booster.best_iteration, len(spec.output.round_ends))
    return replace(
        spec,
        output=replace(spec.output, best_iteration=best if best > 0 else None),
        doubts=drift.of_release("LightGBM", drift.imported_release("lightgbm")) + spec.doubts,
    )


def read_text(data: bytes) -> Spec:
    with damage_to("the model"):
        text = data.decode()
        text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
        body, trailer = _split_after_trees(text)
        head, *blocks = body.split("\nTree=")
        header = _fields(head)
        if len(header.get("tree_sizes", "").split()) not in (0, len(blocks)):
            raise FormatError("the model is damaged: it lacks some of the trees that it lists")

        count, outputs = int(header["max_feature_idx"]) + 1, int(header["num_tree_per_iteration"])
        check_counts(count, outputs)
        names = tuple(filter(None, header["feature_names"].split(" ")))
        has_stand_ins = all(name == f"Column_{n}" for n, name in enumerate(names))
        features = Features(
            count,
            None if has_stand_ins else names,
            stand_in="Column_",
            rounds_integers=True,
            missing_range=(-ZERO, ZERO),
            least_category=float(np.nextafter(-1, 0)),
            labels=read_labels(header.get("feature_infos", "").split(), trailer),
            labels_in_order=True,
        )
        output, doubts = _output(header, len(blocks), outputs, is_oldest=_END not in text)
        # A block begins with the rest of the line "Tree=N".
        tree_fields = [_fields(block.partition("\n")[2]) for block in blocks]
        trees = (_tree(fields, n, n % outputs) for n, fields in enumerate(tree_fields))
        novelties = _doubts(header, tree_fields, trailer)
        with drift.explaining(novelties):
            joined = join(trees, np.float64)
            if any(map(_is_linear, tree_fields)):
                joined = replace(joined, linear=_linear_leaves(tree_fields, count))
            return Spec("LightGBM", features, joined, output, novelties + doubts)


def _split_after_trees(text: str) -> tuple[str, str]:
    """Split the text where the trees end.

    Up to LightGBM 2.1 there is no line that says so, and the feature importances follow at once.
    """
    body, end, trailer = text.partition(_END)
    if not end and _fields(text.partition("\nTree=")[0]).get("version") == "v2":
        body, end, trailer = text.partition("\nfeature importances:")
    if not end and "\nfeature importances:" in text and "\nversion=" not in text:
        raise UnsupportedError("the model is older than LightGBM 2.0.12, and is not supported")
    if not end or ("\nparameters:" in trailer and "\nend of parameters" not in trailer):
        raise FormatError("the model is truncated; copy it again")
    return body, trailer


def _output(
    header: Fields, tree_count: int, outputs: int, *, is_oldest: bool
) -> tuple[Output, tuple[str, ...]]:
    """Return how the sums become scores, and any doubts about that.

    Up to LightGBM 2.2.2, a random forest applied its link to each leaf during training.
    """
    link, slope = _link(header.get("objective", "custom"))
    output = Output(np.zeros(outputs), even_rounds(tree_count, outputs), link, slope)
    if "average_output" not in header:
        return output, ()
    output = replace(output, average=Average.UNLESS_RAW)
    if is_oldest:
        return replace(output, link=Link.IDENTITY), ()
    if link is not Link.IDENTITY and header.get("version") == "v2":
        return output, ("it is a random forest of LightGBM 2.2, and is read as 2.2.3 reads it",)
    return output, ()


def _doubts(header: Fields, trees: list[Fields], trailer: str) -> tuple[str, ...]:
    """List what is unfamiliar. A file gives its format's version, but not LightGBM's release."""
    doubts = drift.of_fields(_unknown_fields(header, trees, trailer))
    if (version := header.get("version", "v4").strip()) in _FORMAT_VERSIONS:
        return doubts
    newest = _FORMAT_VERSIONS[-1]
    return (f"its format is {version!r:.20}, and bitmill is tested up to {newest!r}", *doubts)


def _unknown_fields(header: Fields, trees: list[Fields], trailer: str) -> Iterator[str]:
    """The parameters are not checked, since LightGBM predicts without them."""
    yield from header.keys() - {"", *_HEADER_FIELDS.split()}
    yield from set().union(*trees) - {"", *_TREE_FIELDS.split()}
    for option in header.get("objective", "").split()[1:]:
        if option.partition(":")[0] not in ("num_class", "sigmoid", "sqrt"):
            yield option
    sections = re.findall(r"(?m)^(\w+):(?!.*=\d+$)", trailer)  # skips features' importances
    yield from set(sections) - {"feature_importances", "parameters", "parser", "pandas_categorical"}


def _fields(block: str) -> Fields:
    return {
        key.strip(): value for key, _, value in (line.partition("=") for line in block.split("\n"))
    }


def _link(objective: str) -> tuple[Link, float]:
    name, *options = objective.split()
    if name not in _LINKS:
        raise UnsupportedError(f"the objective {name!r} is not supported")
    slopes = [option.partition(":")[2] for option in options if option.startswith("sigmoid:")]
    is_squared = "sqrt" in options and _LINKS[name] is Link.IDENTITY and name != "huber"
    return Link.SIGNED_SQUARE if is_squared else _LINKS[name], float(slopes[0]) if slopes else 1.0


def _array(fields: Fields, number: int, name: str, size: int, dtype: type = np.int64) -> Array:
    found: Array = np.fromstring(fields[name].strip() if size else "", dtype, sep=" ")
    if len(found) != size:
        raise FormatError(f"tree {number} is damaged: {name} has {len(found)} values, not {size}")
    return found


def _is_linear(fields: Fields) -> bool:
    return int(fields.get("is_linear", 0)) != 0


def _linear_leaves(trees: list[Fields], feature_count: int) -> LinearLeaves:
    parts = (_terms(fields, number, feature_count) for number, fields in enumerate(trees))
    constants, sizes, features, weights = map(np.concatenate, zip(*parts, strict=True))
    starts = np.concatenate([[0], sizes.cumsum()]).astype(np.uint32)
    return LinearLeaves(constants, starts, features.astype(np.uint32), weights, ZERO)


def _terms(fields: Fields, number: int, feature_count: int) -> tuple[Array, Array, Array, Array]:
    """Read each leaf's constant and number of terms, and each term's feature and weight."""
    array = partial(_array, fields, number)
    with damage_to(f"tree {number}"):
        count, is_linear = int(fields["num_leaves"]), _is_linear(fields)
        constants = array("leaf_const" if is_linear else "leaf_value", count, np.float64)
        sizes = array("num_features", count) if is_linear else np.zeros(count, np.int64)
        features = array("leaf_features", total := sum(sizes.tolist()))
        if sizes.min() < 0 or ((features < 0) | (features >= feature_count)).any():
            raise ValueError("a feature of a leaf is out of range")
        return constants, sizes, features, array("leaf_coeff", total, np.float64)


def _tree(fields: Fields, number: int, output: int) -> Tree:
    """Read one tree. Its splits are numbered first, and then its leaves."""
    array = partial(_array, fields, number)

    def of_splits(values: Array) -> Array:
        return np.concatenate([values, np.zeros(count + 1, values.dtype)])

    def children(name: str) -> Array:
        found = array(name, count)
        return of_splits(np.where(found < 0, count + ~found, np.where(found < count, found, -1)))

    with damage_to(f"tree {number}"):
        count, set_count = int(fields["num_leaves"]) - 1, int(fields["num_cat"])
        values = array("leaf_value", count + 1, np.float64)
        kinds, thresholds = array("decision_type", count), array("threshold", count, np.float64)
        if (kinds > _LAST_DECISION_TYPE).any():
            raise UnsupportedError(f"the decision type {kinds.max()} is not supported")
        is_categorical, missing = kinds & _CATEGORICAL != 0, kinds >> 2 & 3
        ends = array("cat_boundaries", set_count and set_count + 1)[1:]
        if thresholds[is_categorical].tolist() != list(range(len(ends))):
            raise FormatError(f"tree {number} is damaged: its category sets are out of order")
        set_sizes, members = set_bits(array("cat_threshold", ends[-1] if set_count else 0), ends)

        missing_left = np.where(missing == _NOTHING_MISSING, thresholds >= 0, kinds & _DEFAULT_LEFT)
        around_zero = np.where(thresholds >= 0, ZERO, np.nextafter(-ZERO, -1))
        return Tree(
            is_leaf=np.arange(2 * count + 1) >= count,
            features=of_splits(array("split_feature", count)),
            thresholds=of_splits(np.where(np.abs(thresholds) <= ZERO, around_zero, thresholds)),
            lefts=children("left_child"),
            rights=children("right_child"),
            values=values,
            missing_left=of_splits((missing_left != 0) & ~is_categorical),
            is_categorical=of_splits(is_categorical),
            set_sizes=set_sizes,
            members=members,
            has_missing_range=of_splits((missing == _ZERO_MISSING) & ~is_categorical),
            output=output,
        )
