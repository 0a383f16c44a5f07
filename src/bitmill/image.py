"""An Image is all that a kernel reads: named flat arrays."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitmill.errors import LimitError

# Tables as a compiler writes them. Nesting becomes dotted names, and an int becomes one uint64.
Tables = Mapping[str, "NDArray[Any] | int | Tables"]


class Image:
    """Read-only arrays, together no larger than `max_bytes`."""

    def __init__(self, max_bytes: int | None = None) -> None:
        self.arrays: dict[str, NDArray[Any]] = {}
        self.nbytes = 0
        self._max_bytes = max_bytes

    def check_room(self, nbytes: int) -> None:
        """Raise LimitError unless so many more bytes fit. Call it before building a large table."""
        if self._max_bytes is not None and self.nbytes + nbytes > self._max_bytes:
            raise LimitError(
                f"the tables need at least {self.nbytes + nbytes:,} bytes, and max_table_bytes is "
                f"{self._max_bytes:,}; raise it to load this model"
            )

    def add(self, tables: Tables, prefix: str = "") -> None:
        for name, table in tables.items():
            if isinstance(table, Mapping):
                self.add(table, f"{prefix}{name}.")
                continue
            array = np.array([table], np.uint64) if isinstance(table, int) else table.ravel()
            self.check_room(array.nbytes)
            array.flags.writeable = False
            self.arrays[prefix + name] = array
            self.nbytes += array.nbytes
