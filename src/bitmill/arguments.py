"""Checks the values that callers pass for options."""

import operator
from collections.abc import Sequence
from typing import TypeVar

from bitmill.errors import InputError

T = TypeVar("T")


def whole_number(name: str, value: int, *, least: int = 0) -> int:
    """Check an integer option."""
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an int, not {type(value).__name__}")
    if value < least:
        raise InputError(name + f" must be at least {least}, not {value}")
    return operator.index(value)


def true_or_false(name: str, value: bool) -> bool:
    if value not in (True, False):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def one_of(name: str, value: T, choices: Sequence[T]) -> T:
    if value not in choices:
        raise InputError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}")
    return value
