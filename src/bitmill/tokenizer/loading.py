"""`bitmill.load`: the whole road from a name to a Tokenizer."""

import os
from collections.abc import Mapping

from bitmill.errors import blaming
from bitmill.runtime import whole_number
from bitmill.tokenizer import formats
from bitmill.tokenizer.compiler import compile_spec
from bitmill.tokenizer.formats.sources import fetch
from bitmill.tokenizer.tokenizer import Tokenizer, Tuning

MAX_WORD_CACHE_BYTES = 64 * 2**20


def load(
    source: str | os.PathLike[str],
    *,
    revision: str | None = None,
    pattern: str | None = None,
    special_tokens: Mapping[str, int] | None = None,
    word_cache_bytes: int = 16 * 2**20,
    max_table_bytes: int = 2**30,
) -> Tokenizer:
    """Load a tokenizer.json with a byte-level BPE model, or a tiktoken rank file.

    Args:
        source: A file, a model folder, a tiktoken encoding such as `"cl100k_base"`, or a hub id,
            tried in that order. The prefixes `tiktoken:` and `hf:` settle any doubt.
        revision: The branch, tag or commit of a model on the hub.
        pattern: A rank file's split pattern. The well-known files need none.
        special_tokens: A rank file's special tokens and their ids.
        word_cache_bytes: A bound on the word cache, of which each thread at work has one.
            No cache takes more than 64 MiB.
        max_table_bytes: Refuse a model whose compiled tables would be larger.
    """
    if not isinstance(source, str | os.PathLike):
        raise TypeError(f"source must be a str or a path, not {type(source).__name__}")
    for name, text in (("revision", revision), ("pattern", pattern)):
        if not isinstance(text, str | None):
            raise TypeError(f"{name} must be a str, not {type(text).__name__}")
    if special_tokens is not None:
        special_tokens = _checked(special_tokens)
    tuning = Tuning(min(whole_number("word_cache_bytes", word_cache_bytes), MAX_WORD_CACHE_BYTES))
    max_table_bytes = whole_number("max_table_bytes", max_table_bytes)

    found = fetch(source, revision)
    with blaming(found.name):
        spec = formats.read(found, pattern, special_tokens)
        return Tokenizer(spec, compile_spec(spec, max_table_bytes), tuning)


def _checked(special_tokens: Mapping[str, int]) -> dict[str, int]:
    if not isinstance(special_tokens, Mapping) or not all(type(t) is str for t in special_tokens):
        raise TypeError("special_tokens must map each token's text to its id")
    return {t: whole_number(f"the id of {t!r}", number) for t, number in special_tokens.items()}
