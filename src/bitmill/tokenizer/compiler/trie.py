"""Lays out tries (trie/trie.h)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from bitmill import _native
from bitmill.image.tables import Image, Tables
from bitmill.tokenizer.vocabulary import U8, U32, Vocabulary

_LEAST_ROW_BYTES = 5
_MAX_ROWS = 2**31


def trie_of(keys: Sequence[bytes], values: ArrayLike | None = None) -> Tables:
    """Build a trie. Without `values`, each key's value is its index."""
    entries = Vocabulary.of_bytes(keys)
    return entry_trie(entries, entries.ids, entries.ids if values is None else values, Image())


def entry_trie(entries: Vocabulary, chosen: ArrayLike, values: ArrayLike, image: Image) -> Tables:
    """Build a trie of the `chosen` entries. Raise LimitError once it would not fit in `image`."""
    max_rows = min(image.room // _LEAST_ROW_BYTES, _MAX_ROWS)
    chosen, values = np.asarray(chosen, np.uint32), np.asarray(values, np.uint32)
    columns = _native.build_trie(entries.data, entries.starts, chosen, values, max_rows)
    image.check_room(0 if columns else image.room + 1)
    assert columns
    return trie_tables(*columns)


def trie_tables(labels: U8, bases: U32, values: U32) -> Tables:
    # A row:  | label: 1 byte | base: `width` bytes | value plus 1, or 0: `width` bytes |
    # A spare row at the end lets the kernel read a narrow field as a wide one.
    width = 2 if max(bases.max(), values.max()) < 2**16 else 4
    rows = np.zeros(
        len(labels) + 1, [("label", "u1"), ("base", f"<u{width}"), ("value", f"<u{width}")]
    )
    rows["label"][:-1], rows["base"][:-1], rows["value"][:-1] = labels, bases, values
    return {"width": width, "rows": rows.view(np.uint8)}
