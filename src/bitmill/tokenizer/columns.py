"""Takes a batch's texts from a column of Arrow, pandas or Polars, without importing those."""

import math
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal

import numpy as np

from bitmill import _native
from bitmill.errors import InputError

Nulls = Literal["error", "empty"]

_COLUMN_CLASSES = {
    "pyarrow": ("Array", "ChunkedArray"),
    "pandas": ("Series", "Index", "ExtensionArray"),
    "polars": ("Series",),
}
_REMEDY = 'drop or fill the nulls, or pass nulls="empty" to encode_batch or count_batch'


def refuse_table(call: str, texts: object) -> None:
    """Refuse a table, since iterating over one may give the names of its columns."""
    if _library_of(texts):  # a pandas Series has an attribute for each label of its index
        return
    # The class is asked first, because a LazyFrame would work out its columns, and warn.
    if isinstance(texts, Mapping) or hasattr(type(texts), "columns") or hasattr(texts, "columns"):
        raise TypeError(f"{call} takes texts, not a {type(texts).__name__}; pass one column")


def text_column(texts: Any, nulls: Nulls) -> _native.TextColumn | None:
    """View a column's texts in place, or return None if they must be read as objects."""
    if (source := _arrow_stream_of(texts)) is None:
        return None
    column = _native.TextColumn(source.__arrow_c_stream__())
    if column.first_null is not None and nulls == "error":
        error = InputError if _library_of(texts) == "pyarrow" else TypeError  # as for objects
        raise error(f"text {column.first_null} is null; {_REMEDY}")
    return column


def objects_of(texts: Any) -> Any:
    """The items of any iterable. A column makes them faster all at once than one by one."""
    match _library_of(texts):
        case "pyarrow":
            return texts.to_pylist()
        case "pandas":
            return np.asarray(texts, object).tolist()
        case "polars":
            return texts.to_list()
    return texts


def checked_texts(objects: Iterable[Any], nulls: Nulls) -> Iterator[str | bytes]:
    """Yield each text, and an empty one for each null if those are allowed."""
    for row, text in enumerate(objects):
        if isinstance(text, (str, bytes)):
            yield text
        elif not _is_null(text):
            raise TypeError(f"text {row} must be str or bytes, not {type(text).__name__}")
        elif nulls == "empty":
            yield ""
        else:
            raise TypeError(f"text {row} is null, of type {type(text).__name__}; {_REMEDY}")


def _arrow_stream_of(texts: Any) -> Any:
    match _library_of(texts):
        case "pyarrow" if _holds_texts(texts):
            return _chunked(texts)
        case "pyarrow" if texts.null_count < len(texts):
            raise TypeError(f"an Arrow array of texts must hold strings or bytes, not {texts.type}")
        case "pandas" if (array := _arrow_in_pandas(texts)) is not None and _holds_texts(array):
            return _chunked(array)
        case "polars" if hasattr(texts, "__arrow_c_stream__"):  # since Polars 1.3
            polars = sys.modules["polars"]
            if texts.dtype in (polars.String, polars.Binary, polars.Categorical, polars.Enum):
                return texts
    return None


def _holds_texts(array: Any) -> bool:
    """Whether an Arrow array, or its dictionary, holds strings or bytes."""
    arrow = sys.modules["pyarrow"]
    kind = array.type.value_type if arrow.types.is_dictionary(array.type) else array.type
    strings = arrow.string(), arrow.large_string(), arrow.string_view()
    return kind in (*strings, arrow.binary(), arrow.large_binary(), arrow.binary_view())


def _chunked(array: Any) -> Any:
    return array if hasattr(array, "chunks") else sys.modules["pyarrow"].chunked_array([array])


def _arrow_in_pandas(texts: Any) -> Any:
    """The Arrow array that holds a pandas column's values, or None if none does."""
    pandas = sys.modules["pandas"]
    if isinstance(texts, pandas.MultiIndex):
        return None
    array = texts.array if isinstance(texts, pandas.Series | pandas.Index) else texts
    if isinstance(array, pandas.arrays.ArrowExtensionArray):
        return array.__arrow_array__()
    if not isinstance(array, pandas.Categorical):
        return None
    if (categories := _arrow_in_pandas(array.categories)) is None:
        return None
    return sys.modules["pyarrow"].DictionaryArray.from_arrays(
        array.codes, categories.combine_chunks(), mask=array.codes < 0
    )


def _is_null(value: object) -> bool:
    if isinstance(value, float | np.floating):
        return math.isnan(value)
    pandas = sys.modules.get("pandas")
    return value is None or (pandas is not None and (value is pandas.NA or value is pandas.NaT))


def _library_of(texts: object) -> str | None:
    """The library of which `texts` is a column, if any."""
    if isinstance(texts, (list, tuple)):
        return None
    for kind in type(texts).__mro__:
        library = kind.__module__.partition(".")[0]
        if kind.__name__ in _COLUMN_CLASSES.get(library, ()):
            return library
    return None
