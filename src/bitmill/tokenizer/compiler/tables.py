"""The small table layouts that several kernels share."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bitmill.image.tables import Tables, indices
from bitmill.tokenizer.unicode.charset import CODE_POINTS, CharSet, Partition

_SLACK = 192  # as in core/types.h


def code_table(partition: Partition) -> Tables:
    """The class of each code point."""
    return dense_code_table(_by_code(partition, partition.classes))


def flag_table(flags: Mapping[int, CharSet]) -> Tables:
    return dense_code_table(flags_by_code(flags))


def flags_by_code(flags: Mapping[int, CharSet]) -> NDArray[np.uint8]:
    """For each code point, the flags of the sets that hold it."""
    partition = Partition.by(flags.values())
    return _by_code(partition, sum(flag * s.holds(partition.starts) for flag, s in flags.items()))


def _by_code(partition: Partition, by_range: ArrayLike) -> NDArray[np.uint8]:
    sizes = np.diff(partition.starts, append=CODE_POINTS)
    return np.repeat(np.asarray(by_range).astype(np.uint8), sizes)


def dense_code_table(values: NDArray[np.uint8]) -> Tables:
    """Compress a byte for each code point into the table that text/code_table.h reads."""
    rows = values.reshape(-1, 64)
    # Most rows repeat the one before, and only the others are worth a look.
    words = rows.view(np.uint64)
    changes = np.concatenate([[True], (words[1:] != words[:-1]).any(axis=1)])
    changes[:3] = True
    distinct: dict[tuple[int, bytes], int] = {}
    numbers = [
        distinct.setdefault((min(index, 2), row.tobytes()), len(distinct))  # ASCII stays flat
        for index, row in enumerate(rows[changes])
    ]
    return {
        "rows": np.array(numbers, np.uint16)[np.cumsum(changes) - 1],
        "values": np.frombuffer(b"".join(row for _, row in distinct), np.uint8),
    }


def char_finder(values: NDArray[np.uint8]) -> Tables:
    """Build the tables with which text/char_finder.h finds code points whose value is not 0."""
    rows = np.bitwise_or.reduce(values.view(np.uint64).reshape(-1, 8), axis=1)
    firsts = {
        chr(64 * row).encode(errors="surrogatepass")[0] for row in 2 + np.flatnonzero(rows[2:])
    }
    first_bytes = byte_set([*np.flatnonzero(values[:128]).tolist(), *firsts])
    return {"table": dense_code_table(values), "first_bytes": first_bytes}


def strings(texts: Sequence[str]) -> Tables:
    """Lay out a list of strings for text/strings.h."""
    encoded = [text.encode() for text in texts]
    data = np.frombuffer(b"".join(encoded) + bytes(_SLACK), np.uint8)
    return {"data": data, "starts": indices(np.cumsum([0, *map(len, encoded)]))}


def text_array(text: str) -> NDArray[np.uint8]:
    return np.frombuffer(text.encode(), np.uint8)


def bit_table(flags: NDArray[np.bool_]) -> NDArray[np.uint64]:
    return np.packbits(flags.ravel(), bitorder="little").view(np.uint64)


def byte_set(members: Iterable[int]) -> NDArray[np.uint8]:
    """Lay out a set of bytes for Block::in_set."""
    # A member's bits:  | 7: which half of the table | 6 to 4: which bit | 3 to 0: which byte |
    table = np.zeros(32, np.uint8)
    for byte in members:
        table[byte // 128 * 16 + byte % 16] |= 1 << byte // 16 % 8
    return table


def openings(texts: Iterable[bytes]) -> NDArray[np.uint8]:
    """Return the sets of the texts' first bytes and second bytes, for find_byte_pairs."""
    pairs = {text[:2] for text in texts}
    seconds = range(256) if min(map(len, pairs)) == 1 else {pair[1] for pair in pairs}
    return np.concatenate([byte_set({pair[0] for pair in pairs}), byte_set(seconds)])
