"""Encodes many chats for training: the assistant alone is trusted, and its tokens are marked.

The results are those of `encode_chat`. Most chats are rendered from a plan (plans.py), and encoded
together. A chat that has no plan, or in which a control token touches untrusted text, takes the
way of `encode_chat` itself.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np

from bitmill.errors import BitmillError, LimitError
from bitmill.tokenizer.alignment import I64
from bitmill.tokenizer.chat.conversation import Conversation, Request
from bitmill.tokenizer.chat.encoding import ChatEncoder, Ids, Mask
from bitmill.tokenizer.chat.inputs import Message
from bitmill.tokenizer.chat.plans import IS_GENERATED, IS_UNTRUSTED, TRUST, Plan, Planner
from bitmill.tokenizer.chat.replies import reply_span
from bitmill.tokenizer.chat.template import Template
from bitmill.tokenizer.core import Core

_CHATS_AT_ONCE = 256  # each token has 40 bytes of offsets meanwhile


class Chat(NamedTuple):
    """JSON values. No field of a message is null."""

    messages: list[Message]
    tools: list[dict[str, Any]] | None
    variables: dict[str, Any]


class _Rendered(NamedTuple):
    number: int
    plan: Plan
    pieces: Sequence[str]


class BatchEncoder:
    def __init__(self, core: Core, now: datetime) -> None:
        self._core, self._now = core, now
        self._encoder, self._planner = ChatEncoder(core), Planner(core.lexicon)

    def encode(self, chats: Sequence[Chat]) -> Iterator[tuple[Ids, Mask] | BitmillError]:
        """Yield the ids and mask of each chat, or the error that it causes."""
        for first in range(0, len(chats), _CHATS_AT_ONCE):
            requests = [
                Request(messages, tools, False, False, None, "ignore", variables, self._now)
                for messages, tools, variables in chats[first : first + _CHATS_AT_ONCE]
            ]
            groups: dict[Template, list[_Rendered]] = defaultdict(list)
            for number, request in enumerate(requests):
                if rendered := self._planner.render(request):
                    groups[rendered[0].template].append(_Rendered(number, *rendered))
            results: dict[int, tuple[Ids, Mask]] = {}
            for template, group in groups.items():
                with suppress(BitmillError):  # one of them cannot be encoded, so try each alone
                    results.update(self._together(template, group))
            for number, request in enumerate(requests):
                yield results.get(number) or self._alone(request)

    def _alone(self, request: Request) -> tuple[Ids, Mask] | BitmillError:
        try:
            chat = Conversation(self._core.lexicon, request, TRUST, names_owners=True)
            return self._encoder.with_mask(chat, chat.messages)
        except BitmillError as error:
            return error
        except RecursionError:
            return LimitError("the conversation nests its values too deeply")

    def _together(
        self, template: Template, group: Sequence[_Rendered]
    ) -> Iterator[tuple[int, tuple[Ids, Mask]]]:
        """Encode the chats, and yield the number and result of those that forge nothing."""
        texts = tuple(["".join(chat.pieces) for chat in group])
        ids, offsets, _, ends = self._core.aligner.many(texts, True, 1)
        starts = np.concatenate([[0], ends])
        layout = _Layout(group, offsets, starts)
        controls = self._encoder.quoter(template).controls

        places = np.flatnonzero(controls.is_control.take(ids))
        suspects = places[layout.touches(places, IS_UNTRUSTED)]
        refused = set((starts.searchsorted(suspects, "right") - 1).tolist())

        if template.has_generation_blocks:
            mask = layout.covered(layout.runs(IS_GENERATED))
        else:
            places = places[ids[places] != controls.unknown_id]
            mask = layout.covered(layout.replies(texts, places))
        for at, (begin, end) in enumerate(pairwise(starts.tolist())):
            if at not in refused:
                yield group[at].number, (ids[begin:end], mask[begin:end])


class _Layout:
    """The pieces and tokens of several texts, laid end to end with one character between them."""

    def __init__(self, group: Sequence[_Rendered], offsets: I64, starts: I64) -> None:
        self._group, self._offsets, self._starts = group, offsets, starts
        self._flags = np.frombuffer(b"".join([c.plan.flags + b"\0" for c in group]), np.uint8)
        pieces = chain.from_iterable([(*chat.pieces, " ") for chat in group])
        self._lengths = np.fromiter(map(len, pieces), np.int64, len(self._flags))
        self._edges = np.concatenate([[0], self._lengths.cumsum()])  # of the pieces
        self._first_pieces = np.cumsum([0, *[len(chat.pieces) + 1 for chat in group[:-1]]])
        self._origins = self._edges[self._first_pieces]  # of the texts
        shifts = self._origins.repeat(np.diff(starts))
        self._begins, self._ends = offsets[:, 0] + shifts, offsets[:, 1] + shifts

    def runs(self, flag: int) -> I64:
        """Return the spans of the stretches of text that have a flag."""
        kept = np.flatnonzero(self._lengths)
        has_flag = self._flags[kept] & flag != 0
        spans: I64 = self._edges[kept[np.diff(has_flag, prepend=False)]].reshape(-1, 2)
        return spans

    def touches(self, tokens: I64, flag: int) -> Mask:
        """Whether each of these tokens has a character with a flag."""
        begins, ends = self.runs(flag).T
        passed = ends.searchsorted(self._begins[tokens], "right")
        touches: Mask = passed < begins.searchsorted(self._ends[tokens])
        return touches

    def replies(self, texts: Sequence[str], controls: I64) -> I64:
        """Return the spans of the replies, given the indices of the control tokens."""
        places, edges, spans = self._offsets[controls].tolist(), self._edges.tolist(), []
        bounds = pairwise(controls.searchsorted(self._starts).tolist())
        firsts = self._first_pieces.tolist()
        for chat, text, first, (left, right) in zip(
            self._group, texts, firsts, bounds, strict=True
        ):
            origin, own = edges[first], places[left:right]
            for begin, footer, end in chat.plan.replies:
                begin, footer, end = edges[first + begin], edges[first + footer], edges[first + end]
                begin, end = reply_span(text, own, begin - origin, footer - origin, end - origin)
                if begin < end:
                    spans.append((origin + begin, origin + end))
        return np.array(spans, np.int64).reshape(-1, 2)

    def covered(self, spans: I64) -> Mask:
        """Mark the tokens that overlap any of the spans."""
        firsts = np.maximum.accumulate(self._ends).searchsorted(spans[:, 0], "right")
        stops = np.maximum.accumulate(self._begins).searchsorted(spans[:, 1])
        mask = np.zeros(len(self._begins), bool)
        for first, stop in zip(firsts.tolist(), stops.tolist(), strict=True):
            mask[first:stop] = True
        return mask
