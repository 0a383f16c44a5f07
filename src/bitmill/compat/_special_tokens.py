"""tiktoken's rules for special tokens in text: each is parsed, refused, or left as text."""

import re
from collections.abc import Collection, Set
from functools import lru_cache
from typing import Literal

Allowed = Literal["all"] | Set[str]
Disallowed = Literal["all"] | Collection[str]


class _Finder:
    """Finds the leftmost match of a set of strings, preferring the longest at that position."""

    def __init__(self, strings: frozenset[str]) -> None:
        choices = "|".join(map(re.escape, sorted(strings, key=len, reverse=True)))
        self.pattern = re.compile(f"({choices or '(?!)'})")
        # Searching for one character is far faster than a regex, and most texts lack these.
        self._clue = next((c for c in "|<[" if all(c in string for string in strings)), "")

    def search(self, text: str) -> re.Match[str] | None:
        return self.pattern.search(text) if self._clue in text else None


class Rules:
    def __init__(
        self, special: frozenset[str], allowed: frozenset[str], refused: frozenset[str]
    ) -> None:
        parsed, as_text = special & allowed, special - allowed - refused
        self.parses = bool(parsed)
        self._parsed = _Finder(parsed)
        self._refused = _Finder(refused) if refused else None
        self._as_text = _Finder(as_text) if parsed and as_text else None
        # A Tokenizer repairs surrogates first, which could form a token that the finders missed.
        self._must_repair = self.parses and max("".join(special)) >= "\ufffd"

    def admit(self, text: str) -> bool:
        """Check a text, and return whether it can be encoded in one call that passes `parses`.

        This raises a `ValueError` if the text contains a disallowed token.
        """
        if not isinstance(text, str):
            raise not_text(text)
        if self._refused and (found := self._refused.search(text)):
            raise ValueError(
                f"the text contains the disallowed special token {found[0]!r}; add it to "
                "allowed_special to get its id, or pass disallowed_special=() to encode it as text"
            )
        return not (self._must_repair or (self._as_text and self._as_text.search(text)))

    def split(self, text: str) -> list[str]:
        """Split a text into alternating ordinary text and allowed tokens, with text at each end."""
        if self._must_repair:
            text = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
        return self._parsed.pattern.split(text)


def rules_for(special: frozenset[str], allowed: Allowed, disallowed: Disallowed) -> Rules:
    if allowed == "all":
        allowed = special
    elif not isinstance(allowed, (frozenset, set, Set)):  # the last is slow to test
        raise TypeError(f'allowed_special must be "all" or a set, not {type(allowed).__name__}')
    refused = None if disallowed == "all" else frozenset(disallowed or ())
    return _cached_rules(special, frozenset(allowed), refused)


def not_text(value: object) -> TypeError:
    return TypeError(f"text must be a str, not {type(value).__name__}")


@lru_cache(maxsize=128)
def _cached_rules(
    special: frozenset[str], allowed: frozenset[str], refused: frozenset[str] | None
) -> Rules:
    return Rules(special, allowed, special - allowed if refused is None else refused)
