"""Case-insensitive matching."""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from bitmill.tokenizer import unicode
from bitmill.tokenizer.patterns.syntax import Node, choice, concat
from bitmill.tokenizer.unicode import Codes
from bitmill.tokenizer.unicode.charset import CharSet


@cache
def _orbits() -> dict[int, Codes]:
    return {code: fold.orbit for fold in unicode.case_folds() for code in fold.orbit}


@cache
def _longer_folds() -> dict[int, Codes]:
    return {c: fold.longer for fold in unicode.case_folds() if fold.longer for c in fold.orbit}


def either_case(code: int) -> CharSet:
    return CharSet.of(_orbits().get(code, (code,)))


def close(chars: CharSet) -> CharSet:
    """`chars` with every other case of its members."""
    cased = np.array(list(_orbits()))
    members = cased[chars.holds(cased)].tolist()
    return chars | CharSet.of(other for code in members for other in _orbits()[code])


def with_longer_folds(chars: CharSet) -> Node:
    """`chars`, or a string that one of them folds to: Oniguruma lets `ß` match `ss`."""
    folds = _longer_folds()
    members = zip(folds.values(), chars.holds(list(folds)), strict=True)
    strings = dict.fromkeys(longer for longer, is_member in members if is_member)
    return choice(chars, *(concat(*map(either_case, string)) for string in strings))


def fold_literal(codes: Sequence[int]) -> Iterator[Node]:
    """A string as Oniguruma matches it ignoring case: `ß` matches `ss`, and `ss` matches `ß`."""
    at = 0
    while at < len(codes):
        node, width = with_longer_folds(either_case(codes[at])), 1
        for size in (2, 3):
            part = codes[at : at + size]
            if len(part) == size and (singles := _folding_to(part)):
                node, width = choice(concat(*map(either_case, part)), CharSet.of(singles)), size
        yield node
        at += width


def _folding_to(part: Sequence[int]) -> list[int]:
    orbits = [_orbits().get(code, (code,)) for code in part]
    return [
        single
        for single, longer in _longer_folds().items()
        if len(longer) == len(part) and all(map(tuple.__contains__, orbits, longer))
    ]
