"""The documents of a corpus, or of a part of one, as runs of neighbours within its shards."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from bitmill.corpus.shards.base import I64, require
from bitmill.corpus.store import OpenShard, Store


class Run(NamedTuple):
    """The documents, or the tokens, of a shard from `begin` to before `end`."""

    shard: int
    begin: int
    end: int


class Runs:
    """Runs that are laid end to end, and so number their items from 0."""

    def __init__(self, runs: list[Run]) -> None:
        self.runs = runs
        self._firsts = list(accumulate((run.end - run.begin for run in runs), initial=0))

    def __len__(self) -> int:
        return self._firsts[-1]

    def locate(self, index: int) -> tuple[int, int]:
        """An item's shard, and its place in that."""
        at = bisect_right(self._firsts, index) - 1
        return self.runs[at].shard, self.runs[at].begin + index - self._firsts[at]

    def between(self, begin: int, end: int) -> Iterator[Run]:
        """The runs of the items from `begin` to before `end`, none of them empty."""
        while begin < end:
            at = bisect_right(self._firsts, begin) - 1
            run, stop = self.runs[at], min(end, self._firsts[at + 1])
            shift = run.begin - self._firsts[at]
            yield Run(run.shard, begin + shift, stop + shift)
            begin = stop


class Subset:
    def __init__(self, store: Store, runs: list[Run] | None = None) -> None:
        """Take the given runs of documents, or else the whole corpus."""
        self.store = store
        if runs is None:
            runs = [Run(n, 0, shard.documents) for n, shard in enumerate(store.manifest.shards)]
        self.documents = Runs(runs)

    def __len__(self) -> int:
        return len(self.documents)

    @cached_property
    def tokens(self) -> Runs:
        return Runs(list(map(self._tokens_of, self.documents.runs)))

    def locate(self, index: int) -> tuple[OpenShard, int]:
        shard, at = self.documents.locate(index)
        return self.store.shard(shard), at

    def take(self, parts: list[range]) -> "Subset":
        runs = [run for part in parts for run in self.documents.between(part.start, part.stop)]
        return Subset(self.store, runs)

    def lengths(self, begin: int, end: int) -> I64:
        lengths, at = np.empty(end - begin, np.int64), 0
        for run in self.documents.between(begin, end):
            with self.store.shard(run.shard) as shard:
                part = shard.reader.flat.lengths(run.begin, run.end)
            lengths[at : at + len(part)] = part
            at += len(part)
        return lengths

    def _tokens_of(self, run: Run) -> Run:
        facts = self.store.manifest.shards[run.shard]
        if run.end - run.begin == facts.documents:
            return Run(run.shard, 0, facts.tokens)
        with self.store.shard(run.shard) as shard:
            begin, end = map(shard.reader.flat.offset, (run.begin, run.end))
            require(0 <= begin <= end <= facts.tokens)
        return Run(run.shard, begin, end)
