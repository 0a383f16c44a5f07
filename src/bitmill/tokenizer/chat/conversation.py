"""Checks a chat's messages and options, and renders them to labelled text."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from bitmill.errors import InputError, LimitError, UnsupportedError
from bitmill.tokenizer.chat.inputs import (
    REASONING_FIELDS,
    Message,
    fields_of_messages,
    plain,
    plain_message,
)
from bitmill.tokenizer.chat.labels import (
    FIRST_MESSAGE,
    SEVERAL_OWNERS,
    TRUSTED,
    joined,
    with_label,
)
from bitmill.tokenizer.chat.sandbox import clock
from bitmill.tokenizer.chat.symbols import actual
from bitmill.tokenizer.chat.template import Template, template_of
from bitmill.tokenizer.lexicon import Lexicon

# This tag is appended to the text to be continued, and the rendering is cut at it. Digits survive
# case changes and JSON encoding. The trailing space reveals whether the template trims the text.
_CONTINUE_HERE = "73029581460938271645082917 "


class Request(NamedTuple):
    """The arguments that `render_chat` and `encode_chat` share."""

    messages: Iterable[Any]
    tools: Iterable[Mapping[str, Any]] | None
    add_generation_prompt: bool
    continue_final_message: bool | str
    chat_template: str | None
    unused: str
    variables: Mapping[str, Any]
    now: datetime | None = None  # what `strftime_now` tells in place of the present time


class Conversation:
    """A checked chat. With `names_owners`, each character's label also identifies its message."""

    def __init__(
        self,
        lexicon: Lexicon,
        request: Request,
        trust: Collection[str] = (),
        *,
        names_owners: bool = False,
    ) -> None:
        self.add_generation_prompt = request.add_generation_prompt
        self.continued_field = _continued_field(request)
        messages = fields_of_messages(request.messages)
        tools = None if request.tools is None else plain(list(request.tools))
        if not all(isinstance(actual(tool), dict) for tool in tools or ()):
            raise TypeError("each tool must be a dict with its JSON schema")
        self.template = chosen_template(lexicon, request.chat_template, has_tools=tools is not None)
        if names_owners and not self.template.has_generation_blocks:
            self.messages = _with_owners(messages, trust)
        else:
            self.messages = [plain_message(each, trust) for each in messages]
        _check_use(self.template, {**request.variables, "tools": tools or None}, request.unused)

        tokens = named_tokens(lexicon)
        self._variables = {
            **{name: plain(tokens[name], TRUSTED) for name in self.template.names & tokens.keys()},
            "tools": tools,
            "documents": None,
            **plain(request.variables),
        }
        if request.now is not None:
            self._variables["strftime_now"] = clock(request.now)

    def render(self, messages: Sequence[Message]) -> str:
        """Render these messages, with the ending that the caller asked for."""
        if self.continued_field is None:
            return self.render_state(messages, self.add_generation_prompt)
        final = _tagged(messages[-1], self.continued_field)
        text = self.render_state([*messages[:-1], final], False)
        if (end := text.rfind(_CONTINUE_HERE.strip())) < 0:
            raise InputError(
                f"the chat template leaves out the final message's {self.continued_field}, "
                "so it cannot be continued"
            )
        return text[: end if text.startswith(_CONTINUE_HERE, end) else len(text[:end].rstrip())]

    def render_state(self, messages: Sequence[Message], adds_prompt: bool) -> str:
        """Render some state of the conversation, ignoring the ending that the caller asked for."""
        return self.template.render(
            {**self._variables, "add_generation_prompt": adds_prompt, "messages": messages}
        )


def named_tokens(lexicon: Lexicon) -> dict[str, Any]:
    """The tokens that a template gets as variables, such as `eos_token`."""
    spec = lexicon.spec
    ids = {"bos_token": spec.bos_id, "eos_token": spec.eos_id, "pad_token": spec.pad_id}
    found = {name: lexicon.token_of(number) for name, number in ids.items() if number is not None}
    return {name: token for name, token in found.items() if token} | spec.named_tokens


def _continued_field(request: Request) -> str | None:
    if not (field := request.continue_final_message):
        return None
    if request.add_generation_prompt:
        raise InputError("add_generation_prompt and continue_final_message exclude each other")
    return field if isinstance(field, str) else "content"


def chosen_template(lexicon: Lexicon, chosen: str | None, *, has_tools: bool) -> Template:
    named = lexicon.spec.chat_templates
    if chosen is None:
        chosen = "tool_use" if has_tools and "tool_use" in named else "default"
    if chosen not in named and "{" not in chosen:
        others = (
            f"it has {', '.join(map(repr, named))}"
            if named
            else "load the model's folder, or pass chat_template"
        )
        raise UnsupportedError(f"the tokenizer has no {chosen!r} chat template; {others}")
    return template_of(named.get(chosen, chosen))


def _with_owners(messages: Sequence[Mapping[Any, Any]], trust: Collection[str]) -> list[Message]:
    if len(messages) > (most := SEVERAL_OWNERS - FIRST_MESSAGE):
        raise LimitError(f"an assistant's mask is limited to chats of {most:,} messages")
    return [plain_message(each, trust, n) for n, each in enumerate(messages, FIRST_MESSAGE)]


def _check_use(template: Template, values: Mapping[str, Any], unused: str) -> None:
    if unused not in ("error", "ignore"):
        raise InputError(f'unused must be "error" or "ignore", not {unused!r}')
    for name, value in values.items():
        if unused == "error" and value is not None and name not in template.names:
            raise InputError(
                f'the chat template has no use for {name!r}; leave it out, or pass unused="ignore"'
            )


def _tagged(message: Message, field: str) -> Message:
    """Copy a message, and append `_CONTINUE_HERE` to the text of the given field."""
    tag = with_label(_CONTINUE_HERE, TRUSTED)
    value = message.get(field)
    if isinstance(value, str):
        copies = REASONING_FIELDS if field in REASONING_FIELDS else (field,)
        return message | {key: joined((value, tag)) for key in copies if message.get(key) == value}
    parts = list(value) if isinstance(value, list | tuple) else []
    for at, part in reversed(list(enumerate(parts))):
        if isinstance(part, dict) and isinstance(part.get("text"), str):
            parts[at] = part | {"text": joined((part["text"], tag))}
            return message | {field: parts}
    raise InputError(f"the final message has no text to continue in its {field!r}")
