"""Takes the text and the kept fields from records that are Python objects."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import date, time
from decimal import Decimal
from functools import cache
from typing import Any
from uuid import UUID

import numpy as np

from bitmill.documents.blocks import Bad, Texts
from bitmill.documents.fields import MissingFieldError, lacks_field, outermost
from bitmill.documents.layout import Layout
from bitmill.errors import InputError, Message

Fields = Mapping[str, Any]

_BESIDE_MESSAGES = "tools", "chat_template_kwargs"  # what else a conversation's record may have

_TYPES = {
    type(None): "null",
    bool: "true or false",
    int: "a number",
    float: "a number",
    str: "a string",
    list: "an array",
    dict: "an object",
}


def described(value: object) -> str:
    return _TYPES.get(type(value), f"of type {type(value).__name__}")


def parse_record(line: str, parse_int: Callable[[str], Any] | None = None) -> dict[str, Any]:
    try:
        record = json.loads(line, parse_int=parse_int)
    except json.JSONDecodeError as error:
        cause = f"broken JSON ({error.msg.removesuffix(' at')} at column {error.colno})"
        if line[0] == "[" or line == "{":
            cause += "; JSON Lines has one whole object on each line"
        raise InputError(cause) from None
    except RecursionError:
        raise InputError("the JSON is nested too deeply") from None
    except ValueError:
        raise InputError("a number has too many digits") from None
    if not isinstance(record, dict):
        raise InputError(f"this is {described(record)}; JSON Lines has an object on each line")
    return record


def unquoted(value: Any) -> Any:
    """The object or array that a string spells as JSON, as in a table's cell; or else the value."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            return value
    return value


def value_of(record: Fields, field: str) -> Any:
    """The value of a field, which may be nested."""
    if field in record:
        return record[field]
    name, inner = outermost(field, [name for name in record if isinstance(name, str)])
    if inner is None:
        return record[name]
    if not isinstance(outer := unquoted(record[name]), Mapping):
        raise MissingFieldError(f"the field {name!r} is {described(outer)}, not an object")
    try:
        return value_of(outer, inner)
    except MissingFieldError as error:
        raise MissingFieldError(f"in {name!r}, {error}") from None


def text_of(record: Fields, field: str, *, any_case: bool = True) -> bytes:
    if not any_case and field not in record:
        raise InputError(lacks_field(field, list(record)))
    if isinstance(text := value_of(record, field), str):
        return utf8(text)
    cause = Message(f"the field {field!r} is {described(text)}, not a string")
    if isinstance(text, list) and text and isinstance(text[0], dict) and "role" in text[0]:
        cause += Message(
            "; a corpus takes conversations with chat=",
            "; a corpus takes conversations with --chat",
        )
    raise InputError(cause)


def utf8(text: str) -> bytes:
    """Encode a text, with U+FFFD for each lone surrogate."""
    try:
        return text.encode()
    except UnicodeEncodeError:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()


def messages_of(record: Fields, field: str) -> Sequence[Any]:
    if not isinstance(messages := unquoted(value_of(record, field)), list | tuple):
        raise InputError(f"the field {field!r} is {described(messages)}, not a list of messages")
    return messages


@cache
def _paths_beside(field: str) -> list[tuple[str, str]]:
    """Each name that may be beside the messages, with a path to it. The nearest comes last."""
    parent, dot, _ = field.rpartition(".")
    prefixes = dict.fromkeys(["", parent + dot])
    return [(name, prefix + name) for prefix in prefixes for name in _BESIDE_MESSAGES]


def other_fields(layout: Layout) -> list[str]:
    """The fields that are read if a record has them."""
    beside = _paths_beside(layout.field) if layout.chat else []
    return [*layout.keep, *(path for _, path in beside)]


def beside_messages(record: Fields, field: str) -> dict[str, Any]:
    """The tools and the template's variables, from beside the messages or from the record's top."""
    found, names = {}, [str(name).lower() for name in record]
    for name, path in _paths_beside(field):
        if name in names or name != path:  # most records have none, and an exception is slow
            with suppress(MissingFieldError):
                if (value := value_of(record, path)) is not None:
                    found[name] = value
    return found


def text_for(record: Fields, layout: Layout) -> bytes:
    """The record's text, or as JSON what a conversation needs of the record."""
    if not layout.chat:
        return text_of(record, layout.field)
    beside = beside_messages(record, layout.field)
    return _to_json(beside | {layout.field: messages_of(record, layout.field)})


def kept_of(record: Fields, keep: Sequence[str]) -> bytes:
    """As JSON, those of the kept fields that the record has."""
    found = {}
    for field in keep:
        try:
            found[field] = value_of(record, field)
        except MissingFieldError:
            continue
    return _to_json(found)


def texts_of(records: Mapping[int, Fields], layout: Layout, bad: Sequence[Bad] = ()) -> Texts:
    """Make a block of the records, which are given by line."""
    good, bad = [], list(bad)
    for line, record in records.items():
        try:
            good.append((line, text_for(record, layout)))
        except InputError as error:
            bad.append(Bad(line, error.args[0], utf8(repr(record))))
    return Texts.of(good, bad)


def with_kept_of(texts: Texts, records: Mapping[int, Fields], keep: Sequence[str]) -> Texts:
    return with_kept(texts, {}, lambda line: kept_of(records[line], keep)) if keep else texts


def with_kept(texts: Texts, kept: dict[int, bytes], find: Callable[[int], bytes]) -> Texts:
    """Give each text its kept fields. `find` gets those of the lines that `kept` lacks."""
    bad = {}
    for line in texts.line_array().tolist():
        if line not in kept:
            try:
                kept[line] = find(line)
            except InputError as error:
                bad[line] = error.args[0]
    if bad:
        records = texts.records()
        texts = Texts.of(
            [(line, text) for line, text in records if line not in bad],
            texts.bad + [Bad(line, bad[line], text) for line, text in records if line in bad],
            texts.line_count,
        )
    return texts._replace(kept=kept)


def _as_plain_value(value: object) -> object:
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal | UUID):
        return str(value)
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            raise TypeError("it has bytes that are not text") from None
    raise TypeError(f"it has a value {described(value)}")


_ENCODER = json.JSONEncoder(separators=(",", ":"), default=_as_plain_value)


def _to_json(fields: Fields) -> bytes:
    try:
        return _ENCODER.encode(fields).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"one of {', '.join(fields)} cannot be stored as JSON: {error}") from None
