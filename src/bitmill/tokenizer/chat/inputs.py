"""Converts the caller's messages, tools and variables into labelled values for a template."""

import dataclasses
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from typing import Any

from bitmill.errors import InputError
from bitmill.tokenizer.chat.labels import (
    NO_OWNER,
    TRUSTED,
    UNCLEAR,
    UNTRUSTED,
    label_of,
    number_with_label,
    source_of,
    with_label,
)
from bitmill.tokenizer.chat.symbols import Symbol

Message = dict[str, Any]

# Some templates make a token of the role, as in `'<|' + role + '|>'`.
ROLES = frozenset(
    {"system", "developer", "user", "assistant", "model"}
    | {"tool", "function", "ipython", "observation"}
)
REASONING_FIELDS = ("reasoning_content", "thinking", "reasoning")  # templates read the first two


def plain(value: Any, label: str = UNTRUSTED) -> Any:
    """Copy a value into labelled JSON types, which have no methods that a template could misuse."""
    if type(value) is str and label is UNTRUSTED:
        return value
    if isinstance(value, str):
        return str.__str__(value) if label == UNTRUSTED else with_label(str.__str__(value), label)
    if value is None or isinstance(value, bool):
        return value
    if type(value) is Symbol:
        return value.with_label(label)
    if isinstance(value, dict | Mapping):
        return {plain(key, label): plain(item, label) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [plain(item, label) for item in value]
        return items if isinstance(value, list) else tuple(items)
    if isinstance(value, int | float):
        number = int(value) if isinstance(value, int) else float(value)
        return number_with_label(number, label)
    if (fields := _fields(value)) is not None:
        return plain(fields, label)
    if getattr(value, "shape", None) == () and hasattr(value, "item"):  # NumPy
        return plain(value.item(), label)
    return f"<{type(value).__name__}>"  # such as an image, which a template only tests for


def fields_of_messages(messages: Iterable[Any]) -> list[Mapping[Any, Any]]:
    if isinstance(messages, str | bytes | Mapping):
        raise TypeError(f"messages must be a list of dicts, not a {type(messages).__name__}")
    checked = []
    for number, given in enumerate(messages):
        fields = given if type(given) is dict else _fields(given)
        if fields is None:
            raise TypeError(f"message {number} must be a dict, not {type(given).__name__}")
        if fields.get("role") is None:
            raise InputError(f"message {number} has no role")
        checked.append(fields)
    if not checked:
        raise InputError("there are no messages")
    return checked


def plain_message(
    fields: Mapping[Any, Any], trust: Collection[str], owner: int = NO_OWNER
) -> Message:
    """Prepare a message as transformers does, and label it according to its role."""
    role = fields["role"]
    is_trusted = isinstance(role, str) and role in trust
    label = TRUSTED if is_trusted else UNTRUSTED
    if owner != NO_OWNER:
        label = label_of(source_of(label), owner)

    message = {
        key if type(key) is str else plain(key): plain(value, label)
        for key, value in fields.items()
        if value is not None
    }
    if isinstance(role, str) and len(role) < 64:
        message["role"] = _labelled_role(str.__str__(role), is_trusted)
    for key in REASONING_FIELDS:
        if key in message:
            return {"thinking": message[key], **message, "reasoning_content": message[key]}
    return message


@lru_cache(maxsize=64)
def _labelled_role(role: str, is_trusted: bool) -> str:
    """Label a role. An unknown one may be the model's own, or an attempt to form `<|end|>`."""
    if is_trusted or role in ROLES:
        return with_label(role, TRUSTED)
    return with_label(role, UNCLEAR) if role.isidentifier() else role


def _fields(value: Any) -> Mapping[Any, Any] | None:
    if isinstance(value, Mapping):
        return value
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "model_dump"):  # pydantic
        return dict(value.model_dump())
    return None
