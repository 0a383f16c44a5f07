"""Reads the columns of a CSV's blocks, each as the model needs it, and alike in every block."""

import warnings
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitmill.errors import InputError
from bitmill.forest.forest import Forest
from bitmill.forest.spec import Labels
from bitmill.forest.table_files.blocks import (
    Block,
    Tally,
    check_group,
    feature_columns,
    without_group,
)
from bitmill.forest.table_files.csv_cells import (
    Cells,
    DecimalSeparator,
    Kind,
    LabelReader,
    Listed,
    Numbers,
)
from bitmill.forest.table_files.csv_rows import Rows

_Values = Listed | NDArray[np.float64]


class _Column:
    """What the model says of a feature's column, and what the blocks so far have shown."""

    def __init__(self, model: Forest, feature: int) -> None:
        features = model._compiled.spec.features
        own = [each for each in features.labels if each.feature == feature and not each.garbled]
        unassigned = [e for e in features.labels if e.feature is None and feature in e.rivals]
        self._is_hashed = feature in features.hashed
        self._awaited = [] if own else list(filter(_has_words, unassigned))
        self._lists = own or [each for each in unassigned if not _has_words(each)]
        self._labels = self._reader() if any(map(_has_words, own)) else None
        self._has_numbers = False

    def read(self, cells: Cells) -> Listed | Numbers:
        if self._is_hashed:
            return _as_they_stand(cells)
        if self._awaited:
            self._adopt(set(cells.texts().values))
        if self._labels:
            return self._labels.read(cells)
        numbers = Numbers.of(cells)
        self._has_numbers = self._has_numbers or not np.isnan(numbers.values).all()
        for text in numbers.texts_of(Kind.OTHER):
            if self._has_numbers:
                raise cells.error(text, "is not a number; write plain digits, or leave it empty")
            self._labels = self._reader()  # a column without any number stays text
            return self._labels.read(cells)
        return numbers

    def finish(self, read: Listed | Numbers) -> _Values:
        if isinstance(read, Listed):
            return read
        return read.as_ids() if self._lists else read.values

    def _adopt(self, texts: set[str]) -> None:
        """Take the labels that the model assigns to no feature, once the column has one of them."""
        if found := [each for each in self._awaited if not texts.isdisjoint(each.values)]:
            self._awaited = [each for each in self._awaited if each not in found]
            self._lists += found
            self._labels = self._reader()

    def _reader(self) -> LabelReader:
        return LabelReader([label for each in self._lists for label in each.values])


def _as_they_stand(cells: Cells) -> Listed:
    texts = cells.texts()
    if list(map(str.strip, texts.values)) != texts.values:
        message = f"column {cells.name!r} has labels that begin or end with a space, which was kept"
        warnings.warn(message, stacklevel=1)
    return texts


def _has_words(labels: Labels) -> bool:
    return any(isinstance(label, str) for label in labels.values)


class ColumnReader:
    def __init__(
        self, header: list[str], model: Forest, group_by: str | None, decimal: DecimalSeparator
    ) -> None:
        self._places = {name: at for at, name in enumerate(header) if name}
        check_group(list(self._places), group_by)
        self._names = without_group(list(self._places), model, group_by)
        self._features = feature_columns(self._names, model)
        self._columns = {name: _Column(model, feature) for feature, name in self._features.items()}
        self._group_by, self._decimal = group_by, decimal
        self._kept_spaces = False
        self._is_first = True

    def block(self, rows: Rows) -> Block:
        read = {name: each.read(self._cells(name, rows)) for name, each in self._columns.items()}
        self._decimal.check([each for each in read.values() if isinstance(each, Numbers)])
        words = {name: each for name, each in read.items() if isinstance(each, Listed)}
        self._check_padding(rows, words)
        values = {name: self._columns[name].finish(each) for name, each in read.items()}
        frame: dict[str, Any] = dict.fromkeys(self._names, np.zeros(len(rows.cells)))  # if unused
        for name, each in values.items():
            frame[name] = each.column() if isinstance(each, Listed) else each
        keys = None if self._group_by is None else self._cells(self._group_by, rows).texts().places
        place = "" if self._is_first else f"counting rows from line {rows.line(0)}"
        self._is_first = False
        return Block(frame, self._features, words.keys(), partial(_tally, values), keys, place)

    def _cells(self, name: str, rows: Rows) -> Cells:
        return Cells(name, rows, self._places[name])

    def _check_padding(self, rows: Rows, words: dict[str, Listed]) -> None:
        """A late space before a quote shows that spaces are padding, which may come too late."""
        if rows.skips_spaces and self._kept_spaces:
            raise InputError(
                f"from line {rows.line(0)} on there is a space between a separator and a quote, "
                "but earlier spaces were read as part of a label; remove the padding"
            )
        if not (rows.skips_spaces or self._kept_spaces):
            labels = (label for each in words.values() for label in each.values if label)
            self._kept_spaces = any(label[0] == " " for label in labels)


def _tally(columns: dict[str, _Values], name: str) -> Tally:
    if isinstance(column := columns[name], Listed):
        return column.tally()
    values, counts = np.unique(column, return_counts=True)
    return values.tolist(), counts.tolist()
