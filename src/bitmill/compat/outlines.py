"""Gives a bitmill tokenizer to outlines-core. See docs/integrations.md."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING

from bitmill.compat._token_table import TokenTable
from bitmill.errors import InputError, option
from bitmill.extras import need
from bitmill.tokenizer.tokenizer import Tokenizer

if TYPE_CHECKING:
    from outlines_core import Vocabulary

__all__ = ["vocabulary"]


def vocabulary(tok: Tokenizer, *, stop_ids: int | Iterable[int] | None = None) -> Vocabulary:
    """Make what `outlines_core.Vocabulary.from_pretrained` would make for the same model.

    It has no size to set, since outlines-core fills a mask of whatever size it is given.

    >>> from bitmill.compat.outlines import vocabulary
    >>> words = vocabulary(tok)
    >>> words.get_eos_token_id(), words.get(" world")
    (50256, [995])

    Args:
        tok: A byte-level tokenizer, or a SentencePiece one with byte fallback.
        stop_ids: The id that ends the output, in place of the tokenizer's EOS. Only one is allowed.

    Raises:
        UnsupportedError: outlines-core is not installed, the tokenizer is of another family, or it
            has no EOS and `stop_ids` is not given.
        InputError: There are several stop ids, or the one is outside the vocabulary.
    """
    table = TokenTable(tok)
    stop, *others = table.checked_stop_ids("stop_ids", stop_ids, tok.vocab_size)
    if others:
        raise InputError(
            "outlines-core stops at only one id, but " + option("stop_ids") + " has more"
        )
    outlines_core = need("outlines_core", "outlines")

    tokens: list[tuple[bytes | None, int]] = [
        (token.text.encode(), number) for number, token in table.added.items() if not token.special
    ]
    tokens += [(table.bytes_of(token), number) for number, token in table.entries.items()]
    ids = defaultdict(list)
    for data, number in dict.fromkeys(tokens):  # a repeat would make it ask for a larger mask
        if data and number != stop:
            ids[data].append(number)
    return outlines_core.Vocabulary(stop, ids)
