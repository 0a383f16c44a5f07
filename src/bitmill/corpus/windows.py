"""Windows of a fixed length, as a training step takes them."""

import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol, SupportsIndex, overload

import numpy as np

from bitmill.corpus.permutation import Permutation
from bitmill.corpus.shards.base import I64
from bitmill.corpus.subset import Subset

Window = dict[str, I64]

# A call that makes an object again. Pickles hold these, and so name no class that may change.
Origin = tuple[Callable[..., Any], tuple[Any, ...]]

NO_LOSS = -100  # the label that PyTorch's cross entropy ignores


class Supply(Protocol):
    """Makes the window of each number from 0 to below its length."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> Window: ...


class Kind(NamedTuple):
    """What windows must have in common to be mixed."""

    length: int
    fingerprint: str  # of the tokenizer


class Windows(Sequence[Window]):
    """A sequence of training windows, from `Corpus.windows` or `mix`.

    Each is a dict of new int64 arrays: `input_ids`, `labels` and `position_ids`. It is read when it
    is asked for, and a slice is a `Windows` too, so `windows[seen:]` resumes a run at no cost. The
    sequence can be pickled for a data loader's workers.

    >>> _ = Path("a.txt").write_text("one two three four five")
    >>> _ = bitmill.corpus.build(tok, "a.txt", "shards")
    >>> bitmill.corpus.open("shards").windows(2)[1:]
    <Windows: 2 of 2 tokens>
    """

    def __init__(
        self, supply: Supply, kind: Kind, origin: Origin, numbers: range | None = None
    ) -> None:
        self._supply, self._kind, self._origin = supply, kind, origin
        self._numbers = range(len(supply)) if numbers is None else numbers

    def __len__(self) -> int:
        return len(self._numbers)

    @overload
    def __getitem__(self, index: SupportsIndex) -> Window: ...
    @overload
    def __getitem__(self, index: slice) -> "Windows": ...
    def __getitem__(self, index: SupportsIndex | slice) -> "Window | Windows":
        if isinstance(index, slice):
            return Windows(self._supply, self._kind, self._origin, self._numbers[index])
        if not -len(self) <= (at := operator.index(index)) < len(self):
            raise IndexError(f"there are {len(self):,} windows, so index {at:,} is out of range")
        return self._supply[self._numbers[at]]

    def __iter__(self) -> Iterator[Window]:
        return map(self._supply.__getitem__, self._numbers)

    def __reduce__(self) -> Origin:
        if (numbers := self._numbers) == range(len(self._supply)):
            return self._origin
        stop = None if numbers.stop < 0 else numbers.stop
        part = slice(numbers.start, stop, numbers.step) if numbers else slice(0)
        return operator.getitem, (Windows(self._supply, self._kind, self._origin), part)

    def __repr__(self) -> str:
        return f"<Windows: {len(self):,} of {self._kind.length:,} tokens>"


def kind_of(windows: Windows) -> Kind:
    return windows._kind


class Shuffled:
    def __init__(self, supply: Supply, seed: int) -> None:
        self._supply, self._order = supply, Permutation(len(supply), "windows", seed)

    def __len__(self) -> int:
        return len(self._supply)

    def __getitem__(self, index: int) -> Window:
        return self._supply[self._order(index)]


class CutText:
    """The documents end to end, cut after every `length` tokens."""

    def __init__(self, subset: Subset, length: int) -> None:
        self._store, self._tokens, self._length = subset.store, subset.tokens, length

    def __len__(self) -> int:
        return len(self._tokens) // self._length

    def __getitem__(self, index: int) -> Window:
        length, at = self._length, 0
        ids, starts = np.empty(length, np.int64), []
        for number, begin, end in self._tokens.between(index * length, (index + 1) * length):
            with self._store.shard(number) as shard:
                flat = shard.reader.flat
                ids[at : at + end - begin] = flat.span(begin, end)
                starts += [[at], flat.starts_between(begin, end) + (at - begin)]
            at += end - begin
        positions = positions_from(np.concatenate([*starts, [length]]))
        return {"input_ids": ids, "labels": ids.copy(), "position_ids": positions}


def positions_from(bounds: I64) -> I64:
    """Count from 0 after each bound. The first bound is 0, and the last is the window's length."""
    return np.arange(bounds[-1], dtype=np.int64) - bounds[:-1].repeat(bounds[1:] - bounds[:-1])
