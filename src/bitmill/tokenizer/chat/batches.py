"""Encodes many chats for training: the assistant alone is trusted, and its tokens are marked."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from bitmill.errors import BitmillError
from bitmill.tokenizer.chat.conversation import Conversation, Request
from bitmill.tokenizer.chat.encoding import ChatEncoder, Ids, Mask
from bitmill.tokenizer.chat.inputs import Message
from bitmill.tokenizer.core import Core


class Chat(NamedTuple):
    messages: list[Message]
    tools: list[dict[str, Any]] | None
    variables: dict[str, Any]


class BatchEncoder:
    def __init__(self, core: Core, now: datetime) -> None:
        self._core, self._now, self._encoder = core, now, ChatEncoder(core)

    def encode(self, chats: Sequence[Chat]) -> list[tuple[Ids, Mask] | BitmillError]:
        return [self._one(chat) for chat in chats]

    def _one(self, chat: Chat) -> tuple[Ids, Mask] | BitmillError:
        request = Request(
            chat.messages, chat.tools, False, False, None, "ignore", chat.variables, self._now
        )
        try:
            checked = Conversation(self._core.lexicon, request, ("assistant",), names_owners=True)
            return self._encoder.with_mask(checked, checked.messages)
        except BitmillError as error:
            return error
