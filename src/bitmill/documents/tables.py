"""Reads documents from Parquet and Arrow files. Row numbers take the place of line numbers."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from bitmill import extras
from bitmill.documents import streams
from bitmill.documents.blocks import Block
from bitmill.documents.columns import Columns
from bitmill.documents.inputs import FileRange
from bitmill.documents.layout import Layout
from bitmill.documents.progress import Advance
from bitmill.errors import InputError

_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"


def read_parquet(
    file: BinaryIO, layout: Layout, file_range: FileRange, advance: Advance
) -> Iterator[Block]:
    parquet = extras.need("pyarrow.parquet", "arrow")
    with naming_damage("Parquet"):
        table = parquet.ParquetFile(file, buffer_size=streams.CHUNK, pre_buffer=False)
        columns = Columns(table.schema_arrow, layout)
        size, total = file_range.input.size, table.metadata.num_rows
        for index, row, group in _row_groups(table.metadata, file_range):
            fitting = streams.CHUNK * group.num_rows // max(group.total_byte_size, 1)
            batches = table.iter_batches(min(fitting + 1, 4096), [index], columns.names, False)
            yield from columns.blocks(batches, row)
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


def read_arrow(file: BinaryIO, layout: Layout, advance: Advance) -> Iterator[Block]:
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
        columns = Columns(reader.schema, layout)
        done = 0
        for block in columns.blocks(batches, 0):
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
