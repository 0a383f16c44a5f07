"""Reads plain text, where a document is a whole file, a line, or the text between separators."""

import codecs
from collections.abc import Iterator
from functools import partial
from itertools import accumulate, chain

import numpy as np

from bitmill.documents import blocks
from bitmill.documents.blocks import BadRecordError, Block, LongText, Texts, Unparsed, not_utf8
from bitmill.documents.streams import without_crlf
from bitmill.files.chunks import Chunks


def read_lines(chunks: Chunks) -> Iterator[Block]:
    return blocks.blocks_of_lines(without_crlf(chunks), _parse_lines)


def _parse_lines(data: bytes) -> Texts:
    """Drop the blank lines and the newlines, without making an object of each line."""
    if not blocks.is_utf8(data):
        return _parse_each_line(data)
    codes = np.frombuffer(data + b"\n", np.uint8)
    in_line = codes != ord("\n")
    ends = np.flatnonzero(~in_line) + 1
    sizes = np.diff(ends, prepend=0)
    visible = (codes != ord(" ")) & ((codes < ord("\t")) | (codes > ord("\r")))
    kept = np.logical_or.reduceat(visible, ends - sizes)
    starts = np.cumsum(np.append(0, sizes[kept] - 1), dtype=np.int64)
    texts = codes[in_line & np.repeat(kept, sizes)]
    return Texts(starts, texts, np.flatnonzero(kept) + 1, [], len(ends) - 1)


def _parse_each_line(data: bytes) -> Texts:
    lines = data.split(b"\n")
    records = [(number, line) for number, line in enumerate(lines, 1) if line.strip()]
    return Texts.of(records, line_count=len(lines) - 1)


def read_whole(chunks: Chunks) -> Iterator[Block]:
    chunks, held = without_crlf(chunks), []
    for chunk in chunks:
        held.append(chunk)
        if sum(map(len, held)) > blocks.LONG_TEXT:
            yield LongText(1, _checked(chain(held, chunks), 1))
            return
    text = b"".join(held)
    yield Unparsed(len(text), partial(Texts.of, [(1, text)], span_lines=True))


class Separated:
    """Splits text at a separator, dropping blank documents and the newlines around each one."""

    def __init__(self, chunks: Chunks, separator: bytes) -> None:
        self._chunks, self._separator = without_crlf(chunks), separator
        self._held, self._line = b"", 1  # unread bytes, and the line on which they begin

    def __iter__(self) -> Iterator[Block]:
        for chunk in self._chunks:
            self._held += chunk
            *texts, rest = self._held.split(self._separator)
            if texts:
                size = len(self._held) - len(rest)
                yield Unparsed(size, partial(self._parse, texts, self._line))
                self._take(size)
            if len(self._held) > blocks.LONG_TEXT:
                self._take(len(self._held) - len(self._held.lstrip(b"\n")))
                rest_of_text = self._up_to_separator()
                yield LongText(self._line, _checked(rest_of_text, self._line))
                for _ in rest_of_text:  # skip what the caller left unread after an error
                    pass
        texts = self._held.split(self._separator)
        yield Unparsed(len(self._held), partial(self._parse, texts, self._line))

    def _parse(self, texts: list[bytes], first_line: int) -> Texts:
        between = self._separator.count(b"\n")
        lines = accumulate((text.count(b"\n") + between for text in texts), initial=first_line)
        records = [
            (line + len(text) - len(text.lstrip(b"\n")), text.strip(b"\n"))
            for line, text in zip(lines, texts, strict=False)
            if text.strip()
        ]
        return Texts.of(records, span_lines=True)

    def _up_to_separator(self) -> Chunks:
        while (end := self._held.find(self._separator)) < 0:
            if (chunk := next(self._chunks, None)) is None:
                end = len(self._held)
                break
            yield self._take(len(self._held[: -len(self._separator)].rstrip(b"\n")))
            self._held += chunk
        yield self._take(end).rstrip(b"\n")
        self._take(len(self._separator))

    def _take(self, size: int) -> bytes:
        taken, self._held = self._held[:size], self._held[size:]
        self._line += taken.count(b"\n")
        return taken


def _checked(chunks: Chunks, line: int) -> Chunks:
    """Validate UTF-8, and yield it in chunks that end at character boundaries."""
    held = b""
    try:
        for chunk in chunks:
            held += chunk
            _, size = codecs.utf_8_decode(held)
            yield held[:size]
            line, held = line + held.count(b"\n"), held[size:]
        held.decode()
    except UnicodeDecodeError as error:
        raise BadRecordError(not_utf8(line, error, True)) from None
