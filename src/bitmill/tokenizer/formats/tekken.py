"""Reads Mistral's tekken.json: tiktoken's ranks, numbered after a block of special tokens."""

from collections.abc import Mapping
from typing import Annotated

import msgspec

from bitmill.errors import FormatError
from bitmill.tokenizer.formats.json_files import check_strings, decode_json
from bitmill.tokenizer.formats.rank_file import Ranks
from bitmill.tokenizer.spec import Count
from bitmill.tokenizer.vocabulary import MAX_ENTRIES

MAX_SPECIAL_TOKENS = 100_000

# The special tokens of early files, which do not list their own.
_EARLY_SPECIAL_TOKENS = (
    "<unk> <s> </s> [INST] [/INST] [AVAILABLE_TOOLS] [/AVAILABLE_TOOLS] [TOOL_RESULTS] "
    "[/TOOL_RESULTS] [TOOL_CALLS] [IMG] <pad> [IMG_BREAK] [IMG_END] [PREFIX] [MIDDLE] [SUFFIX] "
    "[SYSTEM_PROMPT] [/SYSTEM_PROMPT] [TOOL_CONTENT]"
)


class _Config(msgspec.Struct):
    pattern: str
    default_vocab_size: Count
    default_num_special_tokens: Annotated[int, msgspec.Meta(ge=0, le=MAX_SPECIAL_TOKENS)]


class _Token(msgspec.Struct, gc=False):
    rank: int
    token_bytes: bytes


class _SpecialToken(msgspec.Struct):
    rank: Count
    token_str: str


class _File(msgspec.Struct):
    config: _Config
    vocab: list[_Token]
    special_tokens: list[_SpecialToken] | None = None


def is_tekken(fields: Mapping[str, msgspec.Raw]) -> bool:
    return "model" not in fields and fields.keys() >= {"config", "vocab"}


def parse_tekken(data: bytes) -> Ranks:
    check_strings(data, 5, MAX_ENTRIES, "vocabulary entries")  # three keys, and two spellings
    file = decode_json(data, _File, "tekken.json")
    first = file.config.default_num_special_tokens
    count = file.config.default_vocab_size - first
    if not 0 <= count <= len(file.vocab):
        raise FormatError(
            f"the config claims {count:,} tokens, and the file has {len(file.vocab):,}"
        )
    ranks = {token.token_bytes: first + token.rank for token in file.vocab[:count]}

    names = {number: f"<SPECIAL_{number}>" for number in range(first)}
    if file.special_tokens is None:
        names |= zip(range(first), _EARLY_SPECIAL_TOKENS.split(), strict=False)
    else:
        names |= {token.rank: token.token_str for token in file.special_tokens}
    return Ranks(ranks, file.config.pattern, {text: number for number, text in names.items()})
