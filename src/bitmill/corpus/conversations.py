"""Encodes blocks of conversations into ids and a loss mask. Any thread may make these calls."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from bitmill.corpus.conversations_saved import USUAL_ROLES, Conversation, chat_of
from bitmill.documents.blocks import Bad
from bitmill.errors import BitmillError, InputError, UnsupportedError
from bitmill.image.file import digest
from bitmill.tokenizer.alignment import I64
from bitmill.tokenizer.chat.batches import BatchEncoder, Chat
from bitmill.tokenizer.chat.conversation import chosen_template, named_tokens
from bitmill.tokenizer.chat.encoding import Ids, Mask
from bitmill.tokenizer.chat.template import Template
from bitmill.tokenizer.tokenizer import Tokenizer, core_of

__all__ = ["Conversation", "ConversationEncoder", "EncodedConversations"]

# A template that asks for the date gets this one, so that a corpus is the same on any day. It is
# the date that Llama 3's templates write when they have no clock.
DATE = datetime(2024, 7, 26, tzinfo=UTC)


class EncodedConversations(NamedTuple):
    """The good conversations in their order, end to end, and the bad ones."""

    ids: Ids
    starts: I64  # conversation i is ids[starts[i] : starts[i + 1]]
    mask: Mask  # true for the assistant's tokens
    bad: list[Bad]


class ConversationEncoder:
    """Renders conversations with the model's template. Only the assistant is trusted."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        core = core_of(tokenizer)
        if "default" not in (sources := core.lexicon.spec.chat_templates):
            raise UnsupportedError(
                "the tokenizer has no default chat template; use the folder of a chat model, "
                "or save a template beside the tokenizer as chat_template.jinja"
            )
        self._templates = [chosen_template(core.lexicon, None, has_tools=b) for b in (False, True)]
        if any("random" in template.filters for template in self._templates):
            raise UnsupportedError("the chat template uses `random`, so no corpus could be resumed")
        self._tokenizer, self._batches = tokenizer, BatchEncoder(core, DATE)
        self._leaves_out = lru_cache(maxsize=64)(self._probe)
        # A corpus resumes only if this is unchanged.
        self.recipe: str = digest(
            {"templates": sources, "tokens": named_tokens(core.lexicon), "date": DATE.isoformat()}
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return ConversationEncoder, (self._tokenizer,)

    def encode(self, conversations: Sequence[Conversation]) -> EncodedConversations:
        prepared = list(map(self._prepared, conversations))
        encoded = self._batches.encode([chat for chat in prepared if type(chat) is Chat])
        ids, masks, bad = [np.zeros(0, np.uint32)], [np.zeros(0, bool)], []
        for conversation, chat in zip(conversations, prepared, strict=True):
            result = chat if isinstance(chat, BitmillError) else next(encoded)
            if isinstance(result, BitmillError) and isinstance(chat, Chat):
                result = self._with_saved_arguments(conversation, chat) or result
            if isinstance(result, BitmillError):
                bad.append(_bad(conversation, result))
            elif not np.count_nonzero(result[1]):
                cause = "the chat template marks none of the tokens as the assistant's"
                bad.append(_bad(conversation, InputError(cause)))
            else:
                ids.append(result[0])
                masks.append(result[1])
        starts = np.cumsum(list(map(len, ids)), dtype=np.int64)
        return EncodedConversations(np.concatenate(ids), starts, np.concatenate(masks), bad)

    def _prepared(self, conversation: Conversation) -> Chat | BitmillError:
        """Convert a conversation, and refuse it if a part of it would silently be lost."""
        try:
            chat = chat_of(conversation)
        except InputError as error:
            return error
        roles = {message["role"] for message in chat.messages}
        if "assistant" not in roles:
            found = ", ".join(map(repr, sorted(roles)))
            return InputError(f"the conversation has no assistant's turn; its roles are {found}")
        template = self._templates[bool(chat.tools)]
        if chat.tools and "tools" not in template.names:
            return InputError(
                "the conversation has tools, and the chat template has no use for them"
            )
        for role in sorted(roles.difference(USUAL_ROLES)):
            if role not in template.literals and self._leaves_out(template, role, False):
                return InputError(f"the chat template leaves out messages of the role {role!r}")
        for message in chat.messages:
            has_parts = type(content := message.get("content")) is list and content
            role = message["role"]
            if has_parts and role in USUAL_ROLES and self._leaves_out(template, role, True):
                return InputError("the chat template leaves out content that is a list of parts")
        return chat

    def _probe(self, template: Template, role: str, as_parts: bool) -> bool:
        """Whether the template accepts a message of this role and form, but drops what it says."""
        text = "73029581460938271645"
        turn = ["user", "assistant"]
        roles = turn if role in turn else [role, *turn] if role == "system" else [*turn, role]
        messages = []
        for each in roles:
            content = text if each == role else "."
            parts = [{"type": "text", "text": content}]
            messages.append({"role": each, "content": parts if as_parts else content})
        try:
            return text not in self._tokenizer.render_chat(messages, chat_template=template.source)
        except BitmillError:  # the real conversation may still be accepted
            return False

    def _with_saved_arguments(
        self, conversation: Conversation, chat: Chat
    ) -> tuple[Ids, Mask] | None:
        """Try again with the calls' arguments as strings, since a few templates take only those."""
        if (saved := chat_of(conversation, parses_arguments=False)) == chat:
            return None
        [result] = self._batches.encode([saved])
        return None if isinstance(result, BitmillError) else result


def _bad(conversation: Conversation, error: BitmillError) -> Bad:
    shown = json.dumps(
        conversation.messages, ensure_ascii=False, default=lambda value: f"<{type(value).__name__}>"
    )
    return Bad(conversation.line, str(error), shown.encode(errors="backslashreplace"), type(error))
