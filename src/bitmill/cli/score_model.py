"""The notes that `bitmill score` writes about a model."""

from bitmill.cli.notes import note
from bitmill.forest import Forest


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
