"""Packs whole conversations into windows.

The packing is planned on the histogram of their lengths, so its size does not grow with the corpus.
The plan says that a window holds, for example, the 7th conversation of 300 tokens, and a table of
counts then says in which block of the corpus to look for that one.
"""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from bitmill.corpus.shards.base import I64, Ids, require
from bitmill.corpus.subset import Subset
from bitmill.corpus.windows import NO_LOSS, Window, positions_from
from bitmill.errors import InputError

# These bound the memory, and have no effect on the windows.
_MAX_COUNTS = 2**23
_MAX_BLOCKS = 2**14
_LEAST_BLOCK = 2**10
_MAX_HELD_LENGTHS = 2**23


class Share(NamedTuple):
    """Each of a pattern's windows takes the next `each` conversations of this length."""

    length: int
    each: int
    first_rank: int  # among the conversations of this length


class Pattern(NamedTuple):
    windows: int
    shares: list[Share]


def plan(histogram: I64, room: int) -> Iterator[Pattern]:
    """Pack by first-fit decreasing, and repeat each window for as long as its lengths last.

    Users' training runs resume by this plan, so it must never change.
    """
    left, used = histogram.tolist(), [0] * len(histogram)
    lengths = [length for length in histogram.nonzero()[0].tolist() if length]
    while lengths:
        shares, free, below = [], room, len(lengths)
        while below := bisect_right(lengths, free, hi=below):
            length = lengths[below := below - 1]
            shares.append(Share(length, min(left[length], free // length), used[length]))
            free -= length * shares[-1].each
        windows = min(left[share.length] // share.each for share in shares)
        for length, each, _ in shares:
            left[length] -= windows * each
            used[length] += windows * each
            if not left[length]:
                del lengths[bisect_right(lengths, length) - 1]
        yield Pattern(windows, shares)


class _Census:
    """Counts the conversations of each length in each block, and so finds one by its rank."""

    def __init__(self, subset: Subset, room: int) -> None:
        self._subset, size = subset, len(subset)
        self._held = (
            subset.lengths(0, size).astype(np.uint32) if size <= _MAX_HELD_LENGTHS else None
        )
        longest = room if self._held is None else min(room, int(self._held.max(initial=0)))
        blocks = min(max(_MAX_COUNTS // (longest + 1), 1), _MAX_BLOCKS)
        self._block = max(-(-size // blocks), _LEAST_BLOCK)
        # _before[b, n] conversations of length n come before block b.
        self._before = np.zeros((-(-size // self._block) + 1, longest + 1), np.int64)
        for block in range(len(self._before) - 1):
            if (lengths := self._lengths(block)).max() > room:
                at = int(lengths.argmax())
                raise self._too_long(block * self._block + at, int(lengths[at]), room)
            counts = np.bincount(lengths, minlength=longest + 1)
            self._before[block + 1] = self._before[block] + counts
        self.histogram: I64 = self._before[-1]

    def find(self, length: int, rank: int) -> int:
        before = self._before[:, length]
        block = bisect_right(before.data, rank) - 1
        places = (self._lengths(block) == length).nonzero()[0]
        return block * self._block + int(places[rank - before[block]])

    def _lengths(self, block: int) -> Ids:
        begin, end = block * self._block, min((block + 1) * self._block, len(self._subset))
        return self._subset.lengths(begin, end) if self._held is None else self._held[begin:end]

    def _too_long(self, index: int, length: int, room: int) -> InputError:
        shard, at = self._subset.locate(index)
        name, line = shard.sidecars.source(at)
        return InputError(
            f"conversation {index:,} ({name}, line {line}) has {length:,} tokens, and does not fit "
            f"in a window of {room:,}; use windows of at least `corpus.lengths.max()` tokens, or "
            f"build the corpus with max_tokens={room} (--max-tokens {room})"
        )


class PackedConversations:
    """Windows of whole conversations, those with the longest first."""

    def __init__(self, subset: Subset, length: int) -> None:
        self._subset, self._length = subset, length
        self._census = _Census(subset, length)
        self._patterns = list(plan(self._census.histogram, length))
        self._firsts = list(accumulate((each.windows for each in self._patterns), initial=0))

    def __len__(self) -> int:
        return self._firsts[-1]

    def __getitem__(self, index: int) -> Window:
        ids = np.zeros(self._length, np.int64)
        counts, bounds = np.zeros(self._length, np.bool_), [0]
        for length, document in self._contents(index):
            shard, at = self._subset.locate(document)
            with shard:
                flat, mask = shard.reader.flat, shard.sidecars.mask
                assert mask is not None
                begin, to = flat.offset(at), bounds[-1]
                require(flat.offset(at + 1) == begin + length <= len(mask))
                ids[to : to + length] = flat.span(begin, begin + length)
                # A first token would be predicted from the conversation before it.
                counts[to + 1 : to + length] = mask[begin + 1 : begin + length]
            bounds.append(to + length)
        return {
            "input_ids": ids,
            "labels": np.where(counts, ids, NO_LOSS),
            "position_ids": positions_from(np.array([*bounds, self._length])),
        }

    def _contents(self, index: int) -> Iterator[tuple[int, int]]:
        """The length and the number of each conversation in a window."""
        pattern = bisect_right(self._firsts, index) - 1
        repeat = index - self._firsts[pattern]
        for length, each, first in self._patterns[pattern].shares:
            for rank in range(first + repeat * each, first + (repeat + 1) * each):
                yield length, self._census.find(length, rank)
