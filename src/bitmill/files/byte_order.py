"""Turns a file's bytes into plain UTF-8, following and removing any byte order mark (BOM)."""

import codecs

from bitmill.errors import FormatError, InputError
from bitmill.files.chunks import Chunks, peek

_WIDE_ENCODINGS = {
    "UTF-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),  # first, as one begins like UTF-16's
    "UTF-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
}


def wide_encoding(data: bytes) -> str | None:
    """Return "UTF-16" or "UTF-32" if the data begins with the BOM of one, and otherwise None."""
    for name, boms in _WIDE_ENCODINGS.items():
        if data.startswith(boms):
            return name
    return None


def to_plain_utf8(data: bytes) -> bytes:
    """Remove a file's BOM, and convert the rest to UTF-8 if the BOM names another encoding."""
    if not (encoding := wide_encoding(data)):
        return data.removeprefix(codecs.BOM_UTF8)
    try:
        return data.decode(encoding).encode()
    except UnicodeDecodeError as error:
        raise FormatError(f"invalid {encoding} at byte {error.start}") from None


def as_utf8(chunks: Chunks) -> Chunks:
    """The streaming form of `to_plain_utf8`, for files of records. It refuses binary files."""
    head, chunks = peek(chunks)
    if not (encoding := wide_encoding(head)):
        refuse_binary(head)
        yield next(chunks).removeprefix(codecs.BOM_UTF8)
        yield from chunks
        return
    try:
        # A lone surrogate becomes invalid UTF-8, which spoils only its own record.
        for text in codecs.iterdecode(chunks, encoding, "surrogatepass"):
            yield text.encode(errors="surrogatepass")
    except UnicodeDecodeError as error:
        raise InputError(f"the file is not valid {encoding}: {error.reason}") from None


def refuse_binary(head: bytes) -> None:
    """Raise InputError if the start of a file has too many zero bytes to be UTF-8 text."""
    if head[:200].count(0) > 0.3 * len(head[:200]) + 1:
        raise InputError("this is binary, or UTF-16 without a byte order mark; save it as UTF-8")
