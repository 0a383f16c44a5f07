"""Restates RWKV's model as a WordPiece over the byte-level alphabet, with no prefix."""

from msgspec.structs import replace

from bitmill.errors import UnsupportedError
from bitmill.tokenizer import alphabet
from bitmill.tokenizer.export.models import BYTES_OF_UTF8
from bitmill.tokenizer.export.patterns import written
from bitmill.tokenizer.patterns.syntax import Choice, Concat, Look
from bitmill.tokenizer.spec import (
    Behavior,
    ByteLevel,
    Dialect,
    LongestMatch,
    Pattern,
    Spec,
    Split,
    WordPiece,
)
from bitmill.tokenizer.unicode.charset import CharSet

_WORD_STARTS = b" \n,." + bytes(range(0xE0, 0xF1))  # with the first bytes of wide characters


def restated(spec: Spec) -> Spec:
    """WordPiece takes cubic time in tokenizers, so cut the text where no entry can span the cut."""
    if not isinstance(model := spec.model, LongestMatch):
        return spec
    if lacking := {bytes([byte]) for byte in BYTES_OF_UTF8}.difference(model.vocabulary):
        raise UnsupportedError(f"it has no token for the byte 0x{min(lacking).hex()}")
    pairs = {entry[at : at + 2] for entry in model.vocabulary for at in range(len(entry) - 1)}
    cuts = []
    for start in _WORD_STARTS:
        joined = "".join(alphabet.CHARACTERS[b] for b in range(256) if bytes([b, start]) in pairs)
        after_others = Look(CharSet.of(joined), behind=True, negated=True)
        cuts.append(Concat((after_others, CharSet.of(alphabet.CHARACTERS[start]))))
    split = Split(
        Pattern(written(Choice(tuple(cuts))), Dialect.ONIGURUMA), Behavior.MERGED_WITH_NEXT
    )
    word_piece = WordPiece(model.vocabulary, model.unknown_id, part_prefix="")
    return replace(spec, model=word_piece, pre_tokenizers=(ByteLevel(), split))
