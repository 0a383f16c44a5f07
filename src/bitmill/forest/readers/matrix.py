"""Reads a NumPy matrix of floats, which is what a context's candidates often are."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from bitmill.forest.readers.reader import Parts, Reader, Wanted


class MatrixReader(Reader):
    def __init__(self, X: Any, wanted: Wanted) -> None:
        self._labelled = {place: codes for place, codes in wanted.items() if codes}
        self.order = list(wanted)

    @staticmethod
    def layout(X: Any) -> Hashable | None:
        return X.shape[1] if X.ndim == 2 and X.dtype.char in "fd" else None

    @staticmethod
    def names(X: Any) -> None:
        return None

    def read(self, X: Any) -> Parts:
        if not self._labelled:
            return [X.T]
        columns = X.T.astype(np.float64)
        for place, codes in self._labelled.items():
            columns[place] = codes(columns[place].tolist())
        return [columns]
