"""Indexes the tables of counters (forest/counters.h)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitmill.errors import LimitError
from bitmill.forest.counters import Counters
from bitmill.image.tables import Tables

_TERM = np.dtype([("feature", "<u4"), ("kind", "<u4"), ("operand", "<f8")])
_MOST_ITEMS = 2**30
_FEW_KEYS = 2**16  # a table with fewer gets twice the buckets, so that fewer keys share one


def compile_counters(counters: Counters) -> Tables:
    if len(counters.values) > _MOST_ITEMS:
        raise LimitError(
            f"the counters have {len(counters.values):,} values, and the limit is {_MOST_ITEMS:,}"
        )
    terms = np.rec.fromarrays([counters.features, counters.kinds, counters.operands], _TERM)
    distinct, parts = np.unique(terms, return_inverse=True)

    sizes = counters.key_counts.astype(np.int64)
    first_keys = _firsts(sizes)
    bits = np.frexp(sizes)[1].astype(np.int64) + (sizes < _FEW_KEYS)
    buckets = [
        first + _bucket_starts(counters.keys[first : first + size], count)
        for first, size, count in np.stack([first_keys, sizes, bits], axis=1).tolist()
    ]
    lookups: list[NDArray[Any]] = [
        *(_firsts(counters.term_counts), counters.term_counts),
        *(first_keys, first_keys + sizes - 1),
        *(_firsts(1 << bits), bits),
        *(_firsts(sizes * counters.widths), counters.widths),
    ]
    return {
        "terms": np.asarray(distinct).view(np.uint64),
        "lookups": np.stack(lookups, axis=1).astype(np.uint32),
        "parts": parts.astype(np.uint32),
        "keys": counters.keys,
        "buckets": np.concatenate(buckets),
        "values": counters.values,
    }


def _bucket_starts(keys: NDArray[np.uint64], bits: int) -> NDArray[np.uint32]:
    buckets = (keys >> np.uint64(64 - bits)).astype(np.intp)
    return _firsts(np.bincount(buckets, minlength=2**bits)).astype(np.uint32)


def _firsts(sizes: NDArray[Any]) -> NDArray[np.int64]:
    return np.append(0, sizes.cumsum(dtype=np.int64))[:-1]
