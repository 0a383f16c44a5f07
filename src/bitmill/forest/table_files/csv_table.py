"""Finds the table in a CSV as people save it: its delimiter, its header and its rows."""

import io
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from bitmill.errors import InputError
from bitmill.files.csv_dialect import DELIMITERS_FOR_NUMBERS, MAX_HEADER_LINE, Dialect, Parser
from bitmill.files.whole_files import as_text
from bitmill.forest.forest import Forest
from bitmill.forest.spec import Label
from bitmill.forest.table_files.csv_cells import (
    Cells,
    is_number,
    read_ids,
    read_labels,
    read_numbers,
)

_PARSER = Parser(2**31 - 1)


class _Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def is_blank(self) -> bool:
        """Whether all cells are empty. A single empty cell is a missing value, so it is not."""
        return len(self.cells) > 1 and not any(map(str.strip, self.cells))


class _Start(NamedTuple):
    """The first row of the table, and the delimiter with which it was read."""

    delimiter: str
    row: _Row
    is_header: bool = True

    @property
    def first_data_line(self) -> int:
        return self.row.line + 1 if self.is_header else self.row.line


def read_csv(
    content: bytes,
    model: Forest,
    group_by: str | None,
    decimal: str | None,
    note: Callable[[str], None],
) -> dict[str, Any]:
    """Return the columns by name. Those that the model does not read are left as text.

    `decimal` is "point", "comma", or None to detect it. `note` is called with a message for the
    user if rows are left out.
    """
    text = as_text(content).rstrip("\x1a")  # DOS's end-of-file character
    start = _named_start(text, model.feature_names) if model.feature_names else None
    start = start or _first_full_row(text, model.feature_count)
    if model.feature_names and not start.is_header:
        raise InputError(
            f"there is no header with the model's features, such as {model.feature_names[0]!r}"
        )
    names = _names(start, model)
    rows = [row for row in _rows(text, start.delimiter) if row.line >= start.first_data_line]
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
        name: _possible_labels(model, feature, columns[name].texts)
        for name, feature in features.items()
    }
    worded = [name for name in features if any(isinstance(label, str) for label in labels[name])]
    numeric = [columns[name] for name in features if name not in worded]
    numbers = read_numbers(numeric, decimal, start.delimiter)
    words = {name: read_labels(columns[name], labels[name]) for name in worded}
    ids = {name: read_ids(columns[name], numbers[name]) for name in numbers if labels[name]}
    return {name: cells.as_text() for name, cells in columns.items()} | numbers | words | ids


def _rows(text: str, delimiter: str, *, strict: bool = True) -> Iterator[_Row]:
    """Yield the rows, skipping empty lines."""
    dialect = Dialect.of_text(text, delimiter)
    reader = _PARSER.reader(io.StringIO(text, newline=""), dialect, strict=strict)
    try:
        for cells in reader:
            if len(cells) > 1 or cells == [""] or "".join(cells).strip():
                yield _Row(reader.line_num, cells)
    except _PARSER.Error as error:
        raise InputError(
            f"line {reader.line_num} is not valid CSV ({error}); check its quotes"
        ) from None


def _top_rows(text: str, delimiter: str) -> Iterator[_Row]:
    rows = _rows(text[: 2**24], delimiter, strict=False)
    return islice((row for row in rows if "".join(row.cells).strip()), MAX_HEADER_LINE)


def _named_start(text: str, names: tuple[str, ...]) -> _Start | None:
    """Find the header as the row that has the most of the model's feature names, if any does."""
    wanted = set(map(_loosely, names))

    def matches(start: _Start) -> int:
        return len(wanted & set(map(_loosely, start.row.cells)))

    starts = [
        _Start(delimiter, row)
        for delimiter in DELIMITERS_FOR_NUMBERS
        for row in _top_rows(text, delimiter)
    ]
    best = max(starts, key=lambda start: (matches(start), len(start.row.cells)), default=None)
    # A label may happen to be a feature's name too.
    needed = 2 if best and any(map(is_number, best.row.cells)) else 1
    return best if best and matches(best) >= min(needed, len(names)) else None


def _first_full_row(text: str, width: int) -> _Start:
    """Find the first row that is not a title, which is a single cell of text."""
    starts = []
    for delimiter in DELIMITERS_FOR_NUMBERS:
        for row in _top_rows(text, delimiter):
            filled = list(filter(None, map(str.strip, row.cells)))
            if len(filled) > 1 or width == 1 or is_number(filled[0]):
                is_numbering = len(filled) > 2 and filled == list(map(str, range(len(filled))))
                starts.append(
                    _Start(delimiter, row, is_numbering or not any(map(is_number, filled)))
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


def _features(names: list[str], model: Forest, group_by: str | None) -> dict[str, int]:
    """Map the name of each column that the model reads to the index of its feature."""
    if model.feature_names:
        return {name: at for at, name in enumerate(model.feature_names) if name in names}
    for prefix in ("Column_", "f"):
        stand_ins = {f"{prefix}{feature}": feature for feature in range(model.feature_count)}
        if stand_ins.keys() <= set(names):
            return stand_ins
    others = names if len(names) == model.feature_count else [n for n in names if n != group_by]
    return {name: feature for feature, name in enumerate(others)}


def _possible_labels(model: Forest, feature: int, texts: Sequence[str]) -> tuple[Label, ...]:
    """The labels that a column may hold, including those that the model assigns to no feature."""
    lists = model._compiled.spec.features.labels
    for labels in lists:
        if labels.feature == feature and not labels.garbled:
            return labels.values
    possible: tuple[Label, ...] = ()
    for labels in lists:
        if labels.feature is None and feature in labels.rivals:
            words = {label for label in labels.values if isinstance(label, str)}
            if not words or not words.isdisjoint(texts):
                possible += labels.values
    return possible
