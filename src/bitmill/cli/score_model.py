"""What `bitmill score` needs to know of a model, and what it tells the user about one."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from bitmill.cli.notes import note
from bitmill.cli.terminal import counted
from bitmill.errors import InputError
from bitmill.forest import Forest
from bitmill.forest.spec import Label

_MOST_LABELS_SHOWN = 3


def with_label_columns(model: Forest, names: Sequence[str]) -> Forest:
    """The same model, told which of its columns were categorical in pandas."""
    spec = model._compiled.spec
    if not spec.features.labels_in_order:
        raise InputError(f"--categorical is for LightGBM, and this is a model of {spec.reference}")
    features = set()
    for name in names:
        if (feature := model._arranger.index(name)) is None:
            raise InputError(f"--categorical names {name!r}, which is no feature of the model")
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


def possible_labels(model: Forest, feature: int, texts: Sequence[str]) -> tuple[Label, ...]:
    """The labels that a column of these cells may hold, also where the model does not say."""
    lists = model._compiled.spec.features.labels
    for labels in lists:
        if labels.feature == feature and not labels.garbled:
            return labels.values
    possible: tuple[Label, ...] = ()
    for labels in lists:
        if labels.feature is None and feature in labels.rivals:
            words = {label for label in labels.values if isinstance(label, str)}
            if not words or not words.isdisjoint(texts):
                possible += labels.values
    return possible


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
    """A model with names was likely trained on a frame, whose labels may have been numbers."""
    features = model._compiled.spec.features
    if features.coded and features.names:
        listed = ", ".join(repr(features.names[feature]) for feature in features.coded)
        note(
            f"the model stores no labels for {listed}, so the numbers there were read as the codes "
            "of training, where 0 is the first category"
        )


def note_best_iteration(model: Forest) -> None:
    """For a run without --iterations."""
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
