"""Decodes JSON, with errors that name their cause."""

from collections.abc import Callable
from typing import TypeVar

import msgspec

from bitmill.errors import FormatError, LimitError

T = TypeVar("T")


def check_strings(data: bytes | msgspec.Raw, each: int, most: int, what: str) -> None:
    """Refuse JSON with more than `most` items of `each` strings, before any object is created."""
    if len(data) > 3 * each * most:
        unescaped = bytes(data).replace(rb"\\", b"").replace(rb"\"", b"")
        if unescaped.count(b'"') // (2 * each) > most:
            raise LimitError(f"there are more {what} than the limit of {most:,}")


def decode_json(
    data: bytes | msgspec.Raw,
    shape: type[T],
    what: str,
    read_float: Callable[[str], float] | None = None,
) -> T:
    """Decode JSON to `shape`. Where that has Any, `read_float` parses the non-integer numbers."""
    try:
        return msgspec.json.Decoder(shape, float_hook=read_float).decode(data)
    except msgspec.ValidationError as error:
        raise FormatError(f"{what} is invalid: {error}") from None
    except msgspec.DecodeError as error:
        if "truncated" in str(error):
            raise FormatError(
                f"{what} is truncated: its JSON ends early; download it again"
            ) from None
        raise FormatError(f"{what} is damaged: {error}") from None
    except UnicodeDecodeError:
        raise FormatError(f"{what} holds invalid UTF-8; save it as UTF-8") from None
    except RecursionError:
        raise LimitError(f"{what} nests too deeply") from None
