"""Compiles the ordering of combining marks, and normalization form C (steps/marks.cpp)."""

from functools import cache

import numpy as np

from bitmill.image.tables import Tables, indices
from bitmill.tokenizer import unicode
from bitmill.tokenizer.compiler.step import Kind, Step, indifferent
from bitmill.tokenizer.compiler.tables import char_finder
from bitmill.tokenizer.unicode.charset import CODE_POINTS, CharSet

_MAY_CHANGE = 0x80
_HANGUL_VOWELS_AND_TAILS = [*range(0x1161, 0x1176), *range(0x11A8, 0x11C3)]


@cache
def marks_step(*, composes: bool, is_unicode_16: bool = False) -> Step:
    """Make the step for NFC or, without `composes`, one that orders decomposed text's marks."""
    forms = unicode.canonical_forms()
    if is_unicode_16:
        forms = sorted([*forms, *unicode.later_canonical_forms()])
    decomposable = [form for form in forms if form.decomposition and composes]
    pairs = sorted((form.pair, form.code) for form in decomposable if form.pair)

    # A character's traits:  | 7: NFC may change it | 6 to 0: the rank of its combining class |
    traits = np.zeros(CODE_POINTS, np.uint8)
    order = sorted({0, *(form.combining_class for form in forms)})
    traits[[form.code for form in forms]] = [order.index(form.combining_class) for form in forms]
    if composes:
        traits[[form.code for form in decomposable if not form.pair]] |= _MAY_CHANGE
        seconds = {second for (_, second), _ in pairs}
        traits[[*seconds, *_HANGUL_VOWELS_AND_TAILS]] |= _MAY_CHANGE
        # The first part of one of these may join the character before it.
        traits[[f.code for f in decomposable if f.decomposition[0] in seconds]] |= _MAY_CHANGE

    tables: Tables = {
        "traits": char_finder(traits),
        "decomposable": np.array([form.code for form in decomposable], np.uint32),
        "part_starts": indices(np.cumsum([0, *(len(f.decomposition) for f in decomposable)])),
        "parts": indices([code for form in decomposable for code in form.decomposition]),
        # A pair:  | 63 to 32: the first code point | 31 to 0: the second |
        "pairs": np.array([first << 32 | second for (first, second), _ in pairs], np.uint64),
        "composites": indices([code for _, code in pairs]),
    }
    return Step(
        Kind.MARKS,
        "NFC" if composes else "order of marks",
        tables,
        cutting=indifferent,
        unstable=CharSet.where(traits),
        looks_ahead=True,
    )
