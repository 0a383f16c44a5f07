"""Uses the `regex` package to run the patterns that have no automaton."""

from bitmill.errors import LimitError, UnsupportedError
from bitmill.tokenizer import alphabet
from bitmill.tokenizer.patterns.parser import parse
from bitmill.tokenizer.patterns.syntax import (
    Atomic,
    Backreference,
    Choice,
    Concat,
    Group,
    Look,
    Node,
    Repeat,
)
from bitmill.tokenizer.spec import Pattern
from bitmill.tokenizer.unicode.charset import CharSet

TIMEOUT_SECONDS = 10.0  # for each search
MAX_UNROLLED = 1_000_000


class BacktrackingMatcher:
    """Called by the native splitter with UTF-8; returns the byte spans of the matches."""

    def __init__(self, pattern: Pattern, *, bytewise: bool) -> None:
        import regex

        self._pattern = pattern
        self.bytewise = bytewise
        node = parse(pattern)
        if _unrolled_size(node) > MAX_UNROLLED:
            raise LimitError(f"split pattern {pattern.text[:200]!r}: its repeats are too large")
        try:
            self._compiled = regex.compile(_spell(node))
        except regex.error as error:
            raise UnsupportedError(f"split pattern {pattern.text[:200]!r}: {error}") from None

    def __call__(self, data: bytes) -> list[tuple[int, int]]:
        text = alphabet.spell(data) if self.bytewise else data.decode()
        spans = self.find_all(text)
        if len(text) == len(data):
            return spans
        offsets = [at for at, byte in enumerate(data) if byte & 0xC0 != 0x80] + [len(data)]
        return [(offsets[start], offsets[stop]) for start, stop in spans]

    def find_all(self, text: str) -> list[tuple[int, int]]:
        """Find the matches. As in the references, an empty one right after another is skipped."""
        spans: list[tuple[int, int]] = []
        at = 0
        try:
            while at <= len(text) and (
                found := self._compiled.search(text, at, timeout=TIMEOUT_SECONDS)
            ):
                if spans and found.end() == spans[-1][1]:
                    at += 1
                else:
                    spans.append(found.span())
                    at = found.end()
        except TimeoutError:
            raise LimitError(
                f"split pattern {self._pattern.text[:200]!r} backtracked for more than "
                f"{TIMEOUT_SECONDS:g} s at one place in the text; simplify the pattern"
            ) from None
        return spans


def _unrolled_size(node: Node) -> int:
    """Estimate the compiled size, given that `regex` copies a body for each required repetition."""
    match node:
        case Concat(parts) | Choice(parts):
            return 1 + sum(map(_unrolled_size, parts))
        case Repeat(body, least):
            return (least + 1) * _unrolled_size(body)
        case Atomic(body) | Group(body) | Look(body):
            return _unrolled_size(body)
        case CharSet(edges):
            return 1 + len(edges) // 64
        case Backreference():
            return 1


def _spell(node: Node) -> str:
    """Spell every class as ranges, since `regex` has a Unicode version of its own."""
    match node:
        case CharSet():
            ranges = "".join(rf"\U{start:08x}-\U{stop - 1:08x}" for start, stop in node.spans())
            return f"[{ranges}]" if ranges else "(?!)"
        case Concat(items):
            return "".join(map(_spell, items))
        case Choice(options):
            return f"(?:{'|'.join(map(_spell, options))})"
        case Repeat(body, least, most, lazy):
            greedy = f"(?:{_spell(body)}){{{least},{'' if most is None else most}}}"
            return f"{greedy}?" if lazy else greedy
        case Atomic(body):
            return f"(?>{_spell(body)})"
        case Look(body, behind, negated):
            return f"(?{'<' if behind else ''}{'!' if negated else '='}{_spell(body)})"
        case Group(body):
            return f"({_spell(body)})"
        case Backreference(group):
            return rf"\g<{group}>"
