"""Proves that a pattern's matches follow each other through any text, with no gaps."""

from functools import reduce
from operator import or_

from bitmill.tokenizer.patterns.syntax import Atomic, Choice, Concat, Group, Node, Repeat
from bitmill.tokenizer.unicode.charset import ANY, CharSet

_SURROGATES = CharSet.between(0xD800, 0xDFFF)


def covers_all_text(node: Node) -> bool:
    return _takes_text(node) and (_sure_starts(node) | _SURROGATES) == (ANY | _SURROGATES)


def _takes_text(node: Node) -> bool:
    match node:
        case Concat(items):
            return any(map(_takes_text, items))
        case Choice(options):
            return all(map(_takes_text, options))
        case Repeat(body, least):
            return least > 0 and _takes_text(body)
        case Atomic(body) | Group(body):
            return _takes_text(body)
        case _:
            return isinstance(node, CharSet)


def _sure_starts(node: Node) -> CharSet:
    """Return characters at which the node matches, whatever surrounds them."""
    match node:
        case CharSet():
            return node
        case Choice(options):
            return reduce(or_, map(_sure_starts, options), CharSet())
        case Repeat(body, 1) | Atomic(body) | Group(body):
            return _sure_starts(body)
        case Concat(items):
            found, reached = CharSet(), ANY
            for at, item in enumerate(items):
                if all(map(_never_fails, items[at + 1 :])):
                    found |= reached & _sure_starts(item)
                reached &= _skipped_before(item)
            return found
        case _:
            return CharSet()


def _skipped_before(node: Node) -> CharSet:
    match node:
        case Repeat(_, 0):
            return ANY
        case Atomic(Repeat(CharSet() as chars, 0)):
            return ~chars
        case _:
            return CharSet()


def _never_fails(node: Node) -> bool:
    if isinstance(node, Atomic | Group):
        return _never_fails(node.body)
    return isinstance(node, Repeat) and node.least == 0
