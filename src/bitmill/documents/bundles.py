"""Joins small files into bundles, which are then parsed and encoded as one file would be.

Only ordinary files are joined. Any other is left to the Reader, which also raises every error.
"""

import io
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitmill.documents import streams
from bitmill.documents.blocks import Block, Texts, Unparsed, is_utf8
from bitmill.documents.checksums import checksum_of_bytes
from bitmill.documents.inputs import SMALL_FILE, FileRange
from bitmill.documents.kinds import has_compressed_name
from bitmill.documents.layout import Kind
from bitmill.documents.reader import Reader, Receipt
from bitmill.errors import BitmillError

_MAX_COMPRESSED_BYTES = 2**14  # a larger file is worth decompressing on another thread
_MAX_FILES = 2**10


class Bundle(NamedTuple):
    """Consecutive files, whose lines are numbered as if they were one file's."""

    receipts: list[Receipt]  # one for each file
    lines_before: NDArray[np.int64]  # each file
    blocks: Iterator[Block]

    def locate(self, lines: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """For each of the bundle's lines, return the index of its file, and its line in that."""
        files = self.lines_before.searchsorted(lines) - 1
        return files, lines - self.lines_before[files]


def is_small(file_range: FileRange) -> bool:
    source = file_range.input
    if file_range.end is not None or source.size > SMALL_FILE or not source.is_local:
        return False
    return source.size <= _MAX_COMPRESSED_BYTES or not has_compressed_name(source.name)


def bundled(reader: Reader, ranges: Sequence[FileRange]) -> Iterator[tuple[int, Bundle | None]]:
    """Yield each bundle with the index of its first file, and None with that of any other file."""
    held: list[_Member] = []
    size = 0
    for at, file_range in enumerate(ranges):
        member = _member(reader, file_range) if is_small(file_range) else None
        is_full = size >= streams.CHUNK or len(held) == _MAX_FILES
        if held and (is_full or not member or member.receipt.kind != held[0].receipt.kind):
            yield at - len(held), _joined(reader, held)
            held, size = [], 0
        if member:
            held.append(member)
            size += len(member.content)
        else:
            yield at, None
    if held:
        yield len(ranges) - len(held), _joined(reader, held)


class _Member(NamedTuple):
    content: bytes  # a whole document, or whole lines
    receipt: Receipt
    size: int  # on the disk


def _member(reader: Reader, file_range: FileRange) -> _Member | None:
    source = file_range.input
    if (data := source.read_at_once()) is None:
        return None
    try:
        kind, _, chunks = reader.open(source, io.BytesIO(data))
        content = next(chunks, b"")
        if next(chunks, None) is not None:
            return None
    except BitmillError:
        return None
    if (ready := _ready_to_join(reader, kind, content)) is None:
        return None
    return _Member(ready, Receipt(kind, checksum_of_bytes(data)), len(data))


def _ready_to_join(reader: Reader, kind: Kind, content: bytes) -> bytes | None:
    """The content as a bundle holds it, or None if it would not read the same there."""
    layout = reader.layout
    is_text = kind == "text" and not (layout.separator or layout.keep or layout.chat)
    if is_text and not layout.lines:
        return content.replace(b"\r\n", b"\n") if content.isascii() or is_utf8(content) else None
    if not is_text and kind != "jsonl":
        return None
    if content.endswith(b"\n"):
        return content
    return None if b"\r" in content[content.rfind(b"\n") + 1 :] else content + b"\n"


def _joined(reader: Reader, members: list[_Member]) -> Bundle:
    contents, receipts, sizes = zip(*members, strict=True)
    reader.advance(sum(sizes))
    if (kind := receipts[0].kind) == "text" and not reader.layout.lines:
        block = Unparsed(sum(map(len, contents)), partial(Texts.of, list(enumerate(contents, 1))))
        return Bundle(list(receipts), np.arange(len(members)), iter([block]))
    lines_before = np.cumsum([0, *(content.count(b"\n") for content in contents[:-1])])
    blocks = reader.read_text(kind, iter([b"".join(contents)]), "")
    return Bundle(list(receipts), lines_before, blocks)
