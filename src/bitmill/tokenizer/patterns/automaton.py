"""The deterministic automaton of a pattern, and what can be proved with it."""

from __future__ import annotations

from functools import cached_property, lru_cache

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from bitmill.tokenizer.patterns.parser import parse
from bitmill.tokenizer.patterns.program import (
    ACCEPT,
    Check,
    Consume,
    Fork,
    NeedsBacktrackingError,
    Program,
)
from bitmill.tokenizer.spec import Pattern
from bitmill.tokenizer.unicode.charset import Mask, Partition

MAX_CLASSES = 255
MAX_STATES = 10_000
MAX_WORK = 1_000_000  # instructions followed while building; about a second

DEAD = 0
EDGE = -1  # the class "no character": the text's end, or as the previous class its start


class Automaton(Struct, frozen=True, eq=False, dict=True):
    """Finds the match that a backtracking engine would prefer, at one place in the text.

    Reading class `c` in state `s` leads to `moves[s, c]`. `accepts[s, c]` says that a match ends
    *before* that character, which provides one character of look-ahead. The last match seen
    before the dead state is the preferred one.
    """

    alphabet: Partition
    starts: NDArray[np.int64]  # by the previous character's class
    moves: NDArray[np.int64]
    accepts: Mask

    @property
    def matches_empty(self) -> bool:
        return bool(self.accepts[self.starts].any())

    @cached_property
    def always_matches(self) -> Mask:
        """For each class, whether a match always starts at such a character, in any context."""
        fails = np.arange(len(self.moves)) == DEAD
        while True:
            wider = (fails[self.moves] & ~self.accepts).any(axis=1)
            if np.array_equal(wider, fails):
                return np.asarray(~fails[self.moves[self.starts, :EDGE]].any(axis=0))
            fails = wider

    def equivalent(self, other: Automaton) -> bool:
        """Whether both find the same match at every place in every text."""
        codes = Partition.by([self.alphabet, other.alphabet]).examples()
        ours, theirs = ([*a.alphabet.classify(codes).tolist(), EDGE] for a in (self, other))
        # A state of the product: ours, theirs, and whether the last matches seen end together.
        seen = {
            (int(self.starts[c]), int(other.starts[d]), True)
            for c, d in zip(ours, theirs, strict=True)
        }
        queue = list(seen)
        for state, other_state, agree in queue:
            if state == other_state == DEAD and not agree:
                return False
            accepted, other_accepted = self.accepts[state, ours], other.accepts[other_state, theirs]
            following = zip(
                self.moves[state, ours].tolist(),
                other.moves[other_state, theirs].tolist(),
                np.where(accepted | other_accepted, accepted & other_accepted, agree).tolist(),
                strict=True,
            )
            fresh = set(following) - seen
            seen |= fresh
            queue += fresh
        return True


@lru_cache(maxsize=64)
def automaton_of(pattern: Pattern) -> Automaton | None:
    """Build a pattern's automaton, or return None if the pattern needs backtracking."""
    try:
        return _Builder(Program.of(parse(pattern))).build()
    except NeedsBacktrackingError:
        return None


# The live instructions, best first, and the look-behind sets that hold the previous character.
_State = tuple[tuple[int, ...], frozenset[int]]


class _Builder:
    """The subset construction, over ordered subsets."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.alphabet = Partition.by(program.sets)
        examples = self.alphabet.examples()
        if len(examples) > MAX_CLASSES:
            raise NeedsBacktrackingError
        members = np.array([chars.holds(examples) for chars in program.sets], bool)
        columns = members.reshape(-1, len(examples)).T
        # A class is identified by the sets that contain it. No set contains the edge.
        self.classes = [*(frozenset(np.flatnonzero(c).tolist()) for c in columns), frozenset()]
        self.behind = {i.chars for i in program.instructions if isinstance(i, Check) and i.behind}
        self.states: list[_State] = [((), frozenset())]
        self.numbers: dict[_State, int] = {}
        self.work = 0

    def build(self) -> Automaton:
        starts = [self._number((self.program.entry,), before) for before in self.classes]
        rows = [[self._step(state, ahead) for ahead in self.classes] for state in self.states]
        table = np.array(rows, np.int64)
        return Automaton(self.alphabet, np.array(starts), table[..., 0], table[..., 1] != 0)

    def _number(self, live: tuple[int, ...], before: frozenset[int]) -> int:
        if not live:
            return DEAD
        state = (live, before & self.behind)
        if state not in self.numbers:
            if len(self.states) == MAX_STATES:
                raise NeedsBacktrackingError
            self.numbers[state] = len(self.states)
            self.states.append(state)
        return self.numbers[state]

    def _step(self, state: _State, ahead: frozenset[int]) -> tuple[int, bool]:
        live, before = state
        stack = list(reversed(live))
        seen: set[int] = set()
        survivors: dict[int, None] = {}
        # Once a match ends, whatever is left on the stack is less preferred, and is dropped.
        while stack and stack[-1] != ACCEPT:
            address = stack.pop()
            if address in seen:
                continue
            seen.add(address)
            instruction = self.program.instructions[address]
            if isinstance(instruction, Fork):
                stack += reversed(instruction.options)
            elif isinstance(instruction, Consume):
                if instruction.chars in ahead:
                    survivors[instruction.then] = None
            elif (instruction.chars in (before if instruction.behind else ahead)) != (
                instruction.negated
            ):
                stack.append(instruction.then)
        self.work += len(seen) + 1
        if self.work > MAX_WORK:
            raise NeedsBacktrackingError
        return self._number(tuple(survivors), ahead), bool(stack)
