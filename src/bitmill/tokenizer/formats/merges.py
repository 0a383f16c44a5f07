"""Looks up a list of merges in its vocabulary."""

from collections.abc import Sequence

import numpy as np

from bitmill.errors import FormatError
from bitmill.tokenizer.spec import Merges


def find_merges(
    lefts: Sequence[str], rights: Sequence[str], tokens: Sequence[str], prefix: str = ""
) -> Merges:
    """A result lacks as many bytes of its right part as `prefix` has."""
    entries = dict(zip(tokens, range(len(tokens)), strict=True))
    size = len(prefix.encode())
    tails = [right.encode()[size:].decode(errors="replace") for right in rights] if size else rights
    columns = (lefts, rights, map(str.__add__, lefts, tails))
    try:
        return Merges(
            *(np.fromiter(map(entries.__getitem__, c), np.uint32, len(lefts)) for c in columns)
        )
    except KeyError as error:
        (token,) = error.args
        at = next(n for n, left in enumerate(lefts) if token in (left, rights[n], left + tails[n]))
        raise FormatError(
            f"merge {at + 1} ({lefts[at]!r} + {rights[at]!r}) needs the token {token!r}, which is "
            "not in the vocabulary; the merges and the vocabulary do not belong together"
        ) from None
