"""Draws windows from several corpora in given proportions."""

import math
import sys
from collections.abc import Iterable
from fractions import Fraction
from numbers import Real

from bitmill.arguments import whole_number
from bitmill.corpus.permutation import Permutation
from bitmill.corpus.windows import Window, Windows, kind_of
from bitmill.errors import InputError

_STRETCH = 256  # the proportions hold in each run of this many windows, in a random order


def mix(sources: Iterable[tuple[Windows, float]], seed: int = 0) -> Windows:
    """Mix sequences of windows, each with a share of the result in proportion to its weight.

    The mix is just long enough to hold every window of every source. A source that runs out sooner
    is repeated, in passes that each hold all of its windows and are shuffled anew by `seed`. The
    proportions hold all along, so a run may stop anywhere.

    >>> _ = Path("a.txt").write_text("one two three four five")
    >>> _ = Path("b.txt").write_text("six")
    >>> _ = bitmill.corpus.build(tok, "a.txt", "a"), bitmill.corpus.build(tok, "b.txt", "b")
    >>> a, b = (bitmill.corpus.open(name).windows(2) for name in "ab")
    >>> len(a), len(b), len(bitmill.corpus.mix([(a, 0.6), (b, 0.4)]))
    (3, 1, 5)

    Raises:
        InputError: There is no source, one is empty, a weight is not positive and finite, or the
            windows differ in length or tokenizer.
        TypeError: A source is not a pair of `Windows` and a number, or the seed is not an int.
    """
    seed = whole_number("seed", seed)
    pairs = [_checked(number, pair) for number, pair in enumerate(sources)]
    if not pairs:
        raise InputError("a mix needs at least one source")
    kind = kind_of(pairs[0][0])
    for number, (windows, _) in enumerate(pairs):
        if (other := kind_of(windows)).length != kind.length:
            raise InputError(
                f"source {number} has windows of {other.length:,} tokens, and source 0 of "
                f"{kind.length:,}; a mix needs one length"
            )
        if other.fingerprint != kind.fingerprint:
            raise InputError(
                f"sources 0 and {number} were built with different tokenizers; build both with "
                "the same one"
            )
    scale = max(len(windows) / weight for windows, weight in pairs)
    counts = [round(scale * weight) for _, weight in pairs]
    if sum(counts) > sys.maxsize:
        raise InputError("the weights are so far apart that the mix would be too long to index")
    mixture = _Mixture([windows for windows, _ in pairs], counts, seed)
    return Windows(mixture, kind, (mix, (pairs, seed)))


def _checked(number: int, pair: tuple[Windows, float]) -> tuple[Windows, Fraction]:
    if not isinstance(pair, tuple | list) or len(pair) != 2 or not isinstance(pair[0], Windows):
        raise TypeError(f"source {number} must be a pair such as (corpus.windows(2048), 0.5)")
    windows, weight = pair
    if isinstance(weight, bool) or not isinstance(weight, Real):
        raise TypeError(f"the weight of source {number} must be a number, not {weight!r}")
    if not 0 < float(weight) < math.inf:
        raise InputError(f"the weight of source {number} must be positive and finite, not {weight}")
    if not windows:
        raise InputError(f"source {number} has no windows; its corpus may be shorter than one")
    return windows, Fraction(float(weight))


class _Mixture:
    def __init__(self, sources: list[Windows], counts: list[int], seed: int) -> None:
        self._sources, self._counts, self._seed, self._size = sources, counts, seed, sum(counts)

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, index: int) -> Window:
        stretch, offset = divmod(index, _STRETCH)
        begin = index - offset
        end = min(begin + _STRETCH, self._size)
        order = Permutation(end - begin, "turns", self._seed, stretch)
        number, draw = self._turn(begin + order(offset))
        source = self._sources[number]
        repeat, at = divmod(draw, len(source))
        return source[Permutation(len(source), "pass", self._seed, number, repeat)(at)]

    def _turn(self, index: int) -> tuple[int, int]:
        """Whose turn a place is, and how many that source has had before.

        Each source takes evenly spaced places among those that the sources before it have left.
        """
        places = self._size
        for number, count in enumerate(self._counts):
            before = index * count // places
            if (index + 1) * count // places > before:
                return number, before
            index, places = index - before, places - count
        raise AssertionError("the last source takes every place that is left")
