"""Reads a Parquet file's columns, under the names that a model knows them by."""

import re
from collections.abc import Iterator
from functools import partial
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from bitmill.errors import FormatError, InputError
from bitmill.extras import need
from bitmill.forest.forest import Forest
from bitmill.forest.table_files.blocks import (
    Block,
    Tally,
    check_group,
    feature_columns,
    without_group,
)

_BUFFER_BYTES = 2**16  # for each column; without a buffer, a row group is read whole
_WORDED_TYPES = ("dictionary", "string", "large_string")


def is_parquet(head: bytes) -> bool:
    """A CSV may begin with Parquet's magic letters too, but it has no zero bytes."""
    return head.startswith(b"PAR1") and b"\0" in head


def read_parquet(
    file: IO[bytes], block_bytes: int, model: Forest, group_by: str | None
) -> Iterator[Block]:
    """Yield blocks of the columns, without those that hold an unnamed pandas index."""
    first_row = 0
    for batch in _batches(file, block_bytes):
        if len(set(batch.column_names)) < batch.num_columns:
            raise InputError("two columns have the same name")
        columns = {
            _joined_levels(name, model): column
            for name, column in zip(batch.column_names, batch.columns, strict=True)
            if not name.startswith("__index_level_")
        }
        check_group(list(columns), group_by)
        names = without_group(list(columns), model, group_by)
        yield Block(
            {name: columns[name] for name in names},
            feature_columns(names, model),
            {name for name in names if str(columns[name].type).startswith(_WORDED_TYPES)},
            partial(_tally, columns),
            None if group_by is None else _keys(columns[group_by]),
            f"counting rows from row {first_row:,}" if first_row else "",
        )
        first_row += len(batch)


def _batches(file: IO[bytes], block_bytes: int) -> Iterator[Any]:
    parquet, pyarrow = need("pyarrow.parquet", "arrow"), need("pyarrow", "arrow")
    try:
        table = parquet.ParquetFile(file, buffer_size=_BUFFER_BYTES, pre_buffer=False)
        if not table.metadata.num_rows:
            yield table.read()
        size = max(1, block_bytes // max(1, 4 * table.metadata.num_columns))
        for batch in table.iter_batches(size, use_threads=False):
            batch.validate(full=True)
            yield batch
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise FormatError(f"the Parquet file is truncated or damaged ({error})") from None


def _tally(columns: dict[str, Any], name: str) -> Tally:
    try:
        counted = columns[name].value_counts()
    except NotImplementedError:
        raise InputError(f"column {name!r} holds {columns[name].type}, not labels") from None
    return counted.field("values").to_pylist(), counted.field("counts").to_pylist()


def _keys(column: Any) -> NDArray[Any]:
    keys = np.asarray(column)
    return np.array(list(map(str, keys)), object) if keys.dtype == object else keys


def _joined_levels(name: str, model: Forest) -> str:
    """pandas stores the name of a MultiIndex column as a printed tuple, where XGBoost joins it."""
    features = model.feature_names or ()
    if not name.startswith("(") or name in features:
        return name
    joined = " ".join(re.findall(r"'([^']*)'", name))
    return joined if joined in features else name
