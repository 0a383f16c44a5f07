"""Looks up a list of merges in its vocabulary."""

from collections.abc import Sequence

import numpy as np

from bitmill import _native
from bitmill.errors import FormatError
from bitmill.tokenizer.spec import Merges
from bitmill.tokenizer.vocabulary import U8, U32

ABSENT = 2**32 - 1

# The UTF-8 of each merge's left and right halves, and the offsets of their edges:
#
#   data    | left 0 | right 0 | left 1 | right 1 |
#   edges   0        1         2        3         4
#
# Every second edge therefore delimits the two halves joined together.
Halves = tuple[U8, U32]


def halves_of_lines(lines: list[str]) -> Halves:
    """Split merges that are written as two tokens separated by a space."""
    data, starts = _native.pack_texts(lines)
    spaces = np.flatnonzero(data == ord(" "))
    if len(spaces) != len(lines) or ((spaces < starts[:-1]) | (spaces >= starts[1:])).any():
        number, line = next((n, line) for n, line in enumerate(lines, 1) if line.count(" ") != 1)
        raise FormatError(f"merge {number} ({line!r}) is not two tokens and one space")
    edges = np.empty(2 * len(lines) + 1, np.uint32)
    edges[::2] = starts - np.arange(len(starts))
    edges[1::2] = spaces - np.arange(len(spaces))
    return np.delete(data, spaces), edges


def find_merges(halves: Halves, tokens: Sequence[str], prefix: str = "") -> Merges:
    """Look up each merge's halves and result. The result omits the right half's `prefix` bytes.

    As many bytes as `prefix` has are removed, whether or not they match it.
    """
    data, edges = halves
    joined = data, np.ascontiguousarray(edges[::2])
    if size := len(prefix.encode()):
        parts = _native.unpack_texts(data, edges)
        tails = (right.encode()[size:].decode(errors="replace") for right in parts[1::2])
        joined = _native.pack_texts(list(map(str.__add__, parts[::2], tails)))
    found, results = _native.find_entries(*_native.pack_texts(list(tokens)), [halves, joined])
    columns = np.stack([found[::2], found[1::2], results])
    if len(lacking := np.flatnonzero((columns == ABSENT).any(axis=0))):
        at = lacking[0]
        texts = _native.unpack_texts(data, edges[2 * at : 2 * at + 3])
        texts += _native.unpack_texts(joined[0], joined[1][at : at + 2])
        raise FormatError(
            f"merge {at + 1} ({texts[0]!r} + {texts[1]!r}) needs the token "
            f"{texts[columns[:, at].argmax()]!r}, which is not in the vocabulary; "
            "the merges and the vocabulary do not belong together"
        )
    return Merges(*columns)
