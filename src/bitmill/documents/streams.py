"""A file's content as chunks of bytes, and the steps that make plain UTF-8 lines of them."""

import codecs
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import BinaryIO, NamedTuple

from bitmill.documents.progress import Advance
from bitmill.errors import InputError
from bitmill.files.byte_order import wide_encoding

CHUNK = 2**19  # larger ones make the allocator give back pages, and fault them in again
MAX_RECORD = 2**28
_KEPT_OF_OVERLONG = 1000

Chunks = Iterator[bytes]


class Overlong(NamedTuple):
    """What is kept of a line of more than MAX_RECORD bytes."""

    beginning: bytes
    quotes: int  # the number of them, which CSV needs to find the next row


def read(file: BinaryIO, advance: Advance, size: float = float("inf")) -> Chunks:
    while size and (chunk := file.read(int(min(size, CHUNK)))):
        size -= len(chunk)
        advance(len(chunk))
        yield chunk


def gathered(parts: Iterable[bytes]) -> Chunks:
    held: list[bytes] = []
    size = 0
    for part in parts:
        held.append(part)
        if (size := size + len(part)) >= CHUNK:
            yield b"".join(held)
            held, size = [], 0
    if size:
        yield b"".join(held)


def peek(chunks: Chunks) -> tuple[bytes, Chunks]:
    """The first chunk, and all of them."""
    head = next(chunks, b"")
    return head, chain([head], chunks)


def as_utf8(chunks: Chunks) -> Chunks:
    head = next(chunks, b"")
    if not (encoding := wide_encoding(head)):
        if head[:200].count(0) > 0.3 * len(head[:200]) + 1:
            raise InputError(
                "this is binary, or UTF-16 without a byte order mark; save it as UTF-8"
            )
        yield head.removeprefix(codecs.BOM_UTF8)
        yield from chunks
        return
    try:
        # A lone surrogate becomes invalid UTF-8, which spoils only its own record.
        for text in codecs.iterdecode(chain([head], chunks), encoding, "surrogatepass"):
            yield text.encode(errors="surrogatepass")
    except UnicodeDecodeError as error:
        raise InputError(f"the file is not valid {encoding}: {error.reason}") from None


def without_crlf(chunks: Chunks) -> Chunks:
    held = b""
    for chunk in chunks:
        chunk, held = held + chunk, b"\r" * chunk.endswith(b"\r")
        yield chunk.removesuffix(held).replace(b"\r\n", b"\n") if b"\r" in chunk else chunk
    yield held


def with_newlines(chunks: Chunks) -> Chunks:
    """For a file whose lines end as on old Macs."""
    head, chunks = peek(chunks)
    is_old = b"\n" not in head and b"\r" in head[:-1]
    return (chunk.replace(b"\r", b"\n") for chunk in chunks) if is_old else chunks


def whole_lines(chunks: Chunks) -> Iterator[bytes | Overlong]:
    """Each chunk ends with a newline."""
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
    """The second result is what follows the line in its last chunk."""
    beginning, quotes, rest = b"", 0, b""
    for chunk in chunks:
        part, newline, rest = chunk.partition(b"\n")
        beginning += part[: _KEPT_OF_OVERLONG - len(beginning)]
        quotes += part.count(b'"')
        if newline:
            break
    return Overlong(beginning, quotes), rest


def next_line_start(file: BinaryIO, at: int) -> int:
    """The first at or after `at`, or the end of the file."""
    if at == 0:
        return 0
    at = file.seek(at - 1)
    while chunk := file.read(2**16):
        if end := chunk.find(b"\n") + 1:
            return at + end
        at += len(chunk)
    return at
