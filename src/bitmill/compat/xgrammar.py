"""Gives a bitmill tokenizer to XGrammar. See docs/integrations.md."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from bitmill.compat._token_table import TokenTable
from bitmill.extras import need
from bitmill.tokenizer.tokenizer import Tokenizer

if TYPE_CHECKING:
    from xgrammar import TokenizerInfo

__all__ = ["tokenizer_info"]


def tokenizer_info(
    tok: Tokenizer, *, vocab_size: int | None = None, stop_ids: int | Iterable[int] | None = None
) -> TokenizerInfo:
    """Make what `xgrammar.TokenizerInfo.from_huggingface` would make for the same model.

    >>> from bitmill.compat.xgrammar import tokenizer_info
    >>> info = tokenizer_info(tok, vocab_size=50304)
    >>> info.vocab_size, info.stop_token_ids, info.decoded_vocab[995]
    (50304, [50256], b' world')

    Args:
        tok: A byte-level tokenizer, or a SentencePiece one with byte fallback.
        vocab_size: The number of the model's logits, which may be more or fewer than the ids.
        stop_ids: The ids that may end the output, in place of the tokenizer's EOS.

    Raises:
        UnsupportedError: xgrammar is not installed, the tokenizer is of another family, or it has
            no EOS and `stop_ids` is not given.
        InputError: A stop id is outside the vocabulary.
    """
    table = TokenTable(tok)
    size = table.checked_size(vocab_size)
    stops = table.checked_stop_ids("stop_ids", stop_ids, size)
    xgrammar = need("xgrammar", "xgrammar")
    return xgrammar.TokenizerInfo(
        table.tokens(size),
        xgrammar.VocabType["BYTE_LEVEL" if table.is_byte_level else "BYTE_FALLBACK"],
        vocab_size=size,
        stop_token_ids=stops,
        add_prefix_space=not table.is_byte_level and _adds_prefix_space(tok),
    )


def _adds_prefix_space(tok: Tokenizer) -> bool:
    return tok.decode_bytes(tok.encode("a", add_special_tokens=False)).startswith(b" ")
