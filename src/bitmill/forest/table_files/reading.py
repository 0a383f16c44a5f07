"""Opens a file of rows, which may be compressed or a pipe, and detects its format."""

import sys
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile

from bitmill.errors import InputError, option
from bitmill.files.chunks import peek
from bitmill.files.whole_files import begins_as_utf8
from bitmill.forest.forest import Forest
from bitmill.forest.table_files.blocks import Block
from bitmill.forest.table_files.csv_table import read_csv
from bitmill.forest.table_files.parquet_table import is_parquet, read_parquet

BLOCK_BYTES = 2**22
_BYTES_FOR_A_FEATURE = 64  # so that the first block of a very wide file holds its header


def read_blocks(
    path: str,
    model: Forest,
    group_by: str | None,
    decimal: str | None,
    note: Callable[[str], None],
) -> Iterator[Block]:
    """Yield the blocks of a file, or of standard input if `path` is "-". There is at least one."""
    size = max(BLOCK_BYTES, _BYTES_FOR_A_FEATURE * model.feature_count)
    with nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb") as file:
        can_seek = file.seekable() and file.tell() == 0
        head, chunks = peek(iter(partial(file.read, size), b""))
        if not begins_as_utf8(head):  # text may start with the letters of a magic number
            from bitmill.files.compression import decompress  # importing the codecs is slow

            head, chunks, was_compressed = decompress(chunks, path, size)
            can_seek &= not was_compressed
        if not is_parquet(head):
            yield from read_csv(chunks, size, model, group_by, decimal, note)
        elif decimal is not None:
            raise InputError(option("decimal") + " is for CSV, and this is Parquet")
        elif can_seek:
            yield from read_parquet(file, size, model, group_by)
        else:
            with TemporaryFile() as copy:  # Parquet's index is at its end
                copy.writelines(chunks)
                yield from read_parquet(copy, size, model, group_by)
