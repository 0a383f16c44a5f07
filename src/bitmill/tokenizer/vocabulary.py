"""A model's entries, as flat arrays."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from bitmill import _native
from bitmill.errors import FormatError, LimitError
from bitmill.image.spec_codec import check_array
from bitmill.tokenizer import alphabet

MAX_MERGES = 2**22 - 1
MAX_ID = 2**24 - 1
MAX_ENTRIES = 2_000_000

U8 = NDArray[np.uint8]
U32 = NDArray[np.uint32]


class Vocabulary(Struct, frozen=True, eq=False):
    """Entry `i` has `ids[i]` and the bytes `data[starts[i]:starts[i + 1]]`.

    A `literal` entry is written as the text of its bytes, and any other in the byte-level alphabet.
    A model that works on characters has only literal entries, and one on bytes never makes any.
    Where no ids are given, an entry's id is its index.
    """

    data: U8
    starts: U32
    ids: U32
    literal: NDArray[np.bool_]

    def __post_init__(self) -> None:
        check_array(self.data, np.uint8)
        check_array(self.ids, np.uint32, below=MAX_ID + 1)
        check_array(self.literal, np.bool_, len(self))
        check_array(self.starts, np.uint32, len(self) + 1, below=len(self.data) + 1)
        if (self.starts[1:] < self.starts[:-1]).any():
            raise FormatError("the vocabulary's entries are out of order")

    @staticmethod
    def of_bytes(entries: Sequence[bytes], ids: Sequence[int] | None = None) -> Vocabulary:
        return _assemble(*_pack(b"".join(entries), entries), ids, False)

    @staticmethod
    def of_texts(tokens: Sequence[str], ids: Sequence[int] | None = None) -> Vocabulary:
        return _assemble(*_native.pack_texts(list(tokens)), ids, True)

    @staticmethod
    def of_spellings(tokens: Sequence[str], ids: Sequence[int] | None = None) -> Vocabulary:
        """Build from tokens in the byte-level alphabet. Any other token becomes a literal entry."""
        if (data := alphabet.read("".join(tokens))) is not None:
            return _assemble(*_pack(data, tokens), ids, False)
        foreign = re.compile(f"[^{re.escape(alphabet.CHARACTERS)}]").search
        literal = [found is not None for found in map(foreign, tokens)]
        pairs = zip(tokens, literal, strict=True)
        spelled = [alphabet.spell(token.encode()) if own else token for token, own in pairs]
        return _assemble(*_pack(alphabet.read("".join(spelled)) or b"", spelled), ids, literal)

    @property
    def sizes(self) -> U32:
        return np.diff(self.starts)

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, entry: int | np.integer) -> bytes:
        return self.data[self.starts[entry] : self.starts[entry + 1]].tobytes()

    def __iter__(self) -> Iterator[bytes]:
        data = self.data.tobytes()
        return (data[start:stop] for start, stop in pairwise(self.starts.tolist()))

    def token(self, entry: int | np.integer) -> str:
        """Return an entry as tokenizer.json would write it."""
        return _written(self[entry], self.literal[entry])

    def tokens(self) -> list[str]:
        if self.literal.all():
            return _native.unpack_texts(self.data, self.starts)
        return list(map(_written, self, self.literal.tolist()))

    def find(self, token: str) -> int | None:
        """Return the index of the last entry that is written as `token`, or None."""
        for data in (token.encode(errors="replace"), alphabet.read(token)):
            entries = np.flatnonzero(self.sizes == len(data or b""))
            for at, byte in enumerate(data or b""):
                entries = entries[self.data[self.starts[entries] + at] == byte]
            for entry in entries[::-1].tolist():
                if self.token(entry) == token:
                    return int(entry)
        return None

    def id_of(self, token: str) -> int | None:
        entry = self.find(token)
        return None if entry is None else int(self.ids[entry])


def _written(data: bytes, literal: bool) -> str:
    return data.decode(errors="replace") if literal else alphabet.spell(data)


def _pack(data: bytes, entries: Sequence[bytes | str]) -> tuple[U8, U32]:
    starts = np.zeros(len(entries) + 1, np.uint32)
    np.cumsum(np.fromiter(map(len, entries), np.uint32, len(entries)), out=starts[1:])
    return np.frombuffer(data, np.uint8), starts


def _assemble(
    data: U8, starts: U32, ids: Sequence[int] | None, literal: bool | list[bool]
) -> Vocabulary:
    check_count(len(starts) - 1)
    if ids is None:
        numbers = np.arange(len(starts) - 1, dtype=np.uint32)
    else:
        check_id(min(ids, default=0))
        check_id(max(ids, default=0))
        numbers = np.array(ids, np.uint32)
    ordered = np.sort(numbers)
    if len(shared := ordered[1:][ordered[1:] == ordered[:-1]]):
        raise FormatError(f"two tokens have the id {shared[0]}")
    return Vocabulary(data, starts, numbers, np.full(len(numbers), literal, bool))


def check_count(entries: int) -> None:
    if entries > MAX_ENTRIES:
        raise LimitError(f"the vocabulary has more entries than the limit of {MAX_ENTRIES:,}")


def check_id(token_id: int) -> int:
    if token_id < 0:
        raise FormatError(f"the id {token_id} is negative")
    if token_id > MAX_ID:
        raise LimitError(f"the id {token_id} is above the limit of {MAX_ID:,}")
    return token_id
