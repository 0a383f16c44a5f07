"""Opens a file, and hands it to the reader for its kind."""

import tempfile
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import BinaryIO, NamedTuple, cast

from bitmill.documents import delimited, json_lines, kinds, plain_text, streams, tables
from bitmill.documents.blocks import Bad, Block, LongText
from bitmill.documents.checksums import SummingFile
from bitmill.documents.inputs import FileRange, Input, hiding_secrets
from bitmill.documents.kinds import suffix_of
from bitmill.documents.layout import FIRST_RULES, Kind, Layout
from bitmill.documents.progress import Advance, ignore
from bitmill.errors import BitmillError, InputError, blaming, option
from bitmill.files.byte_order import as_utf8, wide_encoding
from bitmill.files.chunks import Chunks, peek
from bitmill.files.compression import decompress

_RECORDS_TO_TRY = 10_000
_MAX_FETCH_FOR_CHECKSUM = 2**23  # bytes of a remote table that its reader did not need


class Receipt(NamedTuple):
    """What a file range turned out to be, once it has been read."""

    kind: Kind
    checksum: str | None


class Opened(NamedTuple):
    kind: Kind
    is_plain: bool  # neither compressed nor transcoded, so that it can be read from any offset
    chunks: Chunks


class Reader(NamedTuple):
    layout: Layout
    advance: Advance = ignore

    def read(
        self, file_range: FileRange, on_end: Callable[[Receipt], None] | None = None
    ) -> Generator[Block]:
        """Yield the range's blocks of documents, and then call `on_end` with its receipt."""
        source = file_range.input
        with _reading(source) as raw:
            summing = SummingFile(raw, *self._extent(file_range, raw))
            file = cast(BinaryIO, summing)
            if file_range.end is None:
                kind, is_plain, chunks = self._open(source, file, self.advance)
            else:
                kind, is_plain, chunks = self._open_range(file_range, file, file_range.end)
            if kind not in ("parquet", "arrow"):
                for block in self._read_text(kind, chunks, suffix_of(source.name)):
                    yield _named(block, source.name) if isinstance(block, LongText) else block
            elif is_plain:
                if file_range.end is None:
                    self.advance(-file.tell())
                yield from self._read_table(kind, file, file_range)
            else:
                with tempfile.TemporaryFile() as copy:
                    copy.writelines(chunks)
                    yield from Reader(self.layout)._read_table(kind, copy, file_range)
            if on_end:
                missed = (file_range.end or source.size) - summing.summed_to
                is_cheap = source.is_local or missed <= _MAX_FETCH_FOR_CHECKSUM
                on_end(Receipt(kind, summing.checksum() if is_cheap else None))
        source.check_unchanged()

    def checksum_of(self, file_range: FileRange) -> str:
        """The checksum that the file range's receipt would have."""
        with _reading(file_range.input) as file:
            return SummingFile(file, *self._extent(file_range, file)).checksum()

    def kind_of(self, source: Input) -> Kind:
        with _reading(source) as file:
            return self._open(source, file).kind

    def can_split(self, source: Input) -> bool:
        """Whether the file can be divided into ranges that are read independently."""
        with _reading(source) as file:
            kind, is_plain, chunks = self._open(source, file)
            has_lines = kind == "jsonl" or (kind == "text" and self.layout.lines)
            return is_plain and (kind == "parquet" or (has_lines and b"\n" in next(chunks, b"")))

    def error(self, file_range: FileRange, bad: Bad) -> BitmillError:
        """Return the error for a bad record, whose line is counted from the start of the range."""
        name, line = file_range.input.name, bad.line
        kind = self.kind_of(file_range.input)
        if kind in ("parquet", "arrow"):
            return bad.error(f"{name}, row {line}: {bad.cause}")
        with _reading(file_range.input) as file:
            size = streams.next_line_start(file, file_range.begin)
            file.seek(0)
            line += sum(chunk.count(b"\n") for chunk in streams.read(file, ignore, size))
        message = f"{name}, line {line}: " + bad.cause
        if kind != "text" and not (self.layout.input_format or kinds.kind_by_name(name)):
            message += f"; if the file is not {kind}, name its format with " + option(
                "input_format"
            )
        return bad.error(message)

    def try_out(self, inputs: Sequence[Input]) -> None:
        """Raise at once if the layout does not fit the inputs."""
        samples = {suffix_of(source.name): source for source in reversed(inputs)}
        found = set(map(self.kind_of, samples.values()))
        if (self.layout.lines or self.layout.separator) and "text" not in found:
            raise InputError(
                option("lines" if self.layout.lines else "separator")
                + " is for plain text, but none of the inputs is plain text"
            )
        if self.layout.field != Layout().field and found == {"text"}:
            raise InputError(
                "plain text has no fields; if the input is not plain text, name its format with "
                + option("input_format")
            )
        if self.layout.quoting and "csv" not in found:
            raise InputError(
                option("quoting") + " is for CSV and TSV, but none of the inputs is either"
            )
        faults: list[tuple[FileRange, Bad]] = []
        for file_range in map(FileRange, inputs):
            with closing(self.read(file_range)) as blocks:
                line = 0
                for block in blocks:
                    if isinstance(block, LongText) or len((texts := block.parse()).lines):
                        return
                    faults += [
                        (file_range, bad._replace(line=line + bad.line)) for bad in texts.bad
                    ]
                    line += texts.line_count
                    if len(faults) >= _RECORDS_TO_TRY:
                        raise self.error(*faults[0])
        if faults:
            raise self.error(*faults[0])

    def _extent(self, file_range: FileRange, file: BinaryIO) -> tuple[int, int | None]:
        """The range of bytes on which the file range's documents depend."""
        if file_range.end is None:
            return 0, None
        if self._open(file_range.input, file).kind == "parquet":
            extent = tables.parquet_extent(file, file_range)
        else:
            extent = max(file_range.begin - 1, 0), streams.next_line_start(file, file_range.end)
        file.seek(0)
        return extent

    def _open(self, source: Input, file: BinaryIO, advance: Advance = ignore) -> Opened:
        raw = streams.read(file, advance)
        head, chunks, was_compressed = decompress(raw, source.name, streams.CHUNK)
        is_plain = not was_compressed
        kind = self.layout.input_format or kinds.table_kind(head) or kinds.kind_by_name(source.name)
        if kind in ("parquet", "arrow"):
            return Opened(kind, is_plain, chunks)
        is_plain &= not wide_encoding(head)
        _, chunks = peek(as_utf8(chunks))
        if kind is None:
            kind, chunks = kinds.kind_by_content(chunks, source.name, self.layout)
        return Opened(kind, is_plain, chunks)

    def _open_range(self, file_range: FileRange, file: BinaryIO, end: int) -> Opened:
        opened = self._open(file_range.input, file)
        if opened.kind == "parquet":
            return opened
        begin, end = (streams.next_line_start(file, at) for at in (file_range.begin, end))
        file.seek(begin)
        chunks = streams.read(file, self.advance, end - begin)
        return opened._replace(chunks=chunks if begin else as_utf8(chunks))

    def _read_text(self, kind: Kind, chunks: Chunks, suffix: str) -> Iterator[Block]:
        field, lines, separator, _, quoting, rules, *_ = self.layout
        if kind == "jsonl":
            chunks = streams.with_newlines(chunks)
            return json_lines.read_json_lines(chunks, field, any_case=rules != FIRST_RULES)
        if kind == "csv":
            return delimited.read_csv(
                chunks, field, suffix, "csv" if rules == FIRST_RULES else quoting
            )
        if lines:
            return plain_text.read_lines(streams.with_newlines(chunks))
        if separator:
            return iter(plain_text.Separated(chunks, separator.replace("\r\n", "\n").encode()))
        return plain_text.read_whole(chunks)

    def _read_table(self, kind: Kind, file: BinaryIO, file_range: FileRange) -> Iterator[Block]:
        if kind == "arrow":
            return tables.read_arrow(file, self.layout.field, self.advance)
        return tables.read_parquet(file, self.layout.field, file_range, self.advance)


@contextmanager
def _reading(source: Input) -> Iterator[BinaryIO]:
    with blaming(source.name), hiding_secrets(), source.open() as file:
        yield file


def _named(text: LongText, name: str) -> LongText:
    """Add the file's name to a long text's errors, which are raised outside `Reader.read`."""

    def chunks() -> Chunks:
        with blaming(name):
            yield from text.chunks

    return text._replace(chunks=chunks())
