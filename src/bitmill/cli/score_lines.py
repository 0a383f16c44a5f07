"""Formats scores as `bitmill score` writes them, with each number as Python prints it."""

import math
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

_SCORES_AT_ONCE = 2**16


def lines_of(scores: NDArray[Any], as_json: bool) -> Iterator[bytes]:
    step = max(1, _SCORES_AT_ONCE // math.prod(scores.shape[1:]))
    for first in range(0, len(scores), step):
        listed = _listed(scores[first : first + step], as_json)
        if scores.ndim == 1:
            lines, opening, closing = listed[1:-1].replace(b",", b"\n"), b'{"score": ', b"}\n"
        else:
            lines, opening, closing = listed[2:-2].replace(b"],[", b"\n"), b'{"score": [', b"]}\n"
        if as_json:
            yield opening + lines.replace(b",", b", ").replace(b"\n", closing + opening) + closing
        else:
            yield lines + b"\n"


def _listed(scores: NDArray[Any], as_json: bool) -> bytes:
    """msgspec finds the digits of `repr` sooner, but differs where that has an exponent.

    It writes null for infinity and NaN, which JSON lacks.
    """
    numbers, sizes = scores.astype(object), np.abs(scores, dtype=np.float64)
    differing = ~((sizes >= 1e-4) & (sizes < 1e16) | (sizes == 0))
    if as_json:
        differing &= np.isfinite(scores)
    texts = map(msgspec.Raw, map(repr, numbers[differing]))
    numbers[differing] = np.fromiter(texts, object)
    return msgspec.json.encode(numbers.tolist())
