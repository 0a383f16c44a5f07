"""The nested blocks of a text, which chunks keep whole where they can."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from operator import attrgetter

_START = attrgetter("start")


@dataclass(slots=True, eq=False)
class Block:
    """Whole lines of a text, without the last one's line break."""

    start: int  # any headings directly above the block are a part of it
    body: int  # where it begins without those
    end: int
    parts: list["Block"] = field(default_factory=list)
    is_prose: bool = False  # false for code and tables, which are read by the line
    headings: tuple[str, ...] = ()


def blocks_at(blocks: Sequence[Block], place: int) -> Iterator[Block]:
    """Yield the last block that starts by `place`, then the last such part of it, and so on."""
    while index := bisect_right(blocks, place, key=_START):
        yield blocks[index - 1]
        blocks = blocks[index - 1].parts
