"""Turns texts or pairs into a model's rows: truncates them, applies the template, and pads."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitmill.errors import InputError
from bitmill.tokenizer.alignment import I64, Aligned, trimmed
from bitmill.tokenizer.inputs.truncation import Truncation
from bitmill.tokenizer.template import TemplateSlot


class Side(NamedTuple):
    """The first or the second text of each sample. Only `ids` and `ends` are always filled in."""

    aligned: Aligned
    spaces: I64 | None = None  # if offsets are trimmed


class Rows:
    """Unpadded rows. Each array except `samples` and `lengths` holds all rows end to end."""

    def __init__(
        self,
        sides: Sequence[Side],
        slots: Sequence[TemplateSlot],
        truncation: Truncation | None,
        trims: Sequence[bool] = (),
    ) -> None:
        self._sides, self._slots, self._trims = sides, slots, trims
        self.samples, firsts, counts = _stretches([side.aligned.ends for side in sides], truncation)

        # Every token is taken from one array: the template's, and then those of each side.
        bases = np.cumsum([sum(len(p.ids) for p in slots), *(len(s.aligned.ids) for s in sides)])
        self._firsts, self._sizes = np.empty((2, len(self.samples), len(slots)), np.int64)
        taken = 0
        for at, slot in enumerate(slots):
            if slot.text is None:
                self._firsts[:, at], self._sizes[:, at] = taken, len(slot.ids)
            else:
                self._firsts[:, at] = bases[slot.text] + firsts[:, slot.text]
                self._sizes[:, at] = counts[:, slot.text]
            taken += len(slot.ids)
        self._template = np.array([number for slot in slots for number in slot.ids], np.uint32)
        self.lengths: I64 = self._sizes.sum(axis=1)

    @cached_property
    def ids(self) -> NDArray[np.uint32]:
        return self._gathered(self._template, [side.aligned.ids for side in self._sides])

    @cached_property
    def word_ids(self) -> I64:
        none = np.full(len(self._template), -1)
        return self._gathered(none, [side.aligned.words for side in self._sides])

    @cached_property
    def offsets(self) -> I64:
        zeros = np.zeros((len(self._template), 2), np.int64)
        offsets = self._gathered(zeros, [side.aligned.offsets for side in self._sides])
        if not self._trims:
            return offsets
        spaces = self._gathered(zeros, [s.spaces for s in self._sides if s.spaces is not None])
        is_first = np.zeros(len(offsets) + 1, bool)
        is_first[self._sizes.cumsum() - self._sizes.ravel()] = True
        return trimmed(offsets, spaces, is_first[:-1], self._trims)

    @property
    def type_ids(self) -> I64:
        return self._by_token([slot.type_id for slot in self._slots])

    @property
    def sequence_ids(self) -> I64:
        return self._by_token([-1 if slot.text is None else slot.text for slot in self._slots])

    def _by_token(self, by_slot: list[int]) -> I64:
        return np.tile(np.array(by_slot, np.int64), len(self.samples)).repeat(self._sizes.ravel())

    def _gathered(self, template: NDArray[Any], sides: list[NDArray[Any]]) -> NDArray[Any]:
        is_uncut = len(self.samples) == len(self._sides[0].aligned.ends)
        if len(self._slots) == 1 and is_uncut and self.lengths.sum() == len(sides[0]):
            return sides[0]
        return np.concatenate([template, *sides]).take(self._sources, axis=0)

    @cached_property
    def _sources(self) -> I64:
        sizes = self._sizes.ravel()
        shifts = self._firsts.ravel() - sizes.cumsum() + sizes
        sources: I64 = shifts.repeat(sizes) + np.arange(sizes.sum())
        return sources


class Padding(NamedTuple):
    width: int = 0  # a longer row stays as it is
    is_left: bool = False
    id: int = 0
    type_id: int = 0


class PaddedRows:
    """Row `i` of a column is `column[starts[i]:starts[i + 1]]`."""

    def __init__(self, rows: Rows, padding: Padding) -> None:
        self._rows, self._padding = rows, padding
        self.lengths: I64 = np.maximum(rows.lengths, padding.width)
        self.starts: I64 = np.append(0, self.lengths.cumsum())

    def column(self, name: str) -> NDArray[Any]:
        """Return the column that has this name in transformers, with -1 in place of None."""
        rows = self._rows
        match name:
            case "input_ids":
                return self._padded(rows.ids, self._padding.id)
            case "token_type_ids":
                return self._padded(rows.type_ids, self._padding.type_id)
            case "attention_mask":
                return self._is_token
            case "special_tokens_mask":
                return self._padded(rows.sequence_ids < 0, True)
            case "offset_mapping":
                return self._padded(rows.offsets, 0)
            case "word_ids":
                return self._padded(rows.word_ids, -1)
            case "sequence_ids":
                return self._padded(rows.sequence_ids, -1)
        raise KeyError(name)

    def matrix(self, name: str) -> I64:
        """Return a column as a matrix. All rows must have the same length."""
        column, width = self.column(name), self.lengths.max(initial=self._padding.width)
        return column.astype(np.int64).reshape(len(self.lengths), width, *column.shape[1:])

    @cached_property
    def _is_token(self) -> NDArray[np.bool_]:
        step = -1 if self._padding.is_left else 1
        runs = np.stack([self._rows.lengths, self.lengths - self._rows.lengths][::step], axis=1)
        return np.tile([True, False][::step], len(runs)).repeat(runs.ravel())

    def _padded(self, values: NDArray[Any], filler: int) -> NDArray[Any]:
        if len(values) == self.starts[-1]:
            return values
        column = np.full((self.starts[-1], *values.shape[1:]), filler, values.dtype)
        column[self._is_token] = values
        return column


def _stretches(ends: list[I64], truncation: Truncation | None) -> tuple[I64, I64, I64]:
    """Return each row's sample, and the first token and the token count of each of its texts."""
    lengths = np.stack([np.diff(each, prepend=0) for each in ends], axis=1)
    firsts = np.stack(ends, axis=1) - lengths
    if truncation is None:
        return np.arange(len(lengths)), firsts, lengths

    too_long = np.flatnonzero(lengths.sum(axis=1) > truncation.room)
    row_counts, cut = np.ones(len(lengths), np.int64), []
    for sample, own in zip(too_long.tolist(), lengths[too_long].tolist(), strict=True):
        try:
            rows = [[(kept.start, len(kept)) for kept in row] for row in truncation.rows(own)]
        except InputError as error:
            raise InputError(f"text {sample}: {error}") from None
        row_counts[sample] = len(rows)
        cut += rows
    samples = np.arange(len(lengths)).repeat(row_counts)
    firsts, counts = firsts[samples], lengths[samples]
    if cut:
        is_cut, spans = counts.sum(axis=1) > truncation.room, np.array(cut)
        firsts[is_cut] += spans[..., 0]
        counts[is_cut] = spans[..., 1]
    return samples, firsts, counts
