"""What the Specs of several GGUF models have in common."""

import numpy as np
from msgspec.structs import replace

from bitmill.tokenizer.formats.gguf.metadata import Metadata
from bitmill.tokenizer.spec import ByteFallback, Decoder, Dialect, Fuse, Pattern, Replace, Trim
from bitmill.tokenizer.vocabulary import Vocabulary

# Every model gives the ids of REFERENCE. One whose ids are the same in EARLIER_REFERENCE names that
# instead, because the name is part of the fingerprint by which a corpus identifies its tokenizer.
EARLIER_REFERENCE = "llama.cpp b9222"
REFERENCE = "llama.cpp f5e6915c2"

MARKER = "▁"


def replacing(old: str, new: str) -> Replace:
    return Replace(Pattern(old, Dialect.LITERAL), new)


def in_llama_cpp(pattern: str) -> Pattern:
    return Pattern(pattern, Dialect.LLAMA_CPP)


def literal_vocabulary(file: Metadata) -> Vocabulary:
    vocabulary = Vocabulary.of_bytes(file.tokens)
    return replace(vocabulary, literal=np.ones(len(vocabulary), bool))


def marker_decoders(drops_space: bool) -> tuple[Decoder, ...]:
    """Return the decoders for tokens that write a space as the marker, and a byte as `<0x..>`."""
    trim = Trim(" ", int(drops_space), 0)
    return replacing(MARKER, " "), ByteFallback(keeps_valid=True), Fuse(), trim


def added_ids(file: Metadata, role: str, usually: bool, usual_id: int | None) -> tuple[int, ...]:
    """The BOS or EOS that goes around a text, if one does."""
    token_id = file.token_id(role, usual_id)
    return (token_id,) if file.flag(f"add_{role}_token", usually) and token_id is not None else ()
