"""Lowers a syntax tree to a nondeterministic automaton whose branches are ordered by preference."""

from typing import NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from bitmill.tokenizer.patterns.syntax import (
    Atomic,
    Choice,
    Concat,
    Group,
    Look,
    Node,
    Repeat,
    can_be_empty,
)
from bitmill.tokenizer.unicode.charset import CharSet

MAX_NODES = 20_000  # with the repeats written out


class NeedsBacktrackingError(Exception):
    """The pattern has no automaton of a reasonable size."""


class Consume(NamedTuple):
    chars: int  # an index into Program.sets
    then: int


class Check(NamedTuple):
    """Tests whether the next character, or with `behind` the previous one, is in a set.

    If `negated`, it passes when the character is not in the set, or when there is no character.
    """

    chars: int
    behind: bool
    negated: bool
    then: int


class Fork(NamedTuple):
    options: list[int]


ACCEPT = 0  # the address of the instruction that ends a match


class Program(Struct):
    instructions: list[Consume | Check | Fork] = field(default_factory=lambda: [Fork([])])
    sets: dict[CharSet, int] = {}
    entry: int = ACCEPT
    nodes: int = 0

    @staticmethod
    def of(node: Node) -> "Program":
        program = Program()
        program.entry = program._lower(node, ACCEPT)
        return program

    def _add(self, instruction: Consume | Check | Fork) -> int:
        self.instructions.append(instruction)
        return len(self.instructions) - 1

    def _set(self, chars: CharSet) -> int:
        return self.sets.setdefault(chars, len(self.sets))

    def _lower(self, node: Node, then: int) -> int:
        """Add instructions that match `node` and go on at `then`; return their address."""
        self.nodes += 1
        if self.nodes > MAX_NODES:
            raise NeedsBacktrackingError
        match node:
            case CharSet():
                return self._add(Consume(self._set(node), then))
            case Concat(items):
                for item in reversed(items):
                    then = self._lower(item, then)
                return then
            case Choice(options):
                return self._add(Fork([self._lower(option, then) for option in options]))
            case Group(body):
                return self._lower(body, then)
            case Look(CharSet() as chars, behind, negated):
                return self._add(Check(self._set(chars), behind, negated, then))
            case Look():
                return self._lower(_simpler(node), then)
            case Atomic(body) if then == ACCEPT or isinstance(body, CharSet):
                return self._lower(body, then)  # nothing can backtrack into it
            case Atomic(Repeat(CharSet() as chars, lazy=False) as repeat):
                # A possessive repeat may stop early only where no more can be taken.
                return self._repeat(repeat, then, self._lower(Look(chars, negated=True), then))
            case Repeat(body, _, most) if most == 1 or not can_be_empty(body):
                return self._repeat(node, then, then)
        raise NeedsBacktrackingError

    def _repeat(self, repeat: Repeat, then: int, stop_early: int) -> int:
        def ordered(again: int) -> list[int]:
            return [stop_early, again] if repeat.lazy else [again, stop_early]

        if repeat.most is None:
            loop = Fork([])
            then = self._add(loop)
            loop.options.extend(ordered(self._lower(repeat.body, then)))
        else:
            for _ in range(repeat.most - repeat.least):
                then = self._add(Fork(ordered(self._lower(repeat.body, then))))
        for _ in range(repeat.least):
            then = self._lower(repeat.body, then)
        return then


def _simpler(look: Look) -> Node:
    r"""A look-around such as `(?=\s|$)`, as checks of one character each."""
    match look.body:
        case Look() as inner:
            return replace(inner, negated=inner.negated != look.negated)
        case Group(body) | Repeat(body, least=1):
            return replace(look, body=body)
        case Choice(options):
            parts = tuple(replace(look, body=option) for option in options)
            return Concat(parts) if look.negated else Choice(parts)
        case Concat(items) if all(isinstance(item, Look) for item in items):
            parts = tuple(replace(look, body=item) for item in items)
            return Choice(parts) if look.negated else Concat(parts)
    raise NeedsBacktrackingError
