"""Follows the control tokens in the caller's strings through a template, so that they stay text."""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import groupby, takewhile
from typing import Any, NamedTuple

from bitmill.errors import InputError
from bitmill.tokenizer.chat.template import plain

Span = tuple[int, int]

# Rare ideographs: printable, so that `repr` keeps them, and without case.
_CANDIDATES = range(0x20000, 0x2A6D0)
_DEEPEST_TRIE = 30


class Rendered(NamedTuple):
    text: str
    quoted: list[Span]  # to be encoded as text, each by itself; an empty one only divides
    generated: list[Span]


class Controls:
    """The strings of some tokens."""

    def __init__(self, tokens: Collection[str]) -> None:
        self.pattern = re.compile(_longest_of(sorted(tokens)) if tokens else "(?!)")
        self.longest = max(map(len, tokens), default=0)
        self.beginnings = {token[:size] for token in tokens for size in range(1, len(token))}


def _longest_of(tokens: list[str], depth: int = 0) -> str:
    """A regex in the shape of a trie, whose time does not grow with the number of sorted tokens."""
    if len(tokens) == 1 or depth == _DEEPEST_TRIE:
        return "|".join(map(re.escape, sorted(tokens, key=len, reverse=True)))
    branches = []
    for _, alike in groupby(tokens, lambda token: token[:1]):
        group = list(alike)
        agreeing = takewhile(
            lambda pair: pair[0] == pair[1], zip(group[0], group[-1], strict=False)
        )
        shared = "".join(char for char, _ in agreeing)
        rest = _longest_of([token[len(shared) :] for token in group], depth + 1)
        branches.append(re.escape(shared) + f"(?:{rest})" * bool(rest))
    return "|".join(reversed(branches))  # an empty one last


controls_of = lru_cache(maxsize=32)(Controls)


class Marker:
    """Its marks are characters that occur nowhere else."""

    def __init__(self, controls: Controls, everything: Any) -> None:
        taken = set(re.findall(f"[{chr(_CANDIDATES[0])}-{chr(_CANDIDATES[-1])}]", repr(everything)))
        free = (char for char in map(chr, _CANDIDATES) if char not in taken)
        self.marks = "".join(char for char, _ in zip(free, range(5), strict=False))
        if len(self.marks) < 5:
            raise InputError("the messages hold every character from U+20000 to U+2A6CF")
        self._open, self._close, self._inside = tuple(self.marks[:3])
        self.around_generation = self.marks[3], self.marks[4]
        self._controls = controls

    def marked(self, value: Any) -> Any:
        return plain(value, self._marked)

    def _marked(self, text: str) -> str:
        """A string may also end in the beginning of a token, which the next would complete."""
        text = self._controls.pattern.sub(rf"{self._open}\g<0>{self._close}", text)
        end = len(text.rstrip())
        ends = (text[at:end] for at in range(max(end - self._controls.longest, 0), end))
        if self._controls.beginnings.isdisjoint(ends):
            return text
        return f"{text[:end]}{self._inside}{text[end:]}"

    def read(self, marked: str) -> Rendered:
        places: dict[str, list[int]] = {mark: [] for mark in self.marks}
        for count, found in enumerate(re.finditer(f"[{self.marks}]", marked)):
            places[found[0]].append(found.start() - count)
        text = re.sub(f"[{self.marks}]", "", marked) if any(places.values()) else marked
        edges = [*places[self._open], *places[self._close]]
        touched = {
            *(at + 1 for at in places[self._open]),
            *places[self._close],
            *places[self._inside],
        }
        quoted = {span for at in touched for span in self._tokens_over(text, at - 1)}
        generated = zip(*map(places.__getitem__, self.around_generation), strict=False)
        return Rendered(text, sorted({*quoted, *zip(edges, edges, strict=True)}), list(generated))

    def _tokens_over(self, text: str, place: int) -> Iterator[Span]:
        for at in range(max(place + 1 - self._controls.longest, 0), place + 1):
            if (found := self._controls.pattern.match(text, at)) and found.end() > place:
                yield found.span()
