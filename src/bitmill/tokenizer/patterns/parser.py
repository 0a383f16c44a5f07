"""Parses a pattern in the dialect of tokenizers (Oniguruma) or of tiktoken (Rust's fancy-regex)."""

import itertools
from collections.abc import Iterator
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from bitmill.errors import LimitError
from bitmill.tokenizer.patterns import case
from bitmill.tokenizer.patterns.scanner import Scanner
from bitmill.tokenizer.patterns.syntax import (
    NEWLINE,
    TEXT_END,
    TEXT_START,
    Atomic,
    Backreference,
    Group,
    Look,
    Node,
    Repeat,
    choice,
    concat,
)
from bitmill.tokenizer.spec import Dialect, Pattern
from bitmill.tokenizer.unicode.charset import ANY, CharSet

MAX_REPEAT = 100_000

_QUANTIFIER = r"[?*+]|\{(?:(\d{1,9})|(?=,\d))(,(\d{1,9})?)?\}"
_GROUPED_WORD = r"\(\?:(\w+)\)(?!\s*[?*+{])"
# Rust gives these a meaning, where they would otherwise be read as literal braces.
_RUST_BRACES = r"\\[bB]\{[a-z]|\{,\}|\{[\d,]*\s[\d,\s]*\}"


@lru_cache(maxsize=64)
def parse(pattern: Pattern) -> Node:
    if pattern.dialect is Dialect.LITERAL:
        return concat(*map(CharSet.of, pattern.text))
    return _Parser(pattern).parse()


class _Flags(Struct, frozen=True):
    caseless: bool = False
    extended: bool = False
    dot_takes_newline: bool = False
    line_anchors: bool = False


class _Parser(Scanner):
    def __init__(self, pattern: Pattern) -> None:
        super().__init__(pattern)
        self.flags = _Flags(line_anchors=self.oniguruma)
        self.group_names: list[str | None] = []

    def parse(self) -> Node:
        node = self._alternatives()
        if self.at < len(self.text):
            raise self.error("a ) closes nothing")
        return node

    def _alternatives(self) -> Node:
        options = [self._sequence()]
        while self.take(r"\|"):
            options.append(self._sequence())
        return choice(*options)

    def _sequence(self) -> Node:
        nodes: list[Node] = []
        for _, run in itertools.groupby(self._items(), type):
            items = list(run)
            nodes += [item for item in items if not isinstance(item, int)]
            nodes += case.fold_literal([item for item in items if isinstance(item, int)])
        return concat(*nodes)

    def _items(self) -> Iterator[Node | int]:
        """The items of a sequence. An int is a character that may fold with its neighbours."""
        while self._skip_comments() < len(self.text) and not self.sees("|", ")"):
            if found := self.take(r"\(\?([a-zA-Z-]+)\)"):
                self._set_flags(found[1])
                if self.oniguruma:  # which reads a(?i)b|c as a(?i:b|c)
                    with self.nested():
                        yield self._alternatives()
            elif self.oniguruma and self.flags.caseless and (found := self.take(_GROUPED_WORD)):
                yield from map(ord, found[1])
            else:
                yield self._quantified(self._atom())

    def _skip_comments(self) -> int:
        spaces = ""
        if self.flags.extended:
            spaces = r"|[ \t\r\n]|#[^\n]*" + (r"|\f" if self.oniguruma else "")
        self.take(rf"(\(\?#[^)]*\){spaces})*")
        return self.at

    def _set_flags(self, letters: str) -> None:
        names = {"i": "caseless", "x": "extended"}
        if self.oniguruma:
            names |= {"m": "dot_takes_newline"}
        else:
            names |= {"m": "line_anchors", "s": "dot_takes_newline"}
        on, _, off = letters.partition("-")
        for letter in on + off:
            if letter in names:
                self.flags = replace(self.flags, **{names[letter]: letter not in off})
            elif self.oniguruma or letter != "u" or letter in off:
                raise self.unsupported(f"the flag {letter!r}")

    def _quantified(self, atom: Node | int) -> Node | int:
        self._skip_comments()
        found = self.take(_QUANTIFIER)
        if not found:
            return atom
        body = concat(*case.fold_literal([atom])) if isinstance(atom, int) else atom
        counted, exact = found[0][0] == "{", not found[2]
        if counted:
            least = int(found[1] or 0)
            most = least if exact else int(found[3]) if found[3] else None
        else:
            least, most = {"?": (0, 1), "*": (0, None), "+": (1, None)}[found[0]]
        if max(least, most or 0) > MAX_REPEAT:
            raise self.error(f"a count is above the limit of {MAX_REPEAT:,}", LimitError)
        if most is not None and most < least:
            raise self.unsupported("a count whose maximum is below its minimum")

        # After a count, Oniguruma reads + as another repeat, and likewise ? after an exact count.
        lazy = not (self.oniguruma and counted and exact) and bool(self.take(r"\?"))
        node: Node = Repeat(body, least, most, lazy)
        if not (self.oniguruma and (counted or lazy)) and self.take(r"\+"):
            node = Atomic(node)
        with self.nested():
            return self._quantified(node) if self.oniguruma else node

    def _atom(self) -> Node | int:
        caseless = self.flags.caseless
        if not self.oniguruma and (found := self.take(_RUST_BRACES)):
            raise self.unsupported(f"the syntax {found[0]}")
        if self.take(r"\("):
            return self._group()
        if self.take(r"\["):
            folds_longer = caseless and self.oniguruma and not self.sees("^")
            chars = self.bracketed(caseless=caseless)
            return case.with_longer_folds(chars) if folds_longer else chars
        if self.take(r"\."):
            return ANY if self.flags.dot_takes_newline else ~NEWLINE
        if self.take(_QUANTIFIER if self.oniguruma else "[?*+]"):
            raise self.error("there is nothing to repeat")
        if found := self.take(r"[$^]|\\[AzZbBRNO]" + ("" if self.oniguruma else r"|\\[<>]")):
            return self._anchor_or_shorthand(found[0])
        if found := self.take(r"\\([1-9])(?!\d)|\\k<(\w+)>"):
            return self._backreference(found[1] or found[2])
        if (escaped := self.class_escape(caseless=caseless)) is not None:
            return escaped
        code = self.character()
        if not caseless:
            return CharSet.of([code])
        return code if self.oniguruma else case.either_case(code)

    def _group(self) -> Node:
        outer_flags = self.flags
        opening = self.take(r"\?(<?[=!]|>|P?<(\w+)>|([a-zA-Z-]*):)|(?!\?)")
        if not opening:
            raise self.unsupported(f"the group {self.text[self.at - 1 : self.at + 2]}...)")
        kind, name, flags = opening.groups()
        captures = not kind or bool(name)
        if captures:
            self.group_names.append(name)
        self._set_flags(flags or "")
        with self.nested():
            body = self._alternatives()
        if not self.take(r"\)"):
            raise self.error("a ( is never closed")
        if self.oniguruma or flags is not None:  # fancy-regex lets flags leak from other groups
            self.flags = outer_flags
        if captures:
            return Group(body)
        if kind == ">":
            return Atomic(body)
        return body if flags is not None else Look(body, behind="<" in kind, negated="!" in kind)

    def _backreference(self, name: str) -> Node:
        if self.flags.caseless:
            raise self.unsupported("a case-insensitive backreference")
        if name in self.group_names:
            return Backreference(self.group_names.index(name) + 1)
        if name.isdecimal() and 0 < int(name) <= len(self.group_names):
            return Backreference(int(name))
        raise self.error(f"no earlier group is called {name}")

    def _anchor_or_shorthand(self, token: str) -> Node:
        word = self.word_chars()
        before, after = Look(word, behind=True), Look(word)
        none_before, none_after = replace(before, negated=True), replace(after, negated=True)
        line_start: Node = Look(~NEWLINE, behind=True, negated=True)
        if self.oniguruma:  # no line starts at the end of the text
            line_start = choice(TEXT_START, concat(Look(NEWLINE, behind=True), Look(ANY)))
        line_breaks = CharSet.of("\n\v\f\r\x85\u2028\u2029")
        meanings: dict[str, Node] = {
            "^": line_start if self.flags.line_anchors else TEXT_START,
            "$": Look(~NEWLINE, negated=True) if self.flags.line_anchors else TEXT_END,
            r"\A": TEXT_START,
            r"\z": TEXT_END,
            r"\Z": Look(concat(Repeat(NEWLINE, 0, 1 if self.oniguruma else None), TEXT_END)),
            r"\b": choice(concat(before, none_after), concat(none_before, after)),
            r"\B": choice(concat(before, after), concat(none_before, none_after)),
            r"\<": concat(none_before, after),
            r"\>": concat(before, none_after),
            r"\R": Atomic(choice(concat(CharSet.of("\r"), NEWLINE), line_breaks)),
            r"\N": ~NEWLINE,
            r"\O": ANY,
        }
        return meanings[token]
