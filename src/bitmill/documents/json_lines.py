"""JSON Lines. A kernel takes the field from ordinary lines, and `json` has the last word."""

import json
from collections.abc import Iterator
from functools import partial

import numpy as np

from bitmill import _native, runtime
from bitmill.documents.blocks import (
    Bad,
    Block,
    Record,
    Texts,
    Unparsed,
    is_utf8,
    lacks_field,
    not_utf8,
)
from bitmill.documents.streams import Chunks, whole_lines

_TYPES = {
    type(None): "null",
    bool: "true or false",
    float: "a number",
    str: "a string",
    list: "an array",
    dict: "an object",
}


def read_json_lines(chunks: Chunks, field: str) -> Iterator[Block]:
    return (Unparsed(len(lines), partial(_parse, lines, field)) for lines in whole_lines(chunks))


def _parse(lines: bytes, field: str) -> Texts:
    if not is_utf8(lines):
        records, bad = _parse_each(list(enumerate(lines.split(b"\n"), 1)), field)
        return Texts.of(records, bad, lines.count(b"\n"))
    data, starts, declined = _native.read_fields(lines, field.encode(), runtime.instruction_set())
    count = len(starts) - 1
    if not len(declined):
        return Texts(starts, data, range(1, count + 1), [], count)
    pairs = declined.reshape(-1, 2).tolist()
    records, bad = _parse_each(
        [(n + 1, lines[at : lines.index(b"\n", at)]) for n, at in pairs], field
    )
    numbers = np.delete(np.arange(1, count + 1), declined[::2])
    texts = Texts(np.delete(starts, declined[::2]), data, numbers, bad, count)
    return Texts.of(sorted(texts.records() + records), bad, count) if records else texts


def _parse_each(lines: list[Record], field: str) -> tuple[list[Record], list[Bad]]:
    records, bad = [], []
    for number, line in lines:
        try:
            # Files that were joined have a mark inside.
            if text := line.decode().lstrip("\ufeff").rstrip("\x1a").strip():
                records.append((number, _field_of(text, field)))
        except UnicodeDecodeError as error:
            bad.append(not_utf8(number, error, False))
        except ValueError as error:
            bad.append(Bad(number, str(error), line))
    return records, bad


def _field_of(line: str, field: str) -> bytes:
    try:
        record = json.loads(line, parse_int=float)
    except json.JSONDecodeError as error:
        cause = f"broken JSON ({error.msg.removesuffix(' at')} at column {error.colno})"
        hint = "; JSON Lines has one whole object on each line" * (line[0] == "[" or line == "{")
        raise ValueError(cause + hint) from None
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None
    if not isinstance(record, dict):
        raise ValueError(f"this is {_TYPES[type(record)]}; JSON Lines has an object on each line")
    if field not in record:
        raise ValueError(lacks_field(field, list(record)))
    if not isinstance(text := record[field], str):
        raise ValueError(f"the field {field!r} is {_TYPES[type(text)]}, not a string")
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()
