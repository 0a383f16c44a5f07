"""Holds the counted words, or with a cap only the most frequent of them."""

import tempfile
import warnings
from contextlib import ExitStack
from typing import IO

from bitmill import _native
from bitmill.errors import option
from bitmill.tokenizer.core import Core

_PARTS = 251


class Tally(ExitStack):
    """Words beyond the cap wait in a temporary file, divided into parts by their hash.

    Each part is then summed alone. So the counts are exact, and the words that stay do not depend
    on the order in which the threads met them.
    """

    def __init__(self, core: Core, max_words: int | None) -> None:
        super().__init__()
        self.counter = _native.WordCounter(core.encoder)
        self._most = max_words
        self._file: IO[bytes] | None = None
        self._spans: list[list[tuple[int, int]]] = [[] for _ in range(_PARTS)]

    def make_room(self, result: None = None) -> None:
        """Call this on the reading thread after each task, whose `result` is nothing."""
        if self._most is not None and (words := self.counter.take_if_over(self._most)):
            self._put_aside(words)

    def _put_aside(self, words: _native.WordCounts) -> IO[bytes]:
        self._file = self._file or self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        for spans, packed in zip(self._spans, words.pack(_PARTS), strict=True):
            spans.append((self._file.tell(), len(packed)))
            self._file.write(packed)
        return self._file

    def finish(self) -> _native.WordCounts:
        words, most = self.counter.finish(), self._most
        if most is None or (not self._file and len(words) <= most):
            return words
        file, words = self._put_aside(words), _native.WordCounts()
        distinct = occurrences = 0
        for spans in self._spans:
            part = _native.WordCounts()
            for start, size in spans:
                file.seek(start)
                part.add_packed(file.read(size))
            distinct, occurrences = distinct + len(part), occurrences + part.occurrences()
            words.absorb(part)
            if len(words) > most * 3 // 2:
                words.keep_most_frequent(most)
        words.keep_most_frequent(most)
        share = 1 - words.occurrences() / occurrences
        warnings.warn(
            option("max_words")
            + f" dropped the rarest {distinct - most:,} of {distinct:,} distinct words, which are "
            f"{share:.2%} of the words in the corpus",
            stacklevel=4,
        )
        return words
