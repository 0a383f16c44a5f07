"""A vocabulary in the form that the libraries for structured output need."""

from collections.abc import Iterable

from bitmill.arguments import whole_number
from bitmill.compat._checks import check_tokenizer
from bitmill.errors import InputError, UnsupportedError, option
from bitmill.tokenizer import alphabet
from bitmill.tokenizer.decoding.rules import byte_of
from bitmill.tokenizer.spec import (
    AddedToken,
    ByteFallback,
    ByteLevel,
    Decoder,
    Metaspace,
    Pattern,
    Pieces,
    Replace,
    SentencePiece,
    Spec,
)
from bitmill.tokenizer.tokenizer import Tokenizer, core_of

StopIds = int | Iterable[int]


class TokenTable:
    """The tokens of a model in which each stands for the same bytes wherever it occurs.

    Attributes:
        is_byte_level: Whether tokens are written in the byte-level alphabet. Otherwise they are
            written as in SentencePiece, with `▁` for a space and `<0x..>` for a byte.
        entries: The model's own tokens as they are written, by id.
        added: The tokens that transformers would list as added, by id. Some may be entries too.
    """

    def __init__(self, tok: Tokenizer) -> None:
        check_tokenizer(tok)
        self.spec = spec = core_of(tok).lexicon.spec
        self.is_byte_level = spec.decoders == (ByteLevel(),)
        if not self.is_byte_level and not _has_byte_fallback(spec.decoders):
            raise UnsupportedError(
                "structured output needs a byte-level tokenizer, or a SentencePiece one with byte "
                f"fallback; this one ({core_of(tok).compiled.family}) decodes as neither"
            )
        vocabulary = spec.model.vocabulary
        self.entries = dict(zip(vocabulary.ids.tolist(), vocabulary.tokens(), strict=True))
        added = [*spec.added_tokens, *_reserved_pieces(spec)]
        self.added = {token.id: token for token in reversed(added)}

    def tokens(self, size: int) -> list[str]:
        """The token of each id below `size` as it is written, or "" where there is none."""
        written = self.entries | {number: token.text for number, token in self.added.items()}
        return [written.get(number, "") for number in range(size)]

    def bytes_of(self, token: str) -> bytes | None:
        """Read a token's bytes. Return None if it is not written in the model's alphabet."""
        if self.is_byte_level:
            return alphabet.read(token)
        byte = byte_of(token)
        return token.replace("▁", " ").encode() if byte is None else bytes([byte])

    def checked_size(self, vocab_size: int | None, *, least: int = 1) -> int:
        if vocab_size is None:
            return self.spec.vocab_size
        return whole_number(option("vocab_size"), vocab_size, least=least)

    def checked_stop_ids(self, name: str, given: StopIds | None, size: int) -> list[int]:
        """Check the option `name`, whose default is the EOS."""
        if given is None:
            if self.spec.eos_id is None:
                raise UnsupportedError(
                    "the tokenizer has no EOS, so the output could never end; pass " + option(name)
                )
            given = self.spec.eos_id
        several = given if isinstance(given, Iterable) else [given]
        ids = [whole_number(option(name), number) for number in several]
        if not ids:
            raise InputError(option(name) + " is empty, so the output could never end")
        if max(ids) >= size:
            raise InputError(f"the stop id {max(ids)} is outside the vocabulary of {size:,} ids")
        return list(dict.fromkeys(ids))


def _has_byte_fallback(decoders: tuple[Decoder, ...]) -> bool:
    """Whether the decoders read both `<0x..>` and `▁`."""
    has_bytes = has_spaces = False
    for decoder in decoders:
        match decoder:
            case ByteFallback():
                has_bytes = True
            case Pieces() | Metaspace("▁") | Replace(Pattern("▁"), " "):
                has_spaces = True
    return has_bytes and has_spaces


def _reserved_pieces(spec: Spec) -> list[AddedToken]:
    """A SentencePiece file's unknown and user-defined pieces, which transformers adds as tokens."""
    is_special = {d.unknown: True for d in spec.decoders if isinstance(d, Pieces)}
    for normalizer in spec.normalizers:
        if isinstance(normalizer, SentencePiece):
            is_special |= dict.fromkeys(normalizer.protected, False)
    if not is_special:
        return []
    vocabulary = spec.model.vocabulary
    entries = zip(vocabulary.tokens(), vocabulary.ids.tolist(), strict=True)
    return [AddedToken(text, n, is_special[text]) for text, n in entries if text in is_special]
