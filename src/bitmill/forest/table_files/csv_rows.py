"""Divides a CSV's bytes into blocks of whole rows, and keeps count of its lines."""

from collections.abc import Iterator
from typing import NamedTuple

from bitmill import _native
from bitmill.errors import InputError, LimitError
from bitmill.files.chunks import Chunks

MAX_ROW_BYTES = 2**27


class Rows(NamedTuple):
    cells: _native.CsvBlock
    lines_before: int
    skips_spaces: bool

    def line(self, row: int) -> int:
        return self.lines_before + self.cells.line(row)


def whole_lines(chunks: Chunks) -> Chunks:
    """Move the end of each chunk to a line end. The last line is given one if it has none."""
    rest = b""
    for chunk in chunks:
        data = rest + chunk
        end = data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1
        if end:
            yield data[:end]
        if len(rest := data[end:]) > MAX_ROW_BYTES:
            raise LimitError(f"a line is longer than {MAX_ROW_BYTES:,} bytes; is this a CSV?")
    if rest := rest.rstrip(b"\x1a"):  # DOS's end-of-file character
        yield rest + b"\n"


def check_utf8(lines: bytes, lines_before: int) -> None:
    try:
        if not lines.isascii():
            lines.decode()
    except UnicodeDecodeError as error:
        line = lines_before + len(lines[: error.start + 1].splitlines())
        raise InputError(f"line {line} is not UTF-8; save the file as UTF-8") from None


def split_rows(chunks: Chunks, delimiter: str, skips_spaces: bool) -> Iterator[Rows]:
    """Split chunks of whole lines. A row with a line end in quotes may span several."""
    rest, lines_before = b"", 0
    for chunk in chunks:
        lines = rest + chunk
        check_utf8(lines, lines_before)
        cells = _native.CsvBlock(lines, delimiter, skips_spaces)
        if cells.has_padded_quote and not skips_spaces:
            cells = _native.CsvBlock(lines, delimiter, skips_spaces := True)
        if cells.faulty_line:
            raise _invalid(lines_before + cells.faulty_line, "text follows a closing quote")
        yield Rows(cells, lines_before, skips_spaces)
        rest, lines_before = lines[cells.used_bytes :], lines_before + cells.used_lines
        if len(rest) > MAX_ROW_BYTES:
            raise _invalid(lines_before + 1, f"a quote is open for over {MAX_ROW_BYTES:,} bytes")
    if rest:
        raise _invalid(lines_before + 1, "a quote is never closed")


def _invalid(line: int, cause: str) -> InputError:
    return InputError(f"line {line} is not valid CSV ({cause}); check its quotes")
