"""Reads tiktoken's rank files: a line for each token, with its bytes in base64 and its id."""

import binascii
import hashlib
from collections.abc import Mapping
from typing import NamedTuple

from bitmill.errors import FormatError, InputError, Message
from bitmill.tokenizer.sources.encodings import encoding_with_checksum
from bitmill.tokenizer.spec import (
    AddedToken,
    Behavior,
    ByteBpe,
    Dialect,
    Missing,
    Pattern,
    Spec,
    Split,
)
from bitmill.tokenizer.vocabulary import Vocabulary, check_count, check_id


class Ranks(NamedTuple):
    """Everything that defines a tiktoken encoding."""

    ranks: dict[bytes, int]
    pattern: str
    special_tokens: Mapping[str, int]


def parse_rank_file(
    data: bytes, pattern: str | None, special_tokens: Mapping[str, int] | None
) -> Ranks:
    check_count(data.count(b"\n"))
    lines = [line.split() for line in data.splitlines()]
    ranks = _ranks(lines)
    known = None
    if pattern is None or special_tokens is None:
        tidy = b"".join(b"%s %s\n" % tuple(fields) for fields in lines if fields)
        known = encoding_with_checksum(hashlib.sha256(tidy).hexdigest())
    if pattern is None:
        if known is None:
            raise FormatError(
                "a rank file holds no split pattern, and this is not one that bitmill knows; "
                + Message("pass pattern=", "give --pattern")
            )
        pattern = known.pattern
    if special_tokens is None:
        special_tokens = known.special_tokens() if known else {}
    return Ranks(ranks, pattern, special_tokens)


def tiktoken_spec(file: Ranks) -> Spec:
    ranks, pattern, special_tokens = file
    if pattern == "":
        raise InputError("the pattern is empty, so all text would be dropped")
    vocabulary = Vocabulary.of_bytes(list(ranks), list(ranks.values()))
    return Spec(
        reference="tiktoken 0.14",
        model=ByteBpe(vocabulary, merges=None, whole_words=True, missing=Missing.ERROR),
        # tiktoken drops the text that no branch matches.
        pre_tokenizers=(Split(Pattern(pattern, Dialect.RUST), Behavior.REMOVED, invert=True),),
        added_tokens=_added_tokens(special_tokens, set(ranks.values())),
        parses_special_tokens=False,
    )


def _ranks(lines: list[list[bytes]]) -> dict[bytes, int]:
    ranks = {}
    for number, fields in enumerate(lines, 1):
        try:
            if fields:
                token, rank = fields
                # Whisper's files write the empty token as "=".
                ranks[binascii.a2b_base64(token, strict_mode=token != b"=")] = int(rank)
        except ValueError:
            found = b" ".join(fields)[:60]
            raise FormatError(
                f"line {number} is not a base64 token and a rank: {found!r}"
            ) from None
    return ranks


def _added_tokens(special_tokens: Mapping[str, int], taken: set[int]) -> tuple[AddedToken, ...]:
    for text, token_id in special_tokens.items():
        if not text or text.encode(errors="ignore").decode() != text:
            raise InputError(f"special_tokens: {text!r} is empty or holds a surrogate")
        if token_id in taken:
            raise InputError(
                f"special_tokens: the id {token_id} of {text!r} is an ordinary token's id"
            )
    return tuple(AddedToken(text, check_id(token_id)) for text, token_id in special_tokens.items())
