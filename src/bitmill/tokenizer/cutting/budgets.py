"""Counting tokens, and cutting a text to fit a number of them."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import AnyStr

from bitmill.arguments import whole_number
from bitmill.errors import InputError
from bitmill.tokenizer.core import Core

_LARGEST_PART = 2**20  # in characters


class Counter:
    """Counts tokens with one set of options."""

    def __init__(self, core: Core, add_special_tokens: bool, parse: bool | None) -> None:
        self.core, self.parse = core, parse
        self.added = len(
            core.encoder.encode(
                "", add_special_tokens=add_special_tokens, parse_special_tokens=parse
            )
        )

    def count(self, text: str | bytes, limit: int | None = None) -> int:
        counted = self.added
        for _, counted in self.running_counts(text, limit):
            if limit is not None and counted > limit:
                break
        return counted if limit is None else min(counted, limit + 1)

    def running_counts(self, text: str | bytes, limit: int | None) -> Iterator[tuple[int, int]]:
        """Yield some of the seams, each with the number of tokens up to it.

        The first is near the place where the count may pass `limit`.
        """
        size = _LARGEST_PART if limit is None else min(4 * limit + 16, _LARGEST_PART)
        begin, counted = 0, self.added
        while (end := self.core.splitter.next_seam(text, begin + size)) > begin:
            counted += len(self.core.encoder.encode_part(text, begin, end, self.parse))
            yield end, counted
            begin, size = end, min(max(size, end), _LARGEST_PART)

    def counts_from_end(self, text: str | bytes, limit: int) -> Iterator[tuple[int, int]]:
        """As `running_counts`, but backwards, with the number of tokens after each seam."""
        next_seam = self.core.splitter.next_seam
        length = end = next_seam(text, sys.maxsize)  # unlike `len`, this refuses all but a text
        size, counted = min(4 * limit + 16, _LARGEST_PART), self.added
        while end:
            begin = next_seam(text, end - size) if size < end else 0
            if begin >= end:
                size *= 2
                continue
            counted += len(self.core.encoder.encode_part(text, begin, end, self.parse))
            yield begin, counted
            end, size = begin, min(max(size, length - begin), _LARGEST_PART)

    def room_in(self, max_tokens: int) -> int:
        """Return how many of `max_tokens` are left for the text after the special tokens."""
        if whole_number("max_tokens", max_tokens) < self.added:
            raise InputError(
                f"max_tokens is {max_tokens}, but the special tokens alone are {self.added}"
            )
        return max_tokens - self.added


def fitting_prefix(counter: Counter, text: AnyStr, max_tokens: int) -> AnyStr:
    """A prefix of whole grapheme clusters that fits.

    Its last word may have more tokens than it has in the whole text, so it is counted again.
    """
    from bitmill.tokenizer.cutting.graphemes import cluster_start, cluster_start_in_bytes
    from bitmill.tokenizer.encoding import character_starts

    room = counter.room_in(max_tokens)
    over = (
        end for end, counted in counter.running_counts(text, max_tokens) if counted > max_tokens
    )
    if (end := next(over, None)) is None:
        return text
    head = text[:end]
    offsets = counter.core.aligner.one(head, counter.parse).offsets[: room + 1]
    if isinstance(head, bytes):
        offsets = character_starts(head)[offsets]
    for kept in range(room, 0, -1):
        end = int(min(offsets[kept - 1, 1], offsets[kept, 0]))
        if isinstance(text, bytes):
            prefix = text[: cluster_start_in_bytes(text, end)]
        else:
            prefix = text[: cluster_start(text, 0, end)]
        if counter.count(prefix, max_tokens) <= max_tokens:
            return prefix
    return head[:0]


def fitting_suffix(counter: Counter, text: AnyStr, max_tokens: int) -> AnyStr:
    """A suffix of whole grapheme clusters that fits. Like a prefix, it is counted again."""
    from bitmill.tokenizer.cutting.graphemes import next_edge, next_edge_in_bytes

    room = counter.room_in(max_tokens)
    over = (at for at, counted in counter.counts_from_end(text, max_tokens) if counted > max_tokens)
    if (begin := next(over, None)) is None:
        return text
    for start in _starts_of_suffixes(counter, text[begin:], room):
        if isinstance(text, bytes):
            suffix = text[next_edge_in_bytes(text, begin + start) :]
        else:
            suffix = text[next_edge(text, begin + start) :]
        if counter.count(suffix, max_tokens) <= max_tokens:
            return suffix
    return text[:0]


def _starts_of_suffixes(counter: Counter, tail: str | bytes, room: int) -> Iterator[int]:
    """Yield where the last `room` tokens begin, and then where ever fewer of them do."""
    from bitmill.tokenizer.encoding import character_starts

    space = b" " if isinstance(tail, bytes) else " "
    offsets = counter.core.aligner.one(tail, counter.parse).offsets
    if isinstance(tail, bytes):
        offsets = character_starts(tail)[offsets]
    for first in range(max(len(offsets) - room, 0), len(offsets)):
        start = int(max(offsets[first - 1, 1], offsets[first, 0])) if first else 0
        yield start
        if tail[start : start + 1] == space:
            yield start + 1  # a model that puts a space before the text would count this one too
