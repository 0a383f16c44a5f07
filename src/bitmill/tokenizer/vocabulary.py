"""A model's entries, as flat arrays."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from bitmill.errors import FormatError, LimitError
from bitmill.tokenizer import alphabet

MAX_ID = 2**24 - 1
MAX_ENTRIES = 2_000_000

U8 = NDArray[np.uint8]
U32 = NDArray[np.uint32]


class Vocabulary(Struct, frozen=True, eq=False):
    """Entry `i` has `ids[i]` and the bytes `data[starts[i]:starts[i + 1]]`.

    A `literal` entry is written as the text of its bytes, and any other in the byte-level alphabet.
    A model that works on characters has only literal entries, and one on bytes never makes any.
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
    def of_bytes(entries: Sequence[bytes], ids: Sequence[int]) -> Vocabulary:
        return _assemble(b"".join(entries), entries, ids, False)

    @staticmethod
    def of_texts(tokens: Sequence[str], ids: Sequence[int]) -> Vocabulary:
        entries = list(map(str.encode, tokens))
        return _assemble(b"".join(entries), entries, ids, True)

    @staticmethod
    def of_spellings(tokens: Sequence[str], ids: Sequence[int]) -> Vocabulary:
        """From tokens that are written in the byte-level alphabet, if they can be."""
        if (data := alphabet.read("".join(tokens))) is not None:
            return _assemble(data, tokens, ids, False)
        read = list(map(alphabet.read, tokens))
        entries = [e or token.encode() for e, token in zip(read, tokens, strict=True)]
        return _assemble(b"".join(entries), entries, ids, [entry is None for entry in read])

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
        """How an entry is written."""
        return _written(self[entry], self.literal[entry])

    def tokens(self) -> list[str]:
        return list(map(_written, self, self.literal.tolist()))

    def find(self, token: str) -> int | None:
        """The last entry that is written so."""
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


def _assemble(
    data: bytes, entries: Sequence[bytes | str], ids: Sequence[int], literal: bool | list[bool]
) -> Vocabulary:
    check_count(len(ids))
    check_id(min(ids, default=0))
    check_id(max(ids, default=0))
    starts = np.zeros(len(ids) + 1, np.uint32)
    np.cumsum(np.fromiter(map(len, entries), np.uint32, len(ids)), out=starts[1:])
    numbers = np.array(ids, np.uint32)
    ordered = np.sort(numbers)
    if len(shared := ordered[1:][ordered[1:] == ordered[:-1]]):
        raise FormatError(f"two tokens have the id {shared[0]}")
    return Vocabulary(
        np.frombuffer(data, np.uint8), starts, numbers, np.full(len(ids), literal, bool)
    )


def check_count(entries: int) -> None:
    if entries > MAX_ENTRIES:
        raise LimitError(f"the vocabulary has more entries than the limit of {MAX_ENTRIES:,}")


def check_id(token_id: int) -> int:
    if token_id < 0:
        raise FormatError(f"the id {token_id} is negative")
    if token_id > MAX_ID:
        raise LimitError(f"the id {token_id} is above the limit of {MAX_ID:,}")
    return token_id


def check_array(
    array: NDArray[Any], dtype: type, size: int | None = None, below: int | None = None
) -> None:
    """For the arrays of a saved Spec, which native code will index by."""
    fits = array.dtype == dtype and size in (None, len(array))
    if not fits or (below is not None and len(array) and array.max() >= below):
        raise FormatError("the model's arrays do not fit together")
