"""Wraps Jinja's filters and tests so that they count their work and preserve labels."""

import json
from collections.abc import Callable, Iterator, Mapping
from functools import partial, wraps
from types import NoneType
from typing import Any

import jinja2
from jinja2.filters import FILTERS, make_attrgetter
from jinja2.tests import TESTS

from bitmill.tokenizer.chat import operations
from bitmill.tokenizer.chat.estimates import charge
from bitmill.tokenizer.chat.labels import LabelledInt
from bitmill.tokenizer.chat.limits import METER, VALUE_SIZE, length
from bitmill.tokenizer.chat.operations import as_text, calculate, listed, read, searched, unpacked
from bitmill.tokenizer.chat.shadows import label_result
from bitmill.tokenizer.chat.symbols import Symbol, Untraceable, actual

Filter = Callable[..., Any]

# These return values that exist already, so their labels are preserved. The first group takes
# constant time, the second visits each item, and the third looks inside the items.
_PICKING = ("d", "default", "first", "last", "random")
_VISITING = ("list", "map", "reject", "rejectattr", "reverse", "select", "selectattr")
_ARRANGING = ("batch", "dictsort", "groupby", "max", "min", "slice", "sort", "unique")

_READING_TESTS = (
    *("==", "!=", "<", "<=", ">", ">=", "eq", "ne", "lt", "le", "gt", "ge", "in"),
    *("equalto", "greaterthan", "lessthan", "lower", "upper", "filter", "test"),
)
_TYPE_TESTS = ("float", "integer", "iterable", "mapping", "number", "sequence", "string")


def filters() -> dict[str, Filter]:
    table = {name: _wrapped(name, function, _making) for name, function in FILTERS.items()}
    table |= {name: FILTERS[name] for name in _PICKING}
    table |= {name: _wrapped(name, FILTERS[name], _visiting) for name in _VISITING}
    table |= {name: _wrapped(name, FILTERS[name], _arranging) for name in _ARRANGING}
    table["attr"] = _wrapped("attr", FILTERS["attr"], _reading_arguments)
    table["sum"] = _wrapped("sum", FILTERS["sum"], _summing)
    table["tojson"] = _wrapped("tojson", _to_json, _making)
    table |= {"count": _length, "items": _items, "length": _length}
    return table | {"format": _format, "join": _join, "replace": _replace, "string": as_text}


def tests() -> dict[str, Filter]:
    """Return replacements for the tests that are not constant-time or would notice a label."""
    stock: Mapping[str, Any] = TESTS
    table = {name: _wrapped(name, stock[name], _reading) for name in _READING_TESTS}
    table |= {name: _of_actual(stock[name]) for name in _TYPE_TESTS}
    table["sameas"] = _is_same
    return table | {  # on a string, `%` formats
        "odd": lambda value: calculate("%", value, 2) == 1,
        "even": lambda value: calculate("%", value, 2) == 0,
        "divisibleby": lambda value, num: calculate("%", value, num) == 0,
    }


def _wrapped(name: str, function: Filter, run: Filter) -> Filter:
    """Route a filter through `run`. With `jinja_pass_arg`, a context precedes the subject."""

    def plain(subject: Any, /, *arguments: Any, **keywords: Any) -> Any:
        return run(name, function, subject, arguments, keywords)

    def with_context(context: Any, subject: Any, /, *arguments: Any, **keywords: Any) -> Any:
        return run(name, partial(function, context), subject, arguments, keywords)

    return wraps(function)(with_context) if hasattr(function, "jinja_pass_arg") else plain


def _of_actual(test: Filter) -> Filter:
    return lambda value: test(actual(value))


def _length(value: Any) -> Any:
    return value.length() if type(value) is Symbol else len(value)


def _items(value: Any) -> Any:
    if type(value) is Symbol:
        return iter(value.call("items"))
    return _visiting("items", FILTERS["items"], value, (), {})


def _making(name: str, function: Filter, subject: Any, arguments: Any, keywords: Any) -> Any:
    if name == "urlencode":  # the only one that iterates
        subject = listed(subject)
    return operations.apply(name, function, subject, arguments, keywords)


def _visiting(name: str, function: Filter, subject: Any, arguments: Any, keywords: Any) -> Any:
    counted = _counted(subject, arguments, keywords)
    return _reading_arguments(name, function, counted, arguments, keywords)


def _reading_arguments(
    name: str, function: Filter, subject: Any, arguments: Any, keywords: Any
) -> Any:
    """Count reading the leading arguments, which may name an attribute, a filter or a test."""
    for value in arguments[:2] or keywords.values():
        if not isinstance(value, str):
            read(value)
    return function(subject, *arguments, **keywords)


def _arranging(name: str, function: Filter, subject: Any, arguments: Any, keywords: Any) -> Any:
    if type(subject) is Symbol:
        return subject.apply(name, function, arguments, keywords)
    subject = _counted(listed(subject), arguments, keywords)
    charge(METER.get(), name, subject, (*arguments, *keywords.values()))
    return function(subject, *arguments, **keywords)


def _summing(name: str, function: Filter, subject: Any, arguments: Any, keywords: Any) -> Any:
    subject = listed(subject)
    total = _arranging(name, function, subject, arguments, keywords)
    if not isinstance(total, int | float):
        return total
    return label_result(total, sum, (subject, *arguments, *keywords.values()))


def _reading(name: str, function: Filter, subject: Any, arguments: Any, keywords: Any) -> Any:
    count = searched if name == "in" else read
    arguments = list(map(count, arguments))
    keywords = {key: count(value) for key, value in keywords.items()}
    return function(read(subject), *arguments, **keywords)


def _counted(items: Any, arguments: Any, keywords: Any) -> Any:
    """Count a visit to each item. An argument such as `attribute="a.b.c"` is followed for each."""
    meter = METER.get()
    paths = [text for text in (*arguments, *keywords.values()) if isinstance(text, str)]
    each = 2 + sum(len(path) // VALUE_SIZE + path.count(".") for path in paths)
    if isinstance(items, Iterator):
        return (item for item in items if meter.step(each))
    meter.step(each * length(items))
    return unpacked(items)


@jinja2.pass_environment
def _join(environment: jinja2.Environment, value: Any, d: Any = "", attribute: Any = None) -> str:
    if attribute is not None:
        value = map(make_attrgetter(environment, attribute), _counted(value, [attribute], {}))
    return operations.join(d, value)


def _replace(s: Any, old: Any, new: Any, count: int | None = None) -> Any:
    arguments = (as_text(old), as_text(new), -1 if count is None else count)
    return operations.apply("replace", str.replace, as_text(s), arguments, {})


def _format(value: Any, /, *arguments: Any, **keywords: Any) -> Any:
    if arguments and keywords:
        raise jinja2.TemplateError("format takes either positional or keyword arguments")
    return calculate("%", as_text(value), keywords or arguments)


def _is_same(value: Any, other: Any) -> bool:
    """Implement `sameas`. Python shares small integers, but a labelled one is a separate object."""
    value, other = (int(each) if isinstance(each, LabelledInt) else each for each in (value, other))
    if Symbol in (type(value), type(other)) and not {bool, NoneType} & {type(value), type(other)}:
        raise Untraceable
    return value is other


def _to_json(
    value: Any,
    ensure_ascii: bool = False,
    indent: int | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    """Implement `tojson` as transformers does. Jinja's own version escapes HTML."""
    return json.dumps(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )
