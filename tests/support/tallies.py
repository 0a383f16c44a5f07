"""Counts of what a test really checked, so that it cannot pass by checking nothing.

Tests get these from the fixtures `comparisons` and `outcomes`. conftest.py calls `check` when the
test returns.
"""

from collections import Counter, defaultdict
from contextlib import contextmanager

from bitmill import BitmillError


class Comparisons:
    """How many cases of each kind, such as "seeds" or "texts", were compared or left out."""

    def __init__(self):
        self._made = Counter()
        self._left_out = defaultdict(Counter)  # by kind, and then by reason

    def count(self, kind):
        self._made[kind] += 1

    def leave_out(self, kind, reason):
        self._left_out[kind][reason] += 1

    def unless_it_panics(self, kind, call, *arguments, **options):
        """Count a case and return the reference's result. If it panics, return None instead."""
        try:
            result = call(*arguments, **options)
        except BaseException as error:
            if not is_panic(error):
                raise
            self.leave_out(kind, "the reference panics")
            return None
        self.count(kind)
        return result

    def check(self):
        """Fail unless at least half of the cases of each kind were compared."""
        assert self._made, f"nothing was compared. {self.omissions()}"
        for kind, reasons in self._left_out.items():
            assert self._made[kind] >= reasons.total(), f"too few comparisons: {self.omissions()}"

    def omissions(self):
        """Describe the cases that were left out, or return "" if there were none."""
        return "; ".join(
            f"{count} of {self._made[kind] + reasons.total()} {kind}, because {reason}"
            for kind, reasons in self._left_out.items()
            for reason, count in reasons.items()
        )


class Outcomes:
    """How many damaged inputs of each kind were loaded and used, and how many were refused."""

    def __init__(self):
        self._used, self._refused = Counter(), Counter()

    @contextmanager
    def attempt(self, kind="inputs"):
        """Count a block that loads and uses one input. Only bitmill's own errors are caught."""
        try:
            yield
        except BitmillError:
            self._refused[kind] += 1
        else:
            self._used[kind] += 1

    def check(self):
        """Fail unless each kind had both outcomes."""
        assert self._used or self._refused, "no damaged input was tried"
        for kind in self._used | self._refused:
            assert self._used[kind], f"all {self._refused[kind]} damaged {kind} were refused"
            assert self._refused[kind], f"none of {self._used[kind]} damaged {kind} was refused"


def is_panic(error):
    """Whether this is a Rust panic. Each library has its own class, and exports none."""
    return type(error).__name__ == "PanicException"
