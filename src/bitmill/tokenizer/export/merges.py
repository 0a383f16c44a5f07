"""Derives a merge list for models that merge any two tokens whose concatenation is an entry."""

from collections.abc import Collection, Iterable, Mapping
from itertools import groupby
from typing import AnyStr

import numpy as np

from bitmill.errors import UnsupportedError
from bitmill.tokenizer.spec import AddedToken, ByteBpe, CharBpe, Merges, Missing, ScoredBpe

_Merge = tuple[int, int, int]


def listed_merges(model: ByteBpe) -> Merges:
    if model.merges is not None:
        return model.merges
    tokens = list(model.vocabulary)
    entries = {token: entry for entry, token in enumerate(tokens)}
    by_rank = np.argsort(model.vocabulary.ids).tolist()
    return _columns(merge for entry in by_rank for merge in _ways(tokens[entry], entries))


def with_merges(
    model: ScoredBpe, added: Iterable[AddedToken], symbols: Collection[str] = ()
) -> CharBpe:
    """Restate the model with a merge list. The added tokens and symbols never reach it."""
    found_before = {*symbols, *(token.text for token in added)}
    for token in map(model.vocabulary.token, np.flatnonzero(~model.usable).tolist()):
        if len(token) == 1 and token not in found_before:
            raise UnsupportedError(f"tokenizers would encode {token!r} as its reserved piece")
    missing = Missing.ERROR if model.unknown_id is None else Missing.FUSED_UNKNOWN
    merges, unknown_id = _scored_merges(model), model.unknown_id or 0
    return CharBpe(model.vocabulary, merges, False, missing, unknown_id, model.byte_fallback)


def _scored_merges(model: ScoredBpe) -> Merges:
    tokens, scores = model.vocabulary.tokens(), model.scores.tolist()
    entries = {token: entry for entry, token in enumerate(tokens) if model.usable[entry]}
    if model.unused.any():
        raise UnsupportedError("it has unused pieces, which are merged and then split again")
    if strays := {char for token in entries for char in token} - entries.keys():
        _check_never_joined(strays, entries)
    ways = {token: found for token in entries if (found := _ways(token, entries))}
    order = sorted(ways, key=lambda token: (-scores[entries[token]], -len(token)))
    for _, tied in groupby(order, lambda token: scores[entries[token]]):
        _check_tie(list(tied))
    return _columns(merge for token in order for merge in ways[token])


def _ways(token: AnyStr, entries: Mapping[AnyStr, int]) -> list[_Merge]:
    """List the merges that spell a token. Only one of them ever applies, so any order will do."""
    return [
        (entries[token[:at]], entries[token[at:]], entries[token])
        for at in range(1, len(token))
        if token[:at] in entries and token[at:] in entries
    ]


def _check_never_joined(strays: set[str], entries: Mapping[str, int]) -> None:
    """Refuse merges of a character that is not a token. Scores allow them, but a list cannot."""
    parts = strays | entries.keys()
    for token in entries:
        halves = ({token[:1], token[1:]}, {token[:-1], token[-1:]})
        if len(token) > 1 and any(half <= parts and half & strays for half in halves):
            raise UnsupportedError(f"{token!r} is made from a character that is not a token")


def _check_tie(tokens: list[str]) -> None:
    """Refuse tokens with equal scores, unless a merge list can reproduce their behaviour.

    Among equal scores, the leftmost merge wins. For runs of one character, preferring the longest
    gives the same result, provided that no length is skipped except the one just below the longest.
    """
    longest, *others = tokens
    runs = [longest[0] * size for size in range(len(tokens), 1, -1)]
    is_next = longest in (longest[0] * (len(tokens) + gap) for gap in (1, 2))
    if others and not (others == runs and is_next):
        raise UnsupportedError(
            f"{tokens[0]!r} and {tokens[-1]!r} have the same score, but a merge list has no ties"
        )


def _columns(merges: Iterable[_Merge]) -> Merges:
    return Merges(*np.array(list(merges), np.uint32).reshape(-1, 3).T.copy())
