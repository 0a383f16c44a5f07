"""Compiles the search for added tokens (steps/added_tokens.cpp)."""

from collections.abc import Sequence

import numpy as np

from bitmill.image.tables import Tables, indices
from bitmill.tokenizer import unicode
from bitmill.tokenizer.compiler.step import Codes, Cutting, Kind, Step, never_forced, pairs
from bitmill.tokenizer.compiler.tables import flag_table, openings
from bitmill.tokenizer.compiler.trie import trie_of
from bitmill.tokenizer.spec import AddedToken
from bitmill.tokenizer.unicode.charset import CharSet


def added_tokens_step(tokens: Sequence[AddedToken], *, longest_first: bool = False) -> Step:
    """Make a step that matches each token's `text` literally."""
    strip_left, strip_right = any(t.lstrip for t in tokens), any(t.rstrip for t in tokens)
    words = tuple(token.text for token in tokens if token.single_word)
    whitespace = unicode.named("whitespace")

    def cutting(codes: Codes) -> Cutting:
        blank = whitespace.holds(codes)
        return never_forced(pairs(~(blank & strip_left), ~(blank & strip_right)))

    if longest_first:
        tokens = sorted(tokens, key=lambda token: -len(token.text.encode()))
    texts = [token.text.encode() for token in tokens]
    # A token's flags:  | 3: rstrip | 2: lstrip | 1: single_word | 0: special |
    flags = [t.special | t.single_word << 1 | t.lstrip << 2 | t.rstrip << 3 for t in tokens]
    tables: Tables = {
        "in_turn": longest_first,
        "tokens": trie_of(texts),
        "ids": indices([token.id for token in tokens]),
        "flags": np.array(flags, np.uint8),
        "openings": openings(texts),
        "all_special": all(token.special for token in tokens),
        "classes": flag_table({1: unicode.named("rust:w") if words else CharSet(), 2: whitespace}),
    }
    return Step(
        Kind.ADDED_TOKENS,
        "added tokens",
        tables,
        distinctions=[whitespace],
        cutting=cutting,
        tokens=tuple(token.text for token in tokens),
        words=words,
    )
