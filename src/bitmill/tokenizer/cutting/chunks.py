"""`Tokenizer.chunk`: a text in parts that each fit a budget when encoded alone."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np
import regex

from bitmill.arguments import whole_number
from bitmill.errors import InputError
from bitmill.tokenizer.cutting.budgets import Counter
from bitmill.tokenizer.cutting.graphemes import cluster_end, cluster_start

# These end a sentence only before a space, since numbers, names and code hold them too. Greek asks
# a question with a semicolon.
_STOP_BEFORE_SPACE = r"(?:[.!?…‼⁇⁈⁉‽\u2024\u037e]|;(?<=\p{Greek}\p{M}?;))"
# Any other script's full stop needs no space. Unicode's list lacks Hebrew's, Thai's and Tibetan's.
_STOP = r"[[\p{Sentence_Terminal}\u05c3\u0e5a\u0e5b\u0f0d-\u0f12]--[.!?‼⁇⁈⁉‽\u2024]]"
_DECIMAL_POINT = r"(?<=\d[．﹒])\d"
_CLOSING = r"\p{Close_Punctuation}\p{Final_Punctuation}\p{Bidi_Control}"

# Each match ends where a paragraph, a sentence, a line or a word begins.
_PARAGRAPH = regex.compile(r"\n[^\S\n]*+\n(?:[^\S\n]{0,80}+\n)*+|\u2029")
_SENTENCE = regex.compile(
    rf"""(?V1)(?:{_STOP_BEFORE_SPACE}|{_STOP})[{_CLOSING}\p{{Initial_Punctuation}}"']{{0,3}}+\s++"""
    rf"|{_STOP}(?!{_STOP}|{_DECIMAL_POINT})[{_CLOSING}]{{0,3}}+"
)
_LINE = regex.compile(r"\n")
# The last two are Tibetan's dot between syllables, and the zero-width space.
_WORD = regex.compile(r"(?V1)\s++|[[\p{Terminal_Punctuation}--\p{ASCII}]\u0f0b\u200b]")

Boundaries = tuple[regex.Pattern[str], ...]  # in order of preference
IN_PROSE: Boundaries = (_PARAGRAPH, _SENTENCE, _LINE, _WORD)
IN_LINES: Boundaries = (_PARAGRAPH, _LINE, _WORD)


class _Fields(NamedTuple):
    text: str
    start: int
    end: int


class Chunk(_Fields):
    """A part of a text. `Tokenizer.chunk` makes a list of them.

    It is a named tuple of three fields. `token_count` and `headings` are not among those, so they
    play no part in unpacking or comparing it.

    >>> tok.chunk("One sentence. And another one.", 5)[1]
    Chunk(text='And another one.', start=14, end=30)

    Attributes:
        text: The part itself.
        start: The character of the whole text at which it begins.
        end: The character before which it ends.
    """

    _token_count: int | None = None
    _headings: tuple[str, ...] = ()

    @property
    def token_count(self) -> int | None:
        """What `count` gives for the text with the same options, so special tokens are included.

        It is None if `Tokenizer.chunk` did not make this text.

        >>> [chunk.token_count for chunk in tok.chunk("One sentence. And another one.", 5)]
        [4, 4]
        """
        return self._token_count

    @property
    def headings(self) -> tuple[str, ...]:
        r"""With `syntax="markdown"`, the headings that the chunk begins under, outermost first.

        >>> tok.chunk("# Tea\n## Green\nDo not boil it.", 20, syntax="markdown")[0].headings
        ('Tea', 'Green')
        """
        return self._headings

    def _replace(self, /, **changes: Any) -> Self:
        changed = super()._replace(**changes)
        changed._headings = self._headings
        changed._token_count = self._token_count if changed.text == self.text else None
        return changed

    __replace__ = _replace


class Chunker:
    """Cuts plain text."""

    def __init__(self, counter: Counter, text: str, max_tokens: int, overlap: int) -> None:
        self._counter, self._text, self._max_tokens = counter, text, max_tokens
        self._room, self._overlap = counter.room_in(max_tokens), whole_number("overlap", overlap)
        if overlap and overlap >= self._room:
            raise InputError(
                f"overlap is {overlap}, and must be below the {self._room} tokens of a chunk"
            )
        offsets = np.maximum.accumulate(counter.core.aligner.one(text, counter.parse).offsets)
        self._begins, self._ends = (column.copy().data for column in offsets.T)
        self._layout = text  # what is searched for boundaries
        self._last_counted = (0, 0, counter.added)

    def __iter__(self) -> Iterator[Chunk]:
        start = covered = 0
        while covered < len(self._text):
            end = self._end_between_clusters(start, covered)
            if end is None and start < covered:  # the overlap leaves no room for anything new
                start = covered
                continue
            if end is None:
                end = self._end_within_cluster(start)
            chunk = Chunk(self._text[start:end], start, end)
            chunk._token_count = self._count(start, end)
            chunk._headings = self._headings_at(covered)
            yield chunk
            start, covered = self._next_start(start, end), end

    def _headings_at(self, place: int) -> tuple[str, ...]:
        return ()

    def _end_between_clusters(self, start: int, covered: int) -> int | None:
        """Where the chunk ends, or None if it has no room for the next grapheme cluster."""
        if end := self._fitting_end(start, covered, self._best_boundary):
            return end
        # A cluster that has twice the budget's tokens in its place will not fit alone either.
        end = cluster_end(self._text, covered, self._reach(covered, 2 * self._max_tokens + 8))
        return end if end and self._excess(start, end) <= 0 else None

    def _end_within_cluster(self, start: int) -> int:
        """The last resort, for a cluster that is larger than any chunk."""
        if end := self._fitting_end(start, start, lambda _, limit: limit):
            return end
        raise InputError(
            f"max_tokens is {self._max_tokens}, too few for the character "
            f"{self._text[start]!r} at {start:,}"
        )

    def _fitting_end(self, start: int, covered: int, cut: Callable[[int, int], int]) -> int | None:
        """Find an end after `covered` at which the chunk fits. `cut` chooses a place in a range.

        The whole text's tokens are only a guide, since a part may have more when encoded alone.
        """
        tokens, end = self._room, len(self._text) + 1
        while (limit := min(self._reach(start, tokens), end - 1)) > covered:
            if (end := cut(covered, limit)) == covered:
                break
            if (excess := self._excess(start, end)) <= 0:
                return end
            tokens = min(tokens, self._token_at(end) - self._token_at(start)) - max(excess // 2, 1)
        size = max(self._reach(covered, 1) - covered, 1)  # not even one token fits, so halve it
        while size and (end := cut(covered, covered + size)) > covered:
            if self._excess(start, end) <= 0:
                return end
            size //= 2
        return None

    def _best_boundary(self, after: int, limit: int, boundaries: Boundaries = IN_PROSE) -> int:
        """Choose the last paragraph, sentence, line or word boundary, in that order of preference.

        One in the first half of the range is taken only if what follows it then fits in one chunk.
        """
        if limit == len(self._text):
            return limit
        for boundary in boundaries:
            last = cluster_start(self._text, after, self._last_match(boundary, after, limit))
            if last > after and (2 * last >= after + limit or self._fits_whole(last, boundary)):
                return last
        return cluster_start(self._text, after, limit)

    def _last_match(self, boundary: regex.Pattern[str], after: int, limit: int) -> int:
        """Where the last match up to `limit` ends, or else `after`."""
        matches = boundary.finditer(self._layout, after, limit + 1)
        ends = [after, *(found.end() for found in matches)]
        if ends[-1] <= limit:
            return ends[-1]
        return limit if self._text[limit].isspace() else ends[-2]  # a space may begin a token

    def _fits_whole(self, start: int, boundary: regex.Pattern[str]) -> bool:
        reach = self._reach(start, self._room - self._overlap)
        return reach == len(self._text) or bool(boundary.search(self._layout, start, reach + 1))

    def _next_start(self, start: int, end: int) -> int:
        """Start at the earliest word, or else token, that shares at most `overlap` tokens."""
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
            if at < end
            and self._may_start(at, end)
            and cluster_start(self._text, start, at) == at
            and self._counter.count(self._text[at:end]) <= most
        )
        return next(fitting, end)

    def _may_start(self, start: int, covered: int) -> bool:
        return True

    def _token_at(self, place: int) -> int:
        return bisect_right(self._ends, place)

    def _reach(self, start: int, tokens: int) -> int:
        """Return the position that lies `tokens` tokens after `start`."""
        index = self._token_at(start) + max(tokens, 0)
        return self._begins[index] if index < len(self._begins) else len(self._text)

    def _excess(self, start: int, end: int) -> int:
        return self._count(start, end) - self._max_tokens

    def _count(self, start: int, end: int) -> int:
        if self._last_counted[:2] != (start, end):
            self._last_counted = (start, end, self._counter.count(self._text[start:end]))
        return self._last_counted[2]
