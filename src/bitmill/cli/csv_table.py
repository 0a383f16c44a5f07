"""Finds the table in a CSV as people save it: its separator, its header and its rows."""

import csv
import io
import unicodedata
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from bitmill.cli.csv_cells import Cells, is_number, read_ids, read_labels, read_numbers
from bitmill.cli.notes import note
from bitmill.cli.score_model import possible_labels
from bitmill.errors import InputError
from bitmill.files.byte_order import to_plain_utf8
from bitmill.forest import Forest

_SEPARATORS = "\t;|,"  # the comma last, since it may be a decimal mark
_ROWS_ABOVE_HEADER = 50


class _Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def is_blank(self) -> bool:
        """One empty cell is how a missing value is written in a table of one column."""
        return len(self.cells) > 1 and not any(map(str.strip, self.cells))


class _Start(NamedTuple):
    separator: str
    row: _Row
    is_header: bool = True

    @property
    def first_data_line(self) -> int:
        return self.row.line + 1 if self.is_header else self.row.line


def read_csv(
    content: bytes, model: Forest, group_by: str | None, decimal: str | None
) -> dict[str, Any]:
    """The columns by name. Those that the model does not read are left as text."""
    text = _text(content)
    start = _named_start(text, model.feature_names) if model.feature_names else None
    start = start or _first_full_row(text, model.feature_count)
    if model.feature_names and not start.is_header:
        raise InputError(
            f"there is no header with the model's features, such as {model.feature_names[0]!r}"
        )
    names = _names(start, model)
    rows = [row for row in _rows(text, start.separator) if row.line >= start.first_data_line]
    if blank := [row for row in rows if row.is_blank]:
        rows = [row for row in rows if not row.is_blank]
        note(f"left out {len(blank):,} rows without any value, the first on line {blank[0].line}")
    least = max((at + 1 for at, name in enumerate(names) if name), default=0)
    for line, cells in rows:
        if len(cells) < least or any(map(str.strip, cells[len(names) :])):
            raise InputError(
                f"line {line} has {len(cells)} cells, and line {start.row.line} has {len(names)}"
            )

    lines = [row.line for row in rows]
    columns = {
        name: Cells(name, [row.cells[at] for row in rows], lines)
        for at, name in enumerate(names)
        if name
    }
    features = _features(list(columns), model, group_by)
    labels = {
        name: possible_labels(model, feature, columns[name].texts)
        for name, feature in features.items()
    }
    worded = [name for name in features if any(isinstance(label, str) for label in labels[name])]
    numeric = [columns[name] for name in features if name not in worded]
    numbers = read_numbers(numeric, decimal, start.separator)
    words = {name: read_labels(columns[name], labels[name]) for name in worded}
    ids = {name: read_ids(columns[name], numbers[name]) for name in numbers if labels[name]}
    return {name: cells.as_text() for name, cells in columns.items()} | numbers | words | ids


def _text(content: bytes) -> str:
    if content.startswith((b"PK\x03\x04", b"\x1f\x8b")):
        raise InputError("this is a workbook or a compressed file; save or unpack it as CSV")
    content = to_plain_utf8(content)
    try:
        text = content.decode()
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line} is not UTF-8; save the file as CSV UTF-8") from None
    if "\0" in text[:1000]:
        raise InputError("this is no CSV in UTF-8, and no Parquet; save it as one of those")
    return text.rstrip("\x1a")


def _rows(text: str, separator: str, *, strict: bool = True) -> Iterator[_Row]:
    """Without the empty lines. A space before a cell is part of it, unless a quote follows."""
    csv.field_size_limit(2**31 - 1)
    reader = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=separator,
        skipinitialspace=f'{separator} "' in text,
        strict=strict,
    )
    try:
        for cells in reader:
            if len(cells) > 1 or cells == [""] or "".join(cells).strip():
                yield _Row(reader.line_num, cells)
    except csv.Error as error:
        raise InputError(f"line {reader.line_num} is no CSV ({error}); check its quotes") from None


def _top_rows(text: str, separator: str) -> Iterator[_Row]:
    rows = _rows(text[: 2**24], separator, strict=False)
    return islice((row for row in rows if "".join(row.cells).strip()), _ROWS_ABOVE_HEADER)


def _named_start(text: str, names: tuple[str, ...]) -> _Start | None:
    """The row with the most of the names."""
    wanted = set(map(_loosely, names))

    def matches(start: _Start) -> int:
        return len(wanted & set(map(_loosely, start.row.cells)))

    starts = [
        _Start(separator, row) for separator in _SEPARATORS for row in _top_rows(text, separator)
    ]
    best = max(starts, key=lambda start: (matches(start), len(start.row.cells)), default=None)
    # A label may happen to be a feature's name too.
    needed = 2 if best and any(map(is_number, best.row.cells)) else 1
    return best if best and matches(best) >= min(needed, len(names)) else None


def _first_full_row(text: str, width: int) -> _Start:
    """A row above it is a title: a single cell of words."""
    starts = []
    for separator in _SEPARATORS:
        for row in _top_rows(text, separator):
            filled = list(filter(None, map(str.strip, row.cells)))
            if len(filled) > 1 or width == 1 or is_number(filled[0]):
                is_numbering = len(filled) > 2 and filled == list(map(str, range(len(filled))))
                starts.append(
                    _Start(separator, row, is_numbering or not any(map(is_number, filled)))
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


def _names(start: _Start, model: Forest) -> list[str]:
    """As the model writes them, and empty for a column that is to be left out."""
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


def _features(names: list[str], model: Forest, group_by: str | None) -> dict[str, int]:
    """The columns that the model reads, and as which feature."""
    if model.feature_names:
        return {name: at for at, name in enumerate(model.feature_names) if name in names}
    for prefix in ("Column_", "f"):
        stand_ins = {f"{prefix}{feature}": feature for feature in range(model.feature_count)}
        if stand_ins.keys() <= set(names):
            return stand_ins
    others = names if len(names) == model.feature_count else [n for n in names if n != group_by]
    return {name: feature for feature, name in enumerate(others)}
