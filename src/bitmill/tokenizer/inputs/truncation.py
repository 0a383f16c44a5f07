"""Which stretches of a text or a pair go into which row, as tokenizers decides that."""

from collections.abc import Sequence
from itertools import product
from typing import Literal, NamedTuple

from bitmill.errors import InputError

Strategy = Literal["longest_first", "only_first", "only_second"]


class Truncation(NamedTuple):
    strategy: Strategy
    room: int  # how many tokens the texts may take in a row, without the template's
    from_left: bool
    stride: int
    overflows: bool
    is_swapped: bool = False  # the template has the second text first

    def rows(self, lengths: Sequence[int]) -> list[Sequence[range]]:
        """A range of each text's tokens for each row."""
        kept = self._kept(lengths)
        windows = [self._windows(length, most) for length, most in zip(lengths, kept, strict=True)]
        step = -1 if self.is_swapped else 1
        first, *others = windows[::step]
        rows: list[Sequence[range]] = [
            [each[0] for each in windows[::step]],
            *product(first[1:], *others),
        ]
        if others:
            rows += product(first[:1], others[0][1:])
        return [row[::step] for row in rows]

    def _kept(self, lengths: Sequence[int]) -> Sequence[int]:
        excess = sum(lengths) - self.room
        if excess <= 0:
            return lengths
        if self.strategy == "longest_first" and len(lengths) == 2:
            shorter = min(*lengths, self.room // 2)
            return (shorter, self.room - shorter)[:: -1 if lengths[0] > lengths[1] else 1]
        target = int(self.strategy == "only_second")
        if len(lengths) == 2 and lengths[target] <= excess:
            raise InputError(
                f"the {('second', 'first')[target]} text alone fills max_length, "
                f"so {self.strategy} cannot make the pair fit; use longest_first"
            )
        return [size - excess if at == target else size for at, size in enumerate(lengths)]

    def _windows(self, length: int, most: int) -> list[range]:
        firsts = range(1)
        if self.overflows and most < length:
            if self.stride >= most:
                raise InputError(
                    f"stride is {self.stride}, and must be below the {most} tokens that max_length "
                    "leaves to the text"
                )
            firsts = range(0, length - self.stride, most - self.stride)
        if self.from_left:
            return [range(max(length - first - most, 0), length - first) for first in firsts]
        return [range(first, min(first + most, length)) for first in firsts]
