"""Labels the result of any operation, without knowing what the operation does.

If all the inputs have the same source, so does the result. Otherwise the operation runs twice more,
on *shadows* of the inputs, in which each untrusted character is replaced by a 1, and then by a 2.
Where those results agree, the untrusted text played no part:

    result      <|user|>Hi<|end|>          '<|user|>%s<|end|>' % content
    shadows     <|user|>11<|end|>
                <|user|>22<|end|>
    labels      00000000220000000
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from jinja2 import Undefined
from numpy.typing import NDArray

from bitmill.errors import LimitError
from bitmill.tokenizer.chat.labels import (
    TRUSTED,
    UNCLEAR,
    UNTRUSTED,
    Labelled,
    LabelledNumber,
    Source,
    UnclearBytes,
    code_points,
    from_code_points,
    label_of_number,
    labels_of,
    merged,
    number_with_label,
    source_of,
    with_label,
    with_labels,
)
from bitmill.tokenizer.chat.limits import METER, contents

# A shadow keeps these, since wrapping, indenting and escaping depend on them.
_LAYOUT = code_points(" \t\n\r\"'\\")
_STEPS = 512


def label_result(result: Any, operation: Callable[[Any], Any], inputs: Any) -> Any:
    """Give `result`, which is `operation(inputs)`, its labels."""
    if not isinstance(result, str | bytes | list | tuple | dict | int | float):
        return result
    found: set[str] = set()
    _collect_labels(inputs, found)
    if len(found) <= 1 or not isinstance(result, str):
        return _all_labelled(result, merged(found))

    # If all the text is trusted, the shadows still show which part came from a message.
    hidden = {label for label in found if source_of(label) is not Source.TRUSTED}
    hidden = hidden or found - {TRUSTED}
    if hidden == found:
        return _all_labelled(result, merged(found))
    return with_labels(result, _by_shadows(result, operation, inputs, hidden, found - hidden))


def _collect_labels(value: Any, found: set[str]) -> None:
    if isinstance(value, Labelled):
        labels = labels_of(value)
        found.update(labels if labels.strip(labels[:1]) else labels[:1])
    elif isinstance(value, str):
        if value:
            found.add(UNTRUSTED)
    elif isinstance(value, LabelledNumber):
        found.add(label_of_number(value))
    elif isinstance(value, dict | list | tuple) or not _is_opaque(value):
        for item in contents(value):
            _collect_labels(item, found)
    else:
        found.add(UNCLEAR)


def _is_opaque(value: Any) -> bool:
    """Whether an operation could get text out of this value without its labels being visible."""
    return isinstance(value, bytes | Iterator) or (
        callable(value) and not isinstance(value, Undefined)
    )


def _all_labelled(value: Any, label: str) -> Any:
    if isinstance(value, str):
        return value if label == UNTRUSTED and type(value) is str else with_label(value, label)
    if type(value) in (list, tuple):
        return type(value)(_all_labelled(item, label) for item in value)
    if type(value) is dict:
        return dict(_all_labelled(list(value.items()), label))
    if isinstance(value, bytes):
        return UnclearBytes(value)
    if type(value) in (int, float):
        return number_with_label(value, label)
    return value


def _by_shadows(
    result: str, operation: Callable[[Any], Any], inputs: Any, hidden: set[str], shown: set[str]
) -> str:
    """The labels of a result whose inputs have the labels `hidden`, and also others."""
    METER.get().step(_STEPS + len(result) // 4)
    real, hidden_codes = code_points(result), code_points("".join(hidden))
    if_hidden, if_shown, if_unclear = map(ord, map(merged, (hidden, shown, hidden | shown)))
    strings = list(_strings(inputs))
    characters = code_points("".join(strings))
    is_hidden = np.isin(code_points("".join(map(labels_of, strings))), hidden_codes)
    try:
        first, second = (code_points(operation(_shadow(inputs, hidden_codes, d))) for d in "12")
    except LimitError:
        raise
    except Exception:  # the operation may refuse what a shadow holds
        first = second = real[:0]

    if len(first) == len(second) == len(real):
        agree = first == second
        if np.array_equal(real[agree], first[agree]):
            kept = np.isin(real, np.intersect1d(characters[is_hidden], _LAYOUT))
            labels = np.where(agree, np.where(kept, if_unclear, if_shown), if_hidden)
            return from_code_points(labels)

    # The shadows do not line up. A character found only in hidden text can still be attributed.
    others = from_code_points(np.unique(characters[~is_hidden]))
    could_be_shown = np.isin(real, code_points(others + others.lower() + others.upper()))
    return from_code_points(np.where(could_be_shown, if_unclear, if_hidden))


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    for item in contents(value):
        yield from _strings(item)


class _Key(str):
    """A dict key that prints as its shadow, but hashes, compares and sorts as the real key."""

    real: str

    def __new__(cls, real: Any, shadow: Any) -> Any:
        if not isinstance(real, str):
            return shadow
        key = super().__new__(cls, shadow)
        key.real = real
        return key

    def __hash__(self) -> int:
        return hash(self.real)

    def __eq__(self, other: object) -> bool:
        return self.real == getattr(other, "real", other)

    def __lt__(self, other: str) -> bool:
        return self.real < getattr(other, "real", other)


def _shadow(value: Any, hidden: NDArray[np.uint32], digit: str) -> Any:
    if isinstance(value, str):
        METER.get().step(_STEPS)
        codes = code_points(value)
        hides = np.isin(code_points(labels_of(value)), hidden) & ~np.isin(codes, _LAYOUT)
        text = from_code_points(np.where(hides, ord(digit), codes))
        return with_label(type(value)(text), UNCLEAR)
    if isinstance(value, LabelledNumber) and ord(label_of_number(value)) in hidden:
        number = re.sub(r"\d", digit, repr(value))
        return int(number) if isinstance(value, int) else float(number)
    if type(value) is dict:
        return {
            _Key(key, _shadow(key, hidden, digit)): _shadow(item, hidden, digit)
            for key, item in value.items()
        }
    if type(value) in (list, tuple):
        return type(value)(_shadow(item, hidden, digit) for item in value)
    if _is_opaque(value) or any(_strings(value)):
        raise TypeError(f"a {type(value).__name__} has no shadow")
    return value
