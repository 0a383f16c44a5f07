"""The features' names and labels, for callers without Python (saved/forest_labels.h).

The rules are those of `columns.to_codes`, decided here for each feature.
"""

from collections.abc import Iterable, Sized
from enum import IntEnum

import numpy as np

from bitmill.forest.spec import U32, Features, Label, Labels
from bitmill.image.tables import Tables

_INTEGERS = range(-(2**63), 2**63)


class Kind(IntEnum):
    UNLABELLED = 0
    TEXTS = 1
    NUMBERS = 2
    EMPTY = 3  # training saw no label
    HASHED = 4
    UNSETTLED = 5  # a list of labels may belong to it, or may not


class Unseen(IntEnum):
    MISSING = 0
    REFUSED = 1
    GARBLED = 2  # refused, since it may be one that the file has spoilt


def compile_names(features: Features) -> Tables:
    return _strings([name.encode() for name in features.names or ()])


def compile_labels(features: Features) -> Tables:
    """Return the tables, which are left out if no feature takes labels."""
    if not (features.labels or features.hashed):
        return {}
    kinds = np.zeros(features.count, np.uint8)
    unseen = np.full(features.count, features.refuses_new_labels, np.uint8)
    keys: list[list[tuple[bytes, int]]] = [[]] * features.count
    numbers: list[list[tuple[float, int]]] = [[]] * features.count
    for labels in features.labels:
        if labels.feature is None or labels.rivals:
            continue
        kinds[labels.feature] = _kind(labels)
        if labels.garbled:
            unseen[labels.feature] = Unseen.GARBLED
        codes = {label: code for code, label in enumerate(labels.values)}.items()
        keys[labels.feature] = sorted((key, code) for label, code in codes if (key := _key(label)))
        if features.labels_in_matrices:
            numbers[labels.feature] = sorted(
                (number, code) for label, code in codes if (number := _number(label)) is not None
            )
    for labels in features.labels:
        if labels.rivals:
            kinds[[f for f in (labels.feature, *labels.rivals) if f is not None]] = Kind.UNSETTLED
        elif labels.feature is None:
            kinds[kinds == Kind.UNLABELLED] = Kind.UNSETTLED
    kinds[list(features.hashed)] = Kind.HASHED
    return {
        "kinds": kinds,
        "unseen": unseen,
        "in_rows": features.labels_in_matrices,
        "key_starts": _starts(keys),
        "keys": _strings([key for each in keys for key, _ in each]),
        "key_codes": np.array([code for each in keys for _, code in each], np.uint32),
        "number_starts": _starts(numbers),
        "numbers": np.array([number for each in numbers for number, _ in each], np.float64),
        "number_codes": np.array([code for each in numbers for _, code in each], np.uint32),
    }


def _kind(labels: Labels) -> Kind:
    if not labels.values:
        return Kind.EMPTY
    return Kind.TEXTS if isinstance(labels.values[0], str) else Kind.NUMBERS


def _key(label: Label) -> bytes | None:
    """A letter for the label's type, and then its text. As in Python, 1 equals 1.0 and True."""
    if isinstance(label, str):
        return b"t" + label.encode(errors="surrogatepass")
    is_integer = label is not None and label % 1 == 0 and int(label) in _INTEGERS
    return b"i%d" % label if is_integer and label is not None else None


def _number(label: Label) -> float | None:
    """The float that equals the label, if one does."""
    if label is None or isinstance(label, str) or (isinstance(label, int) and abs(label) > 2**64):
        return None
    return float(label) if float(label) == label else None


def _strings(strings: list[bytes]) -> Tables:
    return {"starts": _starts(strings), "bytes": np.frombuffer(b"".join(strings), np.uint8)}


def _starts(rows: Iterable[Sized]) -> U32:
    return np.cumsum([0, *map(len, rows)], dtype=np.uint32)
