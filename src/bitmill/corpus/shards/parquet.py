"""Parquet, with one row for each document in the column `input_ids`.

The shards of a corpus of the first version have large pages, and no index of them.
"""

import json
import tempfile
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import accumulate
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from bitmill.corpus.shards.base import I64, FlatReader, Ids, ShardFormat, require
from bitmill.corpus.shards.mapping import mapped
from bitmill.corpus.shards.pages import PagedIds, insert_index
from bitmill.documents.tables import naming_damage
from bitmill.extras import need

# A row is written from memory. A document that was streamed takes as many rows of this size as it
# needs, and the file's metadata lists the rows that continue another.
MAX_ROW_TOKENS = 2**24
_CONTINUED = "bitmill.continued_rows"
_COLUMN = "input_ids"
_GROUP_SIZE = 2**20  # a row group ends when its tokens and rows add up to this
_PAGE_BYTES = 2**14  # a page ends with the row that reaches this size before compression


class _Writer:
    def __init__(self, files: list[BinaryIO], dtype: str, **settings: Any) -> None:
        self._arrow, self._dtype = need("pyarrow", "arrow"), np.dtype(dtype)
        self._schema = self._arrow.schema(
            {_COLUMN: self._arrow.list_(self._arrow.type_for_alias(dtype))}
        )
        self._file = need("pyarrow.parquet", "arrow").ParquetWriter(
            files[0],
            self._schema,
            compression="zstd",
            use_dictionary=False,
            write_statistics=False,
            **settings,
        )
        self._held: list[tuple[Ids, I64]] = []  # ids and lengths
        self._room = _GROUP_SIZE
        self._rows = 0
        self._continued: list[int] = []

    def write(self, ids: Ids, starts: I64) -> None:
        self._write_rows(ids, starts)

    def _write_rows(self, ids: Ids, starts: I64) -> None:
        costs, first = starts + np.arange(len(starts)), 0
        self._rows += len(starts) - 1
        while first < len(starts) - 1:
            last = min(int(costs.searchsorted(costs[first] + self._room)), len(starts) - 1)
            self._held.append(
                (ids[starts[first] : starts[last]], np.diff(starts[first : last + 1]))
            )
            self._room -= costs[last] - costs[first]
            first = last
            if self._room <= 0:
                self._write_group()

    def write_long(self, length: int, file: BinaryIO) -> None:
        for at in range(0, max(length, 1), MAX_ROW_TOKENS):
            if at > 0:
                self._continued.append(self._rows)
            ids = np.frombuffer(file.read(MAX_ROW_TOKENS * self._dtype.itemsize), self._dtype)
            self._write_rows(ids, np.array([0, len(ids)]))

    def finish(self) -> None:
        if self._held:
            self._write_group()
        if self._continued:
            self._file.add_key_value_metadata({_CONTINUED: json.dumps(self._continued)})
        self._file.close()

    def __del__(self) -> None:
        with suppress(Exception):  # PyArrow would complain that an abandoned file is closed
            try:
                self._file.close()
            finally:
                self._file.is_open = False

    def _write_group(self) -> None:
        ids, lengths = map(np.concatenate, zip(*self._held, strict=True))
        offsets = np.concatenate([[0], lengths.cumsum()]).astype(np.int32)
        column = self._arrow.ListArray.from_arrays(offsets, ids)
        self._file.write_table(self._arrow.table([column], schema=self._schema), _GROUP_SIZE)
        self._held, self._room = [], _GROUP_SIZE


class _IndexingWriter(_Writer):
    def __init__(self, files: list[BinaryIO], dtype: str) -> None:
        self._sink, self._tokens = files[0], 0
        self._metadata: list[Any] = []
        self._empty_rows = [np.empty(0, np.int64)]
        self._starts = tempfile.SpooledTemporaryFile(2**24)  # noqa: SIM115
        super().__init__(
            files,
            dtype,
            data_page_size=_PAGE_BYTES,
            data_page_version="1.0",
            metadata_collector=self._metadata,
        )

    def write(self, ids: Ids, starts: I64) -> None:
        super().write(ids, starts)
        self._note(starts)

    def write_long(self, length: int, file: BinaryIO) -> None:
        super().write_long(length, file)
        self._note(np.array([0, length]))

    def finish(self) -> None:
        super().finish()
        insert_index(self._sink, self._metadata[0], self._starts, np.concatenate(self._empty_rows))

    def __del__(self) -> None:
        self._starts.close()
        super().__del__()

    def _note(self, starts: I64) -> None:
        starts = starts + self._tokens
        self._starts.write(starts[:-1].tobytes())
        self._empty_rows.append(starts[:-1][starts[1:] == starts[:-1]])
        self._tokens = int(starts[-1])


class _GroupReader:
    """Reads a shard through pyarrow, a row group at a time."""

    def __init__(self, paths: list[Path], dtype: str) -> None:
        self._path, self._dtype = paths[0], dtype
        self._parquet = need("pyarrow.parquet", "arrow")
        with naming_damage("Parquet"):
            self._facts = facts = self._parquet.read_metadata(self._path)
        self._groups = range(facts.num_row_groups)
        sizes = (facts.row_group(index).num_rows for index in self._groups)
        self._first_rows = list(accumulate(sizes, initial=0))
        self._continued = json.loads((facts.metadata or {}).get(_CONTINUED.encode(), b"[]"))
        self._owners = [row - count - 1 for count, row in enumerate(self._continued)]  # documents

    @cached_property
    def flat(self) -> FlatReader:
        """This decodes the whole shard once, to find where its documents start."""
        lengths = [np.diff(_group(self, index)[1]) for index in self._groups]
        rows = np.concatenate([[0], *lengths]).cumsum(dtype=np.int64)
        ids = _GroupedIds(self, rows[self._first_rows].tolist(), self._dtype)
        return FlatReader(ids, np.delete(rows[:-1], self._continued))

    def __len__(self) -> int:
        return int(self._first_rows[-1]) - len(self._owners)

    def __getitem__(self, index: int) -> Ids:
        first, last = (index + find(self._owners, index) for find in (bisect_left, bisect_right))
        return np.concatenate([self._row(row) for row in range(first, last + 1)])

    def scan(self) -> Iterator[Ids]:
        return (_group(self, index)[0] for index in self._groups)

    def decode(self, index: int) -> tuple[Ids, Any]:
        """A row group's ids, and the offsets of its rows."""
        with (
            naming_damage("Parquet"),
            self._parquet.ParquetFile(self._path, metadata=self._facts) as file,
        ):
            rows = file.read_row_group(index, use_threads=False).column(0).combine_chunks()
            ids = rows.values.to_numpy()
        require(ids.dtype == self._dtype)
        return ids, rows.offsets.to_numpy()

    def _row(self, row: int) -> Ids:
        group = bisect_right(self._first_rows, row) - 1
        (ids, starts), row = _group(self, group), row - self._first_rows[group]
        return ids[starts[row] : starts[row + 1]]


_group = lru_cache(8)(_GroupReader.decode)


class _GroupedIds:
    """The ids of all row groups, as if they were one array. `firsts` ends with its length."""

    def __init__(self, reader: _GroupReader, firsts: list[int], dtype: str) -> None:
        self._reader, self._firsts, self._dtype = reader, firsts, dtype

    def __len__(self) -> int:
        return self._firsts[-1]

    def __getitem__(self, span: slice) -> Ids:
        begin, end, _ = span.indices(len(self))
        parts = [np.empty(0, self._dtype)]
        for group in range(bisect_right(self._firsts, begin) - 1, bisect_left(self._firsts, end)):
            first = self._firsts[group]
            parts.append(_group(self._reader, group)[0][max(begin - first, 0) : end - first])
        return np.concatenate(parts)


class _IndexedReader(FlatReader):
    def __init__(self, paths: list[Path], dtype: str) -> None:
        self._paths, self._dtype = paths, dtype
        ids = PagedIds(mapped(paths[0]), dtype)
        super().__init__(ids, ids.starts)

    def scan(self) -> Iterator[Ids]:
        """Also compare the ids that the index leads to with those that other programs read."""
        super().scan()
        at = 0
        for ids in _GroupReader(self._paths, self._dtype).scan():
            require(np.array_equal(ids, self.span(at, at + len(ids))))
            at += len(ids)
            yield ids


def _narrowest(vocab_size: int) -> str:
    need("pyarrow.parquet", "arrow")
    return str(np.min_scalar_type(max(vocab_size - 1, 0)))


PARQUET = ShardFormat((".parquet",), _narrowest, 2**62 - 1, _IndexingWriter, _IndexedReader)
FIRST_PARQUET = PARQUET._replace(writer=_Writer, reader=_GroupReader)
