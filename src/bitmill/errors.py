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


class Message(str):
    """Text that names an option. It reads as a Python caller needs, and also has a form with flags.

    Join it to other text with `+`, which keeps both forms; an f-string keeps only Python's. Nothing
    is ever searched or replaced, so a user's text and file names pass through unchanged.
    """

    command_line: str

    def __new__(cls, python: str, command_line: str = "") -> "Message":
        message = super().__new__(cls, python)
        message.command_line = command_line or python
        return message

    def __add__(self, other: str) -> "Message":
        return Message(f"{self}{other}", self.command_line + with_flags(other))

    def __radd__(self, other: str) -> "Message":
        return Message(f"{other}{self}", with_flags(other) + self.command_line)


def option(name: str, value: str | None = None) -> Message:
    """Name an option in a message: `quoting="none"` in Python, and `--quoting none` as a flag."""
    flag = "--" + name.replace("_", "-")
    return Message(name, flag) if value is None else Message(f'{name}="{value}"', f"{flag} {value}")


def message_of(error: BaseException) -> str:
    """Like `str(error)`, but a Message keeps both of its forms."""
    return error.args[0] if error.args and isinstance(error.args[0], Message) else str(error)


def with_flags(text: str) -> str:
    """The text as the command line shows it."""
    return text.command_line if isinstance(text, Message) else text


@contextmanager
def blaming(place: str) -> Iterator[None]:
    """Begin the message of any bitmill error with the place where it arose."""
    try:
        yield
    except BitmillError as error:
        raise type(error)(f"{place}: " + message_of(error)) from None
