"""Chooses the documents of a split, in a time that does not grow with the corpus."""

from itertools import pairwise

from bitmill.corpus.permutation import Permutation, random_number

MAX_RUNS = 4096  # changing this would change users' splits


def split(size: int, count: int, seed: int) -> tuple[list[range], list[range]]:
    """Divide `range(size)` into `count` numbers and the rest, each as sorted runs."""
    smaller = _sample(size, min(count, size - count), seed)
    bounds = [0, *(end for run in smaller for end in (run.start, run.stop)), size]
    larger = [range(*gap) for gap in zip(bounds[::2], bounds[1::2], strict=True)]
    return (smaller, larger) if count <= size - count else (larger, smaller)


def _sample(size: int, count: int, seed: int) -> list[range]:
    """Choose `count` numbers, as runs of nearly equal length at random places on a circle.

    Up to MAX_RUNS numbers are a run each, which makes a simple random sample. With more, each
    number is still equally likely to be chosen, since the circle is turned by a random amount.
    """
    runs = min(count, MAX_RUNS)
    # Each run is one item here, as is each number that is not chosen.
    places = sorted(map(Permutation(size - count + runs, "split", seed), range(runs)))
    taken = pairwise(count * number // runs for number in range(runs + 1))
    turn, chosen = random_number("turn", seed), []
    for number, (place, (before, after)) in enumerate(zip(places, taken, strict=True)):
        begin = (place - number + before + turn) % size
        end = begin + after - before
        chosen += [range(begin, min(end, size)), range(end - size)]
    return sorted(filter(None, chosen), key=lambda run: run.start)
