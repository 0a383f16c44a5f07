"""Turns the columns of Arrow's batches into blocks of documents."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from bitmill.documents import records, streams
from bitmill.documents.blocks import Bad, Block, Texts, Unparsed, is_utf8
from bitmill.documents.fields import outer_spellings_of, outermost
from bitmill.documents.layout import Layout
from bitmill.errors import InputError


class Columns:
    """The columns that a layout needs, which are those with the `names`."""

    def __init__(self, schema: Any, layout: Layout) -> None:
        self._layout = layout
        # Text is read from Arrow's buffers if it has a path, and all else as Python objects.
        self._path = None if layout.chat else _path_to_text(schema, layout.field)
        own, _ = outermost(layout.field, schema.names)
        fields = records.other_fields(layout)
        objects = [
            outermost(f, schema.names)[0] for f in fields if outer_spellings_of(f, schema.names)
        ]
        self._objects = list(dict.fromkeys(objects if self._path else [own, *objects]))
        self.names = list(dict.fromkeys([own, *objects]))

    def blocks(self, batches: Iterator[Any], row: int) -> Iterator[Block]:
        """`row` is the number of rows before the first batch."""
        for batch in batches:
            objects = {name: batch.column(name) for name in self._objects}
            for column in objects.values():
                column.validate(full=True)
            text = _text_column(batch, self._path) if self._path else None
            size = sum(each.nbytes for each in [text, *objects.values()] if each is not None)
            step = len(batch) * streams.CHUNK // max(size, 1) + 1
            for at in range(0, len(batch), step):
                rows = range(row + at + 1, row + min(at + step, len(batch)) + 1)
                parts = {name: column.slice(at, step) for name, column in objects.items()}
                part = None if text is None else text.slice(at, step)
                yield Unparsed(
                    size * len(rows) // len(batch), partial(self._parse, part, parts, rows)
                )
            row += len(batch)

    def _parse(self, text: Any, objects: dict[str, Any], rows: range) -> Texts:
        layout = self._layout
        found: dict[int, dict[str, Any]] = (
            {row: {} for row in rows} if objects or layout.keep else {}
        )
        for name, column in objects.items():
            for record, value in zip(found.values(), _python_values(column), strict=True):
                record[name] = value
        if text is None:
            texts = records.texts_of(found, layout)
        else:
            texts = _parse_text(text, ".".join(self._path or ()), rows.start)
        return records.with_kept_of(texts, found, layout.keep)._replace(from_table=True)


def _path_to_text(schema: Any, field: str) -> list[str] | None:
    """The names that lead through structs to the text, or None if it is in a map or in JSON."""
    from pyarrow import types

    name, inner = outermost(field, [each.name for each in schema])
    kind = schema.field(name).type
    if inner is None:
        plain = str(kind.value_type if types.is_dictionary(kind) else kind)
        if plain.removeprefix("large_").removesuffix("_view") not in ("string", "binary", "null"):
            raise InputError(f"the field {name!r} holds {kind}, not text")
        return [name]
    path = _path_to_text(kind, inner) if types.is_struct(kind) else None
    return [name, *path] if path else None


def _text_column(batch: Any, path: Sequence[str]) -> Any:
    column = batch.column(path[0])
    for name in path[1:]:
        column.validate()
        column = column.flatten()[column.type.get_field_index(name)]  # keeps the struct's nulls
    if str(column.type).startswith("dictionary"):
        column.validate()
        column = column.dictionary_decode()
    column = column.cast("large_binary")
    column.validate(full=True)
    return column


def _python_values(column: Any) -> list[Any]:
    from pyarrow import types

    if types.is_timestamp(column.type):  # `datetime` has no nanoseconds, and ends with year 9999
        return [text and text.replace(" ", "T") for text in column.cast("string").to_pylist()]
    try:
        values: list[Any] = column.to_pylist()
    except (OverflowError, ValueError):
        values = list(map(_python_value, column))
    if types.is_map(column.type):
        return [dict(pairs) if isinstance(pairs, list) else pairs for pairs in values]
    return values


def _python_value(scalar: Any) -> Any:
    """A value that Python cannot hold, such as an infinite date, stays and makes a bad record."""
    try:
        return scalar.as_py()
    except (OverflowError, ValueError):
        return scalar


def _parse_text(column: Any, field: str, first_row: int) -> Texts:
    _, offsets, values = column.buffers()
    starts = np.frombuffer(offsets, np.int64, len(column) + 1, 8 * column.offset)
    data, starts = (
        np.frombuffer(values or b"", np.uint8)[starts[0] : starts[-1]],
        starts - starts[0],
    )
    cuts_characters = (data[starts[starts < len(data)]] >> 6 == 2).any()
    if not column.null_count and not cuts_characters and is_utf8(data):
        return Texts(starts, data, range(first_row, first_row + len(column)), [])
    rows = list(enumerate(column.to_pylist(), first_row))
    nulls = [Bad(row, f"the field {field!r} is null") for row, text in rows if text is None]
    return Texts.of([(row, text) for row, text in rows if text is not None], nulls)
