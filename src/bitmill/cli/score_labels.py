"""Which columns `bitmill score` reads as labels, and which labels match none of the model's."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from bitmill.cli.notes import note
from bitmill.cli.terminal import counted
from bitmill.errors import InputError
from bitmill.extras import need
from bitmill.forest import Forest
from bitmill.forest.table_files.blocks import Block

_MOST_LABELS_SHOWN = 3
_MOST_LABELS_KEPT = 10_000  # of the unseen ones in a column, between blocks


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
    return _with_labels_at(model, sorted(features))


def _with_labels_at(model: Forest, features: list[int]) -> Forest:
    spec = model._compiled.spec
    labels = tuple(
        replace(each, feature=feature, rivals=())
        for each, feature in zip(spec.features.labels, features, strict=True)
    )
    certain = replace(spec.features, labels=labels, labels_in_order=False)
    return Forest(model._compiled._replace(spec=replace(spec, features=certain)))


class FileLabels:
    """Follows the labels of one file through its blocks.

    LightGBM leaves it to the values to say which columns hold labels. That is decided on the values
    of all blocks so far, and it is an error if a later block changes the answer.
    """

    def __init__(self, model: Forest) -> None:
        self._model = self._settled = model
        self._features = features = model._compiled.spec.features
        self._suspects = {f for each in features.labels for f in (each.feature, *each.rivals)}
        self._known = [frozenset(each.values) for each in features.labels]
        code_count = max(map(len, self._known), default=0)
        self._telling = frozenset(range(code_count)).union(*self._known)
        self._evidence: dict[str, set[Any]] = defaultdict(set)
        self._chosen: list[int] | None = None
        self._unseen: dict[int, Counter[Any]] = defaultdict(Counter)
        self._unseen_rows: Counter[int] = Counter()

    def model_for(self, block: Block) -> Forest:
        """Return the model, with its labels given to the columns that hold them in this file."""
        if not (self._features.labels_in_order and self._features.labels):
            return self._model
        if not self._gather(block) and self._chosen is not None:
            return self._settled
        chosen = sorted(self._model._arranger.labels_of(self._evidence_frame(block)))
        if self._chosen is None:
            self._chosen, self._settled = chosen, _with_labels_at(self._model, chosen)
        elif chosen != self._chosen:
            raise InputError(
                "the model does not say which columns have labels, and the later rows suit others "
                "than the first rows did; name each column of labels with --categorical"
            )
        return self._settled

    def _gather(self, block: Block) -> bool:
        """Keep the values that could be labels or codes, and any one word. Say if some are new."""
        before = sum(map(len, self._evidence.values()))
        for feature, name in block.names.items():
            if feature in self._suspects or name in block.worded:
                values, kept = block.tally(name)[0], self._evidence[name]
                kept |= self._telling.intersection(values)
                if name in block.worded and not any(isinstance(value, str) for value in kept):
                    kept.update([value for value in values if isinstance(value, str)][:1])
        return sum(map(len, self._evidence.values())) > before

    def _evidence_frame(self, block: Block) -> dict[str, Any]:
        length = max(map(len, self._evidence.values()), default=0)
        frame: dict[str, Any] = dict.fromkeys(block.columns, np.full(length, np.nan))
        for name, kept in self._evidence.items():
            values = [*kept, *[None] * (length - len(kept))]
            if hasattr(column := block.columns[name], "dictionary"):  # being one is evidence too
                array = need("pyarrow", "arrow").array(values, column.type.value_type)
                frame[name] = array.dictionary_encode()
            else:
                frame[name] = np.array(values, object)
        return frame

    def count_unseen(self, block: Block) -> None:
        assigned = [each.feature for each in self._settled._compiled.spec.features.labels]
        for feature, known in zip(assigned, self._known, strict=True):
            assert feature is not None
            unseen = self._unseen[feature]
            for value, count in zip(*block.tally(block.names[feature]), strict=True):
                if value not in known and value is not None and value == value:
                    unseen[value] += count
                    self._unseen_rows[feature] += count
            if len(unseen) > _MOST_LABELS_KEPT:
                self._unseen[feature] = Counter(dict(unseen.most_common(_MOST_LABELS_KEPT)))

    def note_unseen(self) -> None:
        for feature, rows in sorted(self._unseen_rows.items()):
            unseen, names = self._unseen[feature], self._features.names
            shown = [f"{label!r:.40}" for label, _ in unseen.most_common(_MOST_LABELS_SHOWN)]
            if len(unseen) > len(shown):
                shown.append("...")
            note(
                f"column {names[feature] if names else feature!r}: scored as missing in "
                f"{counted(rows, 'row')}, where the label matches none of the model's "
                f"({', '.join(shown)})"
            )
