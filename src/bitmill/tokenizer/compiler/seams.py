"""Proves where a text can be cut without changing its ids (seams.h)."""

from collections.abc import Sequence

import numpy as np

from bitmill.image import Tables
from bitmill.tokenizer.compiler.step import Step
from bitmill.tokenizer.compiler.tables import bit_table, code_table
from bitmill.tokenizer.unicode.charset import CharSet, Mask, Partition

_SURROGATES = CharSet.between(0xD800, 0xDFFF)


def seam_tables(steps: Sequence[Step]) -> Tables:
    """A seam is harmless to each step, up to one that ends a piece there anyway.

    The steps judge by the caller's characters, so these must be ones that no step rewrites.
    """
    unstable = CharSet.union([_SURROGATES, *(step.unstable for step in steps)])
    partition = Partition.by([unstable, *(d for step in steps for d in step.distinctions)])
    if len(partition.examples()) > 256:  # too many for a byte: do without seams
        partition, steps = Partition.by([]), []
    codes = partition.examples()

    stable = ~unstable.holds(codes)
    harmless = np.outer(stable, stable)
    allowed = np.zeros_like(harmless)
    for step in steps:
        if step.cutting is None:
            break
        cutting = step.cutting(codes)
        harmless &= cutting.harmless
        allowed |= harmless & cutting.forced
    return {
        "classes": code_table(partition),
        "may_follow": stable.astype(np.uint8),
        "allowed": allowed.astype(np.uint8),
        "joined": bit_table(_joined_by_tokens(steps)),
    }


def _joined_by_tokens(steps: Sequence[Step]) -> Mask:
    """By the low bytes of two characters: whether an added token may need both."""
    joined = np.zeros((256, 256), bool)
    for step in steps:
        low = np.frombuffer("".join(step.tokens).encode("utf-32-le"), np.uint8)[::4]
        continues = np.ones(len(low), bool)
        continues[np.cumsum([len(token) for token in step.tokens], dtype=np.int64) - 1] = False
        inner = np.flatnonzero(continues)
        joined[low[inner], low[inner + 1]] = True
        for word in step.words:
            joined[:, ord(word[0]) & 0xFF] = joined[ord(word[-1]) & 0xFF, :] = True
    return joined
