"""The fields that the tested releases of XGBoost write in a model."""

from collections.abc import Iterator
from typing import Any

_OBJECTIVE_PARAMETERS = {
    "aft_loss_param": "aft_loss_distribution aft_loss_distribution_scale",
    "expectile_loss_param": "expectile_alpha",
    "lambda_rank_param": "fix_list_weight num_pairsample",
    "lambdarank_param": (
        "lambdarank_bias_norm lambdarank_normalization lambdarank_num_pair_per_sample "
        "lambdarank_pair_method lambdarank_score_normalization lambdarank_unbiased ndcg_exp_gain"
    ),
    "poisson_regression_param": "max_delta_step",
    "pseduo_huber_param": "huber_slope",  # as XGBoost 1.6 spells it
    "pseudo_huber_param": "huber_slope",
    "quantile_loss_param": "quantile_alpha",
    "reg_loss_param": "scale_pos_weight",
    "softmax_multiclass_param": "num_class",
    "tweedie_regression_param": "tweedie_variance_power",
}

# The fields of each object, or list of objects. "attributes" is left out, since users fill it.
_NAMES = {
    "model file": "learner version",
    "learner": (
        "attributes feature_names feature_types gradient_booster learner_model_param objective"
    ),
    "learner_model_param": "base_score boost_from_average num_class num_feature num_target",
    "objective": " ".join(["name ti+ tj-", *_OBJECTIVE_PARAMETERS]),
    **_OBJECTIVE_PARAMETERS,
    "gradient_booster": "gbtree model name weight_drop",
    "gbtree": "model name",
    "model": "cats gbtree_model_param iteration_indptr tree_info trees weight_drop",
    "gbtree_model_param": "num_parallel_tree num_trees size_leaf_vector",
    "cats": "enc feature_segments sorted_idx",
    "enc": "offsets type utf8_bytes values",
    "trees": (
        "base_weights categories categories_nodes categories_segments categories_sizes "
        "default_left id leaf_child_counts leaf_weights left_children loss_changes parents "
        "right_children split_conditions split_indices split_type sum_hessian tree_param"
    ),
    "tree_param": "num_deleted num_feature num_nodes size_leaf_vector",
}
_KNOWN = {parent: frozenset(names.split()) for parent, names in _NAMES.items()}


def unknown_fields(value: Any, parent: str = "model file") -> Iterator[str]:
    """Yield each field that is not listed above, after the name of the object that holds it."""
    for fields in value if isinstance(value, list) else [value]:
        for name in fields if isinstance(fields, dict) else ():
            if name not in _KNOWN[parent]:
                yield name if parent == "model file" else f"{parent}.{name}"
            elif name in _KNOWN:
                yield from unknown_fields(fields[name], name)
