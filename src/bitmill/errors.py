"""The errors that bitmill raises."""

from collections.abc import Iterator
from contextlib import contextmanager

__all__ = ["BitmillError", "FormatError", "InputError", "LimitError", "UnsupportedError"]


class BitmillError(Exception):
    """The base class of bitmill's own errors.

    >>> issubclass(bitmill.FormatError, bitmill.BitmillError)
    True
    """


class FormatError(BitmillError):
    """A model's file is damaged, or of no known format.

    >>> _ = Path("empty.json").write_text("")
    >>> bitmill.load("empty.json")
    Traceback (most recent call last):
    bitmill.errors.FormatError: empty.json: the file is empty; download it again
    """


class UnsupportedError(BitmillError):
    """A model needs something that bitmill does not do, or lacks what a call needs.

    >>> tok.render_chat([{"role": "user", "content": "Hi"}])  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    bitmill.errors.UnsupportedError: ...
    """


class InputError(BitmillError, ValueError):
    """Text, ids or an option have a value that cannot be used. It is a `ValueError` too.

    >>> tok.decode([10**6])  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    bitmill.errors.InputError: id 1000000, at position 0, is not in the vocabulary; ...
    """


class LimitError(BitmillError):
    """The call would exceed a documented limit on size or work.

    >>> bitmill.load("openai-community/gpt2", max_table_bytes=1000)  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    bitmill.errors.LimitError: ... max_table_bytes is 1,000; ...
    """


@contextmanager
def blaming(place: str) -> Iterator[None]:
    """Begin the message of any bitmill error with the place where it arose."""
    try:
        yield
    except BitmillError as error:
        raise type(error)(f"{place}: {error}") from None
