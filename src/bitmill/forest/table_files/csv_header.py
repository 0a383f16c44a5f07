"""Finds the table in the first lines of a CSV: its delimiter, its header and its columns' names."""

import io
import unicodedata
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from bitmill.errors import InputError
from bitmill.files.csv_dialect import DELIMITERS_FOR_NUMBERS, MAX_HEADER_LINE, Dialect, Parser
from bitmill.forest.forest import Forest
from bitmill.forest.table_files.csv_cells import is_number

_PARSER = Parser(2**31 - 1)


class _Row(NamedTuple):
    line: int
    cells: list[str]


class Start(NamedTuple):
    """The first row of the table, and the delimiter with which it was read."""

    delimiter: str
    row: _Row
    is_header: bool = True

    @property
    def first_data_line(self) -> int:
        return self.row.line + 1 if self.is_header else self.row.line


def find_start(head: bytes, model: Forest) -> Start:
    start = _named_start(head, model.feature_names) if model.feature_names else None
    start = start or _first_full_row(head, model.feature_count)
    if model.feature_names and not start.is_header:
        raise InputError(
            f"there is no header with the model's features, such as {model.feature_names[0]!r}"
        )
    return start


def _top_rows(head: bytes, delimiter: str) -> Iterator[_Row]:
    lines = io.TextIOWrapper(io.BytesIO(head), "utf-8", "replace", newline="")
    reader = _PARSER.reader(lines, Dialect.of_lines(head, delimiter), strict=False)
    rows = (_Row(reader.line_num, cells) for cells in reader if "".join(cells).strip())
    return islice(rows, MAX_HEADER_LINE)


def _named_start(head: bytes, names: tuple[str, ...]) -> Start | None:
    """Find the header as the row that has the most of the model's feature names, if any does."""
    wanted = set(map(_loosely, names))

    def matches(start: Start) -> int:
        return len(wanted & set(map(_loosely, start.row.cells)))

    starts = [
        Start(delimiter, row)
        for delimiter in DELIMITERS_FOR_NUMBERS
        for row in _top_rows(head, delimiter)
    ]
    best = max(starts, key=lambda start: (matches(start), len(start.row.cells)), default=None)
    # A label may happen to be a feature's name too.
    needed = 2 if best and any(map(is_number, best.row.cells)) else 1
    return best if best and matches(best) >= min(needed, len(names)) else None


def _first_full_row(head: bytes, width: int) -> Start:
    """Find the first row that is not a title, which is a single cell of text."""
    starts = []
    for delimiter in DELIMITERS_FOR_NUMBERS:
        for row in _top_rows(head, delimiter):
            filled = list(filter(None, map(str.strip, row.cells)))
            if len(filled) > 1 or width == 1 or is_number(filled[0]):
                is_numbering = len(filled) > 2 and filled == list(map(str, range(len(filled))))
                starts.append(
                    Start(delimiter, row, is_numbering or not any(map(is_number, filled)))
                )
                break
    if not starts:
        raise InputError(
            "there is no table with commas, semicolons, tabs or bars between its cells"
        )
    wide_enough = [start for start in starts if len(start.row.cells) >= max(width, 2)]
    return wide_enough[0] if wide_enough else max(starts, key=lambda start: len(start.row.cells))


def _loosely(name: str) -> str:
    return unicodedata.normalize("NFC", name).replace("_", " ").strip()


def column_names(start: Start, model: Forest) -> list[str]:
    """Return the columns' names as the model spells them, with "" for a column to leave out."""
    cells, own = start.row.cells, model.feature_names or ()
    if not start.is_header:
        width = model.feature_count
        return [f"#{at + 1}" if cell.strip() or at < width else "" for at, cell in enumerate(cells)]
    by_loose = {_loosely(name): name for name in own}
    exact = {name.replace("_", " "): name for name in own} | {name: name for name in own}
    names = [exact.get(cell) or by_loose.get(_loosely(cell), cell.strip()) for cell in cells]
    for name, count in Counter(filter(None, names)).items():
        if count > 1 and (name in exact or not own):
            raise InputError(f"line {start.row.line} has two columns named {name!r}")
    return names
