"""Converts the cells of a CSV to numbers and labels."""

import enum
import math
import re
import unicodedata
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitmill.errors import InputError, option
from bitmill.forest.columns import Column
from bitmill.forest.table_files.blocks import Tally
from bitmill.forest.table_files.csv_rows import Rows

_MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n"}
_WORDS = {"true": 1.0, "false": 0.0, **dict.fromkeys(_MISSING, math.nan)}

_NUMBER = re.compile(r"[+-]?((\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|inf|infinity)", re.I | re.A)
_WHOLE = re.compile(r"[+-]?[0-9]{1,30}")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_LEAST_INEXACT = 2**53  # from here on, a float cannot hold every integer


class Kind(enum.IntEnum):
    """What a cell of a numeric column is. Each is a bit, as in native/python/csv.cpp."""

    NO_SEPARATOR = 1  # this includes missing values
    POINT = 2
    COMMA = 4
    OTHER = 8


_SIGNS = {Kind.POINT: ".", Kind.COMMA: ","}


class Listed(NamedTuple):
    """A column as a list of its distinct cells' values, and each row's index into that."""

    values: list[Any]
    places: NDArray[np.int64]

    def column(self) -> Column:
        values = np.array(self.values, object)
        return Column(values.take(self.places), listed=(values, self.places))

    def tally(self) -> Tally:
        return self.values, np.bincount(self.places).tolist()


class Cells(NamedTuple):
    """One column of a block."""

    name: str
    rows: Rows
    column: int

    def texts(self, rows: NDArray[np.int64] | None = None) -> Listed:
        return Listed(*self.rows.cells.texts(self.column, rows))

    def error(self, text: str, cause: str) -> InputError:
        texts, places = self.texts()
        row = np.argmax(places == [cell.strip() for cell in texts].index(text))
        line = self.rows.line(int(row))
        return InputError(f"line {line}, column {self.name!r}: {text!r:.40} " + cause)


class Numbers(NamedTuple):
    """A column read as numbers, with either decimal separator. Any other text is NaN."""

    cells: Cells
    values: NDArray[np.float64]
    kinds: NDArray[np.uint8]
    all_kinds: int

    @staticmethod
    def of(cells: Cells) -> "Numbers":
        values, kinds, all_kinds = cells.rows.cells.numbers(cells.column)
        if all_kinds & Kind.OTHER:
            rows = np.flatnonzero(kinds == int(Kind.OTHER))
            texts, places = cells.texts(rows)
            values[rows], kinds[rows] = np.array(list(map(_unusual_number, texts)))[places].T
            all_kinds = int(np.bitwise_or.reduce(kinds))
        return Numbers(cells, values, kinds, all_kinds)

    def texts_of(self, kind: Kind) -> Iterator[str]:
        if self.all_kinds & kind:
            yield from map(str.strip, self.cells.texts(np.flatnonzero(self.kinds == kind)).values)

    def as_ids(self) -> Listed | NDArray[np.float64]:
        """Keep integers exact, since one may be too large for a float."""
        if self.all_kinds != Kind.NO_SEPARATOR and not (abs(self.values) >= _LEAST_INEXACT).any():
            return self.values
        texts, places = self.cells.texts()
        numbers = np.empty(len(texts))
        numbers[places] = self.values
        pairs = zip(map(str.strip, texts), numbers.tolist(), strict=True)
        return Listed([int(text) if _WHOLE.fullmatch(text) else n for text, n in pairs], places)


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


def _unusual_number(cell: str) -> tuple[float, Kind]:
    if is_number(text := cell.strip()):
        kind = Kind.POINT if "." in text else Kind.COMMA if "," in text else Kind.NO_SEPARATOR
        return float(text.replace(",", ".")), kind
    if text.lower() in _WORDS:
        return _WORDS[text.lower()], Kind.NO_SEPARATOR
    return math.nan, Kind.OTHER


class DecimalSeparator:
    """The one decimal separator of a file. The first block that has any decides it."""

    def __init__(self, given: str | None, delimiter: str) -> None:
        self._kind = Kind[given.upper()] if given else None
        self._points_may_group = delimiter == ";"

    def check(self, columns: list[Numbers]) -> None:
        self._kind = self._kind or self._detect(columns)
        for numbers in columns if self._kind else ():
            assert self._kind
            other = Kind.POINT if self._kind == Kind.COMMA else Kind.COMMA
            for text in numbers.texts_of(other):
                raise numbers.cells.error(
                    text,
                    f"has {_SIGNS[other]!r}, and the file's decimal separator is "
                    f"{_SIGNS[self._kind]!r}",
                )

    def _detect(self, columns: list[Numbers]) -> Kind | None:
        for kind in (Kind.COMMA, Kind.POINT):
            if not (having := [numbers for numbers in columns if numbers.all_kinds & kind]):
                continue
            may_group = kind == Kind.COMMA or self._points_may_group
            texts = (text for numbers in having for text in numbers.texts_of(kind))
            if not (may_group and all(map(_THOUSANDS.fullmatch, texts))):
                return kind
            name = kind.name.lower()
            raise having[0].cells.error(
                next(having[0].texts_of(kind)),
                f"may have a decimal {name} or a thousands separator; give "
                + option("decimal", name)
                + ", or remove the separator",
            )
        return None


class LabelReader:
    """Reads a column of labels. A known label is never read as missing, even if it is "NA"."""

    def __init__(self, known: Collection[object]) -> None:
        self._exact = set(known)
        self._loose = {_loosely(label): label for label in known if isinstance(label, str)}
        self._takes_numbers = any(map(is_number, self._loose))

    def read(self, cells: Cells) -> Listed:
        texts, places = cells.texts()
        labels = [text if text in self._exact else self._nearest(text) for text in texts]
        if not self._takes_numbers and (given := [each for each in labels if each is not None]):
            if self._exact.isdisjoint(given) and all(map(is_number, given)):
                cause = "is a number, and the model's labels are words; write those"
                raise cells.error(given[0], cause)
            self._takes_numbers = True  # among words, a number is only an unseen label
        return Listed(labels, places)

    def _nearest(self, text: str) -> str | None:
        text = text.strip()
        return self._loose.get(_loosely(text), None if text.lower() in _MISSING else text)


def _loosely(label: str) -> str:
    return unicodedata.normalize("NFC", label.strip())
