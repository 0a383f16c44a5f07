"""Compiles the search for added tokens (steps/added_tokens.cpp)."""

from collections.abc import Sequence

import numpy as np

from bitmill.image import Tables
from bitmill.tokenizer import unicode
from bitmill.tokenizer.compiler.step import Codes, Cutting, Kind, Step, never_forced
from bitmill.tokenizer.compiler.tables import flag_table, openings
from bitmill.tokenizer.spec import AddedToken
from bitmill.tokenizer.unicode.charset import CharSet

_NO_ID = 2**32 - 1


def added_tokens_step(tokens: Sequence[AddedToken]) -> Step:
    """A step that seeks each token's `text` as it stands."""
    strip_left, strip_right = any(t.lstrip for t in tokens), any(t.rstrip for t in tokens)
    words = tuple(token.text for token in tokens if token.single_word)
    whitespace = unicode.named("whitespace")

    def cutting(codes: Codes) -> Cutting:
        blank = whitespace.holds(codes)
        return never_forced(np.outer(~(blank & strip_left), ~(blank & strip_right)))

    by_bytes = {token.text.encode(): token for token in tokens}
    tables: Tables = {
        **_trie(by_bytes),
        "openings": openings(by_bytes),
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


def _trie(tokens: dict[bytes, AddedToken]) -> Tables:
    """Numbered level by level, so that a node's children are neighbours, in the order of bytes."""
    labels, child_counts, ids, flags = [0], [0], [_NO_ID], [0]
    walkers = [(text, 0) for text in sorted(tokens)]  # each token, and the node that it has reached
    depth = 0
    while walkers:
        last_edge, onward = None, []
        for text, node in walkers:
            if (node, text[depth]) != last_edge:
                last_edge = (node, text[depth])
                child_counts[node] += 1
                labels.append(text[depth])
                child_counts.append(0)
                ids.append(_NO_ID)
                flags.append(0)
            if len(text) > depth + 1:
                onward.append((text, len(labels) - 1))
            else:
                t = tokens[text]
                ids[-1] = t.id
                flags[-1] = t.special | t.single_word << 1 | t.lstrip << 2 | t.rstrip << 3
        walkers = onward
        depth += 1
    return {
        "children": np.cumsum([1, *child_counts], dtype=np.uint32),
        "labels": np.array(labels, np.uint8),
        "ids": np.array(ids, np.uint32),
        "flags": np.array(flags, np.uint8),
    }
