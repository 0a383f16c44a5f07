"""Reads the table in a CSV as people save it, a block of rows at a time."""

from collections.abc import Callable, Iterator

import numpy as np

from bitmill.errors import InputError
from bitmill.files.byte_order import as_utf8
from bitmill.files.chunks import Chunks, gathered, peek
from bitmill.forest.forest import Forest
from bitmill.forest.table_files.blocks import Block
from bitmill.forest.table_files.csv_cells import DecimalSeparator
from bitmill.forest.table_files.csv_columns import ColumnReader
from bitmill.forest.table_files.csv_header import Start, column_names, find_start
from bitmill.forest.table_files.csv_rows import Rows, check_utf8, split_rows, whole_lines


def read_csv(
    chunks: Chunks,
    block_bytes: int,
    model: Forest,
    group_by: str | None,
    decimal: str | None,
    note: Callable[[str], None],
) -> Iterator[Block]:
    """Yield the blocks, of which only those of a table without rows are empty.

    `decimal` is "point", "comma", or None to detect it. `note` is called with a message for the
    user if rows are left out.
    """
    head, chunks = peek(gathered(whole_lines(as_utf8(chunks)), block_bytes // 2))
    check_utf8(head, 0)
    start = find_start(head, model)
    names = column_names(start, model)
    is_all_labels = len(model._compiled.spec.features.hashed) == model.feature_count
    if is_all_labels and start.is_header and not model.feature_names:
        note(f"line {start.row.line} was taken as the header, though it could be a row of labels")
    reader = ColumnReader(names, model, group_by, DecimalSeparator(decimal, start.delimiter))
    row_count = blank_count = first_blank = 0
    for rows in split_rows(chunks, start.delimiter, _is_padded(start, model)):
        if blank := _keep_data_rows(rows, start, names):
            blank_count, first_blank = blank_count + len(blank), first_blank or blank[0]
        if len(rows.cells):
            row_count += len(rows.cells)
            yield reader.block(rows)
    if not row_count:
        yield reader.block(rows)  # so that its columns are still checked
    if blank_count:
        note(f"left out {blank_count:,} rows without any value, the first on line {first_blank}")


def _is_padded(start: Start, model: Forest) -> bool:
    """Whether a space follows each delimiter of the first row, and is no part of a label or name.

    This is only for hashed labels. Where a model lists its labels, the list settles the matter.
    """
    return (
        bool(model._compiled.spec.features.hashed)
        and {cell[:1] for cell in start.row.cells[1:]} == {" "}
        and set(model.feature_names or ()).isdisjoint(start.row.cells[1:])
    )


def _keep_data_rows(rows: Rows, start: Start, names: list[str]) -> list[int]:
    """Check the rows' lengths, and drop those that are not data. Return the lines of blank ones.

    A single empty cell is a missing value, so it is not blank.
    """
    least = max((at + 1 for at, name in enumerate(names) if name), default=0)
    dropped, blank = [], []
    for row in rows.cells.odd_rows(least, len(names), start.first_data_line - rows.lines_before):
        line, cells = rows.line(row), rows.cells.row(row)
        if line < start.first_data_line or (cells != [""] and not any(map(str.strip, cells))):
            dropped.append(row)
            if line >= start.first_data_line and len(cells) > 1:
                blank.append(line)
        elif len(cells) < least or any(map(str.strip, cells[len(names) :])):
            raise InputError(
                f"line {line} has {len(cells)} cells, and line {start.row.line} has {len(names)}"
            )
    rows.cells.leave_out(np.array(dropped, np.int64))
    return blank
