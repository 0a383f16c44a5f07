"""Reads scikit-learn's fitted trees, forests and boosting. It has no file format but pickle."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec.structs import replace

from bitmill.errors import InputError, UnsupportedError
from bitmill.forest import drift
from bitmill.forest.formats.trees import Array, Tree, even_rounds, join, set_bits
from bitmill.forest.spec import Average, Features, Labels, Link, Output, Spec

_REFERENCE = "scikit-learn"
_LINKS = {  # each with its slope, and whether it calls NumPy's exp
    "IdentityLink": (Link.IDENTITY, 1.0, False),
    "LogLink": (Link.EXP, 1.0, True),
    "LogitLink": (Link.SIGMOID, 1.0, False),
    "HalfLogitLink": (Link.SIGMOID, 2.0, False),
    "MultinomialLogit": (Link.SOFTMAX, 1.0, True),
}
_NODE_FIELDS = (
    "left_child right_child feature threshold left_cat_bitset impurity n_node_samples "
    "weighted_n_node_samples missing_go_to_left split_kind"
)
_HISTOGRAM_NODE_FIELDS = (
    "value count feature_idx num_threshold missing_go_to_left left right gain depth is_leaf "
    "bin_threshold is_categorical bitset_idx"
)
_NUMERIC, _BITSET, _HASHED = 0, 1, 2  # the kinds of split in a decision tree


def read_object(model: Any) -> Spec:
    spec = _read(model)
    doubts = drift.of_release(_REFERENCE, drift.imported_release("sklearn"))
    return replace(spec, doubts=doubts + drift.of_fields(_unknown_fields(model)))


def _unknown_fields(model: Any) -> set[str]:
    """All trees of a model have nodes of one type, so the first stands for them."""
    if hasattr(model, "_predictors"):
        return set(model._predictors[0][0].nodes.dtype.names) - {*_HISTOGRAM_NODE_FIELDS.split()}
    if hasattr(model, "estimators_"):
        model = model.estimators_[0, 0] if hasattr(model, "_loss") else model.estimators_[0]
    return set(_nodes(model).dtype.names or ()) - {*_NODE_FIELDS.split()}


def _read(model: Any) -> Spec:
    kinds = {kind.__name__ for kind in type(model).__mro__}
    if kinds & {"ForestRegressor", "ForestClassifier"}:
        return _forest(model, _fitted(model, "estimators_"))
    if "BaseDecisionTree" in kinds:
        _fitted(model, "tree_")
        return _forest(model, [model])
    if "BaseGradientBoosting" in kinds:
        return _boosting(model)
    if "BaseHistGradientBoosting" in kinds:
        return _histogram_boosting(model)
    raise UnsupportedError(
        "the supported models of scikit-learn are decision trees, random forests, extra trees, "
        "GradientBoosting and HistGradientBoosting"
    )


def _fitted(model: Any, attribute: str) -> Any:
    if not hasattr(model, attribute):
        raise InputError("it is not a fitted model")
    return getattr(model, attribute)


def _features(model: Any, **rules: Any) -> Features:
    names = getattr(model, "feature_names_in_", None)
    names = None if names is None else tuple(names)
    return Features(int(model.n_features_in_), names, reads_categories_as_values=True, **rules)


def _link(model: Any) -> tuple[Link, float, bool]:
    if (name := type(model._loss.link).__name__) not in _LINKS:
        raise UnsupportedError(f"the link {name} is not supported")
    if name == "MultinomialLogit" and hasattr(model, "estimators_"):
        return Link.PAIRWISE_SOFTMAX, 1.0, True  # NumPy sums contiguous rows pairwise
    return _LINKS[name]


def _nodes(estimator: Any) -> Array:
    nodes: Array = estimator.tree_.__getstate__()["nodes"]
    return nodes


def _tree(estimator: Any) -> Tree:
    nodes = estimator.tree_
    is_leaf = nodes.children_left < 0
    tree = Tree(
        is_leaf,
        nodes.feature,
        nodes.threshold,
        nodes.children_left,
        nodes.children_right,
        nodes.value[is_leaf],
        missing_left=nodes.missing_go_to_left != 0,
    )
    if not hasattr(nodes, "split_kind"):  # before scikit-learn 1.10 all splits are numeric
        return tree
    is_categorical = (nodes.split_kind != _NUMERIC) & ~is_leaf
    sets = [_left_codes(node, nodes._n_categories) for node in _nodes(estimator)[is_categorical]]
    return tree._replace(
        is_categorical=is_categorical,
        set_sizes=np.array(list(map(len, sets)), np.int64),
        members=np.concatenate([tree.members, *sets]),
    )


def _left_codes(node: Any, category_counts: Array) -> Array:
    """The categories that a split sends left. A random split hashes each with a seed."""
    words = node["left_cat_bitset"]
    if node["split_kind"] == _BITSET:
        return set_bits(words, [len(words)])[1]
    if node["split_kind"] != _HASHED:
        raise UnsupportedError(f"splits of kind {node['split_kind']} are not supported")
    hashes = np.arange(category_counts[node["feature"]], dtype=np.uint32) ^ words[0]
    for shift, factor in ((16, 0x7FEB352D), (15, 0x846CA68B)):
        hashes = (hashes ^ hashes >> shift) * np.uint32(factor)
    return np.flatnonzero((hashes ^ hashes >> 16) & 1)


def _forest(model: Any, estimators: list[Any]) -> Spec:
    if hasattr(model, "classes_") and model.n_outputs_ > 1:
        raise UnsupportedError("a classifier with several outputs is not supported")
    width = estimators[0].tree_.value[0].size
    output = Output(np.zeros(width), even_rounds(len(estimators), 1), average=Average.ALWAYS)
    trees = join(map(_tree, estimators), np.float64, width)
    labels = tuple(_labels(model, "categorical"))
    features = _features(model, rounds_to_float=True, labels=labels, labels_in_matrices=True)
    return Spec(_REFERENCE, features, trees, output)


def _boosting(model: Any) -> Spec:
    stages = _fitted(model, "estimators_")
    if model.init_ != "zero" and (
        not type(model.init_).__name__.startswith("Dummy") or model.init_.strategy == "stratified"
    ):
        raise UnsupportedError(f"the initial estimator {model.init_!r} is not supported")
    start = model._raw_predict_init(np.zeros((1, model.n_features_in_), np.float32))[0]
    trees = (
        tree._replace(values=model.learning_rate * tree.values, missing_left=False, output=output)
        for stage in stages
        for output, tree in enumerate(map(_tree, stage))
    )
    output = Output(
        np.array(start, np.float64), even_rounds(stages.size, len(start)), *_link(model)
    )
    return Spec(_REFERENCE, _features(model, rounds_to_float=True), join(trees, np.float64), output)


def _histogram_boosting(model: Any) -> Spec:
    """Read HistGradientBoosting, whose trees see the categorical features first, as codes."""
    stages = _fitted(model, "_predictors")
    labels = tuple(_labels(model, "encoder"))
    labelled = [each.feature for each in labels]
    features = np.array(labelled + sorted(set(range(model.n_features_in_)) - set(labelled)))
    trees = (
        _histogram_tree(predictor, features)._replace(output=output)
        for stage in stages
        for output, predictor in enumerate(stage)
    )
    start = np.array(model._baseline_prediction, np.float64).ravel()
    return Spec(
        _REFERENCE,
        _features(model, labels=labels, labels_in_matrices=True),
        join(trees, np.float64),
        Output(start, even_rounds(len(stages) * len(start), len(start)), *_link(model)),
    )


def _labels(model: Any, encoder_name: str) -> Iterator[Labels]:
    if getattr(model, "_preprocessor", None) is None:
        return
    encoder = model._preprocessor.named_transformers_[encoder_name]
    features = np.flatnonzero(model.is_categorical_).tolist()
    for feature, categories in zip(features, encoder.categories_, strict=True):
        values = [v.item() if isinstance(v, np.generic) else v for v in categories]
        if not all(isinstance(value, str | int | float | None) for value in values):
            raise UnsupportedError(
                f"feature {feature} has labels that are neither text nor numbers"
            )
        yield Labels(tuple(value for value in values if value == value), feature)  # all but NaN


def _histogram_tree(predictor: Any, features: Array) -> Tree:
    nodes = predictor.nodes
    is_leaf = nodes["is_leaf"] != 0
    is_categorical = (nodes["is_categorical"] != 0) & ~is_leaf
    bitsets = predictor.raw_left_cat_bitsets[nodes["bitset_idx"][is_categorical]]
    set_sizes, members = set_bits(
        bitsets.ravel(), bitsets.shape[1] * np.arange(1, len(bitsets) + 1)
    )
    return Tree(
        is_leaf,
        features[nodes["feature_idx"]],
        nodes["num_threshold"],
        nodes["left"],
        nodes["right"],
        nodes["value"][is_leaf],
        missing_left=nodes["missing_go_to_left"] != 0,
        is_categorical=is_categorical,
        set_sizes=set_sizes,
        members=members,
    )
