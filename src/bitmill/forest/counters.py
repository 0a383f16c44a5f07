"""The part of a Spec for columns that are looked up from a row's features, as CatBoost's are.

Saved images hold these names too; see spec.py.
"""

from enum import IntEnum

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from bitmill.errors import FormatError
from bitmill.image.spec_codec import check_array

UNSEEN = np.uint64(2**64 - 1)  # the key whose row is for all the keys that a table lacks


class Term(IntEnum):
    """What a key takes from a feature, numbered as in forest/counters.h."""

    HASH = 0  # of its label
    IS_ABOVE = 1  # whether it is above the operand, once rounded to float32
    IS_ABOVE_OR_MISSING = 2
    EQUALS = 3  # whether its label's hash is the operand


class Counters(Struct, frozen=True, eq=False):
    """Lookups, end to end. Each mixes its terms into a key, whose row has a value for each column.

    The trees know these columns by the numbers that follow the features'.
    """

    term_counts: NDArray[np.uint32]  # by lookup, as are the next two
    key_counts: NDArray[np.uint32]
    widths: NDArray[np.uint32]
    features: NDArray[np.uint32]  # by term, as are the next two
    kinds: NDArray[np.uint8]
    operands: NDArray[np.float64]
    keys: NDArray[np.uint64]  # a lookup's ascend to UNSEEN
    values: NDArray[np.float32]  # by key and column

    @property
    def column_count(self) -> int:
        return int(self.widths.sum())

    def check(self, feature_count: int) -> None:
        for counts in (self.term_counts, self.key_counts, self.widths):
            check_array(counts, np.uint32, len(self.widths))
        terms = int(self.term_counts.sum())
        check_array(self.features, np.uint32, terms, below=feature_count)
        check_array(self.kinds, np.uint8, terms, below=len(Term))
        check_array(self.operands, np.float64, terms)
        check_array(self.keys, np.uint64, int(self.key_counts.sum()))
        check_array(self.values, np.float32, int(self.key_counts.astype(np.uint64) @ self.widths))
        if not (len(self.widths) and self.widths.all() and self.key_counts.all()):
            raise FormatError("a table of counters is empty")
        if (self.keys[self.key_counts.cumsum() - 1] != UNSEEN).any():
            raise FormatError("a table of counters has no row for unseen keys")
