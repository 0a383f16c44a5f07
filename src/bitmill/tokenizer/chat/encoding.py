"""A conversation's ids, in which only the template makes control tokens."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitmill.errors import InputError, UnsupportedError
from bitmill.runtime import whole_number
from bitmill.tokenizer.alignment import I64, Aligner
from bitmill.tokenizer.chat.conversation import Conversation, Message
from bitmill.tokenizer.chat.marking import Marker, Rendered, Span, controls_of
from bitmill.tokenizer.chat.template import AROUND_GENERATION, MARKS
from bitmill.tokenizer.compiler.aligner import unknown_kind
from bitmill.tokenizer.spec import Spec

_KEPT_ROLES = ("system", "developer")


class Tokens(NamedTuple):
    ids: NDArray[np.uint32]
    offsets: I64


class ChatEncoder:
    def __init__(
        self, aligner: Aligner, spec: Spec, conversation: Conversation, trusts_content: bool
    ) -> None:
        """The control tokens are the special ones, and the added ones that the template writes."""
        written = conversation.template.literal_text
        self._controls = {
            token.id: token.text
            for token in (() if trusts_content else spec.added_tokens)
            if token.special or (token.text in written and not token.text.isspace())
        }
        self._is_control = np.zeros(spec.vocab_size, bool)
        self._is_control[list(self._controls)] = True
        controls = controls_of(frozenset(self._controls.values()))
        self._marker = Marker(controls, [conversation.messages, conversation.inputs, written])
        self._messages: list[Message] = self._marker.marked(conversation.messages)
        self._inputs = {
            name: self._marker.marked(value) for name, value in conversation.inputs.items()
        }
        self._inputs[MARKS] = self._marker.marks
        self._aligner, self._conversation = aligner, conversation
        self._normalizes = bool(spec.normalizers)
        # The unknown token also stands for other text than its own.
        self._unknown_id = spec.model.unknown_id if unknown_kind(spec.model) else None

    def encode(self, max_tokens: int | None) -> list[int]:
        ids: list[int] = self._fitted(max_tokens)[1].ids.tolist()
        return ids

    def encode_with_mask(self, max_tokens: int | None) -> tuple[list[int], list[int]]:
        self._inputs[AROUND_GENERATION] = self._marker.around_generation
        messages, tokens = self._fitted(max_tokens)
        text, _, spans = self._rendered(messages)
        if not self._conversation.template.marks_generation:
            spans = list(self._assistant_turns(messages, text))
        mask = np.zeros(len(tokens.ids), np.int64)
        begins, ends = np.maximum.accumulate(tokens.offsets).T
        for begin, end in spans:
            mask[np.searchsorted(ends, begin, "right") : np.searchsorted(begins, end)] = 1
        return tokens.ids.tolist(), mask.tolist()

    def _fitted(self, max_tokens: int | None) -> tuple[list[Message], Tokens]:
        """A turn reaches from one message of the user to the next."""
        messages, tokens = self._messages, self._tokens(self._messages)
        if max_tokens is None or len(tokens.ids) <= whole_number("max_tokens", max_tokens):
            return messages, tokens
        roles = [message["role"] for message in messages]
        kept = next((at for at, role in enumerate(roles) if role not in _KEPT_ROLES), len(roles))
        starts = [kept, *(at for at in range(kept + 1, len(roles)) if roles[at] == "user")]

        def since(start: int) -> list[Message]:
            return messages[:kept] + messages[start:]

        def size(start: int) -> int:
            return len(self._tokens(since(start)).ids)

        first = bisect_left(starts, True, lo=1, key=lambda start: size(start) <= max_tokens)
        if first == len(starts):
            raise InputError(
                f"max_tokens is {max_tokens}, and the last turn "
                f"with the system messages takes {size(starts[-1])}"
            )
        return since(starts[first]), self._tokens(since(starts[first]))

    def _assistant_turns(self, messages: list[Message], text: str) -> Iterator[Span]:
        """What each message of the assistant adds to the prompt for it."""
        for at, message in enumerate(messages):
            if message["role"] != "assistant":
                continue
            prompt = self._rendered(messages[:at], prompts=True).text if at else ""
            said = (
                text
                if at + 1 == len(messages) and not self._conversation.add_generation_prompt
                else self._rendered(messages[: at + 1], prompts=False).text
            )
            if not (text.startswith(said) and said.startswith(prompt)):
                raise UnsupportedError(
                    "the chat template rewrites earlier turns and has no {% generation %} blocks, "
                    "so what the assistant says cannot be told; add those to it"
                )
            yield len(prompt), len(said)

    def _rendered(self, messages: Sequence[Message], prompts: bool | None = None) -> Rendered:
        return self._marker.read(self._conversation.render(messages, self._inputs, prompts))

    def _tokens(self, messages: Sequence[Message]) -> Tokens:
        text, quoted, _ = self._rendered(messages)
        parts: list[Tokens] = []
        at = 0
        for begin, end in quoted:
            parts += self._live(text, at, begin)
            parts += self._quoted(text, max(at, begin), end)
            at = max(at, end)
        parts += self._live(text, at, len(text))
        ids = np.concatenate([np.zeros(0, np.uint32), *(part.ids for part in parts)])
        return Tokens(
            ids, np.concatenate([np.zeros((0, 2), np.int64), *(p.offsets for p in parts)])
        )

    def _live(self, text: str, begin: int, end: int) -> Iterator[Tokens]:
        """A normalizer may make a control token of other text, which is then quoted too."""
        if begin >= end:
            return
        tokens = self._part(text, begin, end, finds_tokens=True)
        suspects = self._control_places(tokens) if self._normalizes else []
        spans = [
            (number, *tokens.offsets[at].tolist())
            for at in suspects
            if (number := int(tokens.ids[at])) != self._unknown_id
        ]
        forged = [(b, e) for number, b, e in spans if self._controls[number] not in text[b:e]]
        for first, last in forged:
            yield from self._live(text, begin, first)
            yield from self._quoted(text, max(begin, first), last)
            begin = max(begin, last)
        yield from self._live(text, begin, end) if forged else [tokens]

    def _quoted(self, text: str, begin: int, end: int) -> Iterator[Tokens]:
        """A model that has a control token among its own entries gets the text in halves."""
        if begin >= end:
            return
        tokens = self._part(text, begin, end, finds_tokens=False)
        if all(tokens.ids[at] == self._unknown_id for at in self._control_places(tokens)):
            yield tokens
        elif end - begin == 1:
            raise InputError(f"{text[begin]!r} is a control token, and cannot be encoded as text")
        else:
            yield from self._quoted(text, begin, (begin + end) // 2)
            yield from self._quoted(text, (begin + end) // 2, end)

    def _control_places(self, tokens: Tokens) -> list[int]:
        places: list[int] = np.flatnonzero(self._is_control[tokens.ids]).tolist()
        return places

    def _part(self, text: str, begin: int, end: int, *, finds_tokens: bool) -> Tokens:
        """After a newline, as in transformers, so that it gets no space for beginning a text."""
        if begin:
            newline = self._aligner.one("\n", False).ids
            ids, offsets, *_ = self._aligner.one("\n" + text[begin:end], True, finds_tokens)
            if np.array_equal(ids[: len(newline)], newline):
                places = np.maximum(offsets[len(newline) :] - 1, 0) + begin
                return Tokens(ids[len(newline) :], places)
        ids, offsets, *_ = self._aligner.one(text[begin:end], True, finds_tokens)
        return Tokens(ids, offsets + begin)
