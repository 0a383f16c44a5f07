"""Detects a file's kind from its name and from its first bytes."""

import re
from collections import Counter
from itertools import chain, islice

from bitmill.documents.delimited import reads_as_table
from bitmill.documents.fields import outer_spellings_of
from bitmill.documents.layout import FIRST_RULES, Kind, Layout
from bitmill.errors import InputError, option
from bitmill.files import compression
from bitmill.files.chunks import Chunks

_TABLES: dict[bytes, Kind] = {b"PAR1": "parquet", b"ARROW1": "arrow", b"\xff\xff\xff\xff": "arrow"}
_SUFFIXES: dict[str, Kind] = {
    **dict.fromkeys([".jsonl", ".ndjson", ".json", ".jsonlines", ".ldjson"], "jsonl"),
    **dict.fromkeys([".csv", ".tsv"], "csv"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".arrow", ".feather"], "arrow"),
    **dict.fromkeys([".txt", ".text", ".md"], "text"),
}
_FIRST_LINE_IS_OBJECT = re.compile(rb'\s*\{\s*"[^\n]*(\}\s*\n|\Z)')
_OBJECT_BEGINS = re.compile(rb'\s*\{\s*"[^"]*"\s*:')
_ARRAY_BEGINS = re.compile(rb'\s*\[\s*\{\s*"[^"]*"\s*:')
_HEADER = re.compile(rb'("?\w+"?[,;\t])+"?\w+"?')
_CELL_BORDER = re.compile(rb"\S\t|^[\w.-]+,(?=\S)")
_MAY_BE_TABLE = re.compile(r"(\.\d+)?$|\.[ct]sv")  # a suffix
_SAMPLE_LINES = 100
_SAMPLE_BYTES = 2**24


def suffix_of(name: str) -> str:
    """Return the name's suffix in lower case, ignoring a compression suffix such as ".gz"."""
    file = name.rstrip("/").rpartition("/")[2].lower()
    suffix = _last_suffix(file)
    return _last_suffix(file.removesuffix(suffix)) if suffix in compression.SUFFIXES else suffix


def _last_suffix(file: str) -> str:
    """As pathlib's `suffix`, which costs more than reading a small file."""
    at = file.rfind(".")
    return file[at:] if 0 < at < len(file) - 1 else ""


def has_compressed_name(name: str) -> bool:
    return name.lower().endswith(compression.SUFFIXES)


def kind_by_name(name: str) -> Kind | None:
    return _SUFFIXES.get(suffix_of(name))


def table_kind(head: bytes) -> Kind | None:
    """Detect Parquet or Arrow. Text may start with their magic, but no control bytes follow it."""
    for magic, kind in _TABLES.items():
        if head.startswith(magic) and (min(head[4:8], default=9) < 9 or head[4:5] == b"\x15"):
            return kind
    return None


def kind_by_content(chunks: Chunks, name: str, layout: Layout) -> tuple[Kind, Chunks]:
    """Detect the kind of a UTF-8 file with an unknown suffix. Return it, and all of the chunks."""
    held = [next(chunks, b"")]
    if _FIRST_LINE_IS_OBJECT.match(held[0]):
        return "jsonl", chain(held, chunks)
    if layout.rules == FIRST_RULES:
        return "text", chain(held, chunks)
    size, line_count = len(held[0]), held[0].count(b"\n")
    while size < _SAMPLE_BYTES and line_count < _SAMPLE_LINES:
        if (chunk := next(chunks, None)) is None:
            break
        held.append(chunk)
        size, line_count = size + len(chunk), line_count + chunk.count(b"\n")
    lines = filter(None, b"".join(held).strip().splitlines())
    sample = list(islice(lines, _SAMPLE_LINES)) or [b""]
    return _kind_of_lines(sample, name, layout), chain(held, chunks)


def _kind_of_lines(lines: list[bytes], name: str, layout: Layout) -> Kind:
    """Detect a kind from sample lines. Any may be damaged, so JSON Lines needs only half."""
    # An object followed by a comma does not count: it is part of a list, as in source code.
    objects = (not line.rstrip().endswith(b"},") for line in filter(_OBJECT_BEGINS.match, lines))
    if 2 * sum(objects) >= len(lines):
        return "jsonl"
    if layout.lines or layout.separator:
        return "text"
    if _HEADER.fullmatch(lines[0]):
        names = re.findall(r"\w+", lines[0].decode())
        if outer_spellings_of(layout.field, names):
            return "csv"
    if not _MAY_BE_TABLE.match(suffix_of(name)):
        return "text"
    if _ARRAY_BEGINS.match(b"".join(lines[:3])):
        raise InputError(
            "this looks like a JSON array; save it as JSON Lines, or if it is plain text, name its "
            "format with " + option("input_format")
        )
    if reads_as_table(lines, layout.field, is_cut=len(lines) == _SAMPLE_LINES):
        return "csv"
    _refuse_if_table(lines, layout.field)
    return "text"


def _refuse_if_table(lines: list[bytes], field: str) -> None:
    remedy = "; name its format with " + option("input_format")
    if len(lines) > 1 and lines[0].strip(b'" ') == field.encode():
        raise InputError("this may be plain text, or a table with one column" + remedy)
    if _look_like_rows(lines[1:]):
        raise InputError(
            f"this looks like a table, but its first line does not name the field {field!r}"
            + remedy
            + ", or its field with "
            + option("field")
        )


def _look_like_rows(lines: list[bytes]) -> bool:
    """Whether nearly all lines have equally many tabs, or begin with a word and a bare comma."""
    if len(lines) < 2:
        return False
    [(borders, count)] = Counter(len(_CELL_BORDER.findall(line)) for line in lines).most_common(1)
    return borders > 0 and count >= 0.9 * len(lines)
