"""A model as it was found, before anything is parsed."""

from __future__ import annotations

import mmap
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from bitmill.tokenizer.sources.detection import Format

CONFIG = "tokenizer_config.json"
SPECIAL_TOKENS_MAP = "special_tokens_map.json"
ADDED_TOKENS = "added_tokens.json"
CHAT_TEMPLATE = "chat_template.jinja"
MORE_TEMPLATES = "additional_chat_templates"  # a folder, whose files are FOLDER/NAME.jinja
MODEL_CONFIG = "config.json"
MERGES = "merges.txt"
COMPANIONS = (CONFIG, SPECIAL_TOKENS_MAP, CHAT_TEMPLATE, ADDED_TOKENS, MODEL_CONFIG)

# In a folder or a repository, the first of these that exists is the model.
MODEL_FILES = (
    "tokenizer.json",
    "tekken.json",
    "tokenizer.model",
    "tiktoken.model",
    "spiece.model",
    "sentencepiece.bpe.model",
    "sentencepiece.model",
    "spm.model",
    "vocab.json",
    "vocab.txt",
    "rwkv_vocab_v20230424.txt",
)

MAX_FILE_BYTES = 2**29


def is_named_template(name: str) -> bool:
    """Whether a path in a model's folder is a named chat template. Hidden files do not count."""
    return re.fullmatch(rf"{MORE_TEMPLATES}/[^./][^/]*\.jinja", name) is not None


class Source(NamedTuple):
    name: str  # for messages
    format: Format
    data: bytes | mmap.mmap
    companions: Mapping[str, bytes] = {}  # related files beside it, by the names above
    pattern: str | None = None
    special_tokens: Mapping[str, int] | None = None
    is_live: bool = False  # `data` was serialized from another library's object
    parses_special_tokens: bool | None = None  # None follows the format's reference
    paths: tuple[Path, ...] = ()  # the files that were read

    def with_options(self, pattern: str | None, special_tokens: Mapping[str, int] | None) -> Source:
        return self._replace(
            pattern=self.pattern if pattern is None else pattern,
            special_tokens=self.special_tokens if special_tokens is None else special_tokens,
        )

    def contents(self) -> Iterator[bytes]:
        """Yield everything that determines the result of reading this source."""
        settings = (self.pattern, self.special_tokens, self.is_live, self.parses_special_tokens)
        yield ascii((self.format.name, list(self.companions), settings)).encode()
        yield bytes(self.data)
        yield from self.companions.values()
