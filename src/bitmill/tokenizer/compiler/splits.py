"""Compiles what patterns do: splits (steps/split.cpp) and replacements (steps/replace.cpp)."""

from functools import partial

import numpy as np

from bitmill.image.tables import Tables, indices
from bitmill.tokenizer import alphabet
from bitmill.tokenizer.compiler.step import Becomes, Codes, Cutting, Kind, Step, never_forced
from bitmill.tokenizer.compiler.tables import (
    char_finder,
    code_table,
    dense_code_table,
    flags_by_code,
    strings,
)
from bitmill.tokenizer.patterns.automaton import DEAD, EDGE, Automaton, automaton_of
from bitmill.tokenizer.patterns.parser import parse
from bitmill.tokenizer.patterns.syntax import Repeat
from bitmill.tokenizer.spec import Behavior, Replace, Split
from bitmill.tokenizer.unicode.charset import CODE_POINTS, CharSet

# Whether two spans form one piece, indexed by [the first is a match][the second is a match].
_JOINS = {
    Behavior.ISOLATED: [[0, 0], [0, 0]],
    Behavior.REMOVED: [[0, 0], [0, 0]],
    Behavior.MERGED_WITH_PREVIOUS: [[0, 1], [0, 0]],
    Behavior.MERGED_WITH_NEXT: [[0, 0], [1, 0]],
    Behavior.CONTIGUOUS: [[1, 0], [0, 1]],
}


def class_split(split: Split) -> tuple[CharSet, Behavior] | None:
    """Express a split as a behavior on single characters of one class, or return None."""
    if split.invert or split.bytewise:
        return None
    match parse(split.pattern), split.behavior:
        case CharSet() as chars, behavior:
            return chars, behavior
        case Repeat(CharSet() as chars, 1, None, False), Behavior.ISOLATED:
            return chars, Behavior.CONTIGUOUS
        case Repeat(CharSet() as chars, 1, None, False), Behavior.REMOVED:
            return chars, Behavior.REMOVED
        case _:
            return None


def _class_split_step(chars: CharSet, behavior: Behavior) -> Step:
    drops = behavior is Behavior.REMOVED
    joins = np.array(_JOINS[Behavior.CONTIGUOUS if drops else behavior], bool)
    joins[0, 0] = True
    tables: Tables = {
        "members": char_finder(flags_by_code({1: chars})),
        "joins": joins.astype(np.uint8),
        "drops": np.array([0, drops], np.uint8),
    }

    def cutting(codes: Codes) -> Cutting:
        matched = chars.holds(codes).astype(int)
        forced = ~joins[np.ix_(matched, matched)]
        if drops:
            forced |= np.outer(matched, matched) > 0
        return Cutting(np.ones_like(forced), forced)

    label = "bitstream (character class)"
    return Step(Kind.CLASS_SPLIT, label, tables, distinctions=[chars], cutting=cutting)


def replace_step(replace: Replace) -> Step:
    content: Tables = {"content": strings([replace.content])}
    automaton = automaton_of(replace.pattern)
    if automaton is None:
        label = "replacement by backtracking regex"
        return Step(Kind.REPLACE_BY_MATCHER, label, content, matcher=Split(replace.pattern))

    def cutting(codes: Codes) -> Cutting:
        return never_forced(_cutting(automaton, False, codes).harmless)

    consumed = (automaton.moves != DEAD).any(axis=0)
    touched = CharSet.where(consumed[automaton.alphabet.classify(np.arange(CODE_POINTS))])
    edges = sorted(set(replace.content[:1] + replace.content[-1:]))
    return Step(
        Kind.REPLACE,
        f"replacement by a DFA of {len(automaton.moves)} states",
        {**content, **_automaton_tables(automaton, False)},
        distinctions=[automaton.alphabet],
        cutting=None if automaton.matches_empty else cutting,
        becomes=tuple(Becomes(touched, char, surely=False) for char in edges),
        unstable=CharSet() if edges else touched,
    )


def split_step(split: Split) -> Step:
    if by_class := class_split(split):
        return _class_split_step(*by_class)
    joins = np.array(_JOINS[split.behavior], np.uint8)
    drops = np.array([0, split.behavior is Behavior.REMOVED], np.uint8)
    behavior = {"joins": joins, "drops": drops}
    if split.invert:
        behavior = {name: np.flip(table) for name, table in behavior.items()}

    automaton = automaton_of(split.pattern)
    if automaton is None:
        return Step(Kind.MATCHER, "backtracking regex", behavior, matcher=split)
    opaque = split.bytewise or automaton.matches_empty
    return Step(
        Kind.AUTOMATON,
        f"DFA of {len(automaton.moves)} states",
        {**behavior, **_automaton_tables(automaton, split.bytewise)},
        distinctions=[automaton.alphabet],
        cutting=None if opaque else partial(_cutting, automaton, bool(joins.any())),
    )


def _automaton_tables(automaton: Automaton, bytewise: bool) -> Tables:
    width = len(automaton.starts)
    if bytewise:
        spelled = automaton.alphabet.classify(list(map(ord, alphabet.CHARACTERS)))
        classes = dense_code_table(np.pad(spelled.astype(np.uint8), (0, CODE_POINTS - 256)))
    else:
        classes = code_table(automaton.alphabet)
    return {
        "classes": classes,
        "starts": indices(automaton.starts * width),
        # A state is stored as the offset of its row. A move is:
        #   | higher bits: the next state's row | bit 0: a match ends before this character |
        "moves": indices(automaton.moves * width * 2 + automaton.accepts),
        "looks_behind": len(set(automaton.starts)) > 1,
        "bytewise": bytewise,
    }


def _cutting(automaton: Automaton, joins_pieces: bool, codes: Codes) -> Cutting:
    moves, accepts = automaton.moves, automaton.accepts
    classes = automaton.alphabet.classify(codes)

    # Whatever state the left character leads to, the right one must act as the text's end does,
    # and a match that starts at the right one must not care that it has lost its left neighbour.
    ends_scan = (moves == DEAD) & (accepts == accepts[:, [EDGE]])
    left_side = np.array(
        [ends_scan[list({*moves[:, left].tolist()})].all(axis=0) for left in classes]
    )
    right_side = moves[automaton.starts[classes]] == moves[automaton.starts[EDGE]]
    harmless = (left_side & right_side)[:, classes]

    if joins_pieces:  # then only the inside of a gap is out of every match's reach
        unmatched = (moves[:, classes] == DEAD).all(axis=0)
        return never_forced(harmless & np.outer(unmatched, unmatched))
    return Cutting(harmless, harmless & automaton.always_matches[classes])
