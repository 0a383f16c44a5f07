"""Translates a pattern from any dialect into Oniguruma's or tiktoken's."""

import contextlib
from functools import lru_cache

from bitmill.errors import BitmillError, UnsupportedError
from bitmill.tokenizer import unicode
from bitmill.tokenizer.patterns.parser import parse
from bitmill.tokenizer.patterns.syntax import (
    TEXT_END,
    TEXT_START,
    Atomic,
    Backreference,
    Choice,
    Concat,
    Group,
    Look,
    Node,
    Repeat,
)
from bitmill.tokenizer.spec import Dialect, Pattern
from bitmill.tokenizer.unicode.charset import ANY, CharSet

_CATEGORIES = ("L", "N", "M", "P", "S", "Lu", "Ll", "Lt", "Lm", "Lo", "Nd")
_SURROGATES = CharSet.between(0xD800, 0xDFFF)
_QUANTIFIERS = {(0, 1): "?", (0, None): "*", (1, None): "+"}


def in_oniguruma(pattern: Pattern) -> str:
    """Return the pattern in Oniguruma's syntax, unchanged if it already means the same there."""
    with contextlib.suppress(BitmillError):
        if parse(Pattern(pattern.text, Dialect.ONIGURUMA)) == parse(pattern):
            return pattern.text
    return written(parse(pattern))


def in_rust(pattern: Pattern) -> str:
    """Return the pattern in tiktoken's syntax, unchanged if it already means the same there."""
    node = parse(pattern)
    with contextlib.suppress(BitmillError):
        if parse(Pattern(pattern.text, Dialect.RUST)) == node:
            return pattern.text
    text = written(node)
    if written(parse(Pattern(text, Dialect.RUST))) != text:
        raise UnsupportedError("its pattern has no translation into tiktoken's syntax")
    return text


def escaped(text: str) -> str:
    return "".join(_character(ord(char)) for char in text)


def written(node: Node) -> str:
    match node:
        case CharSet():
            return _class(node)
        case Concat(items):
            return "".join(_grouped(i) if isinstance(i, Choice) else written(i) for i in items)
        case Choice(options):
            return "|".join(map(written, options))
        case Repeat(body, least, most, lazy):
            count = f"{{{least}}}" if least == most else f"{{{least},{most or ''}}}"
            suffix = _QUANTIFIERS.get((least, most), count)
            if lazy and least != most:
                suffix += "?"
            return (_class(body) if isinstance(body, CharSet) else _grouped(body)) + suffix
        case Atomic(body):
            return f"(?>{written(body)})"
        case Look() if node in (TEXT_START, TEXT_END):
            return r"\A" if node.behind else r"\z"
        case Look(body, behind, negated):
            if behind and not isinstance(body, CharSet):
                raise UnsupportedError("its pattern looks behind by more than one character")
            return f"(?{'<' if behind else ''}{'!' if negated else '='}{written(body)})"
        case Group(body):
            return f"({written(body)})"
        case Backreference(group):
            return rf"\k<{group}>"


def _grouped(node: Node) -> str:
    return f"(?:{written(node)})"


@lru_cache(maxsize=256)
def _class(chars: CharSet) -> str:
    if chars in (ANY, ~ANY):
        return r"[\s\S]" if chars == ANY else r"[^\s\S]"
    if len(chars.edges) == 2 and chars.edges[1] == chars.edges[0] + 1:
        return _character(chars.edges[0])
    return min(f"[{_members(chars)}]", f"[^{_members(~chars)}]", key=len)


def _members(chars: CharSet) -> str:
    """Write the inside of a class, using the properties that shorten it and ranges for the rest."""
    properties = {rf"\p{{{name}}}": unicode.named(name.lower()) for name in _CATEGORIES}
    names, covered = "", CharSet()
    for name, members in (properties | {r"\s": unicode.named("whitespace")}).items():
        if len(((covered | members) ^ chars).edges) < len((covered ^ chars).edges):
            names, covered = names + name, covered | members
    if surplus := _ranges(covered - chars):
        names = f"[{names}&&[^{surplus}]]"
    return names + _ranges(chars - covered)


def _ranges(chars: CharSet) -> str:
    return "".join(
        f"{_character(start)}-{_character(stop - 1)}" if stop > start + 1 else _character(start)
        for start, stop in (chars - _SURROGATES).spans()
    )


def _character(code: int) -> str:
    char = chr(code)
    if not " " <= char <= "~":
        return {"\n": r"\n", "\r": r"\r", "\t": r"\t"}.get(char, rf"\x{{{code:x}}}")
    return "\\" + char if char in r"\.^$|?*+()[]{}-&:" else char
