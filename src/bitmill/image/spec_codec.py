"""Specs as the plain values that an image stores."""

from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from bitmill.errors import FormatError

T = TypeVar("T")


def to_plain(part: msgspec.Struct) -> Any:
    """Convert a Spec, or a part of one, to dicts, lists, strings, numbers and arrays."""
    return msgspec.to_builtins(part, builtin_types=(np.ndarray,))


def from_plain(plain: Any, shape: type[T]) -> T:
    try:
        msgspec.json.encode(plain, enc_hook=len)  # only to reject lone surrogates
        return msgspec.convert(plain, shape)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise FormatError(f"the image's description of its model is damaged: {error}") from None


def check_array(
    array: NDArray[Any], dtype: type, size: int | None = None, below: int | None = None
) -> None:
    """Check the type, size and values of an array in a Spec, since native code indexes with it."""
    fits = array.dtype == dtype and size in (None, len(array))
    if not fits or (below is not None and len(array) and array.max() >= below):
        raise FormatError("the model's arrays do not fit together")
