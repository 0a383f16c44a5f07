"""How well a tokenizer suits a text."""

import re
from typing import NamedTuple

import numpy as np

from bitmill.tokenizer.tokenizer import Tokenizer, core_of

_FALLBACK = re.compile("<0x[0-9A-F]{2}>")


class Usage(NamedTuple):
    bytes: int
    words: int  # separated by whitespace
    tokens: int  # not counting those that the template adds
    unknown_tokens: int
    byte_fallback_tokens: int
    partial_tokens: int  # each holds part of a character

    def ratios(self) -> dict[str, float | None]:
        def ratio(count: int, whole: int) -> float | None:
            return count / whole if whole else None

        return {
            "bytes_per_token": ratio(self.bytes, self.tokens),
            "tokens_per_word": ratio(self.tokens, self.words),
            "unknown_share": ratio(self.unknown_tokens, self.tokens),
            "byte_fallback_share": ratio(self.byte_fallback_tokens, self.tokens),
            "partial_share": ratio(self.partial_tokens, self.tokens),
        }


def count_words(data: bytes) -> int:
    words, at = 0, 0
    while at < len(data):  # in parts, since a list of all words would take ten times the memory
        end = data.find(b"\n", at + 2**20) + 1 or len(data)
        words += len(data[at:end].decode(errors="replace").split())
        at = end
    return words


def usage_of(tok: Tokenizer, data: bytes, words: int, threads: int | None) -> Usage:
    ids = tok.encode_batch([data], add_special_tokens=False, threads=threads).ids
    lexicon = core_of(tok).lexicon
    falls_back = getattr(lexicon.spec.model, "byte_fallback", False)
    unknown = fallback = partial = 0
    counts = np.bincount(ids)
    for number in np.flatnonzero(counts).tolist():
        count, spelling = int(counts[number]), tok.token_bytes(number) or b""
        if number == lexicon.unknown_id:
            unknown += count
        if falls_back and _FALLBACK.fullmatch(tok.id_to_token(number) or ""):
            fallback += count
        if spelling.decode(errors="ignore").encode() != spelling:
            partial += count
    return Usage(len(data), words, len(ids), unknown, fallback, partial)
