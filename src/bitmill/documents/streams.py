"""Reads a file in chunks, and regroups those into whole lines."""

from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO, NamedTuple

from bitmill.documents.progress import Advance
from bitmill.files.chunks import Chunks, peek

CHUNK = 2**19  # with larger chunks, the allocator keeps releasing pages and faulting them back in
MAX_RECORD = 2**28
_KEPT_OF_OVERLONG = 1000


class Overlong(NamedTuple):
    """What is kept of a line of more than MAX_RECORD bytes."""

    beginning: bytes
    quotes: int  # the number of them, which CSV needs to find the next row


def read(file: BinaryIO, advance: Advance, size: float = float("inf")) -> Chunks:
    while size and (chunk := file.read(int(min(size, CHUNK)))):
        size -= len(chunk)
        advance(len(chunk))
        yield chunk


def without_crlf(chunks: Chunks) -> Chunks:
    held = b""
    for chunk in chunks:
        chunk, held = held + chunk, b"\r" if chunk.endswith(b"\r") else b""
        yield chunk.removesuffix(held).replace(b"\r\n", b"\n") if b"\r" in chunk else chunk
    yield held


def with_newlines(chunks: Chunks) -> Chunks:
    """Turn CR into LF if the file's lines end with CR alone, as on classic Mac OS."""
    head, chunks = peek(chunks)
    is_old = b"\n" not in head and b"\r" in head[:-1]
    return (chunk.replace(b"\r", b"\n") for chunk in chunks) if is_old else chunks


def whole_lines(chunks: Chunks) -> Iterator[bytes | Overlong]:
    """Yield chunks that each end with a newline, and an Overlong for each line that is too long."""
    held: list[bytes] = []
    for chunk in chunks:
        line_end = chunk.find(b"\n")
        if sum(map(len, held)) + (len(chunk) if line_end < 0 else line_end) > MAX_RECORD:
            overlong, chunk = _pass_over_line(chain(held, [chunk], chunks))
            held = []
            yield overlong
        if end := chunk.rfind(b"\n") + 1:
            yield b"".join([*held, memoryview(chunk)[:end]])
            held = []
        held.append(chunk[end:])
    if any(held):
        yield b"".join([*held, b"\n"])


def _pass_over_line(chunks: Chunks) -> tuple[Overlong, bytes]:
    """Skip an overlong line. Return what is kept of it, and the rest of its last chunk."""
    beginning, quotes, rest = b"", 0, b""
    for chunk in chunks:
        part, newline, rest = chunk.partition(b"\n")
        beginning += part[: _KEPT_OF_OVERLONG - len(beginning)]
        quotes += part.count(b'"')
        if newline:
            break
    return Overlong(beginning, quotes), rest


def next_line_start(file: BinaryIO, at: int) -> int:
    """The offset of the first line that starts at or after `at`, or else the end of the file."""
    if at == 0:
        return 0
    at = file.seek(at - 1)
    while chunk := file.read(2**16):
        if end := chunk.find(b"\n") + 1:
            return at + end
        at += len(chunk)
    return at
