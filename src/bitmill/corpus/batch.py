"""A run of encoded documents, with all that is stored about each."""

from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitmill.corpus.shards.base import I64, Ids

Mask = NDArray[np.bool_]


class Batch(NamedTuple):
    """Document i has the ids `ids[starts[i] : starts[i + 1]]`, and `starts` begins with 0."""

    ids: Ids
    starts: I64
    lines: I64  # the line or row of each document
    fields: list[bytes]  # each document's kept fields as a JSON object; empty if none are kept
    mask: Mask | None = None  # for each id of a conversation, whether it counts for the loss

    def between(self, first: int, last: int) -> "Batch":
        span = slice(self.starts[first], self.starts[last])
        return Batch(
            self.ids[span],
            self.starts[first : last + 1] - span.start,
            self.lines[first:last],
            self.fields[first:last],
            None if self.mask is None else self.mask[span],
        )

    def only(self, documents: Mask, tokens: Mask, lengths: I64) -> "Batch":
        """Select documents and tokens. `lengths` counts the selected tokens of each document."""
        return Batch(
            self.ids[tokens],
            np.concatenate([[0], lengths[documents].cumsum()]),
            self.lines[documents],
            list(compress(self.fields, documents)),
            None if self.mask is None else self.mask[tokens],
        )
