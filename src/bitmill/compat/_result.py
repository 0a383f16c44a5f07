"""bitmill's result for one call to a transformers tokenizer, in transformers' own formats."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitmill import _native
from bitmill.compat._snapshot import Request, Snapshot
from bitmill.tokenizer.inputs.options import Options
from bitmill.tokenizer.inputs.prepare import make_rows
from bitmill.tokenizer.inputs.rows import PaddedRows, Padding, Rows
from bitmill.tokenizer.template import TemplateSlot

# Attributes of `tokenizers.Encoding`, and their columns.
_COLUMNS = {
    "ids": "input_ids",
    "type_ids": "token_type_ids",
    "attention_mask": "attention_mask",
    "special_tokens_mask": "special_tokens_mask",
    "offsets": "offset_mapping",
    "word_ids": "word_ids",
    "sequence_ids": "sequence_ids",
}
# The columns whose values depend only on a token's slot in the template.
_BY_SLOT: dict[str, Callable[[TemplateSlot], int | None]] = {
    "token_type_ids": lambda slot: slot.type_id,
    "special_tokens_mask": lambda slot: int(slot.text is None),
    "sequence_ids": lambda slot: slot.text,
}


class _Outcome(ABC):
    """The rows of one call, as a `LazyEncoding` needs them."""

    lengths: list[int]

    def __init__(self, snapshot: Snapshot, request: Request) -> None:
        self._snapshot, self.request = snapshot, request
        self.sequences = 1 if request.pairs is None else 2

    @property
    def _slots(self) -> list[TemplateSlot]:
        return self._snapshot.core.compiled.slots(
            is_pair=self.request.pairs is not None, with_ids=self.request.add_special_tokens
        )

    def has(self, name: str) -> bool:
        """Whether a column equals that of tokenizers, which breaks its own rules in a few cases."""
        request = self.request
        if name == "token_type_ids" and request.overflows:
            # In overflowing rows, tokenizers uses the text's index and ignores the template.
            return all(slot.text in (None, slot.type_id) for slot in self._slots)
        # Without a post-processor, tokenizers omits sequence ids in padded or overflowing rows.
        has_ids = self._snapshot.has_processor or not (request.padding or request.overflows)
        return name != "sequence_ids" or has_ids

    @abstractmethod
    def row(self, name: str, number: int) -> list[Any]: ...

    def tokens(self, number: int) -> list[str | None] | None:
        """Return a row's tokens, or None if tokenizers may spell one unlike the vocabulary."""
        ids, padding = self.row("input_ids", number), self.request.padding
        inserted = {each for slot in self._slots for each in slot.ids}
        if padding:
            inserted.add(padding["pad_id"])
        if inserted.isdisjoint(ids) and self._snapshot.respelled_ids.isdisjoint(ids):
            return list(map(self._snapshot.core.lexicon.token_of, ids))
        return None

    @cached_property
    def encodings(self) -> list[Any]:
        return self._snapshot.encodings(self.request)


class ShortResult(_Outcome):
    """The rows of a few short texts, in lists, which cost less to set up than arrays."""

    def __init__(self, snapshot: Snapshot, request: Request) -> None:
        super().__init__(snapshot, request)
        encode, adds = snapshot.core.encoder.encode, request.add_special_tokens
        parses = not request.split_special_tokens
        self._ids = [
            encode(text, add_special_tokens=adds, parse_special_tokens=parses)
            for text in request.texts
        ]
        self.lengths = list(map(len, self._ids))

    @property
    def is_whole(self) -> bool:
        """Whether truncation leaves the rows as they are. If not, they are of no use."""
        truncation = self.request.truncation
        return truncation is None or max(self.lengths) <= truncation["max_length"]

    def has(self, name: str) -> bool:
        return name not in ("offset_mapping", "word_ids") and super().has(name)

    def lists(self, name: str) -> list[list[Any]]:
        return [self.row(name, number) for number in range(len(self._ids))]

    def row(self, name: str, number: int) -> list[Any]:
        ids = self._ids[number]
        if name == "input_ids":
            return ids.copy()
        if name == "attention_mask":
            return [1] * len(ids)
        slots = self._slots
        own = len(ids) - sum(len(slot.ids) for slot in slots)
        row: list[Any] = []
        for slot in slots:
            row += [_BY_SLOT[name](slot)] * (len(slot.ids) if slot.text is None else own)
        return row


class Result(_Outcome):
    """The rows of any call. Ids are computed at once, and offsets and word ids only on demand."""

    def __init__(self, snapshot: Snapshot, request: Request, *, with_offsets: bool) -> None:
        super().__init__(snapshot, request)
        rows = self._rows(with_offsets)
        self._padding = _padding(request.padding, int(rows.lengths.max()))
        self._padded = PaddedRows(rows, self._padding)
        self._aligned = self._padded if with_offsets else None
        self._columns: dict[str, NDArray[Any]] = {}
        self.samples, self.lengths = rows.samples, self._padded.lengths.tolist()

    def matrix(self, name: str) -> NDArray[np.int64]:
        return self._padded.matrix(name)

    def lists(self, name: str) -> list[list[Any]]:
        column, starts = self._padded.column(name), self._padded.starts
        if column.ndim == 1:
            return _native.to_lists(column.astype(np.uint32, copy=False), starts)
        return [_to_list(column[begin:end]) for begin, end in pairwise(starts.tolist())]

    def row(self, name: str, number: int) -> list[Any]:
        if name not in self._columns:
            if self._aligned is None and name in ("offset_mapping", "word_ids"):
                self._aligned = PaddedRows(self._rows(with_offsets=True), self._padding)
            self._columns[name] = (self._aligned or self._padded).column(name)
        begin, end = self._padded.starts[number : number + 2]
        return _to_list(self._columns[name][begin:end])

    def _rows(self, with_offsets: bool) -> Rows:
        request, truncation = self.request, self.request.truncation or {}
        options = Options(
            max_length=truncation.get("max_length"),
            truncation=truncation.get("strategy"),
            truncation_side=truncation.get("direction"),
            stride=truncation.get("stride", 0),
            is_split_into_words=request.is_split_into_words,
            return_overflowing_tokens=request.overflows,
            return_offsets_mapping=with_offsets,
            add_special_tokens=request.add_special_tokens,
            parse_special_tokens=not request.split_special_tokens,
        )
        return make_rows(self._snapshot.core, request.texts, request.pairs, options)


class LazyEncoding:
    """A proxy for a `tokenizers.Encoding`, which is built only for attributes bitmill lacks."""

    __slots__ = ("_number", "_real", "_result")

    def __init__(self, result: _Outcome, number: int) -> None:
        self._result, self._number = result, number
        self._real: Any = None

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if self._real is None:  # once it exists it is used, as `pad` and `truncate` change it
            if name in _COLUMNS and self._result.has(_COLUMNS[name]):
                return self._result.row(_COLUMNS[name], self._number)
            if name == "n_sequences" and self._result.has("sequence_ids"):
                return self._result.sequences
            if name == "tokens" and (tokens := self._result.tokens(self._number)) is not None:
                return tokens
        return getattr(self._made(), name)

    def __len__(self) -> int:
        return self._result.lengths[self._number] if self._real is None else len(self._real)

    def __repr__(self) -> str:
        return f"<LazyEncoding of {len(self):,} tokens>"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self._made()), (), self._made().__getstate__()

    def _made(self) -> Any:
        if self._real is None:
            self._real = self._result.encodings[self._number]
        return self._real


def _padding(settings: dict[str, Any] | None, longest: int) -> Padding:
    if settings is None:
        return Padding()
    width = longest if settings["length"] is None else settings["length"]
    width += -width % (settings["pad_to_multiple_of"] or 1)
    is_left = settings["direction"] == "left"
    return Padding(width, is_left, settings["pad_id"], settings["pad_type_id"])


def _to_list(row: NDArray[Any]) -> list[Any]:
    if row.ndim == 2:
        return list(zip(*row.T.tolist(), strict=True))
    values = row.astype(np.int64).tolist()
    for at in np.flatnonzero(row < 0).tolist():
        values[at] = None
    return list(values)
