"""Reads JSON Lines. A kernel extracts the field from ordinary lines, and `json` parses the rest."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import compress, pairwise
from operator import not_

import numpy as np

from bitmill import _native, runtime
from bitmill.documents.blocks import (
    Bad,
    Block,
    Record,
    Texts,
    blocks_of_lines,
    is_utf8,
    not_utf8,
)
from bitmill.documents.layout import FIRST_RULES, Layout
from bitmill.documents.records import kept_of, messages_of, parse_record, text_of, with_kept
from bitmill.errors import InputError
from bitmill.files.chunks import Chunks

_ESCAPED_LETTER = re.compile(rb"\\u00[4-7]")
_MOST_DIGITS = 4300  # that `json` reads in an integer
_LONG_NUMBER = re.compile(rb"(?<!\d)\d{%d}\d" % _MOST_DIGITS)


def read_json_lines(chunks: Chunks, layout: Layout) -> Iterator[Block]:
    return blocks_of_lines(chunks, partial(_parse_block, layout=layout))


def _parse_block(lines: bytes, layout: Layout) -> Texts:
    if layout.chat:
        texts = _whole_records(lines, layout.field)
    else:
        texts = _parse(lines, layout.field, layout.rules != FIRST_RULES)
    return _with_kept(texts, lines, layout.keep) if layout.keep else texts


def _parse(lines: bytes, field: str, any_case: bool = True) -> Texts:
    if not is_utf8(lines):
        records, bad = _parse_each(list(enumerate(lines.split(b"\n"), 1)), field, any_case)
        return Texts.of(records, bad, lines.count(b"\n"))
    data, starts, declined = _native.read_fields(lines, field.encode(), runtime.instruction_set())
    if any_case and not len(data) and (spelling := _only_spelling(lines, field)):
        data, starts, declined = _native.read_fields(lines, spelling, runtime.instruction_set())
    count = len(starts) - 1
    if not len(declined):
        return Texts(starts, data, range(1, count + 1), [], count)
    pairs = declined.reshape(-1, 2).tolist()
    records, bad = _parse_each(
        [(n + 1, lines[at : lines.index(b"\n", at)]) for n, at in pairs], field, any_case
    )
    numbers = np.delete(np.arange(1, count + 1), declined[::2])
    texts = Texts(np.delete(starts, declined[::2]), data, numbers, bad, count)
    return Texts.of(sorted(texts.records() + records), bad, count) if records else texts


def _only_spelling(lines: bytes, field: str) -> bytes | None:
    """The field's name as these lines write it, if they write it in just one way."""
    quoted = f'"{field.lower()}"'.encode()
    lowered = lines.lower()
    if not field.isascii() or quoted not in lowered or _ESCAPED_LETTER.search(lines):
        return None
    first = lowered.index(quoted)
    spelling = lines[first : first + len(quoted)]
    return spelling[1:-1] if lines.count(spelling) == lowered.count(quoted) else None


def _parse_each(
    lines: list[Record], field: str, any_case: bool = True
) -> tuple[list[Record], list[Bad]]:
    # Numbers are not needed here, and `int` refuses very long ones.
    return _each(lines, lambda line: text_of(parse_record(line, float), field, any_case=any_case))


def _each(lines: list[Record], take: Callable[[str], bytes]) -> tuple[list[Record], list[Bad]]:
    records, bad = [], []
    for number, line in lines:
        try:
            if text := _stripped(line):
                records.append((number, take(text)))
        except UnicodeDecodeError as error:
            bad.append(not_utf8(number, error, False))
        except InputError as error:
            bad.append(Bad(number, error.args[0], line))
    return records, bad


def _stripped(line: bytes) -> str:
    """Concatenated files may have a byte order mark at the start of any line."""
    return line.decode().lstrip("\ufeff").rstrip("\x1a").strip()


def _whole_records(lines: bytes, field: str) -> Texts:
    """Take as texts the lines that are records with a list in the field."""

    def checked(line: str) -> bytes:
        messages_of(parse_record(line), field)
        return line.encode()

    numbered = list(enumerate(lines.split(b"\n")[:-1], 1))
    has_list = [value.startswith(b"[") for value in _values(_as_utf8(lines), field)]
    usual = list(compress(numbered, has_list))
    records, bad = _each(list(compress(numbered, map(not_, has_list))), checked)
    return Texts.of(sorted(usual + records), bad, len(numbered))


def _with_kept(texts: Texts, lines: bytes, keep: Sequence[str]) -> Texts:
    lines = _as_utf8(lines)
    members = (json.dumps(name).replace("%", "%%") + ":%b" for name in keep)
    template = f"{{{','.join(members)}}}".encode()
    rows = zip(*(_values(lines, name) for name in keep), strict=True)
    kept = {line: template % row for line, row in enumerate(rows, 1) if all(row)}
    for line in [line for line, fields in kept.items() if len(fields) > _MOST_DIGITS]:
        if _LONG_NUMBER.search(kept[line]):
            del kept[line]
    split = cache(partial(lines.split, b"\n"))

    def find(line: int) -> bytes:
        return kept_of(parse_record(_stripped(split()[line - 1])), keep)

    return with_kept(texts, kept, find)


def _as_utf8(lines: bytes) -> bytes:
    """Blank the lines that are not UTF-8, so that they do not change how the others are read."""
    if is_utf8(lines):
        return lines
    return b"\n".join(line if is_utf8(line) else b"" for line in lines.split(b"\n"))


def _values(lines: bytes, field: str) -> list[bytes]:
    """Each line's value of the field as JSON, which is empty if the kernel declines the line."""
    data, starts, _ = _native.read_fields(
        lines, field.encode(), runtime.instruction_set(), as_json=True
    )
    joined = data.tobytes()
    return [joined[begin:end] for begin, end in pairwise(starts.tolist())]
