"""Reads documents from the column of a CSV or TSV that its header names."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from bitmill.documents import records, streams
from bitmill.documents.blocks import Bad, Block, Texts, Unparsed, not_utf8, too_long
from bitmill.documents.fields import lacks_field, outer_spellings_of, outermost
from bitmill.documents.layout import FIRST_RULES, Layout
from bitmill.errors import InputError, LimitError, blaming, option
from bitmill.files.chunks import Chunks
from bitmill.files.csv_dialect import MAX_HEADER_LINE, Dialect, Parser, Quoting, delimiters_for_text
from bitmill.files.csv_quoting import QuotingDetector

_PARSER = Parser(streams.MAX_RECORD)  # the limit keeps an unclosed quote from filling the memory
_IF_TEXT = "if quotes are only text in this file, choose " + option("quoting", "none")
_BYTES = "latin-1"  # lets `csv` pass any bytes through, to be checked record by record


class _Header(NamedTuple):
    line: int
    dialect: Dialect
    names: list[str]
    has_quotes: bool


class _StandIn(str):
    """Takes the place of an overlong line. It has a quote if that line leaves one open."""

    overlong: streams.Overlong


_Row = tuple[int, list[str]]  # a line's number, and the cells that begin there


def read_csv(chunks: Chunks, layout: Layout, suffix: str) -> Iterator[Block]:
    lines, quoting = _lines(chunks), "csv" if layout.rules == FIRST_RULES else layout.quoting
    top = list(islice(lines, MAX_HEADER_LINE))
    if not "".join(top).strip():
        return
    header = _find_header(top, layout.field, delimiters_for_text(suffix), quoting or "csv")
    with blaming(f"line {header.line}"):
        columns = _Columns(header.names, layout)
    rows: list[_Row] = []
    bad, size = [], 0
    for found in _all_rows(chain(top[header.line :], lines), header, columns.text, quoting):
        if isinstance(found, Bad):
            bad.append(found)
            size += 100 + len(found.record)
        else:
            rows.append(found)
            size += 100 + sum(map(len, found[1]))
        if size >= streams.CHUNK:
            yield Unparsed(size, partial(columns.parse, rows, bad))
            rows, bad, size = [], [], 0
    yield Unparsed(size, partial(columns.parse, rows, bad))


def reads_as_table(lines: list[bytes], field: str, *, is_cut: bool) -> bool:
    """Whether a file's first lines have a header with the field, and rows that mostly fit it."""
    delimiters, outer = delimiters_for_text(""), re.escape(field.partition(".")[0])
    cell = f'[\n{delimiters}][ "]*{outer}[ "]*[\n.{delimiters}]'.encode()
    if not re.search(cell, b"\n".join([b"", *lines[:MAX_HEADER_LINE]]), re.IGNORECASE):
        return False  # which is much faster to find out, for a folder of small texts
    top = [line.decode(_BYTES) + "\n" for line in lines]
    try:
        header = _find_header(top[:MAX_HEADER_LINE], field, delimiters, "csv")
        rows = _PARSER.reader(top[header.line :], header.dialect, strict=False)
        fits = [len(cells) == len(header.names) for cells in rows]
    except (InputError, _PARSER.Error):
        return False
    if is_cut:
        fits = fits[:-1] or fits
    return len(header.names) > 1 and 4 * sum(fits) >= 3 * len(fits) > 0


class _Columns:
    """The columns that a layout needs. `text` is the index of the one with its field."""

    def __init__(self, names: list[str], layout: Layout) -> None:
        own, inner = outermost(layout.field, names)
        self._layout, self.text = layout, names.index(own)
        self._is_json = layout.chat or inner is not None
        fields = records.other_fields(layout)
        needed = [outermost(each, names)[0] for each in fields if outer_spellings_of(each, names)]
        self._indexes = {name: names.index(name) for name in [own, *needed]}

    def parse(self, rows: list[_Row], bad: list[Bad]) -> Texts:
        if not (self._is_json or self._layout.keep):
            texts = [(line, cells[self.text].encode(_BYTES)) for line, cells in rows]
            return Texts.of(texts, bad, span_lines=True)
        found, bad = {}, list(bad)
        for line, cells in rows:
            try:
                found[line] = {
                    name: cells[at].encode(_BYTES).decode() for name, at in self._indexes.items()
                }
            except UnicodeDecodeError as error:
                bad.append(not_utf8(line, error, True))
        return records.with_kept_of(
            records.texts_of(found, self._layout, bad), found, self._layout.keep
        )


def _lines(chunks: Chunks) -> Iterator[str]:
    for chunk in streams.whole_lines(chunks):
        if isinstance(chunk, streams.Overlong):
            stand_in = _StandIn('..."\n' if chunk.quotes % 2 else "...\n")
            stand_in.overlong = chunk
            yield stand_in
        else:
            yield from (line.decode(_BYTES) for line in chunk.splitlines(keepends=True))


def _all_rows(
    lines: Iterator[str], header: _Header, column: int, quoting: Quoting | None
) -> Iterator[_Row | Bad]:
    done = header.line
    if not quoting and header.dialect.delimiter == "\t" and not header.has_quotes:
        detector = QuotingDetector(lines, len(header.names), column)
        yield from _rows(detector.unambiguous_lines(), done, header, "csv")
        done += detector.count
        quoting, lines = detector.decide(done + 1)
    yield from _rows(lines, done, header, quoting or "csv")


def _find_header(top: list[str], field: str, delimiters: str, quoting: Quoting) -> _Header:
    """Find the header. Only titles may precede it, so that a row of data is not mistaken for it."""
    widest: list[str] = []
    lone = None  # a line with only the field in another case, which may also be a title
    for number, line in enumerate(top, 1):
        if isinstance(line, _StandIn) and not lone:
            raise LimitError(f"line {number}: {too_long(number, line.overlong).cause}")
        text = line.encode(_BYTES).decode(errors="replace")
        readings = [_as_header(number, text, delimiter, quoting) for delimiter in delimiters]
        if named := [each for each in readings if outer_spellings_of(field, each.names)]:
            header = max(named, key=lambda each: len(each.names))
            if sum(map(bool, header.names)) > 1 or (field in header.names and not lone):
                return header
            lone = lone or header
        names = max((list(filter(None, each.names)) for each in readings), key=len)
        if len(names) > 1 and (lone or len(widest) == len(names)):
            break
        widest = max(widest, names, key=len)
    if not lone:
        raise InputError(lacks_field(field, widest))
    return lone


def _as_header(number: int, line: str, delimiter: str, quoting: Quoting) -> _Header:
    dialect = Dialect.of_header(line, delimiter, quoting)
    reader = _PARSER.reader([line], dialect._replace(skips_spaces=True), strict=False)
    cells: list[str] = next(reader, [])
    return _Header(number, dialect, [cell.strip() for cell in cells], '"' in line)


def _rows(
    lines: Iterator[str], lines_above: int, header: _Header, quoting: Quoting
) -> Iterator[_Row | Bad]:
    overlong: list[streams.Overlong] = []  # in the current row

    def watched() -> Iterator[str]:
        for number, line in enumerate(lines, lines_above + 1):
            if isinstance(line, _StandIn):
                if quoting == "csv" and '"' in line:
                    raise LimitError(
                        f"line {number}: {too_long(number, line.overlong).cause}, and its "
                        "unpaired quote hides where the next row begins; " + _IF_TEXT
                    )
                overlong.append(line.overlong)
            yield line

    reader = _PARSER.reader(watched(), header.dialect._replace(quoting=quoting), strict=True)
    width = len(header.names)
    least = 1 + max(at for at, name in enumerate(header.names) if name)
    while True:
        line = lines_above + reader.line_num + 1
        overlong.clear()
        try:
            cells = next(reader, None)
        except _PARSER.Error as error:
            if lines_above + reader.line_num > line:  # so where the next row begins is unknown
                raise InputError(
                    f"line {line} opens a quote that is never properly closed; " + _IF_TEXT
                ) from None
            yield Bad(line, f"broken CSV ({error}); " + _IF_TEXT)
            continue
        if cells is None:
            return
        if overlong:
            yield too_long(line, overlong[0])
        elif cells != [""] and not "".join(cells).strip(" \t\x1a"):
            continue
        elif len(cells) < least or "".join(cells[width:]).strip():
            cause = f"the row has {len(cells)} cells, and the header {width}"
            yield Bad(line, cause, header.dialect.delimiter.join(cells).encode(_BYTES))
        else:
            yield line, cells
