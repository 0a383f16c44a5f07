"""Opens a file, and hands it to the reader for its kind."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import BinaryIO, NamedTuple, cast

from bitmill.documents import delimited, json_lines, kinds, plain_text, streams, tables
from bitmill.documents.blocks import Bad, Block, LongText
from bitmill.documents.checksums import SummingFile, checksum_of_bytes
from bitmill.documents.inputs import FileRange, Input, hiding_secrets
from bitmill.documents.kinds import suffix_of
from bitmill.documents.layout import Kind, Layout
from bitmill.documents.progress import Advance, ignore
from bitmill.documents.trial import Trial, check_kinds
from bitmill.errors import BitmillError, InputError, blaming, option
from bitmill.files.byte_order import as_utf8, wide_encoding
from bitmill.files.chunks import Chunks, peek
from bitmill.files.compression import decompress
from bitmill.files.temporary import temporary_file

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
                kind, is_plain, chunks = self.open(source, file, self.advance)
            else:
                kind, is_plain, chunks = self._open_range(file_range, file, file_range.end)
            if kind not in ("parquet", "arrow"):
                for block in self.read_text(kind, chunks, suffix_of(source.name)):
                    yield _named(block, source.name) if isinstance(block, LongText) else block
            elif is_plain:
                if file_range.end is None:
                    self.advance(-file.tell())
                yield from self._read_table(kind, file, file_range)
            else:
                with temporary_file() as copy:
                    copy.writelines(chunks)
                    yield from Reader(self.layout)._read_table(kind, copy, file_range)
            if on_end:
                missed = (file_range.end or source.size) - summing.summed_to
                is_cheap = source.is_local or missed <= _MAX_FETCH_FOR_CHECKSUM
                on_end(Receipt(kind, summing.checksum() if is_cheap else None))
        source.check_unchanged()

    def read_pipe(self, source: Input, pipe: BinaryIO) -> tuple[Kind, Iterator[Block]]:
        """Return the kind and the blocks of a file that can be read only once."""
        kind, _, chunks = self.open(source, pipe, self.advance)

        def blocks() -> Iterator[Block]:
            with blaming(source.name):
                if kind not in ("parquet", "arrow"):
                    for block in self.read_text(kind, chunks, ""):
                        yield _named(block, source.name) if isinstance(block, LongText) else block
                    return
                with temporary_file() as copy:
                    copy.writelines(chunks)
                    yield from Reader(self.layout)._read_table(kind, copy, FileRange(source))

        return kind, blocks()

    def checksum_of(self, file_range: FileRange) -> str:
        """The checksum that the file range's receipt would have."""
        if file_range.end is None and (data := file_range.input.read_at_once()) is not None:
            return checksum_of_bytes(data)
        with _reading(file_range.input) as file:
            return SummingFile(file, *self._extent(file_range, file)).checksum()

    def kind_of(self, source: Input) -> Kind:
        with _reading(source) as file:
            return self.open(source, file).kind

    def can_split(self, source: Input) -> bool:
        """Whether the file can be divided into ranges that are read independently."""
        with _reading(source) as file:
            kind, is_plain, chunks = self.open(source, file)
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
        check_kinds(self.layout, set(map(self.kind_of, samples.values())))
        trial = Trial(self.layout, self.error)
        for file_range in map(FileRange, inputs):
            with closing(self.read(file_range)) as blocks:
                for _ in trial.first_blocks(file_range, blocks):
                    pass
            if trial.is_over:
                break
        trial.finish()

    def _extent(self, file_range: FileRange, file: BinaryIO) -> tuple[int, int | None]:
        """The range of bytes on which the file range's documents depend."""
        if file_range.end is None:
            return 0, None
        if self.open(file_range.input, file).kind == "parquet":
            extent = tables.parquet_extent(file, file_range)
        else:
            extent = max(file_range.begin - 1, 0), streams.next_line_start(file, file_range.end)
        file.seek(0)
        return extent

    def open(self, source: Input, file: BinaryIO, advance: Advance = ignore) -> Opened:
        """Find the file's kind, and begin to decompress it and to convert its text to UTF-8."""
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
        opened = self.open(file_range.input, file)
        if opened.kind == "parquet":
            return opened
        begin, end = (streams.next_line_start(file, at) for at in (file_range.begin, end))
        file.seek(begin)
        chunks = streams.read(file, self.advance, end - begin)
        return opened._replace(chunks=chunks if begin else as_utf8(chunks))

    def read_text(self, kind: Kind, chunks: Chunks, suffix: str) -> Iterator[Block]:
        lines, separator = self.layout.lines, self.layout.separator
        if kind == "jsonl":
            return json_lines.read_json_lines(streams.with_newlines(chunks), self.layout)
        if kind == "csv":
            return delimited.read_csv(chunks, self.layout, suffix)
        if self.layout.keep or self.layout.chat:
            raise InputError(
                "plain text has no fields, and "
                + option("chat" if self.layout.chat else "keep")
                + " needs them"
            )
        if lines:
            return plain_text.read_lines(streams.with_newlines(chunks))
        if separator:
            return iter(plain_text.Separated(chunks, separator.replace("\r\n", "\n").encode()))
        return plain_text.read_whole(chunks)

    def _read_table(self, kind: Kind, file: BinaryIO, file_range: FileRange) -> Iterator[Block]:
        if kind == "arrow":
            return tables.read_arrow(file, self.layout, self.advance)
        return tables.read_parquet(file, self.layout, file_range, self.advance)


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
