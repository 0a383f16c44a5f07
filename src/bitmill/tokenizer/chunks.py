"""`Tokenizer.chunk`: a text in parts that each fit a budget when encoded alone."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bitmill.errors import InputError
from bitmill.runtime import whole_number
from bitmill.tokenizer.budgets import Counter

# Each match ends where a paragraph, a sentence, a line or a word begins.
_WORD = re.compile(r"\s++|[，、；：]")
_BOUNDARIES = (
    re.compile(r"\n[^\S\n]*+\n(?:[^\S\n]{0,80}+\n)*+|\u2029"),
    re.compile(r"""[.!?…।؟]["'”’)\]]{0,3}+\s++|[。！？][”’」』）]{0,3}+"""),
    re.compile(r"\n"),
    _WORD,
)


class Chunk(NamedTuple):
    """A part of a text, with its place there in characters."""

    text: str
    start: int
    end: int


class Chunker:
    def __init__(self, counter: Counter, text: str, max_tokens: int, overlap: int) -> None:
        self._counter, self._text, self._max_tokens = counter, text, max_tokens
        self._room, self._overlap = counter.room_in(max_tokens), whole_number("overlap", overlap)
        if overlap and overlap >= self._room:
            raise InputError(
                f"overlap is {overlap}, and must be below the {self._room} tokens of a chunk"
            )
        offsets = np.maximum.accumulate(counter.tok._aligner.one(text, counter.parse).offsets)
        self._begins, self._ends = (column.copy().data for column in offsets.T)

    def __iter__(self) -> Iterator[Chunk]:
        start = covered = 0
        while covered < len(self._text):
            end = self._end(start, covered)
            if end is None and start == covered:
                raise InputError(
                    f"max_tokens is {self._max_tokens}, too few for the character "
                    f"{self._text[start]!r} at {start:,}"
                )
            if end is None:  # the overlap leaves no room for anything new
                start = covered
                continue
            yield Chunk(self._text[start:end], start, end)
            start, covered = self._next_start(start, end), end

    def _end(self, start: int, covered: int) -> int | None:
        """The whole text's tokens are only a guide: a part alone may have more."""
        tokens, end = self._room, len(self._text) + 1
        while (limit := min(self._reach(start, tokens), end - 1)) > covered:
            end = self._best_boundary(covered, limit)
            if (excess := self._excess(start, end)) <= 0:
                return end
            tokens = min(tokens, self._token_at(end) - self._token_at(start)) - max(excess // 2, 1)
        return self._end_within_token(start, covered)

    def _end_within_token(self, start: int, covered: int) -> int | None:
        size = max(self._reach(covered, 1) - covered, 1)
        while size and self._excess(start, covered + size) > 0:
            size //= 2
        return covered + size if size else None

    def _best_boundary(self, after: int, limit: int) -> int:
        """An early one is taken only if that keeps whole what follows it."""
        if limit == len(self._text):
            return limit
        for boundary in _BOUNDARIES:
            last = max(
                (found.end() for found in boundary.finditer(self._text, after, limit + 1)),
                default=0,
            )
            if last > limit and self._text[limit].isspace():
                last = limit  # the space belongs to the next token
            elif last > limit:
                last = max(
                    (f.end() for f in boundary.finditer(self._text, after, limit)), default=0
                )
            if last > after and (2 * last >= after + limit or self._fits_whole(last, boundary)):
                return last
        return limit

    def _fits_whole(self, start: int, boundary: re.Pattern[str]) -> bool:
        reach = self._reach(start, self._room - self._overlap)
        return reach == len(self._text) or bool(boundary.search(self._text, start, reach + 1))

    def _next_start(self, start: int, end: int) -> int:
        """The first word, or else token, from which on no more than the overlap is shared."""
        if not self._overlap:
            return end
        last = self._token_at(end)
        tokens = [
            at for at in self._begins[max(last - self._overlap, 0) : last] if start < at < end
        ]
        words = (
            [found.end() for found in _WORD.finditer(self._text, tokens[0] - 1, end)]
            if tokens
            else []
        )
        most = self._overlap + self._counter.added
        fitting = (
            at
            for at in (*words, *tokens)
            if at < end and self._counter.count(self._text[at:end]) <= most
        )
        return next(fitting, end)

    def _token_at(self, place: int) -> int:
        return bisect_right(self._ends, place)

    def _reach(self, start: int, tokens: int) -> int:
        """Where the text is left after so many tokens."""
        index = self._token_at(start) + max(tokens, 0)
        return self._begins[index] if index < len(self._begins) else len(self._text)

    def _excess(self, start: int, end: int) -> int:
        return self._counter.count(self._text[start:end]) - self._max_tokens
