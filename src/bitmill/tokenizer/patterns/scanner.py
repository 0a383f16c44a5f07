"""Reads the parts of a pattern that stand for characters: escapes and bracketed classes."""

import operator
import re
from collections.abc import Iterator
from contextlib import contextmanager

from bitmill.errors import BitmillError, FormatError, LimitError, UnsupportedError
from bitmill.tokenizer import unicode
from bitmill.tokenizer.patterns import case
from bitmill.tokenizer.spec import Dialect, Pattern
from bitmill.tokenizer.unicode.charset import CODE_POINTS, CharSet

MAX_NESTING = 50
MAX_LENGTH = 100_000

_CONTROLS = {"a": 7, "e": 27, "f": 12, "n": 10, "r": 13, "t": 9, "v": 11}
_SET_OPERATORS = {"&&": operator.and_, "--": operator.sub, "~~": operator.xor}


class Scanner:
    def __init__(self, pattern: Pattern) -> None:
        self.text = pattern.text
        self.oniguruma = pattern.dialect is Dialect.ONIGURUMA
        self.dialect = Dialect.ONIGURUMA if self.oniguruma else Dialect.RUST
        self._older_unicode = pattern.dialect is Dialect.LLAMA_CPP
        self.at = 0
        self._depth = 0
        if len(self.text) > MAX_LENGTH:
            raise LimitError(f"a split pattern is longer than the limit of {MAX_LENGTH:,}")

    def take(self, expression: str) -> re.Match[str] | None:
        """Step over `expression` if it comes next."""
        found = re.compile(expression, re.DOTALL).match(self.text, self.at)
        if found:
            self.at = found.end()
        return found

    def sees(self, *options: str) -> bool:
        return self.text.startswith(options, self.at)

    def error(self, cause: str, kind: type[BitmillError] = FormatError) -> BitmillError:
        return kind(f"split pattern {self.text[:200]!r}, at character {self.at}: {cause}")

    def unsupported(self, what: str) -> BitmillError:
        return self.error(f"{what} is not supported", UnsupportedError)

    @contextmanager
    def nested(self) -> Iterator[None]:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise self.error(f"it nests deeper than the limit of {MAX_NESTING}", LimitError)
        yield
        self._depth -= 1

    def word_chars(self, *, in_class: bool = False) -> CharSet:
        # Outside brackets, Oniguruma's \w also holds ²³¹¼½¾.
        name = "word" if in_class and self.oniguruma else "w"
        return unicode.named(f"{self.dialect}:{name}")

    def character(self) -> int:
        """Read one literal or escaped character, and return its code point."""
        if self.oniguruma and (found := self.take(r"(\\x[89a-fA-F][0-9a-fA-F])+")):
            return self._spelled_in_utf8(found)
        braces = r"\\x\{([0-9a-fA-F]{1,8})\}" if self.oniguruma else r"\\[xuU]\{([0-9a-fA-F]+)\}"
        if found := self.take(braces + r"|\\x([0-9a-fA-F]{2})|\\u([0-9a-fA-F]{4})"):
            code = int(found[1] or found[2] or found[3], 16)
            if code >= CODE_POINTS:
                raise self.error(f"{found[0]} is not a valid code point")
            return code
        if self.oniguruma and (found := self.take(r"\\(0[0-7]{0,2}|1[0-7]{2})")):
            return int(found[1], 8)
        if found := self.take(r"\\([0-9a-zA-Z])"):
            if found[1] not in _CONTROLS:
                raise self.unsupported(f"the escape {found[0]}")
            return _CONTROLS[found[1]]
        if found := self.take(r"\\(.)|([^\\])"):
            return ord(found[1] or found[2])
        raise self.error("it ends too early")

    def _spelled_in_utf8(self, escapes: re.Match[str]) -> int:
        char = bytes.fromhex(escapes[0].replace("\\x", "")).decode(errors="surrogateescape")[0]
        if "\udc80" <= char <= "\udcff":
            raise self.error("its \\x escapes are not UTF-8")
        self.at = escapes.start() + len(r"\xff") * len(char.encode())
        return ord(char)

    def class_escape(self, *, caseless: bool, in_class: bool = False) -> CharSet | None:
        r"""`\s`, `\p{L}` and their kind, if one comes next."""
        if found := self.take(r"\\([dDhHsSwW])"):
            names = {"d": "nd", "h": "asciihexdigit", "s": "whitespace"}
            name, negated = names.get(found[1].lower()), found[1].isupper()
            chars = unicode.named(name) if name else self.word_chars(in_class=in_class)
        elif found := self.take(r"\\([pP])\{(\^?)([^}]*)\}"):
            chars, negated = self._property(found[3]), (found[1] == "P") != bool(found[2])
        elif not self.oniguruma and (found := self.take(r"\\([pP])([a-zA-Z])")):
            chars, negated = self._property(found[2]), found[1] == "P"
        elif found := self.take(r"\\([pP])"):
            return CharSet.of(found[1])  # Oniguruma reads \pL as the two letters
        else:
            return None
        return self._signed(chars, negated, caseless=caseless and not self.oniguruma)

    def _property(self, spelling: str) -> CharSet:
        name = re.sub("[ _-]", "", spelling.lower())
        if not self.oniguruma:
            name = re.sub("^((script|sc|generalcategory|gc)[=:]|is)", "", name)
        try:
            chars = unicode.named(name.replace(":", "="))
        except KeyError:
            raise self.unsupported(f"the property {spelling!r}") from None
        return chars & unicode.named("llama.cpp:assigned") if self._older_unicode else chars

    @staticmethod
    def _signed(chars: CharSet, negated: bool, *, caseless: bool) -> CharSet:
        chars = case.close(chars) if caseless else chars
        return ~chars if negated else chars

    def bracketed(self, *, caseless: bool) -> CharSet:
        """Read a class, starting after its `[`. Oniguruma folds case once, Rust at every level."""
        with self.nested():
            negated = bool(self.take(r"\^"))
            inner_caseless = caseless and not self.oniguruma
            chars = self._class_members(inner_caseless, first=True)
            while found := self.take("&&|--|~~"):
                chars = _SET_OPERATORS[found[0]](chars, self._class_members(inner_caseless))
            self.take(r"\]")
            return self._signed(chars, negated, caseless=caseless)

    def _class_members(self, caseless: bool, *, first: bool = False) -> CharSet:
        ends = ("]", "&&") if self.oniguruma else ("]", *_SET_OPERATORS)
        members = [CharSet.of("]")] if first and self.take(r"\]") else []
        if first and not members and not self.oniguruma and self.take("-+"):
            members.append(CharSet.of("-"))
        while not self.sees(*ends):
            if self.at == len(self.text):
                raise self.error("a [ is never closed")
            members.append(self._class_member(caseless, ends))
        return self._signed(CharSet.union(members), False, caseless=caseless)

    def _class_member(self, caseless: bool, ends: tuple[str, ...]) -> CharSet:
        if found := self.take(r"\[:(\^?)([a-z]+):\]"):
            try:
                chars = unicode.named(f"{self.dialect}:{found[2]}")
            except KeyError:
                raise self.unsupported(f"the class {found[0]}") from None
            return self._signed(chars, bool(found[1]), caseless=caseless)
        if self.take(r"\["):
            return self.bracketed(caseless=caseless)
        if (escaped := self.class_escape(caseless=caseless, in_class=True)) is not None:
            return escaped
        first = last = 8 if self.take(r"\\b") else self.character()
        if not self.sees(*ends) and self.take(r"-(?!\]|&&)"):
            last = self.character()
        if last < first:
            raise self.error("a range runs backwards")
        return CharSet.between(first, last)
