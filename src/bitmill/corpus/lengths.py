"""Leaves out the documents that are too short or too long, or truncates the long ones."""

from typing import NamedTuple

import numpy as np

from bitmill.corpus.batch import Batch
from bitmill.corpus.manifest import Filtered, Options


class LengthFilter(NamedTuple):
    """Lengths include the BOS and EOS. A truncated text still ends with its EOS."""

    least: int
    most: int
    truncates: bool
    ending: int  # the number of ids at a document's end that truncation keeps

    @staticmethod
    def of(options: Options) -> "LengthFilter":
        return LengthFilter(
            options.min_tokens or 0,
            options.max_tokens or 2**62,
            options.overlong == "truncate",
            int(options.eos_id is not None),
        )

    def judge(self, length: int) -> Filtered:
        """What happens to one text of this length."""
        if length > self.most:
            return Filtered(0, 0, 1) if self.truncates else Filtered(0, 1, 0)
        return Filtered(int(length < self.least), 0, 0)

    def apply(self, batch: Batch) -> tuple[Batch, Filtered]:
        if not self.least and len(batch.ids) <= self.most:
            return batch, Filtered(0, 0, 0)
        lengths = np.diff(batch.starts)
        is_short, is_long = lengths < self.least, lengths > self.most
        is_kept = ~(is_short | is_long)
        tokens = np.repeat(is_kept, lengths)
        for at in is_long.nonzero()[0] if self.truncates else ():
            begin, end = batch.starts[at : at + 2]
            cut = begin + self.most - self.ending
            # A conversation that is cut before its first reply has nothing left to learn from.
            if batch.mask is None or batch.mask[begin:cut].any():
                is_kept[at] = tokens[begin:cut] = tokens[end - self.ending : end] = True
        counts = (int(each.sum()) for each in (is_short, is_long & ~is_kept, is_long & is_kept))
        return batch.only(is_kept, tokens, np.minimum(lengths, self.most)), Filtered(*counts)
