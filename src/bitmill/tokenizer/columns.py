"""Takes a batch's texts from a column of Arrow, pandas or Polars, without importing those."""

import math
import sys
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from bitmill.errors import InputError
from bitmill.tokenizer import arrow
from bitmill.tokenizer.arrow import Column

Nulls = Literal["error", "empty"]

RUN_SIZE = 2**24  # in bytes or characters
COST_OF_TEXT = 32  # the overhead of each text, in the same unit
SHORT_SERIES = 2**18  # below this many bytes, Polars makes objects sooner than it runs a query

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


def text_columns(texts: Any, nulls: Nulls) -> Iterator[Column] | None:
    """The offsets and bytes of each part of a column, or None if it must be read as objects."""
    library = _library_of(texts)
    if library == "pyarrow":
        if arrow.holds_texts(texts):
            return _arrow_columns(texts, nulls, InputError)
        if texts.null_count < len(texts):
            raise TypeError(f"an Arrow array of texts must hold strings or bytes, not {texts.type}")
    elif library == "pandas":
        if (array := _arrow_in_pandas(texts)) is not None and arrow.holds_texts(array):
            return _arrow_columns(array, nulls, TypeError)  # as for a column of objects
    elif library == "polars":
        polars = sys.modules["polars"]
        if texts.dtype in (polars.Categorical, polars.Enum):
            texts = texts.cast(polars.String)
        if texts.dtype in (polars.String, polars.Binary) and texts.estimated_size() >= SHORT_SERIES:
            return _polars_columns(texts.cast(polars.Binary), nulls)
    return None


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


def runs(offsets: NDArray[np.int64]) -> Iterator[tuple[int, int]]:
    """Divide a column's rows into ranges, which exceed RUN_SIZE only by their last text."""
    costs = offsets - offsets[0] + COST_OF_TEXT * np.arange(len(offsets))
    firsts = costs.searchsorted(np.arange(0, costs[-1], RUN_SIZE))
    return pairwise(sorted({*firsts.tolist(), len(offsets) - 1}))


def _arrow_columns(array: Any, nulls: Nulls, error: type[Exception]) -> Iterator[Column]:
    first = 0
    for chunk in arrow.text_chunks(array):
        if chunk.null_count and nulls == "error":
            raise error(f"text {first + chunk.is_null().index(True).as_py()} is null; {_REMEDY}")
        yield arrow.column_of(chunk.fill_null("") if chunk.null_count else chunk)
        first += len(chunk)


def _polars_columns(series: Any, nulls: Nulls) -> Iterator[Column]:
    """Polars scatters a column's bytes, so have it copy them end to end. That needs no PyArrow.

    It copies a run at a time, since a Series cannot have an item for each of 2**32 bytes.
    """
    polars = sys.modules["polars"]
    if series.null_count() and nulls == "error":
        raise TypeError(f"text {series.is_null().arg_max()} is null; {_REMEDY}")
    sizes = series.bin.size().fill_null(0).to_numpy()
    offsets = np.append(0, sizes.cumsum(dtype=np.int64))
    for begin, end in runs(offsets):
        filled = series[begin:end].filter(sizes[begin:end] > 0)  # some releases explode [] to null
        data = filled.cast(polars.List(polars.UInt8)).explode().to_numpy()
        yield offsets[begin : end + 1] - offsets[begin], data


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
