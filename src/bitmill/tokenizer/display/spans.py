"""Divides a text into the stretches that its tokens cover."""

import re
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from bitmill.tokenizer.lexicon import Lexicon

# Control, bidirectional, line-breaking and zero-width characters, and surrogates. The zero-width
# joiner and non-joiner are left out, because they are part of their words.
_UNSEEN = re.compile(
    "[\x00-\x1f\x7f-\x9f\xad\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ud800-\udfff\ufeff]"
)
_SIGNS = {"\n": "↵\n", "\r": "␍", "\t": "⇥"}


class Kind(Enum):
    TOKEN = auto()
    SHARED = auto()  # several tokens, which hold parts of a character
    UNKNOWN = auto()
    INSERTED = auto()  # a token that stands for no text, such as one from the template
    DROPPED = auto()  # text that no token stands for


class Span(NamedTuple):
    text: str
    ids: tuple[int, ...]
    kind: Kind


Placed = tuple[int, int, int]  # an id, and its start and end offsets in characters


def spans_of(text: str, tokens: Iterable[Placed], lexicon: Lexicon) -> Iterator[Span]:
    """Yield the spans of a text. Those that are not `INSERTED` concatenate to the whole text."""
    done = 0
    for ids, begin, end in _grouped(text, tokens, lexicon):
        if begin == end:
            yield Span(lexicon.token_of(ids[0]) or "?", tuple(ids), Kind.INSERTED)
            continue
        if begin > done:
            yield Span(text[done:begin], (), Kind.DROPPED)
        is_unknown = ids == [lexicon.unknown_id]
        kind = Kind.SHARED if len(ids) > 1 else Kind.UNKNOWN if is_unknown else Kind.TOKEN
        yield Span(text[begin:end], tuple(ids), kind)
        done = end
    if done < len(text):
        yield Span(text[done:], (), Kind.DROPPED)


def _grouped(
    text: str, tokens: Iterable[Placed], lexicon: Lexicon
) -> Iterator[tuple[list[int], int, int]]:
    """Group overlapping tokens. A prefix space stays apart, though it has the next one's offset."""
    ids: list[int] = []
    first = last = 0
    for number, begin, end in tokens:
        if ids and begin < last:
            is_prefix = len(ids) == 1 and lexicon.token_of(ids[0]) in ("▁", "Ġ", " ")
            if not is_prefix or begin > first or text[first].isspace():
                ids.append(number)
                last = max(last, end)
                continue
            last = first
        if ids:
            yield ids, first, last
        ids, first, last = [number], begin, end
    if ids:
        yield ids, first, last


def visible(text: str) -> str:
    """Replace each invisible character with a symbol or an escape. Line breaks are kept."""
    return _UNSEEN.sub(lambda found: _SIGNS.get(found[0]) or ascii(found[0])[1:-1], text)


def spelled(data: bytes) -> str:
    """Show a token's bytes on one line, escaping those that are only part of a character."""
    return visible(data.decode(errors="backslashreplace")).replace("\n", "")
