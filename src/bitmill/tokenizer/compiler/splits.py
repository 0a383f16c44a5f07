"""Compiles the pre-tokenizers (steps/split.cpp and steps/prefix_space.cpp)."""

from functools import partial

import numpy as np

from bitmill.image import Tables
from bitmill.tokenizer import alphabet
from bitmill.tokenizer.compiler.step import Codes, Cutting, Kind, Step, never_forced
from bitmill.tokenizer.compiler.tables import code_table, dense_code_table
from bitmill.tokenizer.patterns.automaton import DEAD, EDGE, Automaton, automaton_of
from bitmill.tokenizer.spec import Behavior, Split
from bitmill.tokenizer.unicode.charset import CharSet

# By whether the previous span is a match, then whether this one is: do the two make one piece?
_JOINS = {
    Behavior.ISOLATED: [[0, 0], [0, 0]],
    Behavior.REMOVED: [[0, 0], [0, 0]],
    Behavior.MERGED_WITH_PREVIOUS: [[0, 1], [0, 0]],
    Behavior.MERGED_WITH_NEXT: [[0, 0], [1, 0]],
    Behavior.CONTIGUOUS: [[1, 0], [0, 1]],
}


def prefix_space_step() -> Step:
    return Step(
        Kind.PREFIX_SPACE,
        "prefix space",
        {},
        distinctions=[CharSet.of(" ")],
        cutting=lambda codes: never_forced(np.tile(codes == ord(" "), (len(codes), 1))),
    )


def split_step(split: Split) -> Step:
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
        classes = dense_code_table(spelled.astype(np.uint8))
    else:
        classes = code_table(automaton.alphabet)
    return {
        "classes": classes,
        "starts": (automaton.starts * width).astype(np.uint32),
        "moves": (automaton.moves * width * 2 + automaton.accepts).astype(np.uint32),
        "looks_behind": len(set(automaton.starts)) > 1,
        "bytewise": bytewise,
    }


def _cutting(automaton: Automaton, joins_pieces: bool, codes: Codes) -> Cutting:
    moves, accepts = automaton.moves, automaton.accepts
    classes = automaton.alphabet.classify(codes)

    # Whatever state the left character leads to, the right one must act as the text's end does,
    # and a match that starts at the right one must not care that it has lost its left neighbour.
    ends_scan = (moves == DEAD) & (accepts == accepts[:, [EDGE]])
    left_side = np.array([ends_scan[np.unique(moves[:, left])].all(axis=0) for left in classes])
    right_side = moves[automaton.starts[classes]] == moves[automaton.starts[EDGE]]
    harmless = (left_side & right_side)[:, classes]

    if joins_pieces:  # then only the inside of a gap is out of every match's reach
        unmatched = (moves[:, classes] == DEAD).all(axis=0)
        return never_forced(harmless & np.outer(unmatched, unmatched))
    return Cutting(harmless, harmless & automaton.always_matches[classes])
