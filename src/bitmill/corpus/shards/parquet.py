"""Parquet, with one row for each document in the column `input_ids`."""

import json
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from bitmill.corpus.shards.base import I64, Ids, ShardFormat, require
from bitmill.documents.tables import naming_damage
from bitmill.extras import need

# A row is written from memory. A document that was streamed takes as many rows of this size as it
# needs, and the file's metadata lists the rows that continue another.
MAX_ROW_TOKENS = 2**24
_CONTINUED = "bitmill.continued_rows"
_COLUMN = "input_ids"
_GROUP_SIZE = 2**20  # a row group ends when its tokens and rows add up to this


class _Writer:
    def __init__(self, files: list[BinaryIO], dtype: str) -> None:
        self._arrow, self._dtype = need("pyarrow", "arrow"), np.dtype(dtype)
        self._schema = self._arrow.schema(
            {_COLUMN: self._arrow.list_(self._arrow.type_for_alias(dtype))}
        )
        self._file = need("pyarrow.parquet", "arrow").ParquetWriter(
            files[0], self._schema, compression="zstd", use_dictionary=False, write_statistics=False
        )
        self._held: list[tuple[Ids, I64]] = []  # ids and lengths
        self._room = _GROUP_SIZE
        self._rows = 0
        self._continued: list[int] = []

    def write(self, ids: Ids, starts: I64) -> None:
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
            self.write(ids, np.array([0, len(ids)]))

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


class _Reader:
    def __init__(self, paths: list[Path], dtype: str) -> None:
        self._path, self._dtype = paths[0], dtype
        self._parquet = need("pyarrow.parquet", "arrow")
        with naming_damage("Parquet"):
            self._facts = facts = self._parquet.read_metadata(self._path)
        sizes = (facts.row_group(index).num_rows for index in range(facts.num_row_groups))
        self._first_rows = list(accumulate(sizes, initial=0))
        continued = json.loads((facts.metadata or {}).get(_CONTINUED.encode(), b"[]"))
        self._owners = [row - count - 1 for count, row in enumerate(continued)]  # their documents
        self._group = lru_cache(1)(self._read_group)

    def __len__(self) -> int:
        return int(self._first_rows[-1]) - len(self._owners)

    def __getitem__(self, index: int) -> Ids:
        first, last = (index + find(self._owners, index) for find in (bisect_left, bisect_right))
        return np.concatenate([self._row(row) for row in range(first, last + 1)])

    def scan(self) -> Iterator[Ids]:
        return (self._group(index)[0] for index in range(self._facts.num_row_groups))

    def _row(self, row: int) -> Ids:
        group = bisect_right(self._first_rows, row) - 1
        (ids, starts), row = self._group(group), row - self._first_rows[group]
        return ids[starts[row] : starts[row + 1]]

    def _read_group(self, index: int) -> tuple[Ids, Any]:
        with (
            naming_damage("Parquet"),
            self._parquet.ParquetFile(self._path, metadata=self._facts) as file,
        ):
            rows = file.read_row_group(index, use_threads=False).column(0).combine_chunks()
            ids = rows.values.to_numpy()
        require(ids.dtype == self._dtype)
        return ids, rows.offsets.to_numpy()


def _narrowest(vocab_size: int) -> str:
    need("pyarrow.parquet", "arrow")
    return str(np.min_scalar_type(max(vocab_size - 1, 0)))


PARQUET = ShardFormat((".parquet",), _narrowest, 2**62 - 1, _Writer, _Reader)
