"""The cells of a CSV as numbers and labels."""

import math
import re
import unicodedata
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitmill.errors import InputError

_MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n"}
_WORDS = {"true": 1.0, "false": 0.0, **dict.fromkeys(_MISSING, math.nan)}

_NUMBER = re.compile(r"[+-]?((\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|inf|infinity)", re.I | re.A)
_WHOLE = re.compile(r"[+-]?[0-9]{1,30}")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_MARKS = {"point": ".", "comma": ","}


class Cells(NamedTuple):
    name: str
    texts: list[str]
    lines: list[int]

    def as_text(self) -> NDArray[Any]:
        return np.array(self.texts, object)

    def error(self, text: str, cause: str) -> InputError:
        line = next(
            n for n, cell in zip(self.lines, self.texts, strict=True) if cell.strip() == text
        )
        return InputError(f"line {line}, column {self.name!r}: {text!r:.40} {cause}")


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


def read_labels(cells: Cells, known: Collection[object]) -> NDArray[Any]:
    """A known label stands as it is, even if that is "NA"."""

    loose = {_loosely(label): label for label in known if isinstance(label, str)}
    exact, labels = set(known), {}
    for text in dict.fromkeys(cells.texts):
        missing = text.strip().lower() in _MISSING
        labels[text] = (
            text if text in exact else loose.get(_loosely(text), None if missing else text.strip())
        )
    given = [label for label in labels.values() if label is not None]
    if (
        given
        and exact.isdisjoint(given)
        and all(map(is_number, given))
        and not any(map(is_number, loose))
    ):
        raise cells.error(given[0], "is a number, and the model's labels are words; write those")
    return np.array(list(map(labels.__getitem__, cells.texts)), object)


def _loosely(label: str) -> str:
    return unicodedata.normalize("NFC", label.strip())


def read_ids(cells: Cells, numbers: NDArray[Any]) -> NDArray[Any]:
    """Whole numbers exactly, as a label may be too long for a float."""
    pairs = zip(map(str.strip, cells.texts), numbers.tolist(), strict=True)
    return np.array([int(text) if _WHOLE.fullmatch(text) else n for text, n in pairs], object)


def read_numbers(
    columns: list[Cells], decimal: str | None, separator: str
) -> dict[str, NDArray[Any]]:
    """One decimal mark holds for all. A column without any number is left to the model, as text."""
    mark = _MARKS[decimal] if decimal else _mark_of(columns, separator)
    return {cells.name: _numbers(cells, mark) for cells in columns}


def _mark_of(columns: list[Cells], separator: str) -> str:
    """Where semicolons separate the cells, points often separate thousands."""
    for name, mark in (("comma", ","), ("point", "."))[: 2 if separator == ";" else 1]:
        doubtful = None
        for cells, text in _numbers_with(mark, columns):
            if not _THOUSANDS.fullmatch(text):
                return mark
            cause = f"may have a decimal {name} or a thousands separator; pass --decimal {name}"
            doubtful = doubtful or cells.error(text, f"{cause}, or remove it")
        if doubtful:
            raise doubtful
    return "."


def _numbers_with(mark: str, columns: list[Cells]) -> Iterator[tuple[Cells, str]]:
    for cells in columns:
        if mark in "".join(cells.texts):
            stripped = map(str.strip, cells.texts)
            yield from ((cells, text) for text in stripped if mark in text and is_number(text))


def _numbers(cells: Cells, mark: str) -> NDArray[Any]:
    other_mark = ".,".replace(mark, "")
    values, strangers = {}, []
    for cell in dict.fromkeys(cells.texts):
        text = cell.strip()
        if not is_number(text):
            values[cell] = _WORDS.get(text.lower(), math.nan)
            strangers += [text] * (text.lower() not in _WORDS)
        elif other_mark in text:
            raise cells.error(text, f"has {other_mark!r}, and the file's decimal mark is {mark!r}")
        else:
            values[cell] = float(text.replace(",", "."))
    if strangers and all(map(math.isnan, values.values())):
        return read_labels(cells, ())
    if strangers:
        raise cells.error(strangers[0], "is no number; write plain digits, or leave it empty")
    return np.array(list(map(values.__getitem__, cells.texts)), np.float64)
