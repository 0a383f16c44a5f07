"""An index of a Parquet shard's pages, with which a document is read without pyarrow's overhead.

pyarrow decodes a whole row group at a time, and small groups would make a footer that is slow to
parse for each of thousands of shards. So groups stay large, pages are small, and this index lies
between the last group and the footer, where other readers do not look. Each number is an i64:

    | the offset of each document's first token |
    | first token | offset in the file | compressed size | full size |, for each page
    | documents | pages | tokens | magic: 8 bytes |

Once decompressed, a page ends with its ids, of four bytes each.
"""

import os
import shutil
import struct
import sys
from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache
from typing import IO, Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from bitmill.corpus.shards.base import I64, Ids, require
from bitmill.errors import FormatError, UnsupportedError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_TRAILER = struct.Struct("<qqq8s")
_MAGIC = b"bitmill1"
_MAX_HEADER_BYTES = 256


def insert_index(file: BinaryIO, metadata: Any, starts: IO[bytes], empty_rows: I64) -> None:
    """Add the index to a whole Parquet file.

    `starts` holds the index's first part, and `empty_rows` the token offset of each empty row.
    """
    slots, *places = np.array(list(_pages(file, metadata)), np.int64).T
    # A page counts a slot for each id, and one for each empty row.
    bounds = np.concatenate([[0], slots.cumsum()])
    bounds -= (empty_rows + np.arange(len(empty_rows))).searchsorted(bounds)
    file.seek(-8, os.SEEK_END)
    footer_at = file.seek(-8 - int.from_bytes(file.read(4), "little"), os.SEEK_END)
    footer = file.read()
    file.seek(footer_at)
    file.write(bytes(-footer_at % 8))
    documents = starts.tell() // 8
    starts.seek(0)
    shutil.copyfileobj(starts, file)
    file.write(np.array([bounds[:-1], *places], "<i8").T.tobytes())
    file.write(_TRAILER.pack(documents, len(slots), bounds[-1], _MAGIC) + footer)


def _pages(file: BinaryIO, metadata: Any) -> Iterator[tuple[int, int, int, int]]:
    """Yield each page's number of slots, and the offset and both sizes of its data."""
    for group in range(metadata.num_row_groups):
        column = metadata.row_group(group).column(0)
        at, left = column.data_page_offset, column.num_values
        while left > 0:
            file.seek(at)
            # These are the numbers of the fields of PageHeader, in parquet.thrift.
            header = _thrift_struct(rest := iter(head := file.read(_MAX_HEADER_BYTES)))
            kind, full_size, size, details = header[1], header[2], header[3], header.get(5, {})
            slots, encoding = details.get(1), details.get(2)
            if (kind, encoding) != (0, 0):
                raise UnsupportedError("this pyarrow does not write plain data pages of version 1")
            at += len(head) - len(bytes(rest))
            yield slots, at, size, full_size
            at, left = at + size, left - slots


def _thrift_struct(data: Iterator[int]) -> dict[int, Any]:
    """Read a struct of integers, booleans and such structs in Thrift's compact protocol."""
    fields: dict[int, Any] = {}
    number = 0
    while byte := next(data):
        number, kind = number + (byte >> 4), byte & 15
        if kind == 12:
            fields[number] = _thrift_struct(data)
        elif kind in (4, 5, 6):
            value = shift = 0
            while (byte := next(data)) & 128:
                value, shift = value | (byte & 127) << shift, shift + 7
            value |= byte << shift
            fields[number] = (value >> 1) ^ -(value & 1)
        elif kind not in (1, 2):
            raise UnsupportedError("this pyarrow writes page headers that bitmill cannot read")
    return fields


class PagedIds:
    """All ids of a mapped shard as if they were one array, and the `starts` of its documents."""

    def __init__(self, data: NDArray[np.uint8], dtype: str) -> None:
        self._data, self._dtype = data, np.dtype(dtype)
        end = len(data) - 8 - int.from_bytes(data[-8:-4].tobytes(), "little") - _TRAILER.size
        require(end > 0)
        documents, pages, self._tokens, magic = _TRAILER.unpack_from(data.data, end)
        middle = end - 32 * pages
        require(magic == _MAGIC and self._tokens >= 0 and pages > 0 and 0 < 8 * documents < middle)
        self.starts: I64 = data[middle - 8 * documents : middle].view("<i8")
        self._table = data[middle:end].data.cast("q")
        self._firsts = self._table[::4]

    def __len__(self) -> int:
        return int(self._tokens)

    def __getitem__(self, span: slice) -> Ids:
        begin, end, _ = span.indices(len(self))
        parts = [np.empty(0, "<u4")]
        while begin < end:
            page = bisect_right(self._firsts, begin) - 1
            require(page >= 0)
            first = self._firsts[page]
            parts.append(_page(self, page)[begin - first : end - first])
            require(len(parts[-1]) > 0)
            begin += len(parts[-1])
        return np.concatenate(parts, dtype=self._dtype, casting="unsafe")

    def decode(self, page: int) -> NDArray[np.uint32]:
        first, at, size, full_size = self._table[4 * page : 4 * page + 4]
        count = (self._firsts[page + 1] if page + 1 < len(self._firsts) else len(self)) - first
        require(0 <= at <= at + size <= len(self._data))
        try:
            data = zstd.ZstdDecompressor().decompress(self._data[at : at + size].data)
        except zstd.ZstdError as error:
            raise FormatError(f"a page is damaged ({error})") from None
        require(0 <= 4 * count <= full_size == len(data))
        return np.frombuffer(data, "<u4", count, full_size - 4 * count)


_page = lru_cache(4)(PagedIds.decode)  # for reading in order
