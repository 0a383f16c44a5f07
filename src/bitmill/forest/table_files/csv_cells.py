"""Converts the cells of a CSV to numbers and labels."""

import math
import re
import unicodedata
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitmill.errors import InputError, option

_MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n"}
_WORDS = {"true": 1.0, "false": 0.0, **dict.fromkeys(_MISSING, math.nan)}

_NUMBER = re.compile(r"[+-]?((\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|inf|infinity)", re.I | re.A)
_WHOLE = re.compile(r"[+-]?[0-9]{1,30}")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_DECIMAL_SIGNS = {"point": ".", "comma": ","}


class Cells(NamedTuple):
    """One column: its name, and the text and line number of each cell."""

    name: str
    texts: list[str]
    lines: list[int]

    def as_text(self) -> NDArray[Any]:
        return np.array(self.texts, object)

    def error(self, text: str, cause: str) -> InputError:
        line = next(
            n for n, cell in zip(self.lines, self.texts, strict=True) if cell.strip() == text
        )
        return InputError(f"line {line}, column {self.name!r}: {text!r:.40} " + cause)


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


def read_labels(cells: Cells, known: Collection[object]) -> NDArray[Any]:
    """Read a column of labels. A known label is never read as missing, even if it is "NA"."""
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
    """Read numeric labels, keeping integers exact, since one may be too large for a float."""
    pairs = zip(map(str.strip, cells.texts), numbers.tolist(), strict=True)
    return np.array([int(text) if _WHOLE.fullmatch(text) else n for text, n in pairs], object)


def read_numbers(
    columns: list[Cells], decimal: str | None, delimiter: str
) -> dict[str, NDArray[Any]]:
    """Read columns that share one decimal separator. A column without any number stays text."""
    sign = _DECIMAL_SIGNS[decimal] if decimal else _decimal_sign_of(columns, delimiter)
    return {cells.name: _numbers(cells, sign) for cells in columns}


def _decimal_sign_of(columns: list[Cells], delimiter: str) -> str:
    """Detect the decimal separator. In a file with semicolons, points may separate thousands."""
    for name, sign in (("comma", ","), ("point", "."))[: 2 if delimiter == ";" else 1]:
        doubtful = None
        for cells, text in _numbers_with(sign, columns):
            if not _THOUSANDS.fullmatch(text):
                return sign
            cause = f"may have a decimal {name} or a thousands separator; give " + option(
                "decimal", name
            )
            doubtful = doubtful or cells.error(text, cause + ", or remove the separator")
        if doubtful:
            raise doubtful
    return "."


def _numbers_with(sign: str, columns: list[Cells]) -> Iterator[tuple[Cells, str]]:
    for cells in columns:
        if sign in "".join(cells.texts):
            stripped = map(str.strip, cells.texts)
            yield from ((cells, text) for text in stripped if sign in text and is_number(text))


def _numbers(cells: Cells, sign: str) -> NDArray[Any]:
    other_sign = ".,".replace(sign, "")
    values, non_numbers = {}, []
    for cell in dict.fromkeys(cells.texts):
        text = cell.strip()
        if not is_number(text):
            values[cell] = _WORDS.get(text.lower(), math.nan)
            if text.lower() not in _WORDS:
                non_numbers.append(text)
        elif other_sign in text:
            raise cells.error(
                text, f"has {other_sign!r}, and the file's decimal separator is {sign!r}"
            )
        else:
            values[cell] = float(text.replace(",", "."))
    if non_numbers and all(map(math.isnan, values.values())):
        return read_labels(cells, ())
    if non_numbers:
        raise cells.error(non_numbers[0], "is not a number; write plain digits, or leave it empty")
    return np.array(list(map(values.__getitem__, cells.texts)), np.float64)
