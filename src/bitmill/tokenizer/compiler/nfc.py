"""Compiles normalization form C (steps/nfc.cpp)."""

from functools import cache

import numpy as np

from bitmill.image import Tables
from bitmill.tokenizer import unicode
from bitmill.tokenizer.compiler.step import Kind, Step, indifferent
from bitmill.tokenizer.compiler.tables import dense_code_table, openings
from bitmill.tokenizer.unicode.charset import CODE_POINTS, CharSet

_MAY_CHANGE = 0x80
_HANGUL_VOWELS_AND_TAILS = [*range(0x1161, 0x1176), *range(0x11A8, 0x11C3)]


@cache
def nfc_step() -> Step:
    forms = unicode.canonical_forms()
    decomposable = [form for form in forms if form.decomposition]
    pairs = sorted((form.pair, form.code) for form in forms if form.pair)

    traits = np.zeros(CODE_POINTS, np.uint8)
    order = sorted({0, *(form.combining_class for form in forms)})
    traits[[form.code for form in forms]] = [order.index(form.combining_class) for form in forms]
    traits[[form.code for form in decomposable if not form.pair]] |= _MAY_CHANGE
    traits[[second for (_, second), _ in pairs] + _HANGUL_VOWELS_AND_TAILS] |= _MAY_CHANGE
    unstable = np.flatnonzero(traits).tolist()

    tables: Tables = {
        "openings": openings(chr(code).encode() for code in unstable),
        "traits": dense_code_table(traits),
        "decomposable": np.array([form.code for form in decomposable], np.uint32),
        "part_starts": np.cumsum(
            [0, *(len(f.decomposition) for f in decomposable)], dtype=np.uint32
        ),
        "parts": np.array(
            [code for form in decomposable for code in form.decomposition], np.uint32
        ),
        "pairs": np.array([first << 32 | second for (first, second), _ in pairs], np.uint64),
        "composites": np.array([code for _, code in pairs], np.uint32),
    }
    return Step(
        Kind.NFC,
        "NFC",
        tables,
        cutting=indifferent,
        unstable=CharSet.of(unstable),
    )
