"""What each decoder does to a list of tokens. The compiler tabulates the usual chains."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby

from bitmill.tokenizer import alphabet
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
    Pieces,
    Prepends,
    Replace,
    Spaced,
    Trim,
)

_CLEANUPS = {
    **{f" {mark}": mark for mark in ".?!,"},
    " ' ": "'",
    " n't": "n't",
    " 'm": "'m",
    " do not": " don't",
    **{f" {ending}": ending for ending in ("'s", "'ve", "'re")},
}


def run_decoders(decoders: Sequence[Decoder], tokens: list[str]) -> list[str]:
    for decoder in decoders:
        tokens = _run(decoder, tokens)
    return tokens


def _run(decoder: Decoder, tokens: list[str]) -> list[str]:
    match decoder:
        case ByteLevel():
            data = b"".join([alphabet.read(token) or token.encode() for token in tokens])
            return [data.decode(errors="replace")]
        case Replace(pattern, content):
            if pattern.dialect is Dialect.LITERAL and pattern.text:
                return [token.replace(pattern.text, content) for token in tokens]
            return list(map(_replacer(decoder), tokens))
        case Metaspace(marker, prepends):
            first = " " if prepends is Prepends.NEVER else ""
            return [t.replace(marker, " " if at else first) for at, t in enumerate(tokens)]
        case Spaced():
            return tokens[:1] + [" " + token for token in tokens[1:]]
        case Fuse():
            return ["".join(tokens)]
        case ByteFallback(keeps_valid):
            return list(_read_bytes(tokens, keeps_valid))
        case Trim(char, start, stop):
            return [_trim(token, char, start, stop) for token in tokens]
        case JoinParts(prefix, cleanup):
            later = [t[len(prefix) :] if t.startswith(prefix) else " " + t for t in tokens[1:]]
            return list(map(_clean, tokens[:1] + later)) if cleanup else tokens[:1] + later
        case EndWords(suffix):
            return [t.replace(suffix, " " * (at < len(tokens))) for at, t in enumerate(tokens, 1)]
        case Ctc(pad, word_delimiter, cleanup):
            tokens = [token.replace(pad, "") for token, _ in groupby(tokens)]
            if cleanup:
                tokens = [_clean(token).replace(word_delimiter, " ") for token in tokens]
            return list(filter(None, tokens))
        case Pieces():
            return list(_read_pieces(decoder, tokens))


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


def _read_pieces(decoder: Pieces, tokens: list[str]) -> Iterator[str]:
    at_start = decoder.drops_space or decoder.drops_spaces
    for token in tokens:
        if token == decoder.unknown:
            text = decoder.unknown_text
        else:
            text = (token.removeprefix("▁") if at_start else token).replace("▁", " ")
        at_start = at_start and not text and (decoder.drops_spaces or token != "▁")
        yield text


def _trim(token: str, char: str, start: int, stop: int) -> str:
    first = min(start, len(token) - len(token.lstrip(char)))
    return token[first : max(len(token) - stop, len(token.rstrip(char)))]


def _clean(token: str) -> str:
    if token[1:].isalnum():  # nearly all are, and no cleanup applies to them
        return token
    for dirty, clean in _CLEANUPS.items():
        token = token.replace(dirty, clean)
    return token


@lru_cache(maxsize=16)
def _replacer(decoder: Replace) -> Callable[[str], str]:
    from bitmill.tokenizer.patterns.backtracking import BacktrackingMatcher

    matcher = BacktrackingMatcher(decoder.pattern, bytewise=False)

    def replace(token: str) -> str:
        edges = [0, *(edge for span in matcher.find_all(token) for edge in span), len(token)]
        gaps = (token[start:stop] for start, stop in zip(edges[::2], edges[1::2], strict=True))
        return decoder.content.join(gaps) if token else ""

    return replace
