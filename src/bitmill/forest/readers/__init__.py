"""Reads whole frames with a few calls of their own library, which is never imported here."""

from typing import Any

import numpy as np

from bitmill.forest.readers.arrow import ArrowReader
from bitmill.forest.readers.matrix import MatrixReader
from bitmill.forest.readers.pandas import PandasReader
from bitmill.forest.readers.polars import PolarsReader
from bitmill.forest.readers.reader import Reader

_READERS: dict[tuple[str, str], type[Reader]] = {
    ("pandas", "DataFrame"): PandasReader,
    ("polars", "DataFrame"): PolarsReader,
    ("pyarrow", "RecordBatch"): ArrowReader,
    ("pyarrow", "Table"): ArrowReader,
}


def reader_for(X: Any) -> type[Reader] | None:
    """Subclasses have none, since they may present other values than they store."""
    if (kind := type(X)) is np.ndarray:
        return MatrixReader
    return _READERS.get((kind.__module__.partition(".")[0], kind.__name__))
