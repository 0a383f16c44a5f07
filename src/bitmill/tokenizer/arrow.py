"""Reads and makes Arrow arrays without copying. PyArrow is needed only when they are used."""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitmill.extras import need

Column = tuple[NDArray[np.int64], NDArray[np.uint8]]  # where each text starts, and the bytes


def holds_texts(array: Any) -> bool:
    """Whether an array, or its dictionary, holds strings or bytes."""
    arrow = sys.modules["pyarrow"]
    kind = array.type.value_type if arrow.types.is_dictionary(array.type) else array.type
    strings = arrow.string(), arrow.large_string(), arrow.string_view()
    return kind in (*strings, arrow.binary(), arrow.large_binary(), arrow.binary_view())


def text_chunks(array: Any) -> Iterator[Any]:
    """Yield the chunks of an array of texts, each as plain strings or bytes with offsets."""
    arrow = sys.modules["pyarrow"]
    for chunk in filter(len, getattr(array, "chunks", [array])):
        if arrow.types.is_dictionary(chunk.type):
            yield chunk.dictionary.cast(arrow.large_binary()).take(chunk.indices)
        elif chunk.type in (arrow.string_view(), arrow.binary_view()):
            yield chunk.cast(arrow.large_binary())
        else:
            yield chunk


def column_of(chunk: Any) -> Column:
    """View the buffers of one of the `text_chunks`, which must have no nulls."""
    arrow = sys.modules["pyarrow"]
    narrow = chunk.type in (arrow.string(), arrow.binary())
    _, offsets, data = chunk.buffers()
    bounds = np.frombuffer(offsets, "i4" if narrow else "i8", chunk.offset + len(chunk) + 1)
    return bounds[chunk.offset :].astype(np.int64, copy=False), np.frombuffer(data or b"", "u1")


def list_array(ids: NDArray[np.uint32], starts: NDArray[np.int64]) -> Any:
    return need("pyarrow", "arrow").LargeListArray.from_arrays(starts, ids)
