"""`Tokenizer.count_batch`: encodes a group of texts at a time, and keeps only their lengths."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import numpy as np

from bitmill.errors import InputError
from bitmill.tokenizer import columns
from bitmill.tokenizer.alignment import I64
from bitmill.tokenizer.arrow import Column
from bitmill.tokenizer.batch import Batch
from bitmill.tokenizer.core import Core

T = TypeVar("T")


def count_batch(
    core: Core,
    texts: Iterable[str | bytes],
    add_special: bool,
    parse: bool | None,
    threads: int,
    nulls: columns.Nulls,
) -> I64:
    options = add_special, parse, threads
    if (found := columns.text_columns(texts, nulls)) is not None:
        groups = _groups(_runs(found), _size_of_column)
        return _lengths(core.encoder.encode_columns, groups, options)
    checked = columns.checked_texts(columns.objects_of(texts), nulls)
    return _lengths(core.encoder.encode_batch, _groups(checked, len), options)


def _lengths(encode: Callable[..., Any], groups: Iterable[object], options: tuple[Any, ...]) -> I64:
    counts, done = [], 0
    for group in groups:
        try:
            counts.append(Batch(*encode(group, *options)).lengths)
        except InputError as error:
            raise _renumbered(error, done) from None
        done += len(counts[-1])
    return np.concatenate(counts)


def _runs(found: Iterable[Column]) -> Iterator[Column]:
    for offsets, data in found:
        for begin, end in columns.runs(offsets):
            yield offsets[begin : end + 1], data


def _size_of_column(column: Column) -> int:
    offsets, _ = column
    return int(offsets[-1] - offsets[0]) + columns.COST_OF_TEXT * (len(offsets) - 1)


def _groups(items: Iterable[T], size_of: Callable[[T], int]) -> Iterator[tuple[T, ...]]:
    """Gather enough to occupy all threads. The last group may be empty."""
    held: list[T] = []
    room, cost = columns.RUN_SIZE, columns.COST_OF_TEXT
    for item in items:
        held.append(item)
        room -= size_of(item) + cost
        if room <= 0:
            yield tuple(held)
            held, room = [], columns.RUN_SIZE
    yield tuple(held)


def _renumbered(error: InputError, first: int) -> InputError:
    """The encoder names a text by its place in the group, unless it is the only one there."""
    named = re.match(r"text (\d+): ", str(error))
    row, cause = (int(named[1]), str(error)[named.end() :]) if named else (0, error)
    return InputError(f"text {first + row}: {cause}")
