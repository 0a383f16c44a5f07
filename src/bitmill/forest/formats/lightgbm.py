"""Reads LightGBM's text, as its Booster predicts from it."""

import json
import re
from collections.abc import Callable
from typing import Any

import numpy as np
from msgspec import convert
from msgspec.structs import replace

from bitmill.errors import FormatError, InputError, UnsupportedError
from bitmill.forest.formats.trees import Array, Tree, damage_to, even_rounds, join, set_bits
from bitmill.forest.spec import Average, Features, Label, Labels, Link, Output, Spec, check_counts

ZERO = float(np.float32(1e-35))  # magnitudes up to this are read as 0

_CATEGORICAL, _DEFAULT_LEFT = 1, 2  # bits of a decision type; the next two say what is missing
_NOTHING_MISSING, _ZERO_MISSING = 0, 1

_LINKS = {
    **dict.fromkeys(
        ["regression", "regression_l1", "huber", "fair", "quantile", "mape"], Link.IDENTITY
    ),
    **dict.fromkeys(["lambdarank", "rank_xendcg", "custom"], Link.IDENTITY),
    **dict.fromkeys(["binary", "multiclassova", "cross_entropy"], Link.SIGMOID),
    **dict.fromkeys(["poisson", "gamma", "tweedie"], Link.EXP),
    "multiclass": Link.SOFTMAX,
    "cross_entropy_lambda": Link.SOFTPLUS,
}

Fields = dict[str, str]


def read_object(model: Any) -> Spec:
    booster = getattr(model, "_Booster", model)
    if not hasattr(booster, "model_to_string"):
        raise InputError("it is no fitted model")
    if getattr(model, "_other_params", {}).get("pred_early_stop"):
        raise UnsupportedError("pred_early_stop is not supported")
    spec = read_text(booster.model_to_string(num_iteration=-1).encode())
    best = min(booster.best_iteration, len(spec.output.round_ends))
    return replace(spec, output=replace(spec.output, best_iteration=best if best > 0 else None))


def read_text(data: bytes) -> Spec:
    with damage_to("the model"):
        text = data.decode()
        text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
        body, end, trailer = text.partition("\nend of trees")
        if not end or ("\nparameters:" in trailer and "\nend of parameters" not in trailer):
            raise FormatError("the model is truncated; copy it again")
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
            labels=_labels(header, trailer),
            labels_in_order=True,
        )
        output = Output(
            np.zeros(outputs),
            even_rounds(len(blocks), outputs),
            *_link(header.get("objective", "custom")),
            average=Average.UNLESS_RAW if "average_output" in header else Average.NEVER,
        )
        trees = (_tree(block, number, number % outputs) for number, block in enumerate(blocks))
        return Spec("LightGBM", features, join(trees, np.float64), output)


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


def _labels(header: Fields, trailer: str) -> tuple[Labels, ...]:
    """The file has a list for each categorical column of pandas, and does not say for which."""
    found = re.search(r"(?m)^pandas_categorical:(.*)", trailer)
    lists = convert(json.loads(found[1]) or [], list[tuple[Label, ...]]) if found else []
    columns = _label_columns(header.get("feature_infos", "").split(), lists)
    return tuple(map(Labels, lists, columns) if columns else (Labels(each, None) for each in lists))


def _label_columns(infos: list[str], lists: list[tuple[Label, ...]]) -> list[int] | None:
    """By the values that each feature had in training, if that leaves one choice.

    A feature's info is its categories, or "none" if it was not used, or its range. An ordered
    column has a range, but so has any column of whole numbers.
    """

    def is_categorical(info: str, labels: tuple[Label, ...]) -> bool:
        return info[0] not in "[n" and max(map(int, info.split(":"))) < len(labels)

    def is_ordered(info: str, labels: tuple[Label, ...]) -> bool:
        return info == f"[0:{len(labels) - 1}]"

    def only_choice(fits: Callable[[str, tuple[Label, ...]], bool]) -> list[int] | None:
        choices = []
        for order in (1, -1):  # each list as early as it can be, and as late
            features = iter(range(len(infos))[::order])
            found = [
                next((n for n in features if fits(infos[n], each)), -1) for each in lists[::order]
            ]
            choices.append(found[::order])
        return choices[0] if choices[0] == choices[1] and -1 not in choices[0] else None

    def is_likely(info: str, labels: tuple[Label, ...]) -> bool:
        """Words in the wrong column are noticed, and numbers are not."""
        are_words = all(isinstance(label, str) for label in labels)
        return is_categorical(info, labels) or (is_ordered(info, labels) and not are_words)

    def is_possible(info: str, labels: tuple[Label, ...]) -> bool:
        return is_categorical(info, labels) or is_ordered(info, labels) or info == "none"

    return only_choice(is_likely) or only_choice(is_possible)


def _tree(block: str, number: int, output: int) -> Tree:
    """The splits come first here, and then the leaves."""
    fields = _fields(block)

    def array(name: str, size: int, dtype: type = np.int64) -> Array:
        found: Array = (
            np.fromstring(fields[name].strip(), dtype, sep=" ") if size else np.zeros(0, dtype)
        )
        if len(found) != size:
            raise FormatError(
                f"tree {number} is damaged: {name} has {len(found)} values, not {size}"
            )
        return found

    def of_splits(values: Array) -> Array:
        return np.concatenate([values, np.zeros(count + 1, values.dtype)])

    def children(name: str) -> Array:
        found = array(name, count)
        return of_splits(np.where(found < 0, count + ~found, np.where(found < count, found, -1)))

    with damage_to(f"tree {number}"):
        if int(fields.get("is_linear", 0)):
            raise UnsupportedError("linear trees are not supported")
        count, set_count = int(fields["num_leaves"]) - 1, int(fields["num_cat"])
        values = array("leaf_value", count + 1, np.float64)
        kinds, thresholds = array("decision_type", count), array("threshold", count, np.float64)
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
