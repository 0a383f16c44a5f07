"""`Tokenizer.count_batch`: encodes a group of texts at a time, and keeps only their lengths."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from bitmill import _native
from bitmill.errors import InputError
from bitmill.tokenizer import columns
from bitmill.tokenizer.alignment import I64
from bitmill.tokenizer.core import Core

RUN_SIZE = 2**24  # in bytes or characters; enough to occupy all threads
_COST_OF_TEXT = 32  # the overhead of each text, in the same unit


def count_batch(
    core: Core,
    texts: Iterable[str | bytes],
    add_special: bool,
    parse: bool | None,
    threads: int,
    nulls: columns.Nulls,
) -> I64:
    options = add_special, parse, threads
    if (column := columns.text_column(texts, nulls)) is not None:
        encode = core.encoder.encode_column
        return _lengths(encode(column, begin, end, *options) for begin, end in _runs(column))
    groups = _groups(columns.checked_texts(columns.objects_of(texts), nulls))
    return _lengths(core.encoder.encode_batch(group, *options) for group in groups)


def _lengths(batches: Iterator[tuple[Any, I64]]) -> I64:
    counts: list[I64] = []
    try:
        for _, starts in batches:
            counts.append(np.diff(starts))
    except InputError as error:
        raise _renumbered(error, sum(map(len, counts))) from None
    return np.concatenate(counts)


def _runs(column: _native.TextColumn) -> Iterator[tuple[int, int]]:
    """Divide a column into ranges of rows. An empty column has one, so that options are checked."""
    begin = 0
    while (end := column.end_of_run(begin, RUN_SIZE, _COST_OF_TEXT)) < len(column):
        yield begin, end
        begin = end
    yield begin, end


def _groups(texts: Iterable[str | bytes]) -> Iterator[tuple[str | bytes, ...]]:
    """Gather as much as a run of a column holds. The last group may be empty."""
    held: list[str | bytes] = []
    room = RUN_SIZE
    for text in texts:
        held.append(text)
        room -= len(text) + _COST_OF_TEXT
        if room <= 0:
            yield tuple(held)
            held, room = [], RUN_SIZE
    yield tuple(held)


def _renumbered(error: InputError, first: int) -> InputError:
    """The encoder names a text by its place in the group, unless it is the only one there."""
    named = re.match(r"text (\d+): ", str(error))
    row, cause = (int(named[1]), str(error)[named.end() :]) if named else (0, error)
    return InputError(f"text {first + row}: {cause}")
