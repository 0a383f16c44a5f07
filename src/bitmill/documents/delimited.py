"""CSV and TSV, with a header that names the field."""

import csv
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

from bitmill.documents import streams
from bitmill.documents.blocks import Bad, Block, Record, Texts, Unparsed, too_long
from bitmill.documents.fields import find_field, lacks_field, spellings_of
from bitmill.documents.layout import Quoting
from bitmill.documents.quoting import QuotingDetector
from bitmill.errors import InputError, LimitError, blaming

_DELIMITERS = ",\t;|"
_LINES_ABOVE_HEADER = 50
_IF_TEXT = "if quotes are only text in this file, choose --quoting none"
_BYTES = "latin-1"  # lets `csv` pass any bytes through, to be checked record by record


class _Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]
    is_spaced: bool  # a space follows each delimiter, and is no part of the cell


class _StandIn(str):
    """Takes the place of an overlong line. It has a quote if that line leaves one open."""

    overlong: streams.Overlong


def read_csv(
    chunks: streams.Chunks, field: str, suffix: str, quoting: Quoting | None
) -> Iterator[Block]:
    csv.field_size_limit(max(csv.field_size_limit(), streams.MAX_RECORD))
    records: list[Record] = []
    bad, size = [], 0
    for found in _records(_lines(chunks), field, "\t" if suffix == ".tsv" else ",", quoting):
        if isinstance(found, Bad):
            bad.append(found)
            size += 100 + len(found.record)
        else:
            records.append(found)
            size += 100 + len(found[1])
        if size >= streams.CHUNK:
            yield Unparsed(size, partial(Texts.of, records, bad, span_lines=True))
            records, bad, size = [], [], 0
    yield Unparsed(size, partial(Texts.of, records, bad, span_lines=True))


def _lines(chunks: streams.Chunks) -> Iterator[str]:
    for chunk in streams.whole_lines(chunks):
        if isinstance(chunk, streams.Overlong):
            stand_in = _StandIn('..."\n' if chunk.quotes % 2 else "...\n")
            stand_in.overlong = chunk
            yield stand_in
        else:
            yield from (line.decode(_BYTES) for line in chunk.splitlines(keepends=True))


def _records(
    lines: Iterator[str], field: str, usual: str, quoting: Quoting | None
) -> Iterator[Record | Bad]:
    top = list(islice(lines, _LINES_ABOVE_HEADER))
    if not "".join(top).strip():
        return
    header = _find_header(top, field, usual, quoting or "csv")
    with blaming(f"line {header.line}"):
        column = header.names.index(find_field(field, header.names))
    lines, done = chain(top[header.line :], lines), header.line
    if not quoting and header.delimiter == "\t" and '"' not in top[header.line - 1]:
        detector = QuotingDetector(lines, len(header.names), column)
        yield from _rows(detector.unambiguous_lines(), done, header, column, "csv")
        done += detector.count
        quoting, lines = detector.decide(done + 1)
    yield from _rows(lines, done, header, column, quoting or "csv")


def _find_header(top: list[str], field: str, usual: str, quoting: Quoting) -> _Header:
    """Only titles may stand above it, so that no row of data is taken for it."""
    widest: list[str] = []
    lone = None  # a line with only the field in another case, which may also be a title
    for number, line in enumerate(top, 1):
        if isinstance(line, _StandIn) and not lone:
            raise LimitError(f"line {number}: {too_long(number, line.overlong).cause}")
        text = line.encode(_BYTES).decode(errors="replace")
        readings = [_as_header(number, text, mark, quoting) for mark in usual + _DELIMITERS]
        if named := [each for each in readings if spellings_of(field, each.names)]:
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
    cells: list[str] = next(_reader([line], delimiter, quoting, skipinitialspace=True), [])
    is_spaced = 0 < line.count(delimiter) == line.count(f"{delimiter} ")
    return _Header(number, delimiter, [cell.strip() for cell in cells], is_spaced)


def _reader(lines: Iterable[str], delimiter: str, quoting: Quoting, **dialect: Any) -> Any:
    if quoting == "none":
        dialect["quoting"] = csv.QUOTE_NONE
    return csv.reader(lines, delimiter=delimiter, **dialect)


def _rows(
    lines: Iterator[str], lines_above: int, header: _Header, column: int, quoting: Quoting
) -> Iterator[Record | Bad]:
    overlong: list[streams.Overlong] = []  # in the current row

    def watched() -> Iterator[str]:
        for number, line in enumerate(lines, lines_above + 1):
            if isinstance(line, _StandIn):
                if quoting == "csv" and '"' in line:
                    raise LimitError(
                        f"line {number}: {too_long(number, line.overlong).cause}, and its "
                        f"unpaired quote hides where the next row begins; {_IF_TEXT}"
                    )
                overlong.append(line.overlong)
            yield line

    reader = _reader(
        watched(), header.delimiter, quoting, skipinitialspace=header.is_spaced, strict=True
    )
    width = len(header.names)
    least = 1 + max(at for at, name in enumerate(header.names) if name)
    while True:
        line = lines_above + reader.line_num + 1
        overlong.clear()
        try:
            cells = next(reader, None)
        except csv.Error as error:
            if lines_above + reader.line_num > line:  # so where the next row begins is unknown
                raise InputError(
                    f"line {line} opens a quote that is never properly closed; {_IF_TEXT}"
                ) from None
            yield Bad(line, f"broken CSV ({error}); {_IF_TEXT}")
            continue
        if cells is None:
            return
        if overlong:
            yield too_long(line, overlong[0])
        elif cells != [""] and not "".join(cells).strip(" \t\x1a"):
            continue
        elif len(cells) < least or "".join(cells[width:]).strip():
            cause = f"the row has {len(cells)} cells, and the header {width}"
            yield Bad(line, cause, header.delimiter.join(cells).encode(_BYTES))
        else:
            yield line, cells[column].encode(_BYTES)
