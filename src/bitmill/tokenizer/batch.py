"""The result of `encode_batch`."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, SupportsIndex, overload

import numpy as np
from numpy.typing import NDArray

from bitmill import _native
from bitmill.extras import need


class Batch:
    """The ids of several texts, end to end. `Tokenizer.encode_batch` makes one.

    Indexing and iteration give each text's ids as a view, without copying.

    >>> batch = tok.encode_batch(["one text", "and another"])
    >>> len(batch), batch[1].tolist()
    (2, [392, 1194])

    Attributes:
        ids: All of the ids, as a `uint32` array.
        starts: Text `i` has `ids[starts[i]:starts[i + 1]]`.
    """

    __slots__ = ("ids", "starts")

    def __init__(self, ids: NDArray[np.uint32], starts: NDArray[np.int64]) -> None:
        self.ids = ids
        self.starts = starts

    def __len__(self) -> int:
        return len(self.starts) - 1

    @overload
    def __getitem__(self, index: SupportsIndex) -> NDArray[np.uint32]: ...
    @overload
    def __getitem__(self, index: slice) -> list[NDArray[np.uint32]]: ...
    def __getitem__(
        self, index: SupportsIndex | slice
    ) -> NDArray[np.uint32] | list[NDArray[np.uint32]]:
        """One text's ids, as a view."""
        if isinstance(index, slice):
            return [self[row] for row in range(len(self))[index]]
        row = operator.index(index)
        if not -len(self) <= row < len(self):
            raise IndexError(f"there is no text {row} in a batch of {len(self)}")
        row %= len(self)
        return self.ids[self.starts[row] : self.starts[row + 1]]

    def __iter__(self) -> Iterator[NDArray[np.uint32]]:
        return (self.ids[start:stop] for start, stop in pairwise(self.starts.tolist()))

    def __repr__(self) -> str:
        return f"<Batch of {len(self):,} texts and {len(self.ids):,} ids>"

    @property
    def lengths(self) -> NDArray[np.int64]:
        """The number of ids of each text, as an `int64` array.

        >>> tok.encode_batch(["one text", "", "more"]).lengths.tolist()
        [2, 0, 1]
        """
        return np.diff(self.starts)

    def tolist(self) -> list[list[int]]:
        """Return a list of ids for each text.

        >>> tok.encode_batch(["one text", ""]).tolist()
        [[505, 2420], []]
        """
        return _native.to_lists(self.ids, self.starts)

    def to_arrow(self) -> Any:
        """Return a `pyarrow.LargeListArray` over the same memory.

        >>> tok.encode_batch(["one text"]).to_arrow().to_pylist()
        [[505, 2420]]

        Raises:
            UnsupportedError: PyArrow is not installed.
        """
        return need("pyarrow", "arrow").LargeListArray.from_arrays(self.starts, self.ids)
