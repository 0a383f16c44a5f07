"""A file's content as an iterator of chunks of bytes."""

from collections.abc import Iterable, Iterator
from itertools import chain

Chunks = Iterator[bytes]


def peek(chunks: Chunks) -> tuple[bytes, Chunks]:
    """Return the first chunk, and an iterator that still yields all of them."""
    head = next(chunks, b"")
    return head, chain([head], chunks)


def gathered(parts: Iterable[bytes], least: int) -> Chunks:
    """Join small parts, so that every chunk but the last has at least `least` bytes."""
    held: list[bytes] = []
    size = 0
    for part in parts:
        held.append(part)
        if (size := size + len(part)) >= least:
            yield b"".join(held)
            held, size = [], 0
    if size:
        yield b"".join(held)
