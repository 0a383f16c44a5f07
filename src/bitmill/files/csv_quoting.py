"""Detects whether a TSV quotes its cells as CSV does, or has quotes that are only text.

Both kinds are common, and both are called TSV. Most lines read the same either way. At the first
that does not, the lines around it must show which kind the file is, or else it is refused.
"""

import re
from collections.abc import Iterator
from itertools import chain

from bitmill.errors import InputError, option
from bitmill.files.csv_dialect import Quoting

_LOOKAHEAD = 2**22  # characters

# Rows as a writer of CSV makes them: any cell that has a quote is quoted, and the quote doubled.
_QUOTED = r'"(?:[^"]++|"")*+'
_CELL = rf'(?:{_QUOTED}"|[^"\t\r\n]*+)'
_ROW = re.compile(rf"{_CELL}(?:\t{_CELL})*+(?:\r\n?|\n)")
_UNFINISHED_ROW = re.compile(rf"(?:{_CELL}\t)*+{_QUOTED}\Z")
_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n|\Z)")
_BACKSLASH_QUOTING = re.compile(r'(?:^|\t)"(?:[^"\\]|\\[^"])*+\\"')


class QuotingDetector:
    """Hands out the lines that read the same either way, and then decides on the rest."""

    def __init__(self, lines: Iterator[str], width: int, column: int) -> None:
        self._lines, self._width, self._column = lines, width, column
        self._signs: set[Quoting] = set()
        self._ahead: list[str] = []
        self.count = 0  # of the lines that were handed out

    def unambiguous_lines(self) -> Iterator[str]:
        for line in self._lines:
            if line.startswith('"') or '\t"' in line:
                cells = line.split("\t")
                is_unambiguous = all(_ROW.fullmatch(cell.rstrip("\r\n") + "\n") for cell in cells)
                if not is_unambiguous or '"' in "".join(cells[self._column : self._column + 1]):
                    self._ahead.append(line)
                    return
                self._look_for_signs(line, is_whole=True)
            elif '"' in line:
                self._signs.add("none")
            self.count += 1
            yield line

    def decide(self, first_line: int) -> tuple[Quoting, Iterator[str]]:
        """Return the file's quoting and the remaining lines, which start at line `first_line`."""
        if not self._ahead:
            return "none", self._lines
        size = 0
        while size < _LOOKAHEAD and (line := next(self._lines, None)) is not None:
            self._ahead.append(line)
            size += len(line)
        self._look_for_signs("".join(self._ahead), is_whole=size < _LOOKAHEAD)
        if len(self._signs) != 1:
            raise InputError(
                f"line {first_line} has a cell that begins with a quote, and the file does not "
                "show whether quotes are text or enclose cells; choose "
                + option("quoting", "none")
                + " or "
                + option("quoting", "csv")
            )
        return self._signs.pop(), chain(self._ahead, self._lines)

    def _look_for_signs(self, text: str, *, is_whole: bool) -> None:
        position = 0
        while position < len(text):
            if row := _ROW.match(text, position):
                if '"' in row[0] and self._needs_quoting(row[0]):
                    self._signs.add("csv")
                position = row.end()
            elif not is_whole and _UNFINISHED_ROW.match(text, position):
                return
            elif line := _LINE.match(text, position):
                self._signs.add("none")
                if _BACKSLASH_QUOTING.search(line[0]):  # as Spark writes; it is neither kind
                    self._signs.add("csv")
                position = line.end()

    def _needs_quoting(self, row: str) -> bool:
        """Whether the row has doubled quotes, or has the right width only if quotes enclose."""
        lines = re.split(r"[\r\n]+", row.rstrip("\r\n"))
        if len(lines) == 1 and '""' in row:
            return True
        if any(line.count("\t") + 1 != self._width for line in lines):
            return re.sub(rf'{_QUOTED}"', "", row).count("\t") + 1 == self._width
        return False
