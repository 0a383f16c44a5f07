"""Tells a file's kind, and hands it to the right reader."""

import re
import tempfile
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import PurePosixPath
from typing import BinaryIO, Literal, NamedTuple, get_args

from bitmill.documents import delimited, json_lines, plain_text, streams, tables
from bitmill.documents.blocks import Bad, Block, LongText
from bitmill.documents.compression import CODECS, codec_of, unpacked
from bitmill.documents.inputs import Input
from bitmill.documents.streams import Chunks
from bitmill.errors import InputError, blaming
from bitmill.marks import wide_encoding
from bitmill.progress import Advance, ignore

Kind = Literal["jsonl", "csv", "text", "parquet", "arrow"]

_TABLES: dict[bytes, Kind] = {b"PAR1": "parquet", b"ARROW1": "arrow", b"\xff\xff\xff\xff": "arrow"}
_SUFFIXES: dict[str, Kind] = {
    **dict.fromkeys([".jsonl", ".ndjson", ".json", ".jsonlines", ".ldjson"], "jsonl"),
    **dict.fromkeys([".csv", ".tsv"], "csv"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".arrow", ".feather"], "arrow"),
    **dict.fromkeys([".txt", ".text", ".md"], "text"),
}
_JSON_LINE = re.compile(rb'\s*\{\s*"[^\n]*(\}\s*\n|\Z)')
_FOREIGN = re.compile(rb'PK\x03\x04|7z\xbc\xaf|\x04"M\x18|(?s:.{257})ustar(\x00|  \x00)')
_RECORDS_TO_TRY = 10_000


class Layout(NamedTuple):
    """Where in the files the documents are."""

    field: str = "text"
    lines: bool = False
    separator: str | None = None
    input_format: Kind | None = None

    def check(self) -> None:
        if not isinstance(self.field, str) or not isinstance(self.separator, str | None):
            raise TypeError("the field and the separator must be str")
        for name, text in (("field", self.field), ("separator", self.separator)):
            if text is not None and (not text or text.encode(errors="ignore").decode() != text):
                raise InputError(f"the {name} must be some valid text, not {text!r}")
        if self.lines and self.separator:
            raise InputError("choose either a document a line or a separator")
        if self.input_format not in (None, *get_args(Kind)):
            raise InputError(f"the input format must be one of {', '.join(get_args(Kind))}")


class Piece(NamedTuple):
    """The records of a file that begin in a range of its bytes."""

    input: Input
    begin: int = 0
    end: int | None = None


class Opened(NamedTuple):
    kind: Kind
    is_plain: bool  # neither packed nor converted, so that it can be read from any place
    chunks: Chunks


class Reader(NamedTuple):
    layout: Layout
    advance: Advance = ignore

    def read(self, piece: Piece) -> Generator[Block]:
        source = piece.input
        with _reading(source) as file:
            if piece.end is None:
                kind, is_plain, chunks = self._open(source, file, self.advance)
            else:
                kind, is_plain, chunks = self._open_range(piece, file, piece.end)
            if kind not in ("parquet", "arrow"):
                for block in self._read_text(kind, chunks, _suffix(source.name)):
                    yield _named(block, source.name) if isinstance(block, LongText) else block
            elif is_plain:
                if piece.end is None:
                    self.advance(-file.tell())
                yield from self._read_table(kind, file, piece)
            else:
                with tempfile.TemporaryFile() as copy:
                    copy.writelines(chunks)
                    yield from Reader(self.layout)._read_table(kind, copy, piece)
        source.check_unchanged()

    def kind_of(self, source: Input) -> Kind:
        with _reading(source) as file:
            return self._open(source, file).kind

    def can_split(self, source: Input) -> bool:
        with _reading(source) as file:
            kind, is_plain, chunks = self._open(source, file)
            has_lines = kind == "jsonl" or (kind == "text" and self.layout.lines)
            return is_plain and (kind == "parquet" or (has_lines and b"\n" in next(chunks, b"")))

    def error(self, piece: Piece, bad: Bad) -> InputError:
        """`bad` has its line within the piece."""
        name, line = piece.input.name, bad.line
        if self.kind_of(piece.input) in ("parquet", "arrow"):
            return InputError(f"{name}, row {line}: {bad.cause}")
        with _reading(piece.input) as file:
            size = streams.next_line_start(file, piece.begin)
            file.seek(0)
            line += sum(chunk.count(b"\n") for chunk in streams.read(file, ignore, size))
        return InputError(f"{name}, line {line}: {bad.cause}")

    def try_out(self, inputs: Sequence[Input]) -> None:
        """Raise at once if the layout does not fit the inputs."""
        samples = {_suffix(source.name): source for source in reversed(inputs)}
        kinds = set(map(self.kind_of, samples.values()))
        if (self.layout.lines or self.layout.separator) and "text" not in kinds:
            raise InputError("lines and separators are for plain text, and no input is that")
        if self.layout.field != Layout().field and kinds == {"text"}:
            raise InputError("plain text has no fields; if this is none, name the input format")
        faults: list[tuple[Piece, Bad]] = []
        for piece in map(Piece, inputs):
            with closing(self.read(piece)) as blocks:
                line = 0
                for block in blocks:
                    if isinstance(block, LongText) or len((texts := block.parse()).lines):
                        return
                    faults += [(piece, Bad(line + bad.line, bad.cause)) for bad in texts.bad]
                    line += texts.line_count
                    if len(faults) >= _RECORDS_TO_TRY:
                        raise self.error(*faults[0])
        if faults:
            raise self.error(*faults[0])

    def _open(self, source: Input, file: BinaryIO, advance: Advance = ignore) -> Opened:
        head, chunks = streams.peek(streams.read(file, advance))
        is_plain = True
        for _ in range(2):  # a download may have been packed once more
            if codec := codec_of(head, source.name.lower() * is_plain):
                head, chunks = streams.peek(
                    streams.gathered(unpacked(chunks, codec, streams.CHUNK))
                )
                is_plain = False
        if _FOREIGN.match(head) or codec_of(head, ""):
            raise InputError("this is a workbook or an archive of files; unpack or convert it")
        kind = self.layout.input_format or _table_kind(head) or _SUFFIXES.get(_suffix(source.name))
        if kind in ("parquet", "arrow"):
            return Opened(kind, is_plain, chunks)
        is_plain &= not wide_encoding(head)
        head, chunks = streams.peek(streams.as_utf8(chunks))
        return Opened(kind or ("jsonl" if _JSON_LINE.match(head) else "text"), is_plain, chunks)

    def _open_range(self, piece: Piece, file: BinaryIO, end: int) -> Opened:
        opened = self._open(piece.input, file)
        if opened.kind == "parquet":
            return opened
        begin, end = (streams.next_line_start(file, at) for at in (piece.begin, end))
        file.seek(begin)
        chunks = streams.read(file, self.advance, end - begin)
        return opened._replace(chunks=chunks if begin else streams.as_utf8(chunks))

    def _read_text(self, kind: Kind, chunks: Chunks, suffix: str) -> Iterator[Block]:
        field, lines, separator, _ = self.layout
        if kind == "jsonl":
            return json_lines.read_json_lines(streams.with_newlines(chunks), field)
        if kind == "csv":
            return delimited.read_csv(chunks, field, suffix)
        if lines:
            return plain_text.read_lines(streams.with_newlines(chunks))
        if separator:
            return iter(plain_text.Separated(chunks, separator.replace("\r\n", "\n").encode()))
        return plain_text.read_whole(chunks)

    def _read_table(self, kind: Kind, file: BinaryIO, piece: Piece) -> Iterator[Block]:
        if kind == "arrow":
            return tables.read_arrow(file, self.layout.field, self.advance)
        size = piece.input.size or 1
        end = size if piece.end is None else piece.end
        return tables.read_parquet(file, self.layout.field, piece.begin, end, size, self.advance)


@contextmanager
def _reading(source: Input) -> Iterator[BinaryIO]:
    with blaming(source.name), source.open() as file:
        yield file


def _named(text: LongText, name: str) -> LongText:
    """Its chunks are read outside the reader, whose errors name the file."""

    def chunks() -> Chunks:
        with blaming(name):
            yield from text.chunks

    return text._replace(chunks=chunks())


def _table_kind(head: bytes) -> Kind | None:
    """A text may begin with the same letters, but goes on without control bytes."""
    kinds = (kind for magic, kind in _TABLES.items() if head.startswith(magic))
    return next(kinds, None) if min(head[4:8], default=9) < 9 or head[4:5] == b"\x15" else None


def _suffix(name: str) -> str:
    path = PurePosixPath(name.lower())
    is_packed = any(path.suffix in codec.suffixes for codec in CODECS)
    return PurePosixPath(path.stem).suffix if is_packed else path.suffix
