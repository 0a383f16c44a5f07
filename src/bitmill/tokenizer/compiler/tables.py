"""The small table layouts that several kernels share."""

from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bitmill.image import Tables
from bitmill.tokenizer.unicode.charset import CODE_POINTS, CharSet, Partition


def code_table(partition: Partition, values: ArrayLike | None = None) -> Tables:
    """A byte for each code point (text/code_table.h): the value of its class, or the class."""
    by_range = partition.classes if values is None else np.asarray(values)[partition.classes]
    sizes = np.diff(partition.starts, append=CODE_POINTS)
    return dense_code_table(np.repeat(by_range.astype(np.uint8), sizes))


def flag_table(flags: Mapping[int, CharSet]) -> Tables:
    """For each code point, the flags of the sets that hold it."""
    partition = Partition.by(flags.values())
    examples = partition.examples()
    return code_table(partition, sum(flag * s.holds(examples) for flag, s in flags.items()))


def dense_code_table(values: NDArray[np.uint8]) -> Tables:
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


def bit_table(flags: NDArray[np.bool_]) -> NDArray[np.uint64]:
    return np.packbits(flags.ravel(), bitorder="little").view(np.uint64)


def openings(strings: Iterable[bytes]) -> NDArray[np.uint8]:
    """The strings' first bytes and second bytes, as find_byte_pairs takes them."""
    sets = np.zeros((2, 32), np.uint8)
    for opening in {string[:2] for string in strings}:
        for members, byte in zip(sets, opening, strict=False):
            members[byte // 128 * 16 + byte % 16] |= 1 << byte // 16 % 8
        if len(opening) == 1:
            sets[1] = 0xFF
    return sets
