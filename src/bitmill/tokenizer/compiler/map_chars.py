"""Compiles the normalizers that treat each character by itself (steps/map_chars.cpp)."""

from collections.abc import Mapping
from enum import IntEnum

import numpy as np

from bitmill.image.tables import Tables
from bitmill.tokenizer import alphabet
from bitmill.tokenizer.compiler.step import Becomes, Kind, Step, indifferent
from bitmill.tokenizer.compiler.tables import byte_set, char_finder, strings
from bitmill.tokenizer.compiler.trie import trie_of
from bitmill.tokenizer.unicode.charset import ANY, CODE_POINTS, CharSet

_NOTHING = CharSet()


class _Action(IntEnum):
    KEEP = 0
    DROP = 1
    COMMON = 2
    PAD = 3
    LISTED = 4
    BYTEWISE = 5


def map_step(
    label: str,
    listed: Mapping[str, str] | None = None,
    *,
    dropped: CharSet = _NOTHING,
    replaced: CharSet = _NOTHING,
    padded: CharSet = _NOTHING,
    common: str = " ",
) -> Step:
    """Make a step that rewrites single characters.

    `listed` maps characters to strings. Those in `replaced` become `common`, and those in `padded`
    get it on both sides. `dropped` takes precedence over all of these.
    """
    listed = listed or {}
    actions = np.zeros(CODE_POINTS, np.uint8)
    actions[list(map(ord, listed))] = _Action.LISTED
    sets = {_Action.PAD: padded, _Action.COMMON: replaced, _Action.DROP: dropped}
    for action, chars in sets.items():
        for start, stop in chars.spans():
            actions[start:stop] = action

    known = (replaced | padded) - dropped
    becomes = (Becomes(known, common),) if len(common) == 1 else ()
    unstable = CharSet.where(actions) - (known if becomes else _NOTHING)

    # ASCII that becomes ASCII is translated in place, a vector at a time.
    ascii_table = np.arange(128, dtype=np.uint8)
    for code, action in enumerate(actions[:128].tolist()):
        result = {_Action.COMMON: common, _Action.LISTED: listed.get(chr(code))}.get(action)
        if result and len(result.encode()) == 1:
            ascii_table[code], actions[code] = ord(result), _Action.KEEP
    translated = np.flatnonzero(ascii_table != np.arange(128)).tolist()

    tables: Tables = {
        **_lists(common, {char.encode(): result for char, result in listed.items()}),
        "actions": char_finder(actions),
        "ascii": ascii_table if translated else ascii_table[:0],
        "translated": byte_set(translated),
    }
    return Step(
        Kind.MAP_CHARS, label, tables, cutting=indifferent, becomes=becomes, unstable=unstable
    )


def byte_level_step() -> Step:
    changed = ANY - CharSet.between(0x21, 0x7E)
    tables: Tables = {
        **_lists("", {bytes([byte]): char for byte, char in enumerate(alphabet.CHARACTERS)}),
        "actions": char_finder(changed.holds(np.arange(CODE_POINTS)) * np.uint8(_Action.BYTEWISE)),
        "ascii": np.zeros(0, np.uint8),
        "translated": byte_set([]),
    }
    return Step(
        Kind.MAP_CHARS, "byte-level alphabet", tables, cutting=indifferent, unstable=changed
    )


def _lists(common: str, listed: Mapping[bytes, str]) -> Tables:
    return {
        "strings": strings([common, *listed.values()]),
        "listed": trie_of(list(listed), np.arange(len(listed)) + 1),
    }
