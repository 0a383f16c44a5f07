"""Stand-ins for the values in a chat, which record all that a template does with them.

A `Symbol` holds a real value, but reveals only its type, and the answers to yes-or-no questions.
Each operation on it is appended to a `Trace`. A chat that gives the same types and answers must
take the template along the same path, so the trace alone can render it (plans.py).

A Symbol is not a `str`, so no C code can read its text unseen. Anything that is not provided for
here raises `Untraceable`, and the chat is then rendered as usual.
"""

import operator
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import partial
from operator import itemgetter, methodcaller
from typing import Any, NamedTuple, NoReturn, cast

from bitmill.tokenizer.chat.labels import (
    TRUSTED,
    Labelled,
    joined,
    labels_of,
    with_label,
    without_labels,
)

MISSING: Any = object()

# A replay is not metered, so these bound what it can do with a longer chat than the traced one.
_MAX_STEPS = 2**12
_MAX_PARTS = 2**12
_MAX_GROWTH = 64  # of a string in one step
_MAX_GROWN = 2**18  # the characters that such a step may return

_QUESTIONS = frozenset({"endswith", "isspace", "startswith"})
_STRIPS = frozenset({"lstrip", "rstrip", "strip"})
_CUTS = _STRIPS | {"removeprefix", "removesuffix", "rsplit", "split", "splitlines"}
_CASES = frozenset({"lower", "upper"})


class Untraceable(BaseException):
    """Not an `Exception`, since Jinja takes many of those as answers and carries on."""


class Step(NamedTuple):
    """Computes the next value of a trace as `function(operands(values))`."""

    function: Callable[[Any], Any]
    operands: Callable[[list[Any]], Any]


class Trace:
    def __init__(self, roots: Sequence[Any]) -> None:
        self.values = list(roots)
        self.steps: list[Step] = []
        self._slots: dict[Hashable, int] = {}

    def record(self, name: Hashable, function: Callable[[Any], Any], *slots: int) -> int:
        """Return the slot of a step's value. `name` identifies the function, to spare repeats."""
        if (name, slots) not in self._slots:
            if len(self.steps) == _MAX_STEPS:
                raise Untraceable
            step = Step(function, itemgetter(*slots))
            try:
                self.values.append(function(step.operands(self.values)))
            except Exception:
                raise Untraceable from None
            self.steps.append(step)
            self._slots[name, slots] = len(self.values) - 1
        return self._slots[name, slots]


class Hole(NamedTuple):
    """A string among a trace's values. All of its characters have one label."""

    slot: int
    label: str | None  # None if they may differ, in which case it cannot be written


class Symbol:
    """A value of a trace, or a string that is joined from `parts`, which are holes and text."""

    __slots__ = ("_trace", "parts")

    def __init__(self, trace: Trace, parts: Sequence[Hole | str]) -> None:
        self._trace, self.parts = trace, parts

    def with_label(self, label: str) -> "Symbol":
        return Symbol(self._trace, [Hole(self._slot(), label)])

    def parts_with(self, relabel: Callable[[str], str]) -> list[Any]:
        """Return each part with new labels, given the function that relabels ordinary text."""

        def hole(slot: int, label: str | None) -> Symbol:
            label = label and labels_of(relabel(with_label(".", label)))
            return Symbol(self._trace, [Hole(slot, label)])

        return [relabel(part) if isinstance(part, str) else hole(*part) for part in self.parts]

    def length(self) -> Any:
        return self._derived("len", len, TRUSTED)

    def item(self, key: Any) -> Any:
        """Return the item of a dict, a list or a string, or else `MISSING`."""
        key = _constant(key)
        return self._derived(("item", repr(key)), partial(_item, key), self._label())

    def field(self, key: str) -> Any:
        """Like `item`, but faster to replay, for a key that a dict is known to have."""
        return self._derived(("field", key), itemgetter(key), self._label())

    def call(self, name: str, /, *arguments: Any, **keywords: Any) -> Any:
        """Call a method of the value."""
        kind = self._kind()
        if kind is dict and name == "get" and len(arguments) in (1, 2) and not keywords:
            key, default, *_ = *arguments, None
            return default if (found := self.item(key)) is MISSING else found
        if kind is dict and name in ("items", "keys", "values") and not (arguments or keywords):
            items = self._derived(name, lambda value: list(getattr(value, name)()), self._label())
            return dict(enumerate(items)).values()  # a view, like the real result
        if kind is not str or keywords:
            raise Untraceable
        constants, label = tuple(map(_constant, arguments)), self._label()
        if name in _STRIPS and len(self.parts) > 1:
            return self._stripped(name, constants)
        if name == "replace" and len(constants) >= 2:
            if constants[0] not in self:
                return self
            label = label if set(labels_of(arguments[1])) <= {label} else None
            replace = _bounded(methodcaller(name, *constants), len(constants[1]))
            return self._derived((name, repr(constants)), replace, label)
        if name not in _QUESTIONS | _CUTS | _CASES:
            raise Untraceable
        return self._derived((name, repr(constants)), methodcaller(name, *constants), label)

    def apply(
        self,
        name: str,
        function: Callable[..., Any],
        arguments: Sequence[Any],
        keywords: Mapping[str, Any],
    ) -> Any:
        """Apply a filter."""
        kind = self._kind()
        if kind is str and name == "string":
            return self
        if kind is str and name in ("trim", "replace", *_CASES):
            return self.call("strip" if name == "trim" else name, *arguments, **keywords)
        if kind is dict and name == "dictsort" and not (arguments or keywords):
            return list(self._derived(name, function, self._label()))
        options = [value for value in (*arguments, *keywords.values()) if value is not None]
        if not all(type(value) in (bool, int) for value in options):
            raise Untraceable
        if name != "tojson" and not (name == "string" and self._ask("json", _is_json)):
            raise Untraceable
        label = self._label() if self._ask("labelled", _has_labels) else TRUSTED
        write = _bounded(lambda value: function(value, *arguments, **keywords), sum(options))
        return self._derived((name, repr(arguments), repr(keywords)), write, label)

    def __bool__(self) -> bool:
        return any(isinstance(part, str) for part in self.parts) or self._ask("bool", bool)

    def __contains__(self, item: Any) -> bool:
        return self._compare(operator.contains, item)

    def __eq__(self, other: object) -> bool:
        return self._compare(operator.eq, other)

    def __ne__(self, other: object) -> bool:
        return self._compare(operator.ne, other)

    def __lt__(self, other: Any) -> bool:
        return self._order(operator.lt, other)

    def __le__(self, other: Any) -> bool:
        return self._order(operator.le, other)

    def __gt__(self, other: Any) -> bool:
        return self._order(operator.gt, other)

    def __ge__(self, other: Any) -> bool:
        return self._order(operator.ge, other)

    def __iter__(self) -> Iterator[Any]:
        if self._kind() is dict:
            return iter(list(self.call("keys")))
        if self._kind() not in (list, tuple):
            raise Untraceable
        items: list[Any] = []
        while (item := self.item(len(items))) is not MISSING:
            items.append(item)
        return iter(items)

    def __getitem__(self, key: slice) -> Any:
        if type(key) is not slice:
            raise Untraceable
        if type(key.start) is Symbol and key.stop is key.step is None:
            slot = self._trace.record("from", _rest, self._slot(), key.start._slot())
            return Symbol(self._trace, [Hole(slot, self._label())])
        key = slice(*map(_constant, (key.start, key.stop, key.step)))
        return self._derived(repr(key), itemgetter(key), self._label())

    def __add__(self, other: Any) -> Any:
        return joined_symbols([self, other])

    def __radd__(self, other: Any) -> Any:
        return joined_symbols([other, self])

    def _refuse(self, *arguments: Any) -> NoReturn:
        raise Untraceable

    __getattr__ = __hash__ = __index__ = __float__ = __repr__ = __format__ = _refuse

    def _stripped(self, name: str, arguments: Sequence[Any]) -> Any:
        """Strip the outer parts one by one, so that each keeps its label."""
        parts: list[Any] = [
            p if isinstance(p, str) else Symbol(self._trace, [p]) for p in self.parts
        ]
        for side, at in (("lstrip", 0), ("rstrip", -1)):
            while parts and name in (side, "strip"):
                if type(part := parts[at]) is Symbol:
                    parts[at] = part.call(side, *arguments)
                else:
                    size = len(getattr(str, side)(part, *arguments))
                    parts[at] = part[:size] if at else part[len(part) - size :]
                if parts[at]:
                    break
                del parts[at]
        return joined_symbols(parts) if Symbol in map(type, parts) else joined(parts)

    def _kind(self) -> type:
        return str if len(self.parts) > 1 else type(self._trace.values[self._slot()])

    def _label(self) -> str | None:
        labels = [labels_of(part) if isinstance(part, str) else part.label for part in self.parts]
        found = {label for each in labels for label in each or [None]}
        return found.pop() if len(found) == 1 else None

    def _slot(self) -> int:
        """Return the value's place in the trace. The parts are only joined if this is called."""
        slots = [part.slot for part in self.parts if isinstance(part, Hole)]
        if len(self.parts) == 1:
            return slots[0]
        texts = (without_labels(p) if isinstance(p, str) else None for p in self.parts)
        pattern = "".join("%s" if text is None else text.replace("%", "%%") for text in texts)
        return self._trace.record(("join", pattern), _bounded(pattern.__mod__, len(slots)), *slots)

    def _derived(self, name: Hashable, function: Callable[[Any], Any], label: str | None) -> Any:
        slot = self._trace.record(name, function, self._slot())
        value = self._trace.values[slot]
        if value is None or value is MISSING or type(value) is bool:
            return value
        if type(value) not in (str, int, float, list, tuple, dict):
            raise Untraceable
        return Symbol(self._trace, [Hole(slot, label)])

    def _ask(self, name: Hashable, question: Callable[[Any], bool]) -> bool:
        return bool(self._derived(name, question, None))

    def _compare(self, compare: Callable[[Any, Any], bool], other: Any) -> bool:
        if type(other) is Symbol:
            slots = self._slot(), other._slot()
            slot = self._trace.record(compare, lambda pair: compare(*pair), *slots)
            return bool(self._trace.values[slot])
        other = _constant(other)
        return self._ask((compare, repr(other)), lambda value: compare(value, other))

    def _order(self, compare: Callable[[Any, Any], bool], other: Any) -> bool:
        if self._kind() is not int:  # Jinja's `sort` would lower the case of a real string
            raise Untraceable
        return self._compare(compare, other)


class SymbolMethod:
    """A method of a Symbol's value."""

    def __init__(self, symbol: Symbol, name: str) -> None:
        self._call = partial(symbol.call, name)

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        return self._call(*arguments, **keywords)

    def _refuse(self, *arguments: Any) -> NoReturn:
        raise Untraceable

    __getattr__ = __eq__ = __hash__ = __repr__ = _refuse


def actual(value: Any) -> Any:
    """Return an empty value of the type that a Symbol stands for. Others are returned unchanged."""
    return value._kind()() if type(value) is Symbol else value


def joined_symbols(items: Sequence[Any]) -> str:
    """Join strings, of which at least one is a Symbol, into a Symbol that passes for a string."""
    parts: list[Hole | str] = []
    for item in items:
        if type(actual(item)) not in (str, Labelled):
            raise Untraceable
        if type(item) is Symbol:
            trace = item._trace
        for part in item.parts if type(item) is Symbol else [item]:
            if isinstance(part, str) and parts and isinstance(parts[-1], str):
                parts[-1] = joined([parts[-1], part])
            elif part:
                parts.append(part)
    if len(parts) > _MAX_PARTS:
        raise Untraceable
    return cast(str, Symbol(trace, parts))


def _constant(value: Any) -> Any:
    """Return an operand that holds no Symbol, without its labels."""
    if type(value) in (str, Labelled):
        return without_labels(value)
    if type(value) in (list, tuple):
        return type(value)(map(_constant, value))
    if value is None or type(value) in (bool, int, float):
        return value
    raise Untraceable


def _bounded(function: Callable[[Any], str], growth: int) -> Callable[[Any], str]:
    """Limit a step that can make a string about `growth` times as long."""
    if growth > _MAX_GROWTH:
        raise Untraceable

    def bounded(value: Any) -> str:
        if len(text := function(value)) > _MAX_GROWN:
            raise OverflowError
        return text

    return bounded


def _is_json(value: Any) -> bool:
    if type(value) is dict:
        return all(map(_is_json, (*value, *value.values())))
    if type(value) is list:
        return all(map(_is_json, value))
    return value is None or type(value) in (str, bool, int, float)


def _rest(operands: tuple[Any, Any]) -> Any:
    return operands[0][operands[1] :]


def _item(key: Any, value: Any) -> Any:
    if type(value) is dict:
        return value.get(key, MISSING)
    try:
        return value[key]
    except (TypeError, LookupError):
        return MISSING


def _has_labels(value: Any) -> bool:
    """Whether a value holds any text or number. If not, its JSON counts as the template's own."""
    if type(value) is dict:
        return any(value) or any(map(_has_labels, value.values()))
    if type(value) in (list, tuple):
        return any(map(_has_labels, value))
    return value not in ("", None) and type(value) is not bool
