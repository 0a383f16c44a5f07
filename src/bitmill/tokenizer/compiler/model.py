"""What the compiler makes of a model of any family."""

from enum import IntEnum

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from bitmill import _native
from bitmill.errors import LimitError
from bitmill.image.tables import Tables
from bitmill.tokenizer.compiler.seams import ModelCuts
from bitmill.tokenizer.compiler.tables import text_array
from bitmill.tokenizer.unicode.charset import Mask
from bitmill.tokenizer.vocabulary import U32, Vocabulary

NO_ID = 2**32 - 1

# A model that tries each entry at each place takes time in proportion to the longest.
MAX_ENTRY_BYTES = 4096


class Family(IntEnum):
    """The numbers are those of model/model.cpp."""

    BYTE_BPE = 0
    CHAR_BPE = 1
    UNIGRAM = 2
    WORD_PIECE = 3
    WORD_LEVEL = 4
    LONGEST_MATCH = 5


class CompiledModel(Struct, frozen=True, eq=False):
    name: str  # for people to read
    tables: Tables
    fold: Tables
    cuts: Tables
    seams: ModelCuts | None = None
    reachable: Mask | None = None  # the entries that ordinary text can encode to, if known


def id_or_none(token_id: int | None) -> int:
    return NO_ID if token_id is None else token_id


def longest_entry(vocabulary: Vocabulary) -> int:
    longest = int(vocabulary.sizes.max(initial=0))
    if longest > MAX_ENTRY_BYTES:
        raise LimitError(f"a token has {longest:,} bytes, and the limit is {MAX_ENTRY_BYTES:,}")
    return longest


def byte_entries(vocabulary: Vocabulary) -> U32:
    """Return the `<0x..>` entry of each byte, or NO_ID if it has none."""
    candidates = np.flatnonzero(vocabulary.sizes == 6)
    candidates = candidates[vocabulary.data[vocabulary.starts[candidates]] == ord("<")]
    found = {vocabulary[entry]: entry for entry in candidates.tolist()}
    return np.array([found.get(b"<0x%02X>" % byte, NO_ID) for byte in range(256)], np.uint32)


def with_spaces(vocabulary: Vocabulary, marker: str) -> tuple[Vocabulary, U32, Mask]:
    """Replace each `marker` in the entries with a space.

    Also return the number of markers in each entry, and whether only spaces preceded them.
    """
    (data, starts), counts, leading = _native.write_spaces(
        vocabulary.data, vocabulary.starts, text_array(marker)
    )
    return replace(vocabulary, data=data, starts=starts), counts, leading.view(bool)


def character_counts(vocabulary: Vocabulary) -> U32:
    return _native.count_characters(vocabulary.data, vocabulary.starts)
