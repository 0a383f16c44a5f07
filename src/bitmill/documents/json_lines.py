"""Reads JSON Lines. A kernel extracts the field from ordinary lines, and `json` parses the rest."""

import json
import re
from collections.abc import Iterator
from functools import partial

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
from bitmill.documents.fields import find_field, lacks_field
from bitmill.files.chunks import Chunks

_ESCAPED_LETTER = re.compile(rb"\\u00[4-7]")
_TYPES = {
    type(None): "null",
    bool: "true or false",
    float: "a number",
    str: "a string",
    list: "an array",
    dict: "an object",
}


def read_json_lines(chunks: Chunks, field: str, *, any_case: bool) -> Iterator[Block]:
    return blocks_of_lines(chunks, partial(_parse, field=field, any_case=any_case))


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
    records, bad = [], []
    for number, line in lines:
        try:
            # Concatenated files may have a byte order mark at the start of any line.
            if text := line.decode().lstrip("\ufeff").rstrip("\x1a").strip():
                records.append((number, _field_of(text, field, any_case)))
        except UnicodeDecodeError as error:
            bad.append(not_utf8(number, error, False))
        except ValueError as error:
            bad.append(Bad(number, str(error), line))
    return records, bad


def _field_of(line: str, field: str, any_case: bool) -> bytes:
    try:
        record = json.loads(line, parse_int=float)
    except json.JSONDecodeError as error:
        cause = f"broken JSON ({error.msg.removesuffix(' at')} at column {error.colno})"
        if line[0] == "[" or line == "{":
            cause += "; JSON Lines has one whole object on each line"
        raise ValueError(cause) from None
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None
    if not isinstance(record, dict):
        raise ValueError(f"this is {_TYPES[type(record)]}; JSON Lines has an object on each line")
    if field not in record:
        if not any_case:
            raise ValueError(lacks_field(field, list(record)))
        field = find_field(field, list(record))
    if not isinstance(text := record[field], str):
        raise ValueError(f"the field {field!r} is {_TYPES[type(text)]}, not a string")
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()
