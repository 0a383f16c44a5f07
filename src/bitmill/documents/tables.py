"""Reads documents from Parquet and Arrow files. Row numbers take the place of line numbers."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, BinaryIO

import numpy as np

from bitmill import extras
from bitmill.documents import streams
from bitmill.documents.blocks import Bad, Block, Texts, Unparsed, is_utf8
from bitmill.documents.fields import find_field
from bitmill.documents.inputs import FileRange
from bitmill.documents.progress import Advance
from bitmill.errors import InputError

_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"


def read_parquet(
    file: BinaryIO, field: str, file_range: FileRange, advance: Advance
) -> Iterator[Block]:
    parquet = extras.need("pyarrow.parquet", "arrow")
    with naming_damage("Parquet"):
        table = parquet.ParquetFile(file, buffer_size=streams.CHUNK, pre_buffer=False)
        field = _text_column(table.schema_arrow, field)
        size, total = file_range.input.size, table.metadata.num_rows
        for index, row, group in _row_groups(table.metadata, file_range):
            fitting = streams.CHUNK * group.num_rows // max(group.total_byte_size, 1)
            batches = table.iter_batches(min(fitting + 1, 4096), [index], [field], False)
            yield from _blocks(batches, field, row)
            advance(size * (row + group.num_rows) // total - size * row // total)


def parquet_extent(file: BinaryIO, file_range: FileRange) -> tuple[int, int]:
    """Where the file range's row groups begin and end in the file."""
    parquet = extras.need("pyarrow.parquet", "arrow")
    edges = []
    with naming_damage("Parquet"):
        for _, _, group in _row_groups(parquet.read_metadata(file), file_range):
            for column in map(group.column, range(group.num_columns)):
                begin = column.dictionary_page_offset or column.data_page_offset
                edges += [begin, begin + column.total_compressed_size]
    return min(edges, default=0), max(edges, default=0)


def _row_groups(metadata: Any, file_range: FileRange) -> Iterator[tuple[int, int, Any]]:
    """Yield the index, first row and metadata of each row group that begins in the range."""
    size = file_range.input.size or 1
    end = size if file_range.end is None else file_range.end
    total, row = metadata.num_rows, 0
    for index in range(metadata.num_row_groups):
        group = metadata.row_group(index)
        if group.num_rows and file_range.begin * total <= row * size < end * total:
            yield index, row, group
        row += group.num_rows


def read_arrow(file: BinaryIO, field: str, advance: Advance) -> Iterator[Block]:
    ipc = extras.need("pyarrow.ipc", "arrow")
    size = file.seek(0, 2)
    file.seek(max(size - len(_END_OF_STREAM), 0))
    end = file.read()
    file.seek(0)
    with naming_damage("Arrow"):
        if end.endswith(b"ARROW1"):
            reader = ipc.open_file(file)
            batches = map(reader.get_batch, range(reader.num_record_batches))
        elif end == _END_OF_STREAM:
            reader = batches = ipc.open_stream(file)
        else:
            raise InputError("the Arrow file is truncated; copy or download it again")
        field = _text_column(reader.schema, field)
        done = 0
        for block in _blocks(batches, field, 0):
            advance(file.tell() - done)
            done = file.tell()
            yield block
        advance(size - done)


@contextmanager
def naming_damage(kind: str) -> Iterator[None]:
    """Turn pyarrow's errors for a damaged file into an InputError."""
    import pyarrow

    try:
        yield
    except (pyarrow.ArrowException, OSError, UnicodeDecodeError) as error:
        if isinstance(error, MemoryError) or getattr(error, "errno", None):
            raise
        raise InputError(f"the {kind} file is truncated or damaged ({error})") from None


def _text_column(schema: Any, field: str) -> str:
    field = find_field(field, schema.names)
    kind = schema.field(field).type
    name = str(kind.value_type if str(kind).startswith("dictionary") else kind)
    if name.removeprefix("large_").removesuffix("_view") not in ("string", "binary", "null"):
        raise InputError(f"the field {field!r} holds {kind}, not text")
    return field


def _blocks(batches: Iterator[Any], field: str, row: int) -> Iterator[Block]:
    for batch in batches:
        column = batch.column(field)
        if str(column.type).startswith("dictionary"):
            column.validate()
            column = column.dictionary_decode()
        column = column.cast("large_binary")
        column.validate(full=True)
        step = len(column) * streams.CHUNK // max(column.nbytes, 1) + 1
        for at in range(0, len(column), step):
            part = column.slice(at, step)
            yield Unparsed(part.nbytes, partial(_parse, part, field, row + at + 1))
        row += len(column)


def _parse(column: Any, field: str, first_row: int) -> Texts:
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
