"""Finds a CSV's delimiter and spacing, and parses its rows without touching `csv`'s settings."""

from collections.abc import Iterable
from importlib.util import find_spec, module_from_spec
from typing import Any, Literal, NamedTuple

Quoting = Literal["csv", "none"]

MAX_HEADER_LINE = 50  # how far down a header is looked for

# The delimiters to try, with the one that wins a tie first.
DELIMITERS_FOR_NUMBERS = "\t;|,"  # a comma may be a decimal separator


def delimiters_for_text(suffix: str) -> str:
    """The delimiters to try on a file with this suffix, with the one that wins a tie first."""
    return "\t,;|" if suffix == ".tsv" else ",\t;|"


class Dialect(NamedTuple):
    delimiter: str
    skips_spaces: bool  # spaces after a delimiter are padding, and not part of the next cell
    quoting: Quoting = "csv"

    @staticmethod
    def of_header(line: str, delimiter: str, quoting: Quoting) -> "Dialect":
        """For a streamed file: spaces are padding if one follows every delimiter of the header."""
        is_padded = 0 < line.count(delimiter) == line.count(f"{delimiter} ")
        return Dialect(delimiter, is_padded, quoting)

    @staticmethod
    def of_lines(lines: bytes, delimiter: str) -> "Dialect":
        """For a table of features: spaces are padding if one precedes a cell's opening quote.

        Such a file need not have a header, and its names and labels may begin with a space.
        """
        return Dialect(delimiter, b'"' in lines and f'{delimiter} "'.encode() in lines)


class Parser:
    """The standard library's CSV parser, with its own limit on the length of a cell.

    `csv.field_size_limit` applies to the whole process. The limit is state of the `_csv` module,
    so a private instance of that module has its own, and also its own class of errors.
    """

    def __init__(self, max_cell_length: int) -> None:
        spec = find_spec("_csv")
        assert spec is not None
        assert spec.loader is not None
        self._csv = module_from_spec(spec)
        spec.loader.exec_module(self._csv)
        self._csv.field_size_limit(max_cell_length)
        self.Error: type[Exception] = self._csv.Error

    def reader(self, lines: Iterable[str], dialect: Dialect, *, strict: bool) -> Any:
        """Return a reader like `csv.reader`'s, which raises `self.Error` for a malformed row."""
        return self._csv.reader(
            lines,
            delimiter=dialect.delimiter,
            skipinitialspace=dialect.skips_spaces,
            quoting=self._csv.QUOTE_NONE if dialect.quoting == "none" else self._csv.QUOTE_MINIMAL,
            strict=strict,
        )
