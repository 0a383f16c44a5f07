"""A file that is one document, with its line ends as they are."""

import codecs
import re
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager
from functools import partial
from itertools import chain
from typing import BinaryIO, NamedTuple

from bitmill.cli.reading.remarks import Remarks
from bitmill.documents import kinds, streams
from bitmill.documents.blocks import Bad, BadRecordError, Block, LongText, Texts, Unparsed, is_utf8
from bitmill.documents.processing import DocumentFile, one_text
from bitmill.errors import BitmillError, FormatError, InputError, message_of
from bitmill.files.byte_order import as_utf8, to_plain_utf8, wide_encoding
from bitmill.files.chunks import Chunks, peek
from bitmill.files.compression import ArchiveError, decompress
from bitmill.files.whole_files import begins_as_utf8

Opener = Callable[[], AbstractContextManager[BinaryIO]]

_BINARY_SAMPLE = 8000  # as for git, a file is binary if it has a zero byte this near its start
_OBJECT_LINE = rb'\s*\{\s*"[^"\n]*"\s*:[^\n]*'
_JSON_LINES = re.compile(rb"%b\}[ \t\r]*\n%b" % (_OBJECT_LINE, _OBJECT_LINE))


class _EncodingError(InputError):
    pass


class Rules(NamedTuple):
    """What the files of one run share."""

    remarks: Remarks
    skips: bool  # a file that cannot be read as text
    takes_any_bytes: bool  # the tokenizers do


class WholeFile(DocumentFile):
    """A file that was found in a folder or by a glob, and not named, is read only if it is text."""

    def __init__(self, name: str, opener: Opener, rules: Rules, *, is_found: bool) -> None:
        self.name, self._open, self._rules, self._is_found = name, opener, rules, is_found
        self._is_raw = rules.takes_any_bytes and not is_found

    def blocks(self) -> Generator[Block]:
        with self._open() as file:
            try:
                block = self._block(_chunks_of(file))
            except BitmillError as error:
                bad = Bad(1, message_of(error), error=type(error))
                block = Unparsed(0, partial(Texts.of, [], [bad]))
            if block is not None:
                yield block

    def reject(self, bad: Bad) -> None:
        message = f"{self.name}: " + bad.cause
        if self._is_found and bad.error in (_EncodingError, FormatError):
            self._pass_over("not UTF-8")
        elif self._rules.skips:
            self.is_passed_over = True
            self._rules.remarks.skip(message)
        else:
            raise bad.error(message)

    def _block(self, chunks: Chunks) -> Block | None:
        head, chunks = peek(chunks)
        if not self._is_raw and not begins_as_utf8(head):
            try:
                head, chunks, _ = decompress(chunks, self.name, streams.CHUNK)
            except ArchiveError:
                if not self._is_found:
                    raise
                self._pass_over("binary")
                return None
        if (table := kinds.table_kind(head)) and not self._is_raw:
            if not self._is_found and not is_utf8(head):
                raise InputError(f"this is {table.title()}; name its column with --field")
            self._rules.remarks.saw_records(self.name, table.title())
        if self._is_found and b"\0" in head[:_BINARY_SAMPLE] and not wide_encoding(head):
            self._pass_over("binary")
            return None
        next(chunks, None)
        if (second := next(chunks, None)) is None:
            return self._short(to_plain_utf8(head))
        return LongText(1, self._long(head, chain([second], chunks)))

    def _short(self, text: bytes) -> Unparsed:
        if not self._is_raw and not is_utf8(text):
            list(_checked(iter([text])))
        self._look_for_records(text)
        return Unparsed(len(text), partial(one_text, text))

    def _long(self, head: bytes, rest: Chunks) -> Chunks:
        try:
            if wide_encoding(head):
                head, rest = peek(as_utf8(chain([head], rest)))
                next(rest)
            else:
                head = head.removeprefix(codecs.BOM_UTF8)
            self._look_for_records(head)
            yield from chain([head], rest) if self._is_raw else _checked(chain([head], rest))
        except InputError as error:
            raise BadRecordError(Bad(1, message_of(error), error=type(error))) from None

    def _look_for_records(self, head: bytes) -> None:
        suffix = kinds.suffix_of(self.name)
        if suffix in (".csv", ".tsv"):
            self._rules.remarks.saw_records(self.name, suffix[1:].upper())
        elif suffix in (".jsonl", ".ndjson") or _JSON_LINES.match(head):
            self._rules.remarks.saw_records(self.name, "JSON Lines")

    def _pass_over(self, reason: str) -> None:
        self.is_passed_over = True
        self._rules.remarks.pass_over(self.name, reason)


def _chunks_of(file: BinaryIO) -> Chunks:
    """A terminal is not read after a short chunk, as it would wait for a second Ctrl-D."""
    while chunk := file.read(streams.CHUNK):
        yield chunk
        if len(chunk) < streams.CHUNK and file.isatty():
            return


def _checked(chunks: Chunks) -> Chunks:
    """Validate UTF-8, and yield it in chunks that end at character boundaries."""
    held, done = b"", 0
    try:
        for chunk in chunks:
            held += chunk
            size = len(held) if is_utf8(held) else codecs.utf_8_decode(held)[1]
            yield held[:size]
            held, done = held[size:], done + size
        held.decode()
    except UnicodeDecodeError as error:
        raise _EncodingError(
            f"invalid UTF-8 at byte {done + error.start}; convert the text from its real encoding"
        ) from None
