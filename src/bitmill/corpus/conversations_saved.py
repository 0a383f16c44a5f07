"""Brings a conversation, as a data set saves it, into the form that chat templates expect."""

import json
from typing import Any, NamedTuple

from bitmill.errors import InputError
from bitmill.tokenizer.chat.batches import Chat
from bitmill.tokenizer.chat.inputs import REASONING_FIELDS, Message

USUAL_ROLES = ("user", "assistant", "system")

_SHAREGPT_KEYS = {"from": "role", "value": "content"}
_ROLES = {role: role for role in (*USUAL_ROLES, "tool")} | {"human": "user", "gpt": "assistant"}
_TEXT_KEYS = ("content", "tool_calls", "tool_responses", *REASONING_FIELDS)
_KINDS = {
    dict: "an object",
    list: "a list",
    str: "a string",
    int: "a number",
    float: "a number",
    bool: "a boolean",
    type(None): "null",
}

# These would replace the template or the conversation, or change where the text ends.
_RESERVED = ("add_generation_prompt", "chat_template", "continue_final_message", "messages")


class Conversation(NamedTuple):
    """The fields of one record, unchecked. Each may also be a string of JSON."""

    line: int
    messages: Any
    tools: Any = None
    chat_template_kwargs: Any = None
    from_table: bool = False  # Parquet and Arrow fill in a null for each key that an object lacks


def chat_of(conversation: Conversation, *, parses_arguments: bool = True) -> Chat:
    """Check and convert a conversation, or raise an `InputError`. The original is not changed."""
    _, messages, tools, variables, from_table = conversation
    if from_table:
        messages, tools, variables = map(_without_nulls, (messages, tools, variables))
    if not (messages := _field(messages, list, "the conversation")):
        raise InputError("the conversation has no messages")
    if not all(map(_is_usual, messages)):
        messages = [_message(each, n, parses_arguments) for n, each in enumerate(messages)]
    if tools is None and variables is None:
        return Chat(messages, None, {})
    if variables := _field(variables, dict, "chat_template_kwargs"):
        for name in filter(variables.get, _RESERVED):
            raise InputError(f"chat_template_kwargs cannot set {name}")
        tools = variables.get("tools", tools)
        variables = {k: v for k, v in variables.items() if k != "tools" and k not in _RESERVED}
    if tools := _field(tools, list, "tools"):
        tools = [_field(tool, dict, "a tool") for tool in tools]
        if None in tools:
            raise InputError("a tool is empty")
    return Chat(messages, tools or None, variables or {})


def _is_usual(fields: Any) -> bool:
    return (
        type(fields) is dict
        and len(fields) == 2
        and type(fields.get("content")) is str
        and fields.get("role") in USUAL_ROLES
    )


def _message(saved: Any, number: int, parses_arguments: bool) -> Message:
    if type(saved) is not dict:
        raise InputError(f"message {number} must be an object, not {_kind(saved)}")
    fields = {key: value for key, value in saved.items() if value is not None}
    if "role" not in fields:
        fields = {_SHAREGPT_KEYS.get(key, key): value for key, value in fields.items()}
    if type(role := fields.get("role")) is not str:
        raise InputError(f"message {number} has no role")
    fields["role"] = role = _ROLES.get(role.strip().lower(), role)
    if type(content := fields.get("content", "")) not in (str, list) and role != "tool":
        raise InputError(f"the content of message {number} must be text, not {_kind(content)}")
    if "tool_calls" in fields:
        if calls := _field(fields["tool_calls"], list, f"tool_calls of message {number}"):
            fields["tool_calls"] = [_call(call, number, parses_arguments) for call in calls]
        else:  # some templates take the key alone to mean a call
            del fields["tool_calls"]
    if fields.keys().isdisjoint(_TEXT_KEYS):
        raise InputError(f"message {number} has no content")
    return fields


def _call(saved: Any, number: int, parses_arguments: bool) -> dict[str, Any]:
    """Convert a tool call, or the `function` inside one."""
    if type(saved) is not dict:
        raise InputError(f"a tool call of message {number} must be an object, not {_kind(saved)}")
    call = {key: value for key, value in saved.items() if value is not None}
    if "function" in call:
        call["function"] = _call(call["function"], number, parses_arguments)
    arguments = call.get("arguments")
    if parses_arguments and type(arguments) is str and arguments.lstrip().startswith("{"):
        call["arguments"] = _field(arguments, dict, f"the arguments of a call in message {number}")
    return call


def _field(value: Any, kind: type, name: str) -> Any:
    """Return a list or a dict, parsed if it was saved as a string, or None if there is none."""
    if type(value) is str:
        try:
            value = json.loads(value) if value.strip() else None
        except (ValueError, RecursionError) as error:
            raise InputError(f"expected {_KINDS[kind]} as {name}, or its JSON: {error}") from None
    if value is not None and type(value) is not kind:
        raise InputError(f"expected {_KINDS[kind]} as {name}, not {_kind(value)}")
    return value


def _without_nulls(value: Any) -> Any:
    if type(value) is dict:
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return list(map(_without_nulls, value)) if type(value) is list else value


def _kind(value: Any) -> str:
    return _KINDS.get(type(value), type(value).__name__)
