"""The operations that a template applies to values. Each is metered and preserves labels."""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from typing import Any

from jinja2 import Undefined
from markupsafe import Markup, escape

from bitmill.errors import LimitError
from bitmill.tokenizer.chat.estimates import charge
from bitmill.tokenizer.chat.labels import (
    GENERATED,
    TRUSTED,
    Labelled,
    LabelledNumber,
    Source,
    joined,
    label_of,
    label_of_number,
    labels_of,
    merged,
    number_with_label,
    with_labels,
    without_labels,
)
from bitmill.tokenizer.chat.limits import LARGE, MAX_INTEGER_BITS, METER, VALUE_SIZE, length
from bitmill.tokenizer.chat.shadows import label_result
from bitmill.tokenizer.chat.symbols import Symbol, joined_symbols

_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
}
_ORDINARY_STRINGS = frozenset({str, Labelled})

_TRIMS = frozenset({"strip", "lstrip", "rstrip", "trim"})
_SPLITS = frozenset({"split", "rsplit", "splitlines", "partition", "rpartition"})
_CUTS = _TRIMS | _SPLITS | {"removeprefix", "removesuffix"}  # they return parts, in order


def step(count: int) -> bool:
    return METER.get().step(count)


def read(value: Any) -> Any:
    """Count a pass over a value that is about to be compared or hashed, and return it."""
    meter = METER.get()
    if (size := meter.read(value)) > LARGE and not isinstance(value, str):
        meter.check_room(size)  # an error's message may print it
    return value


def searched(container: Any) -> Any:
    """Count the work of `in`, and return the container."""
    if type(container) is dict:
        return container
    return map(read, container) if isinstance(container, Iterator) else read(container)


def listed(value: Any) -> Any:
    """Turn an iterator into a list that can be read again. Other values are returned unchanged."""
    return unpacked(list(value)) if isinstance(value, Iterator) else value


def made(value: Any) -> Any:
    """Count a new string or list, and return it."""
    METER.get().take(length(value))
    return value


def unpacked(value: Any) -> Any:
    """Count a value whose items are about to be listed, and return it."""
    meter, count = METER.get(), length(value)
    meter.step(count)
    meter.take(count * VALUE_SIZE if isinstance(value, str) else count)
    return value


def as_text(value: Any) -> str:
    """Return the text that `{{ value }}` writes."""
    if isinstance(value, str):
        return value
    if type(value) is Undefined:
        return ""
    text: str = apply("string", str, value, (), {})
    return text


def concatenate(parts: Iterable[str]) -> str:
    parts, meter = list(parts), METER.get()
    if Symbol in map(type, parts):
        return joined_symbols(parts)
    meter.take(sum(map(len, parts)))
    text = joined(parts)
    meter.give_back_when_freed(text)
    return text


def concatenate_values(*values: Any) -> str:
    """Evaluate `a ~ b ~ c`."""
    return concatenate(map(as_text, values))


def generated(body: Callable[[], str]) -> str:
    """Render a `{% generation %}` block, and label its text as generated."""
    text = made(body())
    if type(text) is Symbol:
        return joined_symbols(text.parts_with(_as_generated))
    return _as_generated(text)


def _as_generated(text: str) -> str:
    labels = labels_of(text)
    METER.get().scan(len(labels))
    owned = {ord(label_of(source)): label_of(source, GENERATED) for source in Source}
    return with_labels(text, labels.translate(owned))


def add(*values: Any) -> Any:
    """Evaluate `a + b + c`."""
    if _ORDINARY_STRINGS.issuperset(map(type, values)):
        return concatenate(values)
    return reduce(_add_two, values)


def written_sum(*values: Any) -> Sequence[str]:
    """Return the strings that `{{ a + b + c }}` writes. They are joined later, with the output."""
    if _ORDINARY_STRINGS.issuperset(map(type, values)):
        return values
    return [as_text(reduce(_add_two, values))]


def _add_two(left: Any, right: Any) -> Any:
    if not (isinstance(left, str) and isinstance(right, str)):
        return calculate("+", left, right)
    if not (isinstance(left, Markup) or isinstance(right, Markup)):
        return concatenate((left, right))
    text = concatenate(apply("escape", escape, side, (), {}) for side in (left, right))
    return with_labels(Markup(text), labels_of(text))


def calculate(symbol: str, left: Any, right: Any) -> Any:
    function = _OPERATORS[symbol]
    if isinstance(left, int | float) and isinstance(right, int | float):
        if isinstance(left, int) and isinstance(right, int):
            is_power = symbol == "**" and abs(left) > 1
            bits = left.bit_length()
            _check_bits(bits * right if is_power else bits + right.bit_length())
        result = function(left, right)
        if not (isinstance(left, LabelledNumber) or isinstance(right, LabelledNumber)):
            return result
        label = merged({label_of_number(left), label_of_number(right)} - {TRUSTED})
        return result if isinstance(result, complex) else number_with_label(result, label)
    if symbol == "%":
        return apply("%", function, left, (right,), {})
    if symbol == "*":
        return _repeat(right, left) if isinstance(left, int) else _repeat(left, right)
    if symbol == "-":  # of sets
        left, right = read(left), read(right)
    return made(function(left, right))


def signed(symbol: str, value: Any) -> Any:
    """Evaluate `-value` or `+value`."""
    if isinstance(value, int | float):
        return calculate("*", -1 if symbol == "-" else 1, value)
    return -value if symbol == "-" else +value


def _check_bits(bits: int) -> None:
    if bits > MAX_INTEGER_BITS:
        raise LimitError(f"the chat template makes a number of over {MAX_INTEGER_BITS:,} bits")
    if bits > 128:
        step(bits // 8)


def _repeat(value: Any, count: Any) -> Any:
    if isinstance(count, int):
        METER.get().take(length(value) * max(count, 0))
    result = value * count
    return with_labels(result, labels_of(value) * count) if isinstance(value, Labelled) else result


def apply(
    name: str,
    function: Callable[..., Any],
    subject: Any,
    arguments: Sequence[Any],
    keywords: Mapping[str, Any],
) -> Any:
    """Call a filter or method that may produce text, charge for it, and label its result."""
    if type(subject) is Symbol:
        return subject.apply(name, function, arguments, keywords)
    meter = METER.get()
    if type(subject) is str and name in _TRIMS and not arguments and not keywords:
        meter.scan(len(subject))  # most templates do this to every message
        result = function(subject)
        return result if result is subject else made(result)
    values = (*arguments, *keywords.values())
    charge(meter, name, subject, values)
    result = function(subject, *arguments, **keywords)
    if result is subject or type(result) is bool:
        return result
    if isinstance(result, int):
        _check_bits(result.bit_length())
    if type(result) is list:
        meter.take(length(subject) + VALUE_SIZE * len(result))
    else:
        meter.take(length(result))

    if isinstance(subject, str):
        if name in _CUTS:
            separator = keywords.get("sep", arguments[0] if arguments else None)
            return _label_parts(name, subject, separator, result)
        if name == "safe":
            return with_labels(result, labels_of(subject))
        if name == "replace" and not isinstance(result, Markup):
            return with_labels(result, _replaced_labels(subject, *arguments, **keywords))

    def again(inputs: Any) -> Any:
        subject, *values = inputs
        named = dict(zip(keywords, values[len(arguments) :], strict=True))
        charge(meter, name, subject, values)  # a shadow's digits may stand for a width
        return function(subject, *values[: len(arguments)], **named)

    return label_result(result, again, (subject, *values))


def join(separator: Any, items: Iterable[Any]) -> str:
    separator = as_text(separator)
    parts: list[str] = []
    for item in unpacked(items):
        step(8)
        parts += (separator, as_text(item))
    return concatenate(parts[1:])


def _label_parts(name: str, subject: str, separator: Any, result: Any) -> Any:
    """Label each part of a strip or split by finding it in the subject.

    `partition` returns the separator object that it was given, whose labels must not be kept.
    """
    if not isinstance(subject, Labelled):
        return tuple(map(without_labels, result)) if name.endswith("partition") else result
    labels, parts = labels_of(subject), []
    at = len(subject) - len(result) if name == "removeprefix" else 0
    gap = len(separator) if name in ("split", "rsplit") and separator else 0
    for part in [result] if isinstance(result, str) else result:
        step(8)
        at = subject.find(part, at)
        parts.append(with_labels(part, labels[at : at + len(part)]))
        at += len(part) + gap
    return parts[0] if isinstance(result, str) else type(result)(parts)


def _replaced_labels(subject: str, old: str, new: str, count: int = -1) -> str:
    labels = labels_of(subject)
    if not old:
        return labels.replace("", labels_of(new), count)
    step(subject.count(old))
    kept, at = [], 0
    for part in str.split(subject, old, count):
        kept.append(labels[at : at + len(part)])
        at += len(part) + len(old)
    return labels_of(new).join(kept)
