"""Reads a Parquet file's columns, under the names that a model knows them by."""

import io
import re
from typing import Any

from bitmill.errors import FormatError, InputError
from bitmill.extras import need
from bitmill.forest.forest import Forest


def is_parquet(content: bytes) -> bool:
    """A CSV may begin with Parquet's magic letters too, but it has no zero bytes."""
    return content.startswith(b"PAR1") and b"\0" in content


def read_parquet(content: bytes, model: Forest) -> dict[str, Any]:
    """Return the columns by name, without those that hold an unnamed pandas index."""
    parquet, pyarrow = need("pyarrow.parquet", "arrow"), need("pyarrow", "arrow")
    try:
        table = parquet.ParquetFile(io.BytesIO(content)).read()
        table.validate(full=True)
        names = table.column_names
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise FormatError(f"the Parquet file is truncated or damaged ({error})") from None
    if len(set(names)) < table.num_columns:
        raise InputError("two columns have the same name")
    named = zip(names, table.columns, strict=True)
    return {
        _joined_levels(name, model): column
        for name, column in named
        if not name.startswith("__index_level_")
    }


def _joined_levels(name: str, model: Forest) -> str:
    """pandas stores the name of a MultiIndex column as a printed tuple, where XGBoost joins it."""
    features = model.feature_names or ()
    if not name.startswith("(") or name in features:
        return name
    joined = " ".join(re.findall(r"'([^']*)'", name))
    return joined if joined in features else name
