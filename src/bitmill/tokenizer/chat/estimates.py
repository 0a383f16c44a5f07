"""Estimates an upper bound on the cost of a filter or method before it runs.

Once such a call has begun nothing can stop it, and `'a' | center(10**12)` is a single call. The
operations that are not listed here take time and space in proportion to their arguments.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any

from bitmill.tokenizer.chat.limits import MAX_INTEGER_BITS, VALUE_SIZE, Meter, contents, length

# Takes a call's subject, the subject's size and the arguments, and bounds the result's characters.
Estimate = Callable[[Any, int, Sequence[Any]], int]

_LONGEST_ESCAPE = 12  # the longest escape of one character, in JSON or in a URL

# These run in Python for each character or item, and the quadratic ones also copy the rest.
_SLOW = frozenset({"groupby", "indent", "sort", "title", "unique", "urlencode", "wordcount"})
_QUADRATIC = frozenset({"pprint", "striptags", "sum", "unescape", "urlize", "wordwrap"})
_CODECS = frozenset({"decode", "encode"})
_QUADRATIC_CODEC = re.compile("puny|idna", re.IGNORECASE)
_STRIPS = frozenset({"lstrip", "rstrip", "strip", "trim"})
_SEARCHES_BACKWARD = frozenset({"rfind", "rindex", "rpartition", "rsplit"})


def charge(meter: Meter, name: str, subject: Any, arguments: Sequence[Any]) -> None:
    """Count the work of a call, and raise a `LimitError` if its result might be too large."""
    size, others = meter.read(subject), sum(map(meter.read, arguments))
    meter.check_room(size + others)
    if name in _STRIPS or name in _SEARCHES_BACKWARD:  # these can compare every pair of characters
        meter.scan(size * others // (4 * VALUE_SIZE))
    elif name in _SLOW:
        meter.step(size)
    elif name in _QUADRATIC or (name in _CODECS and _QUADRATIC_CODEC.search(str(arguments))):
        meter.step(size + size * size // (4 if name in _CODECS else 256))
    if estimate := _ESTIMATES.get(name):
        meter.check_room(estimate(subject, size, arguments))
    elif not isinstance(subject, str):
        meter.check_room(_LONGEST_ESCAPE * size)  # it may be printed


def _reach(value: Any) -> int:
    """Return how many characters an argument can add, whether as a width or as text."""
    if isinstance(value, int):
        return abs(value)
    return len(value) if isinstance(value, str | bytes) else sum(map(_reach, contents(value)))


def _depth(value: Any) -> int:
    return 1 + max(map(_depth, contents(value)), default=0)


def _padded(subject: Any, size: int, arguments: Sequence[Any]) -> int:
    return size + _reach(arguments)


def _at_each_place(subject: Any, size: int, arguments: Sequence[Any]) -> int:
    return size * (_LONGEST_ESCAPE + _reach(arguments))


def _at_each_line(subject: Any, size: int, arguments: Sequence[Any]) -> int:
    lines = len(subject.splitlines()) + 1 if isinstance(subject, str) else size
    return size + lines * (VALUE_SIZE + _reach(arguments))


def _items(subject: Any, size: int, arguments: Sequence[Any]) -> int:
    return size + VALUE_SIZE * _reach(arguments)


def _split_parts(subject: Any, size: int, arguments: Sequence[Any]) -> int:
    return size * VALUE_SIZE // 2


def _replaced(subject: Any, size: int, arguments: Sequence[Any]) -> int:
    if len(arguments) >= 2 and all(isinstance(text, str) for text in (subject, *arguments[:2])):
        return size + int(subject.count(arguments[0])) * len(arguments[1])
    return size * (_LONGEST_ESCAPE + len(str(arguments)))


def _joined(subject: Any, size: int, arguments: Sequence[Any]) -> int:
    return size * (1 + sum(map(length, arguments))) + _LONGEST_ESCAPE * _reach(arguments)


def _json(subject: Any, size: int, arguments: Sequence[Any]) -> int:
    reach = _reach(arguments)  # of the indent and the separators
    layout = size // VALUE_SIZE * reach * _depth(subject) if reach else 0
    return _LONGEST_ESCAPE * size + layout


def _interpolated(subject: Any, size: int, arguments: Sequence[Any]) -> int:
    """Estimate `%` formatting, in which `*` takes a width from the arguments."""
    pattern = str(subject)
    widths = " ".join(re.findall(r"[%)][-#+ 0]*([\d.*]*)", pattern))
    widest: int = 10 ** _most_digits(widths) + (_reach(arguments) if "*" in widths else 0)
    return size + pattern.count("%") * (len(str(arguments)) + widest)


def _field(subject: Any, size: int, arguments: Sequence[Any]) -> int:
    """Estimate one field of `str.format`, given its format spec, which may set a width."""
    widest: int = 10 ** _most_digits(arguments[0])
    return _LONGEST_ESCAPE * size + widest


def _most_digits(text: str) -> int:
    return min(max(map(len, re.findall(r"\d+", text)), default=0), 18)


def _rounded(subject: Any, size: int, arguments: Sequence[Any]) -> int:
    """Estimate `round`, which raises 10 to the power of its argument."""
    return size if _reach(arguments) < MAX_INTEGER_BITS else 2**62


_ESTIMATES: dict[str, Estimate] = {
    **dict.fromkeys(["center", "ljust", "rjust", "to_bytes", "zfill"], _padded),
    **dict.fromkeys(["expandtabs", "translate", "urlize", "wordwrap"], _at_each_place),
    **dict.fromkeys(["e", "encode", "escape", "forceescape", "urlencode"], _at_each_place),
    **dict.fromkeys(["rsplit", "split", "splitlines"], _split_parts),
    "field": _field,
    "%": _interpolated,
    **dict.fromkeys(["batch", "slice"], _items),
    "indent": _at_each_line,
    "join": _joined,
    "pprint": lambda subject, size, _: size * (_LONGEST_ESCAPE + size // VALUE_SIZE),
    "replace": _replaced,
    "round": _rounded,
    "strftime_now": lambda subject, size, _: 256 * size,
    "tojson": _json,
}
