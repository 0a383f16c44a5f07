"""Gives a bitmill tokenizer to chonkie. See docs/integrations.md."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from bitmill.compat._checks import check_tokenizer
from bitmill.extras import need
from bitmill.tokenizer.tokenizer import Tokenizer

if TYPE_CHECKING:
    from chonkie import AutoTokenizer

__all__ = ["tokenizer"]


def tokenizer(tok: Tokenizer) -> AutoTokenizer:
    """Make a tokenizer for chonkie's chunkers. As with chonkie's own, no BOS or EOS is counted.

    >>> from chonkie import TokenChunker
    >>> from bitmill.compat.chonkie import tokenizer
    >>> [chunk.text for chunk in TokenChunker(tokenizer(tok), chunk_size=2)("Hello, world")]
    ['Hello,', ' world']

    Raises:
        TypeError: The argument is not a bitmill tokenizer.
        UnsupportedError: chonkie is not installed.
    """
    check_tokenizer(tok)
    return need("chonkie.tokenizer", "chonkie").ChonkieAutoTokenizer(_Backend(tok))


@dataclass(frozen=True)
class _Backend:
    """The methods that chonkie's `AutoTokenizer` passes its calls to."""

    tok: Tokenizer

    def encode(self, text: str) -> list[int]:
        return self.tok.encode(text, add_special_tokens=False)

    def encode_batch(self, texts: Sequence[str]) -> list[list[int]]:
        return self.tok.encode_batch(texts, add_special_tokens=False).tolist()

    def count_tokens(self, text: str) -> int:
        return self.tok.count(text, add_special_tokens=False)

    def count_tokens_batch(self, texts: Sequence[str]) -> list[int]:
        return list(map(len, self.tok.encode_batch(texts, add_special_tokens=False)))

    def decode(self, ids: Sequence[int]) -> str:
        return self.tok.decode(ids)

    def decode_batch(self, rows: Sequence[Sequence[int]]) -> list[str]:
        return self.tok.decode_batch(rows)
