"""JSON, with errors that name their cause."""

from collections.abc import Callable
from typing import TypeVar

import msgspec

from bitmill.errors import FormatError, LimitError

T = TypeVar("T")


def check_strings(data: bytes | msgspec.Raw, each: int, most: int, what: str) -> None:
    """Refuse too many items of so many strings each, before an object is made of any."""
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
    """`read_float` reads the numbers with a fraction or an exponent, where `shape` has Any."""
    try:
        return msgspec.json.Decoder(shape, float_hook=read_float).decode(data)
    except msgspec.ValidationError as error:
        raise FormatError(f"{what} is not as it should be: {error}") from None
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
