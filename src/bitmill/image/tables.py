"""An Image is all that a kernel reads: named flat arrays."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bitmill.errors import LimitError, Message

# Tables as a compiler writes them. Nesting becomes dotted names, and a number a one-item array.
Tables = Mapping[str, "NDArray[Any] | int | float | Tables"]


class Image:
    """Read-only arrays, together no larger than `max_bytes`."""

    def __init__(self, max_bytes: int = 2**63) -> None:
        self.arrays: dict[str, NDArray[Any]] = {}
        self.nbytes = 0
        self._max_bytes = max_bytes

    @property
    def room(self) -> int:
        return self._max_bytes - self.nbytes

    def check_room(self, nbytes: int) -> None:
        """Raise LimitError unless `nbytes` more fit. Call it before building a large table."""
        if nbytes > self.room:
            raise LimitError(
                f"the tables need at least {self.nbytes + nbytes:,} bytes, and "
                + Message("max_table_bytes", "the limit (max_table_bytes in Python)")
                + f" is {self._max_bytes:,}; raise it to load this model"
            )

    def add(self, tables: Tables, prefix: str = "") -> None:
        for name, table in tables.items():
            if isinstance(table, Mapping):
                self.add(table, f"{prefix}{name}.")
                continue
            if isinstance(table, int | float):
                table = np.array(table, np.uint64 if isinstance(table, int) else np.float64)
            array = table.ravel()
            self.check_room(array.nbytes)
            array.flags.writeable = False
            self.arrays[prefix + name] = array
            self.nbytes += array.nbytes


def indices(values: ArrayLike) -> NDArray[np.uint16] | NDArray[np.uint32]:
    """Store values in 16 bits if all fit, and otherwise in 32, for `Indices` in core/image.h."""
    wide = np.asarray(values).astype(np.uint32)
    return wide.astype(np.uint16) if wide.max(initial=0) < 2**16 else wide
