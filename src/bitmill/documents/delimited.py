"""CSV, with a header that names the field."""

import csv
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from bitmill.documents import streams
from bitmill.documents.blocks import Bad, Block, Record, Texts, Unparsed, lacks_field
from bitmill.errors import InputError

_DELIMITERS = ",\t;|"
_LINES_ABOVE_HEADER = 50
_BYTES = "latin-1"  # lets `csv` pass any bytes through, to be checked record by record


class _Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]
    is_spaced: bool  # a space follows each delimiter, and is no part of the cell


def read_csv(chunks: streams.Chunks, field: str, suffix: str) -> Iterator[Block]:
    csv.field_size_limit(max(csv.field_size_limit(), streams.MAX_RECORD))
    lines = (
        line.decode(_BYTES)
        for chunk in streams.whole_lines(chunks)
        for line in chunk.splitlines(keepends=True)
    )
    top = list(islice(lines, _LINES_ABOVE_HEADER))
    if not "".join(top).strip():
        return
    header = _find_header(top, field, "\t" if suffix == ".tsv" else ",")
    records: list[Record] = []
    bad, size = [], 0
    for found in _rows(chain(top[header.line :], lines), header, header.names.index(field)):
        if isinstance(found, Bad):
            bad.append(found)
        else:
            records.append(found)
        if (size := size + 100 + len(found[-1])) >= streams.CHUNK:
            yield Unparsed(size, partial(Texts.of, records, bad, span_lines=True))
            records, bad, size = [], [], 0
    yield Unparsed(size, partial(Texts.of, records, bad, span_lines=True))


def _find_header(top: list[str], field: str, usual: str) -> _Header:
    """Only titles may stand above it, so that no row of data is taken for it."""
    first = None
    for number, line in enumerate(top, 1):
        text = line.encode(_BYTES).decode(errors="replace")
        readings = [
            _Header(
                number, mark, [name.strip() for name in _cells(text, mark)], _is_spaced(text, mark)
            )
            for mark in usual + _DELIMITERS
        ]
        if named := [each for each in readings if field in each.names]:
            header = max(named, key=lambda each: len(each.names))
            if header.names.count(field) > 1:
                raise InputError(f"line {number} has two columns named {field!r}")
            return header
        names = max((list(filter(None, each.names)) for each in readings), key=len)
        if len(names) > 1 and first and len(first) == len(names):
            break
        first = max(first or [], names, key=len)
    raise InputError(lacks_field(field, first or []))


def _is_spaced(line: str, delimiter: str) -> bool:
    return 0 < line.count(delimiter) == line.count(f"{delimiter} ")


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def _rows(lines: Iterator[str], header: _Header, column: int) -> Iterator[Record | Bad]:
    reader = csv.reader(
        lines, delimiter=header.delimiter, skipinitialspace=header.is_spaced, strict=True
    )
    width = len(header.names)
    least = 1 + max(at for at, name in enumerate(header.names) if name)
    while True:
        line = header.line + reader.line_num + 1
        try:
            cells = next(reader, None)
        except csv.Error as error:
            if header.line + reader.line_num > line:  # so where the next row begins is unknown
                raise InputError(
                    f"line {line} opens a quote that is never properly closed"
                ) from None
            yield Bad(line, f"broken CSV ({error}); check its quotes")
            continue
        if cells is None:
            return
        if cells != [""] and not "".join(cells).strip(" \t\x1a"):
            continue
        if len(cells) < least or "".join(cells[width:]).strip():
            cause = f"the row has {len(cells)} cells, and the header {width}"
            yield Bad(line, cause, header.delimiter.join(cells).encode(_BYTES))
        else:
            yield line, cells[column].encode(_BYTES)
