"""What a tokenizer does, whatever file it came from."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, IntEnum, StrEnum
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from bitmill.errors import FormatError, LimitError

MAX_ID = 2**24 - 1
MAX_ENTRIES = 2_000_000

U32 = NDArray[np.uint32]


class Dialect(StrEnum):
    ONIGURUMA = "oniguruma"  # tokenizers
    RUST = "rust"  # tiktoken


@dataclass(frozen=True)
class Pattern:
    text: str
    dialect: Dialect


class Behavior(Enum):
    """What a split does with a match."""

    ISOLATED = "Isolated"
    REMOVED = "Removed"
    MERGED_WITH_PREVIOUS = "MergedWithPrevious"
    MERGED_WITH_NEXT = "MergedWithNext"
    CONTIGUOUS = "Contiguous"


@dataclass(frozen=True)
class Split:
    pattern: Pattern
    behavior: Behavior = Behavior.ISOLATED
    invert: bool = False  # the behavior applies to what lies between the matches
    bytewise: bool = False  # the pattern sees each byte as its character of the byte-level alphabet


@dataclass(frozen=True)
class PrefixSpace:
    """Puts a space before each piece that does not begin with one."""


@dataclass(frozen=True)
class Nfc:
    """Normalization form C, by Unicode 9."""


Normalizer = Nfc
PreTokenizer = Split | PrefixSpace


@dataclass(frozen=True)
class AddedToken:
    text: str
    id: int
    special: bool = True
    normalized: bool = False  # sought after the normalizer, not before it
    single_word: bool = False
    lstrip: bool = False
    rstrip: bool = False


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Entry `i` has `ids[i]` and the bytes `data[starts[i]:starts[i + 1]]`.

    A `literal` entry is written outside the byte-level alphabet. The model never makes it, and its
    bytes are the UTF-8 of how it is written.
    """

    data: bytes
    starts: U32
    ids: U32
    literal: NDArray[np.bool_]

    @staticmethod
    def of(
        data: bytes, sizes: Sequence[int], ids: Sequence[int], literal: Sequence[int] = ()
    ) -> Vocabulary:
        """From each entry's size and id, and the indices of the literal entries."""
        if len(ids) > MAX_ENTRIES:
            raise LimitError(f"the vocabulary has more entries than the limit of {MAX_ENTRIES:,}")
        check_id(min(ids, default=0))
        check_id(max(ids, default=0))
        starts = np.zeros(len(ids) + 1, np.uint32)
        np.cumsum(np.array(sizes, np.uint32), out=starts[1:])
        is_literal = np.zeros(len(ids), bool)
        is_literal[list(literal)] = True
        vocabulary = Vocabulary(data, starts, np.array(ids, np.uint32), is_literal)
        ordered = np.sort(vocabulary.ids)
        if len(shared := ordered[1:][ordered[1:] == ordered[:-1]]):
            raise FormatError(f"two tokens have the id {shared[0]}")
        return vocabulary

    @property
    def array(self) -> NDArray[np.uint8]:
        return np.frombuffer(self.data, np.uint8)

    @property
    def sizes(self) -> U32:
        return np.diff(self.starts)

    def __getitem__(self, entry: int | np.integer) -> bytes:
        return self.data[self.starts[entry] : self.starts[entry + 1]]

    def __iter__(self) -> Iterator[bytes]:
        return (self.data[start:stop] for start, stop in pairwise(self.starts.tolist()))


def check_id(token_id: int) -> int:
    if token_id < 0:
        raise FormatError(f"the id {token_id} is negative")
    if token_id > MAX_ID:
        raise LimitError(f"the id {token_id} is above the limit of {MAX_ID:,}")
    return token_id


@dataclass(frozen=True, eq=False)
class Merges:
    """Best first, as indices of vocabulary entries. Of a repeated merge, the last counts."""

    lefts: U32
    rights: U32
    results: U32


class MissingByte(IntEnum):
    """What becomes of a byte that has no entry. The numbers are those of bpe/bpe.h."""

    DROPPED = 1
    UNKNOWN = 2
    FUSED_UNKNOWN = 3
    ERROR = 4


@dataclass(frozen=True, eq=False)
class Bpe:
    """Byte-level byte-pair encoding."""

    vocabulary: Vocabulary
    merges: Merges | None  # None: any two parts join if they spell an entry, the lowest id first
    whole_words: bool  # a pre-token that is an entry is that entry, whatever the merges say
    missing_byte: MissingByte
    unknown_id: int = 0


@dataclass(frozen=True, eq=False)
class Spec:
    reference: str  # the library whose ids these are
    model: Bpe
    pre_tokenizers: tuple[PreTokenizer, ...]
    normalizers: tuple[Normalizer, ...] = ()
    added_tokens: tuple[AddedToken, ...] = ()
    parses_special_tokens: bool = True  # by default
    prefix: tuple[int, ...] = ()  # the ids that add_special_tokens puts around a text
    suffix: tuple[int, ...] = ()
    has_decoder: bool = True  # without one, decoding joins the tokens as written with spaces
    bos_id: int | None = None
    eos_id: int | None = None
    pad_id: int | None = None

    @property
    def vocab_size(self) -> int:
        highest = int(self.model.vocabulary.ids.max()) if len(self.model.vocabulary.ids) else -1
        return 1 + max([highest, *(token.id for token in self.added_tokens)])
