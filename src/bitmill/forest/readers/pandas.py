"""Reads a pandas frame by its blocks, each of which holds columns of one dtype.

Blocks are not public, but `dtypes` and `take` cost several times as much as scoring a small frame.
If a release of pandas lacks them, its frames are read column by column.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from bitmill.forest.readers.reader import (
    Codes,
    Parts,
    Reader,
    UnusualError,
    Wanted,
    are_few,
    part_of,
)

_NULLABLE = {"BooleanArray", "IntegerArray", "FloatingArray", "ArrowExtensionArray"}
_STRINGS = {"StringArray", "ArrowStringArray", "ArrowStringArrayNumpySemantics"}


class PandasReader(Reader):
    def __init__(self, X: Any, wanted: Wanted) -> None:
        arrays = [block.values for block in X._mgr.blocks]
        blocks, rows = X._mgr.blknos.tolist(), X._mgr.blklocs.tolist()
        numeric: dict[int, dict[int, int]] = defaultdict(dict)
        self._nullable: dict[int, int] = {}
        self._labelled: dict[int, tuple[int, int, Codes]] = {}
        self.categorical = categorical = set()
        for place, codes in wanted.items():
            array = arrays[block := blocks[place]]
            name, kind = type(array).__name__, array.dtype.kind
            is_nullable = name in _NULLABLE and kind in "biuf"
            if not codes and name == "ndarray" and kind in "biuf":
                numeric[block][rows[place]] = place
            elif not codes and is_nullable:
                self._nullable[place] = block
            elif codes and name == "Categorical":
                self._labelled[place] = block, rows[place], codes
                categorical.add(place)
            elif codes and (
                is_nullable or name in _STRINGS or kind in ("biufO" if name == "ndarray" else "U")
            ):
                self._labelled[place] = block, rows[place], codes
            else:
                raise UnusualError
        self._numeric = [
            (block, None if len(places) == len(arrays[block]) else np.array(sorted(places)))
            for block, places in numeric.items()
        ]
        self.order = [places[row] for places in numeric.values() for row in sorted(places)]
        self.order += [*self._nullable, *self._labelled]

    @staticmethod
    def layout(X: Any) -> Hashable | None:
        columns = X.columns
        names = tuple(columns.tolist())
        # Names such as 1, 1.0 and True are equal, and yet stand for different features.
        if columns.dtype.kind not in "iu" and not {str}.issuperset(map(type, names)):
            return None
        try:
            manager = X._mgr
            arrays = [block.values for block in manager.blocks]
            where = manager.blknos.tobytes(), manager.blklocs.tobytes()
        except AttributeError:
            return None
        return names, where, tuple(map(type, arrays)), "".join([a.dtype.kind for a in arrays])

    @staticmethod
    def names(X: Any) -> Sequence[str]:
        return list(map(str, X.columns.tolist()))

    def read(self, X: Any) -> Parts:
        blocks = X._mgr.blocks
        parts = [
            blocks[block].values if rows is None else blocks[block].values.take(rows, axis=0)
            for block, rows in self._numeric
        ]
        others = [
            blocks[block].values.to_numpy(np.float64, na_value=np.nan)
            for block in self._nullable.values()
        ]
        for block, row, codes in self._labelled.values():
            others.append(_codes(blocks[block].values, row, codes))
        return parts + part_of(others)


def _codes(array: Any, row: int, codes: Codes) -> Iterable[float]:
    if type(array) is np.ndarray:
        return codes(array[row].tolist())
    if type(array).__name__ != "Categorical":
        return codes(np.asarray(array, object).tolist())
    categories = array.categories
    if categories.dtype.kind not in "biufOU":
        raise UnusualError
    indices = array.codes.tolist()  # -1 is missing
    if are_few(len(categories), len(indices)):
        labels: Any = [*categories.tolist(), None]
    else:
        labels = dict(zip(indices, categories.take(indices).tolist(), strict=True)) | {-1: None}
    return codes([labels[index] for index in indices])
