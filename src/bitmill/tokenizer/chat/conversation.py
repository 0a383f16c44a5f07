"""Messages and options, rendered to text."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from bitmill.errors import InputError, UnsupportedError
from bitmill.tokenizer.chat.template import Template, plain, template_of
from bitmill.tokenizer.lexicon import Lexicon

Message = dict[str, Any]

_REASONING = ("reasoning_content", "thinking", "reasoning")  # templates read the first two
_CONTINUE_HERE = "\U0002a6d6\U0002a6d5 "


class Conversation:
    def __init__(
        self,
        lexicon: Lexicon,
        messages: Iterable[Any],
        tools: Iterable[Mapping[str, Any]] | None,
        add_generation_prompt: bool,
        continue_final_message: bool,
        chat_template: str | None,
        variables: Mapping[str, Any],
    ) -> None:
        if add_generation_prompt and continue_final_message:
            raise InputError("add_generation_prompt and continue_final_message exclude each other")
        if isinstance(messages, str | bytes | Mapping):
            raise TypeError(f"messages must be a list of dicts, not a {type(messages).__name__}")
        self.messages = [_message(number, message) for number, message in enumerate(messages)]
        if not self.messages:
            raise InputError("there are no messages")
        tools = None if tools is None else plain(list(tools))
        if not all(isinstance(tool, dict) for tool in tools or ()):
            raise TypeError("each tool must be a dict with its JSON schema")

        self.template = _template(lexicon, chat_template, has_tools=tools is not None)
        for name in [*variables, *["tools"] * bool(tools)]:
            if name not in self.template.names:
                raise InputError(f"the chat template has no use for {name!r}; leave it out")
        self.inputs = {"tools": tools, "documents": None, **plain(variables)}
        self.add_generation_prompt, self._continues = add_generation_prompt, continue_final_message
        self._tokens = _named_tokens(lexicon)

    def render(
        self, messages: Sequence[Message], inputs: Mapping[str, Any], prompts: bool | None = None
    ) -> str:
        """`prompts` is for an earlier state of the conversation, to which no option applies."""
        adds_prompt = self.add_generation_prompt if prompts is None else prompts
        variables = {**self._tokens, "add_generation_prompt": adds_prompt, **inputs}
        if not self._continues or prompts is not None:
            return self.template.render({**variables, "messages": messages})
        text = self.template.render(
            {**variables, "messages": [*messages[:-1], _tagged(messages[-1])]}
        )
        before, tag, after = text.rpartition(_CONTINUE_HERE.strip())
        if not tag:
            raise InputError("the chat template leaves out the final message, so it cannot go on")
        return before if after.startswith(" ") else before.rstrip()  # as the template trims


def _message(number: int, given: Any) -> Message:
    message = plain(given)
    if not isinstance(message, dict):
        raise TypeError(f"message {number} must be a dict, not {type(given).__name__}")
    message = {key: value for key, value in message.items() if value is not None}
    if "role" not in message:
        raise InputError(f"message {number} has no role")
    for key in _REASONING:
        if key in message:
            return {"thinking": message[key], **message, "reasoning_content": message[key]}
    return message


def _tagged(message: Message) -> Message:
    content = plain(message.get("content"))
    if isinstance(content, str):
        return {**message, "content": content + _CONTINUE_HERE}
    for part in reversed(content or ()):
        if "text" in part:
            part["text"] += _CONTINUE_HERE
            return {**message, "content": content}
    raise InputError("the final message has no text to continue")


def _template(lexicon: Lexicon, chosen: str | None, *, has_tools: bool) -> Template:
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


def _named_tokens(lexicon: Lexicon) -> dict[str, str]:
    spec = lexicon.spec
    ids = {"bos_token": spec.bos_id, "eos_token": spec.eos_id, "pad_token": spec.pad_id}
    found = {name: lexicon.token_of(number) for name, number in ids.items() if number is not None}
    return {name: token for name, token in found.items() if token} | spec.named_tokens
