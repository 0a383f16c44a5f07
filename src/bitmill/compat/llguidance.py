"""Gives a bitmill tokenizer to llguidance. See docs/integrations.md."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from msgspec.structs import replace

from bitmill.compat._token_table import TokenTable
from bitmill.extras import need
from bitmill.tokenizer.loading import from_spec
from bitmill.tokenizer.spec import Metaspace, PrefixSpace, Prepend, Prepends, SentencePiece, Spec
from bitmill.tokenizer.tokenizer import Tokenizer

if TYPE_CHECKING:
    from llguidance import LLTokenizer

__all__ = ["tokenizer"]

_SPECIAL = b"\xff"  # llguidance knows a special token by this first byte, which no UTF-8 has


def tokenizer(
    tok: Tokenizer, *, vocab_size: int | None = None, stop_ids: int | Iterable[int] | None = None
) -> LLTokenizer:
    """Make the `LLTokenizer` that `llguidance.hf.from_tokenizer` would make for the same model.

    >>> from bitmill.compat.llguidance import tokenizer
    >>> guide = tokenizer(tok, vocab_size=50304)
    >>> guide.vocab_size, guide.eos_tokens, guide.tokenize_str("Hello, world")
    (50304, [50256], [15496, 11, 995])

    Args:
        tok: A byte-level tokenizer, or a SentencePiece one with byte fallback.
        vocab_size: The number of the model's logits, if it has more than the tokenizer has ids.
        stop_ids: The ids that may end the output, in place of the tokenizer's EOS.

    Raises:
        UnsupportedError: llguidance is not installed, the tokenizer is of another family, or it has
            no EOS and `stop_ids` is not given.
        InputError: `vocab_size` is below the tokenizer's, or a stop id is outside the vocabulary.
    """
    table = TokenTable(tok)
    size = table.checked_size(vocab_size, least=tok.vocab_size)
    stops = table.checked_stop_ids("stop_ids", stop_ids, size)
    llguidance = need("llguidance", "llguidance")
    source = _Source(_for_fragments(tok, table.spec), _token_bytes(table, size), stops[0])
    return llguidance.LLTokenizer(llguidance.TokenizerWrapper(source), eos_token=stops)


class _Source:
    """What `TokenizerWrapper` wraps. llguidance calls it to encode text that a grammar forces."""

    def __init__(self, tok: Tokenizer, tokens: list[bytes], eos_id: int) -> None:
        self._tok = tok
        self.tokens, self.bos_token_id, self.eos_token_id = tokens, tok.bos_id, eos_id

    def __call__(self, text: bytes) -> list[int]:
        return self._tok.encode(text, add_special_tokens=False, parse_special_tokens=True)


def _token_bytes(table: TokenTable, size: int) -> list[bytes]:
    own_size = table.spec.vocab_size
    tokens = [table.bytes_of(token) or b"" for token in table.tokens(own_size)]
    for number, token in table.added.items():
        # To llguidance, a token such as <think> is special even if the model says that it is not.
        if token.special or (token.text.startswith("<") and token.text.endswith(">")):
            tokens[number] = _SPECIAL + token.text.encode()
        elif not tokens[number]:
            tokens[number] = token.text.encode()
    return tokens + [_SPECIAL + b"<[%d]>" % number for number in range(own_size, size)]


def _for_fragments(tok: Tokenizer, spec: Spec) -> Tokenizer:
    """The tokenizer for parts from the middle of a text, which must not gain or lose spaces."""
    normalizers = tuple(
        replace(step, adds_prefix=False, adds_suffix=False, collapses=False)
        if isinstance(step, SentencePiece)
        else step
        for step in spec.normalizers
        if not isinstance(step, Prepend)
    )
    pre_tokenizers = tuple(
        replace(step, prepends=Prepends.NEVER) if isinstance(step, Metaspace) else step
        for step in spec.pre_tokenizers
        if not isinstance(step, PrefixSpace)
    )
    if (normalizers, pre_tokenizers) == (spec.normalizers, spec.pre_tokenizers):
        return tok
    if any(isinstance(step, Prepend) for step in spec.normalizers):
        # The model matches a normalized token only with the prefix, which its bytes do not have.
        spec = replace(spec, added_tokens=tuple(t for t in spec.added_tokens if not t.normalized))
    return from_spec(replace(spec, normalizers=normalizers, pre_tokenizers=pre_tokenizers))
