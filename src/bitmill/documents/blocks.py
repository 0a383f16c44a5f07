"""The blocks of documents that the readers yield, and the bad records among them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitmill import _native, runtime
from bitmill.documents import streams
from bitmill.errors import BitmillError, InputError, LimitError
from bitmill.files.chunks import Chunks
from bitmill.tokenizer.cutting.cutter import Part, parts_of

LONG_TEXT = 2**24  # a document of more bytes than this is streamed

Record = tuple[int, bytes]  # a line's number, and a text


class Bad(NamedTuple):
    """A record that holds no document."""

    line: int
    cause: str
    record: bytes = b""
    error: type[BitmillError] = InputError  # what is raised unless it is skipped


class BadRecordError(Exception):
    def __init__(self, bad: Bad) -> None:
        super().__init__(bad.cause)
        self.bad = bad


class Texts(NamedTuple):
    """Documents in valid UTF-8, concatenated. Document i is `data[starts[i] : starts[i + 1]]`.

    Blocks are parsed in parallel, before the `line_count` of the earlier ones is known. The caller
    adds those counts to the line numbers.
    """

    starts: NDArray[np.int64]
    data: NDArray[np.uint8]
    lines: Sequence[int] | NDArray[np.int64]
    bad: list[Bad]
    line_count: int = 0
    kept: Mapping[int, bytes] | None = None  # by line, the kept fields as a JSON object
    from_table: bool = False  # where a null may stand for a key that an object lacks

    @staticmethod
    def of(
        records: Sequence[Record],
        bad: Sequence[Bad] = (),
        line_count: int = 0,
        *,
        span_lines: bool = False,
    ) -> "Texts":
        """Collect records, and move those that are not valid UTF-8 to the bad ones.

        `span_lines` says that a newline in a record is a new line of the file.
        """
        lines, texts = zip(*records, strict=True) if records else ((), ())
        if is_utf8(b"\n".join(texts)):
            starts = np.cumsum([0, *map(len, texts)], dtype=np.int64)
            data = np.frombuffer(b"".join(texts), np.uint8)
            return Texts(starts, data, lines, sorted(bad), line_count)
        good, bad = [], list(bad)
        for line, text in records:
            try:
                text.decode()
                good.append((line, text))
            except UnicodeDecodeError as error:
                bad.append(not_utf8(line, error, span_lines))
        return Texts.of(good, bad, line_count)

    def line_array(self) -> NDArray[np.int64]:
        if isinstance(self.lines, range):  # which NumPy would convert one number at a time
            return np.arange(self.lines.start, self.lines.stop, dtype=np.int64)
        return np.asarray(self.lines, np.int64)

    def kept_on(self, lines: NDArray[np.int64]) -> list[bytes]:
        """The kept fields of the records on these lines, or an empty list if none are kept."""
        return [self.kept[line] for line in lines.tolist()] if self.kept else []

    def records(self) -> list[Record]:
        texts = (self.data[begin:end].tobytes() for begin, end in pairwise(self.starts.tolist()))
        return list(zip(map(int, self.lines), texts, strict=True))


class LongText(NamedTuple):
    """A document that comes in parts, which must be read before the next block is asked for."""

    line: int
    chunks: Iterator[bytes]  # raises BadRecordError

    def parts(self, splitter: _native.Splitter) -> Iterator[Part]:
        try:
            yield from parts_of(splitter, map(bytes.decode, self.chunks))
        except LimitError as error:
            raise BadRecordError(Bad(self.line, str(error))) from None


class Unparsed(NamedTuple):
    """A block whose parsing is left to a pool's thread."""

    size: int  # approximately, in bytes
    parse: Callable[[], Texts]  # any thread may call it


Block = Unparsed | LongText


def is_utf8(data: bytes | NDArray[np.uint8]) -> bool:
    return _native.is_utf8(np.frombuffer(data, np.uint8), runtime.instruction_set())


def not_utf8(line: int, error: UnicodeDecodeError, span_lines: bool) -> Bad:
    if span_lines:
        line += error.object.count(b"\n", 0, error.start)
    cause = f"invalid UTF-8 (byte 0x{error.object[error.start]:02x})"
    return Bad(line, cause, error.object[max(error.start - 200, 0) :])


def too_long(line: int, overlong: streams.Overlong) -> Bad:
    cause = f"a line is longer than the limit of {streams.MAX_RECORD:,} bytes"
    return Bad(line, cause, overlong.beginning, LimitError)


def blocks_of_lines(chunks: Chunks, parse: Callable[[bytes], Texts]) -> Iterator[Block]:
    """Divide a file that has one record on each line into blocks of whole lines."""
    for lines in streams.whole_lines(chunks):
        if isinstance(lines, streams.Overlong):
            yield Unparsed(0, partial(Texts.of, [], [too_long(1, lines)], 1))
        else:
            yield Unparsed(len(lines), partial(parse, lines))
