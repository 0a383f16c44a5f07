"""Reads a user's file into memory, for the commands that do not stream their input."""

import codecs
import sys
from pathlib import Path

from bitmill.errors import blaming

_PART_BYTES = 2**22


def shown_name(path: str) -> str:
    """The name by which messages and results refer to the file."""
    return "standard input" if path == "-" else path


def read_raw(path: str) -> bytes:
    """Return the bytes of a file, or of standard input if `path` is "-"."""
    return sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()


def read_whole(path: str) -> bytes:
    """As `read_raw`, but a compressed file gives its content."""
    data = read_raw(path)
    if begins_as_utf8(data):  # it is text, even if it starts with the letters of a magic number
        return data
    from bitmill.files.compression import decompress  # importing the codecs slows the start

    with blaming(shown_name(path)):
        return b"".join(decompress(iter([data]), path, _PART_BYTES).chunks)


def begins_as_utf8(data: bytes) -> bool:
    try:
        codecs.utf_8_decode(data[:4096], "strict", len(data) <= 4096)
    except UnicodeDecodeError:
        return False
    return True
