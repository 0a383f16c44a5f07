"""Encodes a conversation so that only trusted text can produce control tokens."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from bitmill.arguments import whole_number
from bitmill.tokenizer.batch import Batch
from bitmill.tokenizer.chat.controls import Controls
from bitmill.tokenizer.chat.conversation import Conversation, Request
from bitmill.tokenizer.chat.fitting import fitted
from bitmill.tokenizer.chat.inputs import Message
from bitmill.tokenizer.chat.labels import FIRST_MESSAGE, TRUSTED, with_label
from bitmill.tokenizer.chat.quoting import Quoter
from bitmill.tokenizer.chat.replies import Replies, owned_runs, reply_span
from bitmill.tokenizer.chat.template import Template
from bitmill.tokenizer.core import Core

Ids = NDArray[np.uint32]
Mask = NDArray[np.bool_]


class ChatEncoder:
    """Encodes chats for one tokenizer, and caches its analysis of recently used templates."""

    def __init__(self, core: Core) -> None:
        self._encode = core.encoder.encode_array
        self._aligner, self._lexicon = core.aligner, core.lexicon
        self.quoter = lru_cache(maxsize=16)(self._make_quoter)

    def encode(
        self,
        request: Request,
        trust: Iterable[str],
        trusts_all: bool,
        max_tokens: int | None,
        with_mask: bool,
    ) -> list[int] | tuple[list[int], list[int]]:
        if max_tokens is not None:
            max_tokens = whole_number("max_tokens", max_tokens)
        chat = Conversation(self._lexicon, request, _roles(trust), names_owners=with_mask)
        quoter = self.quoter(chat.template)

        def ids_of(messages: list[Message]) -> Ids:
            text = chat.render(messages)
            ids = self._encode(text, add_special_tokens=False, parse_special_tokens=True)
            if trusts_all or quoter.controls.are_all_trusted(ids, text):
                return ids
            return quoter.encode(text)

        messages = chat.messages
        if max_tokens is not None or not with_mask:
            ids = ids_of(messages)
            if max_tokens is not None and len(ids) > max_tokens:
                messages = fitted(messages, max_tokens, lambda some: len(ids_of(some)))
                ids = ids_of(messages)
            if not with_mask:
                return _as_list(ids)
        ids, mask = self.with_mask(chat, messages, trusts_all)
        return _as_list(ids), mask.view(np.uint8).tolist()

    def _make_quoter(self, template: Template) -> Quoter:
        return Quoter(self._aligner, Controls(self._lexicon, template))

    def with_mask(
        self, chat: Conversation, messages: list[Message], trusts_all: bool = False
    ) -> tuple[Ids, Mask]:
        text, quoter = chat.render(messages), self.quoter(chat.template)
        ids, offsets = quoter.encode_with_offsets(with_label(text, TRUSTED) if trusts_all else text)
        if chat.template.has_generation_blocks:
            spans = [(run.begin, run.end) for run in owned_runs(text)]
        else:
            numbers = {id(message): number for number, message in enumerate(chat.messages)}
            owners = [FIRST_MESSAGE + numbers[id(message)] for message in messages]
            controls = quoter.controls.is_control[ids] & (ids != quoter.controls.unknown_id)
            ordinary, places = str.__str__(text), offsets[controls].tolist()
            outlines = Replies(chat, messages, owners, text)
            spans = [reply_span(ordinary, places, *outline) for outline in outlines]
        mask = np.zeros(len(ids), bool)
        begins, ends = np.maximum.accumulate(offsets).T.copy()
        for begin, end in spans:
            if begin < end:
                mask[ends.searchsorted(begin, "right") : begins.searchsorted(end)] = True
        return ids, mask


def _roles(trust: Iterable[str]) -> frozenset[str]:
    if isinstance(trust, Iterable) and not isinstance(trust, str):
        roles = frozenset(trust)
        if all(isinstance(role, str) for role in roles):
            return roles
    raise TypeError(f'trust must be a list of roles, such as ["assistant"], not {trust!r}')


def _as_list(ids: Ids) -> list[int]:
    """Convert through a `Batch`, which reuses `int` objects and so beats NumPy's `tolist`."""
    return Batch(ids, np.array([0, len(ids)], np.int64)).tolist()[0]
