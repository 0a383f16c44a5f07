"""Writes a set of characters as a pattern."""

from bitmill.tokenizer.spec import Dialect, Pattern
from bitmill.tokenizer.unicode.charset import CharSet


def class_pattern(chars: CharSet) -> Pattern:
    ranges = (rf"\x{{{start:x}}}-\x{{{stop - 1:x}}}" for start, stop in chars.spans())
    return Pattern(f"[{''.join(ranges)}]", Dialect.RUST)
