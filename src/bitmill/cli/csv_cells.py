"""The cells of a CSV as numbers and labels."""

import math
import re
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitmill.errors import InputError

_MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n"}
_WORDS = {"true": 1.0, "false": 0.0, **dict.fromkeys(_MISSING, math.nan)}

_NUMBER = re.compile(r"[+-]?((\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|inf|infinity)", re.I | re.A)
_WHOLE = re.compile(r"[+-]?[0-9]{1,30}")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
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

    def label(text: str) -> str | None:
        if text in known or (text := text.strip()) in known:
            return text
        return None if text.lower() in _MISSING else text

    return np.array(list(map(label, cells.texts)), object)


def read_ids(cells: Cells, numbers: NDArray[Any]) -> NDArray[Any]:
    """Whole numbers exactly, as a label may be too long for a float."""
    pairs = zip(map(str.strip, cells.texts), numbers.tolist(), strict=True)
    return np.array([int(text) if _WHOLE.fullmatch(text) else n for text, n in pairs], object)


def read_numbers(columns: list[Cells], decimal: str | None) -> dict[str, NDArray[Any]]:
    """One decimal mark holds for all. A column without any number is left to the model, as text."""
    mark = _MARKS[decimal] if decimal else _mark_of(columns)
    return {cells.name: _numbers(cells, mark) for cells in columns}


def _mark_of(columns: list[Cells]) -> str:
    doubtful = None
    for cells, text in _numbers_with_commas(columns):
        if not _THOUSANDS.fullmatch(text):
            return ","
        doubtful = doubtful or cells.error(
            text,
            "may have a decimal comma or a thousands separator; pass --decimal comma, or remove it",
        )
    if doubtful:
        raise doubtful
    return "."


def _numbers_with_commas(columns: list[Cells]) -> Iterator[tuple[Cells, str]]:
    for cells in columns:
        if "," in "".join(cells.texts):
            stripped = map(str.strip, cells.texts)
            yield from ((cells, text) for text in stripped if "," in text and is_number(text))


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
