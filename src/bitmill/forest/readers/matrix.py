"""Reads a NumPy matrix of floats, which is what a context's candidates often are."""

from collections.abc import Hashable
from typing import Any

from bitmill.forest.readers.reader import Parts, Reader, Wanted, part_of


class MatrixReader(Reader):
    def __init__(self, X: Any, wanted: Wanted) -> None:
        self._numeric = [place for place, codes in wanted.items() if not codes]
        self._labelled = {place: codes for place, codes in wanted.items() if codes}
        self.order = [*self._numeric, *self._labelled]

    @staticmethod
    def layout(X: Any) -> Hashable | None:
        return X.shape[1] if X.ndim == 2 and X.dtype.char in "fd" else None

    @staticmethod
    def names(X: Any) -> None:
        return None

    def read(self, X: Any) -> Parts:
        if not self._labelled:
            return [X.T]
        labelled = [codes(X[:, place].tolist()) for place, codes in self._labelled.items()]
        return [X.T[self._numeric], *part_of(labelled)]
