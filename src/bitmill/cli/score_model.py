"""Applies `bitmill score --categorical` to a model, and writes the command's notes about one."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from bitmill.cli.notes import note
from bitmill.cli.terminal import counted
from bitmill.errors import InputError
from bitmill.forest import Forest

_MOST_LABELS_SHOWN = 3


def with_label_columns(model: Forest, names: Sequence[str]) -> Forest:
    """Return a copy of the model that knows which of its columns were categorical in pandas."""
    spec = model._compiled.spec
    if not spec.features.labels_in_order:
        raise InputError(f"--categorical is for LightGBM, and this is a model of {spec.reference}")
    features = set()
    for name in names:
        if (feature := model._arranger.index(name)) is None:
            raise InputError(f"--categorical names {name!r}, which is not a feature of the model")
        features.add(feature)
    lists = spec.features.labels
    if len(features) != len(lists):
        raise InputError(
            f"--categorical names {counted(len(features), 'column')}, and the model has labels "
            f"for {len(lists)}; give it once for each"
        )
    labels = tuple(
        replace(each, feature=feature, rivals=())
        for each, feature in zip(lists, sorted(features), strict=True)
    )
    spec = replace(spec, features=replace(spec.features, labels=labels))
    return Forest(model._compiled._replace(spec=spec))


def note_unseen_labels(model: Forest, columns: dict[str, Any]) -> None:
    for name, unseen in model._arranger.unseen_labels(columns):
        shown = [f"{label!r:.40}" for label, _ in unseen.most_common(_MOST_LABELS_SHOWN)]
        if len(unseen) > len(shown):
            shown.append("...")
        note(
            f"column {name}: scored as missing in {counted(unseen.total(), 'row')}, where the "
            f"label matches none of the model's ({', '.join(shown)})"
        )


def note_codes(model: Forest) -> None:
    """Tell the user which columns were read as category codes, if the model has feature names.

    Such a model was probably trained on a data frame, whose labels may have been numbers.
    """
    features = model._compiled.spec.features
    if features.coded and features.names:
        listed = ", ".join(repr(features.names[feature]) for feature in features.coded)
        note(
            f"the model stores no labels for {listed}, so the numbers there were read as the codes "
            "of training, where 0 is the first category"
        )


def note_best_iteration(model: Forest) -> None:
    """Tell the user about the model's best iteration, in a run without --iterations."""
    output = model._compiled.spec.output
    rounds, best = len(output.round_ends), output.best_iteration or output.recorded_best
    if not best or best == rounds:
        return
    if output.best_iteration:
        note(f"scored up to the model's best iteration, with {best:,} of its {rounds:,} rounds")
    else:
        note(
            f"scored with all {rounds:,} rounds, though the model records a best iteration; "
            f"--iterations best stops after {best:,}"
        )
