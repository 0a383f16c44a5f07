"""What the compiler hands to a Tokenizer, and how the two are saved."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Any

from msgspec import Struct
from numpy.typing import NDArray

from bitmill import _native
from bitmill.tokenizer.spec import Spec, Split

# Raise it whenever a table changes its layout or meaning. Older images are then compiled again from
# their Spec.
TABLES_VERSION = 1

_PARTS = {"model": "model", "fold": "model", "cuts": "model", "decoder": "decoder"}


class Decoding(StrEnum):
    BYTES = "bytes"  # the table's bytes are the text
    TABLE = "table"  # they are but for the first few tokens, and unless they are not UTF-8
    TOKENS = "tokens"  # the decoders must run on all tokens


class Compiled(Struct, frozen=True, eq=False):
    """The tables, and what Python needs beside them. They serve every instruction set."""

    tables: dict[str, NDArray[Any]]
    matchers: tuple[Split, ...]  # the patterns that Python must run
    decoding: Decoding
    normalized_tokens: dict[int, str]  # the added tokens that the normalizer changes, by id
    # For people to read.
    family: str
    vector_steps: tuple[str, ...]
    portable_steps: tuple[str, ...]

    @property
    def nbytes(self) -> int:
        return sum(table.nbytes for table in self.tables.values())

    def bytes_by_part(self) -> dict[str, int]:
        sizes = dict.fromkeys(["splitter", "model", "decoder"], 0)
        for name, table in self.tables.items():
            sizes[_PARTS.get(name.partition(".")[0], "splitter")] += table.nbytes
        return sizes


def make_splitter(
    tables: dict[str, NDArray[Any]], splits: Sequence[Split], instruction_set: str, window_size: int
) -> _native.Splitter:
    matchers = []
    for split in splits:
        from bitmill.tokenizer.patterns.backtracking import BacktrackingMatcher

        matchers.append(BacktrackingMatcher(split.pattern, bytewise=split.bytewise))
    return _native.Splitter(tables, instruction_set, matchers, window_size)


def image_sections(spec: Spec, compiled: Compiled) -> dict[str, object]:
    return {
        "kind": "tokenizer",
        "spec": spec,
        "tables_version": TABLES_VERSION,
        "compiled": compiled,
    }
