"""Reads and makes Arrow arrays without copying. PyArrow is needed only when they are used."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitmill.errors import InputError
from bitmill.extras import need

Column = tuple[NDArray[np.int64], NDArray[np.uint8]]


def text_columns(texts: object) -> list[Column] | None:
    """The offsets and bytes of each chunk, or None if `texts` is not an Arrow array."""
    arrow = sys.modules.get("pyarrow")
    if arrow is None or not isinstance(texts, arrow.Array | arrow.ChunkedArray):
        return None
    if len(texts) == 0:
        return []
    if arrow.types.is_dictionary(texts.type):
        texts = texts.cast(texts.type.value_type)
    if texts.type in (arrow.string_view(), arrow.binary_view()):
        texts = texts.cast(arrow.large_binary())
    narrow = texts.type in (arrow.string(), arrow.binary())
    if not narrow and texts.type not in (arrow.large_string(), arrow.large_binary()):
        raise TypeError(f"an Arrow array of texts must hold strings or bytes, not {texts.type}")
    if texts.null_count:
        first = texts.is_null().index(True).as_py()
        raise InputError(f"text {first} is null; drop or fill the nulls")

    columns = []
    for chunk in filter(len, getattr(texts, "chunks", [texts])):
        _, offsets, data = chunk.buffers()
        bounds = np.frombuffer(offsets, "i4" if narrow else "i8", chunk.offset + len(chunk) + 1)
        columns.append((bounds[chunk.offset :].astype(np.int64), np.frombuffer(data or b"", "u1")))
    return columns


def list_array(ids: NDArray[np.uint32], starts: NDArray[np.int64]) -> Any:
    return need("pyarrow", "arrow").LargeListArray.from_arrays(starts, ids)
