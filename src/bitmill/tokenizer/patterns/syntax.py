"""The syntax tree of a pattern. Flags, escapes and dialects have all been resolved in it."""

from __future__ import annotations

from msgspec import Struct

from bitmill.tokenizer.unicode.charset import ANY, CharSet


class Concat(Struct, frozen=True):
    items: tuple[Node, ...]


class Choice(Struct, frozen=True):
    """Alternatives, of which an earlier one is preferred."""

    options: tuple[Node, ...]


class Repeat(Struct, frozen=True):
    body: Node
    least: int
    most: int | None
    lazy: bool = False


class Atomic(Struct, frozen=True):
    """A group that is never backtracked into. A possessive repeat is an atomic repeat."""

    body: Node


class Look(Struct, frozen=True):
    body: Node
    behind: bool = False
    negated: bool = False


class Group(Struct, frozen=True):
    """A capturing group."""

    body: Node


class Backreference(Struct, frozen=True):
    group: int


Node = CharSet | Concat | Choice | Repeat | Atomic | Look | Group | Backreference

EMPTY = Concat(())
NEWLINE = CharSet.of("\n")
TEXT_START = Look(ANY, behind=True, negated=True)
TEXT_END = Look(ANY, negated=True)


def concat(*items: Node) -> Node:
    return items[0] if len(items) == 1 else Concat(items)


def choice(*options: Node) -> Node:
    sets = [option for option in options if isinstance(option, CharSet)]
    if len(sets) == len(options):
        return CharSet.union(sets)
    return options[0] if len(options) == 1 else Choice(options)


def can_be_empty(node: Node) -> bool:
    match node:
        case CharSet():
            return False
        case Concat(items):
            return all(map(can_be_empty, items))
        case Choice(options):
            return any(map(can_be_empty, options))
        case Repeat(body, least):
            return least == 0 or can_be_empty(body)
        case Atomic(body) | Group(body):
            return can_be_empty(body)
        case Look() | Backreference():
            return True
