"""The errors that bitmill raises."""

from collections.abc import Iterator
from contextlib import contextmanager

__all__ = ["BitmillError", "FormatError", "InputError", "LimitError", "UnsupportedError"]


class BitmillError(Exception):
    """The base of every error below."""


class FormatError(BitmillError):
    """A model file is damaged, or of no known format."""


class UnsupportedError(BitmillError):
    """A model needs something that bitmill does not do."""


class InputError(BitmillError, ValueError):
    """Text, ids or an option have a value that cannot be used."""


class LimitError(BitmillError):
    """A documented limit would be passed."""


@contextmanager
def blaming(place: str) -> Iterator[None]:
    """Begin the message of any bitmill error with the place where it arose."""
    try:
        yield
    except BitmillError as error:
        raise type(error)(f"{place}: {error}") from None
