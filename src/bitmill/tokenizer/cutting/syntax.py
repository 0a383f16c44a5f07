"""`Tokenizer.chunk` with a syntax: chunks that follow a text's outline."""

import re
from functools import partial

from bitmill.arguments import one_of
from bitmill.tokenizer.cutting.budgets import Counter
from bitmill.tokenizer.cutting.chunks import IN_LINES, IN_PROSE, Chunker
from bitmill.tokenizer.cutting.code import outline_of_code
from bitmill.tokenizer.cutting.graphemes import cluster_end
from bitmill.tokenizer.cutting.markdown import outline_of_markdown
from bitmill.tokenizer.cutting.outline import Block, blocks_at

_OUTLINERS = {"markdown": outline_of_markdown, "code": outline_of_code}
_LONE_CARRIAGE_RETURN = re.compile(r"\r(?!\n)")
_VISIBLE = re.compile(r"[^\s\ufeff]|\Z")


class SyntaxChunker(Chunker):
    """Cuts only those blocks that are too large for a chunk of their own."""

    def __init__(
        self, counter: Counter, text: str, max_tokens: int, overlap: int, syntax: str
    ) -> None:
        outline_of = _OUTLINERS[one_of("syntax", syntax, list(_OUTLINERS))]
        super().__init__(counter, text, max_tokens, overlap)
        self._layout = _LONE_CARRIAGE_RETURN.sub("\n", text)
        self._outline = outline_of(self._layout)
        self._fitting: dict[tuple[int, int], bool] = {}
        self._last_visible = (0, -1)

    def _headings_at(self, place: int) -> tuple[str, ...]:
        blocks = list(blocks_at(self._outline, self._visible_from(place)))
        return blocks[-1].headings if blocks else ()

    def _end_between_clusters(self, start: int, covered: int) -> int | None:
        begin, least = self._next_stretch(covered)
        if least == covered or self._fits(start, least):
            if end := self._fitting_end(start, least, partial(self._cut, start)):
                return end
            if least > covered:
                return least
        if start < covered:
            return None
        if begin > covered and self._fits(start, begin):  # blank lines take the room that is needed
            return begin
        return super()._end_between_clusters(start, covered)

    def _next_stretch(self, covered: int) -> tuple[int, int]:
        """Return the span of what comes next and must not be cut.

        That is the largest block that fits, or else any headings and a character after them. Prose
        must fit with the blank lines above it, so that those do not become a chunk of their own.
        """
        first, stretch = self._visible_from(covered), (covered, covered)
        for block in blocks_at(self._outline, first):
            if covered <= block.body and first < block.end:
                begin = max(block.start, covered)
                if self._fits(covered if block.is_prose else begin, block.end):
                    return begin, block.end
                stretch = begin, self._past_first_character(block)
        return stretch

    def _past_first_character(self, block: Block) -> int:
        first = self._visible_from(block.body)
        return cluster_end(self._text, first, block.end) or block.end

    def _cut(self, start: int, after: int, limit: int) -> int:
        """Choose where the chunk from `start` ends. The result is `after` if there is no place.

        A block that is too large anyway begins a new chunk only if this one is half full.
        """
        if limit == len(self._text):
            return limit
        for block in blocks_at(self._outline, limit):
            if block.start > after and (
                2 * block.body >= start + limit or self._fits(block.start, block.end)
            ):
                return block.start
            if block.end <= limit:
                return self._best_boundary(max(after, block.end), limit, IN_LINES)
            if not block.parts:
                return self._cut_within(block, after, limit)
        return self._best_boundary(after, limit, IN_LINES)

    def _cut_within(self, block: Block, after: int, limit: int) -> int:
        """Cut a block that has no parts, or end before it if only its headings would fit."""
        boundaries = IN_PROSE if block.is_prose else IN_LINES
        if block.start <= after:
            return self._best_boundary(after, limit, boundaries)
        first = self._visible_from(block.body)
        if first < limit and (end := self._best_boundary(first, limit, boundaries)) > first:
            return end
        return block.start

    def _may_start(self, start: int, covered: int) -> bool:
        """An overlap leaves room for the next block, and has no fragment of code or of a table."""
        for block in blocks_at(self._outline, start):
            if not block.start < start < block.end:
                continue
            if start < block.body or not (block.is_prose or self._may_enter(block, start)):
                return False
        return self._fits(start, self._next_stretch(covered)[1])

    def _may_enter(self, block: Block, place: int) -> bool:
        """Allow a place in a block that has been cut, at a line's start unless the line is long."""
        if self._fits(block.start, block.end):
            return False
        if block.parts or self._layout[place - 1] == "\n":
            return True
        return self._layout.find("\n", place, self._reach(place, self._overlap + 1)) < 0

    def _visible_from(self, place: int) -> int:
        """Find the next character that is no space. A long run of spaces is searched only once."""
        searched, found = self._last_visible
        if not searched <= place <= found:
            found = next(_VISIBLE.finditer(self._text, place)).start()
            self._last_visible = place, found
        return found

    def _fits(self, start: int, end: int) -> bool:
        if (fits := self._fitting.get((start, end))) is None:
            is_near = self._token_at(end) - self._token_at(start) <= 2 * self._max_tokens + 8
            fits = self._fitting[start, end] = is_near and self._excess(start, end) <= 0
        return fits
