"""Byte order marks, which belong to a file and not to its text."""

import codecs

from bitmill.errors import FormatError

_WIDE_ENCODINGS = {
    "UTF-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),  # first, as one begins like UTF-16's
    "UTF-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
}


def wide_encoding(data: bytes) -> str | None:
    """The one that the mark names, if any."""
    return next((name for name, marks in _WIDE_ENCODINGS.items() if data.startswith(marks)), None)


def to_plain_utf8(data: bytes) -> bytes:
    """A file's bytes without a mark, and converted to UTF-8 if that names another encoding."""
    if not (encoding := wide_encoding(data)):
        return data.removeprefix(codecs.BOM_UTF8)
    try:
        return data.decode(encoding).encode()
    except UnicodeDecodeError as error:
        raise FormatError(f"invalid {encoding} at byte {error.start}") from None
