"""Cuts a text that arrives gradually into parts that can be encoded separately."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from bitmill import _native
from bitmill.errors import LimitError

MAX_HELD = 2**26  # in characters

_CONTEXT = 12  # three characters determine a seam, and they take at most this many bytes


class Part(NamedTuple):
    """`text[begin:end]`, whose ends are seams. Only the first part of a text begins at 0."""

    text: str | bytes
    begin: int
    end: int


class Cutter:
    """Holds only the text since the last seam."""

    def __init__(self, splitter: _native.Splitter, empty: str | bytes) -> None:
        self._splitter = splitter
        self._empty: Any = empty
        self._held: list[Any] = []
        self._size = 0  # the length of the held text
        self._begin = 0  # where the next part begins in the held text
        self.recent: Any = empty  # the last few characters of the text

    def resume(self, held: str | bytes, begin: int, recent: str | bytes) -> None:
        """Go on from another cutter's `rest` and `recent`."""
        self._held, self._size, self._begin, self.recent = [held], len(held), begin, recent

    def ready(self, new: str | bytes) -> Part | None:
        """Return the part that `new` would complete, if any. Only `take` changes the state."""
        seam = self._last_seam(self.recent + new) - len(self.recent)  # it may lie before `new`
        if seam > -len(self.recent) and self._size + seam > self._begin:
            return Part(self._empty.join([*self._held, new]), self._begin, self._size + seam)
        if self._size + len(new) > MAX_HELD:
            raise LimitError(
                f"the text runs for over {MAX_HELD:,} characters with no place to cut it"
            )
        return None

    def take(self, new: str | bytes, part: Part | None) -> None:
        if part:  # keep one character or byte before the seam, to show that the text began earlier
            self._held, self._begin = [part.text[part.end - 1 :]], 1
            self._size = len(self._held[0])
        elif new:
            self._held.append(new)
            self._size += len(new)
        self.recent = (self.recent + new[-_CONTEXT:])[-_CONTEXT:]

    def rest(self) -> Part:
        return Part(self._empty.join(self._held), self._begin, self._size)

    def _last_seam(self, text: str | bytes) -> int:
        """The offset of the last seam, or 0 if there is none."""
        last, reach = 0, _CONTEXT
        while not last and reach < 16 * len(text) + _CONTEXT:
            at = max(len(text) - reach, 0)
            while (at := self._splitter.next_seam(text, at + 1)) < len(text):
                last = at
            reach *= 16
        return last


def parts_of(splitter: _native.Splitter, chunks: Iterable[str]) -> Iterator[Part]:
    cutter = Cutter(splitter, "")
    for new in chunks:
        part = cutter.ready(new)
        cutter.take(new, part)
        if part:
            yield part
    yield cutter.rest()
