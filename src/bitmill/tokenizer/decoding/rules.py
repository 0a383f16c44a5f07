"""What each decoder does to a list of tokens. The compiler tabulates the usual chains."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby, takewhile
from typing import TYPE_CHECKING

from bitmill.tokenizer import alphabet
from bitmill.tokenizer.growth import Allowance
from bitmill.tokenizer.spec import (
    ByteFallback,
    ByteLevel,
    Ctc,
    Decoder,
    Dialect,
    EndWords,
    Fuse,
    JoinParts,
    Metaspace,
    Pattern,
    Pieces,
    Prepends,
    Replace,
    Spaced,
    Trim,
)

if TYPE_CHECKING:
    from bitmill.tokenizer.patterns.backtracking import BacktrackingMatcher

# Each of these treats all tokens alike, except perhaps the first and the last.
Tokenwise = Replace | Metaspace | Spaced | Trim | JoinParts | EndWords | Pieces

_CLEANUPS = {
    **{f" {sign}": sign for sign in ".?!,"},
    " ' ": "'",
    " n't": "n't",
    " 'm": "'m",
    " do not": " don't",
    **{f" {ending}": ending for ending in ("'s", "'ve", "'re")},
}


def run_decoders(decoders: Sequence[Decoder], tokens: list[str]) -> list[str]:
    allowance = Allowance("decoders")
    if any(map(may_multiply, decoders)):
        allowance.earn(tokens)
    for decoder in decoders:
        allowance.spend(growth_by(decoder, tokens))
        tokens = _run(decoder, tokens)
    return tokens


def may_multiply(decoder: Decoder) -> bool:
    """Whether it can add more than a space to a token. The decoders of real models cannot."""
    match decoder:
        case Replace(Pattern(old, Dialect.LITERAL), new) | Pieces(old, new):
            return len(new) > len(old)
        case Replace(_, content):
            return bool(content)
        case EndWords("") | Ctc(word_delimiter="", cleanup=True):
            return True  # the empty string is found between all characters
        case _:
            return False


def growth_by(decoder: Decoder, tokens: list[str]) -> int:
    """How many characters the decoder would add to the tokens, found without writing them."""
    if not may_multiply(decoder):
        return 0
    match decoder:
        case Replace(Pattern(old, Dialect.LITERAL), new):
            return (len(new) - len(old)) * sum(token.count(old) for token in tokens)
        case Replace(pattern, content):
            spans = (span for token in tokens for span in _matcher(pattern).find_all(token))
            return sum(len(content) - (stop - start) for start, stop in spans)
        case Pieces(unknown, unknown_text):
            return (len(unknown_text) - len(unknown)) * tokens.count(unknown)
        case _:
            return sum(map(len, tokens)) + len(tokens)


def _run(decoder: Decoder, tokens: list[str]) -> list[str]:
    match decoder:
        case ByteLevel():
            data = b"".join([alphabet.read(token) or token.encode() for token in tokens])
            return [data.decode(errors="replace")]
        case Replace() | Metaspace() | Spaced() | Trim() | JoinParts():
            return as_first(decoder, tokens[:1]) + as_later(decoder, tokens[1:])
        case Fuse():
            return ["".join(tokens)]
        case ByteFallback(keeps_valid):
            return list(_read_bytes(tokens, keeps_valid))
        case EndWords(suffix):
            last = [token.replace(suffix, "") for token in tokens[-1:]]
            return as_later(decoder, tokens[:-1]) + last
        case Ctc(pad, word_delimiter, cleanup):
            tokens = [token.replace(pad, "") for token, _ in groupby(tokens)]
            if cleanup:
                tokens = [token.replace(word_delimiter, " ") for token in _cleaned(tokens)]
            return list(filter(None, tokens))
        case Pieces():
            waiting = takewhile(lambda token: leaves_at_start(decoder, token), tokens)
            count = 1 + len(list(waiting))
            return as_first(decoder, tokens[:count]) + as_later(decoder, tokens[count:])


def as_later(decoder: Tokenwise, tokens: list[str]) -> list[str]:
    """What each token becomes in the middle of a text."""
    match decoder:
        case Replace(pattern, content):
            if pattern.dialect is Dialect.LITERAL and pattern.text:
                return [token.replace(pattern.text, content) for token in tokens]
            return [_replaced(decoder, token) for token in tokens]
        case Metaspace(marker):
            return [token.replace(marker, " ") for token in tokens]
        case Spaced():
            return [" " + token for token in tokens]
        case Trim(char, start, stop):
            return [_trim(token, char, start, stop) for token in tokens]
        case JoinParts(prefix, cleanup):
            parts = [t[len(prefix) :] if t.startswith(prefix) else " " + t for t in tokens]
            return _cleaned(parts) if cleanup else parts
        case EndWords(suffix):
            return [token.replace(suffix, " ") for token in tokens]
        case Pieces(unknown, unknown_text):
            return [unknown_text if t == unknown else t.replace("▁", " ") for t in tokens]


def as_first(decoder: Tokenwise, tokens: list[str]) -> list[str]:
    """What each token becomes at the start of a text."""
    match decoder:
        case Metaspace(marker, Prepends.FIRST | Prepends.ALWAYS):
            return [token.replace(marker, "") for token in tokens]
        case JoinParts(cleanup=True):
            return _cleaned(tokens)
        case Spaced() | JoinParts():
            return tokens
        case Pieces() if decoder.drops_space or decoder.drops_spaces:
            texts = as_later(decoder, tokens)
            drops = (token[:1] == "▁" and token != decoder.unknown for token in tokens)
            return [text[drop:] for text, drop in zip(texts, drops, strict=True)]
        case _:
            return as_later(decoder, tokens)


def leaves_at_start(decoder: Pieces, token: str) -> bool:
    """Whether the token decodes to nothing at the start, so that the next one counts as first."""
    return (
        not decoder.unknown_text
        if token == decoder.unknown
        else token == "▁" and decoder.drops_spaces
    )


def byte_of(token: str) -> int | None:
    """The byte that a token such as `<0x0A>` stands for."""
    if token[:3] == "<0x" and re.fullmatch(r"<0x[0-9A-Fa-f+][0-9A-Fa-f]>", token):
        return int(token[3:5], 16)
    return None


def _read_bytes(tokens: list[str], keeps_valid: bool) -> Iterator[str]:
    for is_text, run in groupby(tokens, lambda token: byte_of(token) is None):
        if is_text:
            yield from run
            continue
        data = bytes(int(token[3:5], 16) for token in run)
        text, invalid = re.subn("[\udc80-\udcff]", "\ufffd", data.decode(errors="surrogateescape"))
        yield from [text] if keeps_valid or not invalid else "\ufffd" * len(data)


def _trim(token: str, char: str, start: int, stop: int) -> str:
    first = min(start, len(token) - len(token.lstrip(char)))
    return token[first : max(len(token) - stop, len(token.rstrip(char)))]


def _cleaned(tokens: list[str]) -> list[str]:
    # Nearly all tokens need no cleanup, so test for that first.
    return [token if token[1:].isalnum() or " " not in token else _clean(token) for token in tokens]


def _clean(token: str) -> str:
    for dirty, clean in _CLEANUPS.items():
        token = token.replace(dirty, clean)
    return token


def _replaced(decoder: Replace, token: str) -> str:
    spans = _matcher(decoder.pattern).find_all(token)
    edges = [0, *(edge for span in spans for edge in span), len(token)]
    gaps = (token[start:stop] for start, stop in zip(edges[::2], edges[1::2], strict=True))
    return decoder.content.join(gaps) if token else ""


@lru_cache(maxsize=64)
def _matcher(pattern: Pattern) -> "BacktrackingMatcher":
    from bitmill.tokenizer.patterns.backtracking import BacktrackingMatcher

    return BacktrackingMatcher(pattern, bytewise=False)
