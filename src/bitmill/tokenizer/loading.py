"""`bitmill.load`: turns a name, a file or a live object into a Tokenizer."""

import contextlib
import os
import sys
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from bitmill.arguments import whole_number
from bitmill.errors import FormatError, InputError, Message, blaming
from bitmill.image.cache import CacheEntry
from bitmill.image.file import read_image
from bitmill.image.tables import Image
from bitmill.tokenizer.compiled import TABLES_VERSION, Compiled, spec_of
from bitmill.tokenizer.core import WORD_CACHE_BYTES, Tuning
from bitmill.tokenizer.sources.detection import Format
from bitmill.tokenizer.sources.finding import fetch
from bitmill.tokenizer.sources.source import Source
from bitmill.tokenizer.tokenizer import Tokenizer

if TYPE_CHECKING:
    from bitmill.tokenizer.spec import Spec

MAX_WORD_CACHE_BYTES = 64 * 2**20
_TABLE_BYTES = 2**30


def load(
    source: str | os.PathLike[str] | object,
    *,
    revision: str | None = None,
    pattern: str | None = None,
    special_tokens: Mapping[str, int] | None = None,
    word_cache_bytes: int = WORD_CACHE_BYTES,
    max_table_bytes: int = _TABLE_BYTES,
) -> Tokenizer:
    """Load a tokenizer of any family, from a file of any format. The content decides which.

    >>> tok = bitmill.load("openai-community/gpt2")
    >>> tok.encode("Hello, world")
    [15496, 11, 995]

    Args:
        source: A file, a model folder, a tiktoken encoding such as `"cl100k_base"`, or a hub id,
            tried in that order; the prefixes `tiktoken:` and `hf:` settle any doubt. Or a live
            tokenizer of tokenizers, transformers, tiktoken or sentencepiece.
        revision: The branch, tag or commit of a model on the hub.
        pattern: A rank file's split pattern. The well-known files need none.
        special_tokens: A rank file's special tokens and their ids.
        word_cache_bytes: A bound on the word cache, for each thread at work. The threads share
            one cache, of at most 64 MiB.
        max_table_bytes: Refuse a model whose compiled tables would be larger.

    Raises:
        FileNotFoundError: There is no such model, or it cannot be downloaded.
        FormatError: The file is damaged, or of no known format.
        UnsupportedError: The model needs something that bitmill cannot run exactly.
        InputError: An option does not apply to this source, or has a wrong value.
        LimitError: The file or its tables are too large.

    Warns:
        UserWarning: If a folder's config or class asks transformers for something that the model's
            file does not do. The message says how to get transformers' ids.
    """
    for name, text in (("revision", revision), ("pattern", pattern)):
        if not isinstance(text, str | None):
            raise TypeError(f"{name} must be a str, not {type(text).__name__}")
    if special_tokens is not None:
        special_tokens = _checked(special_tokens)
    tuning = Tuning(min(whole_number("word_cache_bytes", word_cache_bytes), MAX_WORD_CACHE_BYTES))
    max_table_bytes = whole_number("max_table_bytes", max_table_bytes)

    found = fetch(source, revision)
    with blaming(found.name):
        if pattern is not None or special_tokens is not None:
            if found.format is not Format.RANK_FILE:
                raise InputError(
                    Message("pattern and special_tokens are", "--pattern is")
                    + " for rank files; this has its own"
                )
            found = found.with_options(pattern, special_tokens)
        if found.format is Format.IMAGE:
            return _from_image(read_image(found.data), tuning, max_table_bytes)
        tokenizer, departures = _through_cache(found, tuning, max_table_bytes)
    for departure in departures:
        warnings.warn(f"{found.name}: {departure}", stacklevel=2)
    return tokenizer


def from_spec(spec: "Spec") -> Tokenizer:
    from bitmill.tokenizer.compiler import compile_spec

    return Tokenizer(compile_spec(spec, _TABLE_BYTES), Tuning())


def from_pickle(sections: dict[str, Any], state: dict[str, Any]) -> Tokenizer:
    return _from_image(sections, Tuning(**state), sys.maxsize)


def _checked(special_tokens: Mapping[str, int]) -> dict[str, int]:
    if not isinstance(special_tokens, Mapping) or not all(type(t) is str for t in special_tokens):
        raise TypeError("special_tokens must map each token's text to its id")
    return {t: whole_number(f"the id of {t!r}", number) for t, number in special_tokens.items()}


def _through_cache(
    source: Source, tuning: Tuning, max_table_bytes: int
) -> tuple[Tokenizer, list[str]]:
    """The tokenizer, and the warnings about it, which the cache keeps beside its tables."""
    entry = CacheEntry(source.contents())
    if image := entry.read():
        with contextlib.suppress(FormatError):
            return _from_image(image, tuning, max_table_bytes), image.get("warnings", [])

    # Importing the readers and the compiler takes longer than all of the above.
    from bitmill.tokenizer.compiler import compile_spec
    from bitmill.tokenizer.formats.reading import read

    spec, departures = read(source)
    compiled = compile_spec(spec, max_table_bytes)
    tokenizer = Tokenizer(compiled, tuning)
    entry.write({**compiled.to_sections(), "warnings": departures})
    return tokenizer, departures


def _from_image(sections: dict[str, Any], tuning: Tuning, max_table_bytes: int) -> Tokenizer:
    if (kind := str(sections.get("kind"))) != "tokenizer":
        raise FormatError(f"this is the image of a {kind[:40]!r}, not of a tokenizer")
    if str(sections.get("tables_version")) != str(TABLES_VERSION):
        from bitmill.tokenizer.compiler import compile_spec

        return Tokenizer(compile_spec(spec_of(sections.get("spec")), max_table_bytes), tuning)
    compiled = Compiled.from_sections(sections)
    Image(max_table_bytes).check_room(sum(compiled.bytes_by_part().values()))
    return Tokenizer(compiled, tuning)
