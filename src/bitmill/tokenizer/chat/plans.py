"""Renders chats without running their template, by replaying what it did with similar ones.

Chats have the same *shape* if their messages have the same roles and keys. The traces of a shape
(symbols.py) form a tree, which forks where a step gave another type or answer. Each leaf is a Plan:

    content 0 -> strip -> content 1 -> "</think>" in it? -+- no --> strip -> Plan
                                                          +- yes -> split -> ... -> Plan

A plan lists the pieces of the text, and their labels. It is kept only if it gave the same text,
labels and replies as the template, for the chat that was traced.
"""

import re
from collections.abc import Callable, Hashable, Sequence
from itertools import accumulate, groupby, pairwise
from operator import itemgetter
from typing import Any, NamedTuple

from bitmill.errors import BitmillError
from bitmill.tokenizer.chat.conversation import Conversation, Request
from bitmill.tokenizer.chat.inputs import Message
from bitmill.tokenizer.chat.labels import (
    FIRST_MESSAGE,
    GENERATED,
    NO_OWNER,
    UNTRUSTED,
    Source,
    joined,
    labels_of,
    owner_of,
    source_of,
    with_label,
    without_labels,
)
from bitmill.tokenizer.chat.replies import Outline, Replies
from bitmill.tokenizer.chat.symbols import Hole, Symbol, Trace, Untraceable, joined_symbols
from bitmill.tokenizer.chat.template import Template
from bitmill.tokenizer.lexicon import Lexicon

TRUST = ("assistant",)
IS_UNTRUSTED, IS_GENERATED = 1, 2  # the bits of a piece's flags

_MAX_STEPS_KEPT = 2**17
_MAX_CHARACTERS = 2**22  # a longer text is left to the template, whose output is metered
_CHARACTERS_PER_STEP = 256  # which take about as much memory
_RUN = re.compile(r"(.)\1*", re.DOTALL)


class Plan(NamedTuple):
    template: Template
    literals: list[str]
    pieces: Callable[[list[Any]], Sequence[str]]  # picks from the values, followed by the literals
    flags: bytes  # for each piece
    replies: list[Outline]  # in pieces; only for a template without `{% generation %}` blocks


# A step's function and operands, and what follows each of its outcomes. None is a chat that cannot
# be traced. This is a plain tuple, since those unpack fastest.
_Fork = tuple[Callable[[Any], Any], Callable[[list[Any]], Any], dict[Hashable, Any]]
_UNSEEN = object()


class Planner:
    """Remembers plans. Threads may share it: a path that is half stored is merely unseen."""

    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        self._trees: dict[Hashable, _Fork | Plan | None] = {}
        self._steps_kept = 0

    def render(self, request: Request) -> tuple[Plan, Sequence[str]] | None:
        """Return a chat's plan and pieces, or None if the template itself has to render it.

        The messages must be dicts of JSON values, none of them null, and the tools a list of dicts.
        """
        messages: Any = request.messages
        variables = repr(request.variables) if request.variables else None
        shape = (request.tools is None, variables, *[(m["role"], *m) for m in messages])
        node, values = self._trees.get(shape, _UNSEEN), [*messages, request.tools]
        try:
            while type(node) is tuple:
                function, operands, branches = node
                values.append(value := function(operands(values)))
                node = branches.get(value if type(value) is bool else type(value), _UNSEEN)
        except Exception:  # the template will raise it too, with a better message
            return None
        if node is _UNSEEN:
            node, values = self._learn(shape, request)
        if type(node) is not Plan:
            return None
        pieces = node.pieces(values + node.literals)
        return (node, pieces) if sum(map(len, pieces)) <= _MAX_CHARACTERS else None

    def _learn(self, shape: Hashable, request: Request) -> tuple[Plan | None, list[Any]]:
        if self._steps_kept > _MAX_STEPS_KEPT:
            return None, []
        trace = Trace([*request.messages, request.tools])
        first = len(trace.values)
        try:
            plan = _plan(self._lexicon, request, trace)
        except (Untraceable, BitmillError, RecursionError):
            plan = None
        branches: dict[Any, Any] = self._trees
        outcome: Any = shape
        for step, value in zip(trace.steps, trace.values[first:], strict=True):
            self._steps_kept += outcome not in branches
            fork = branches.setdefault(outcome, (*step, {}))
            if type(fork) is not tuple:  # an earlier chat failed here, where this one did not
                return plan, trace.values
            branches, outcome = fork[2], value if type(value) is bool else type(value)
        characters = len(repr(shape)) + sum(map(len, plan.literals if plan else ()))
        self._steps_kept += 1 + characters // _CHARACTERS_PER_STEP
        branches.setdefault(outcome, plan)
        return plan, trace.values


class _Traced(Conversation):
    """A conversation of Symbols, whose renderings are ordinary labelled text."""

    def __init__(self, lexicon: Lexicon, request: Request, trace: Trace) -> None:
        *roots, tools = (Symbol(trace, [Hole(n, UNTRUSTED)]) for n in range(len(trace.values)))
        messages = [
            {key: value if key == "role" else root.field(key) for key, value in message.items()}
            for message, root in zip(request.messages, roots, strict=True)
        ]
        request = request._replace(messages=messages, tools=request.tools and list(tools))
        super().__init__(lexicon, request, TRUST, names_owners=True)
        self.parts: Sequence[Hole | str] = ()  # of the latest rendering
        self._trace = trace
        self._said: dict[int, list[str]] = {  # the runs of each reply, in any rendering
            owner: []
            for owner, message in enumerate(messages, FIRST_MESSAGE)
            if message["role"] == "assistant"
        }

    def render_state(self, messages: Sequence[Message], adds_prompt: bool) -> str:
        text: Any = super().render_state(messages, adds_prompt)
        self.parts = text.parts if type(text) is Symbol else [text]
        if any(type(part) is Hole and part.label is None for part in self.parts):
            raise Untraceable
        if not self.template.has_generation_blocks:
            self._ask_what_replies_depend_on()
        return joined([self.text_of(part) for part in self.parts])

    def text_of(self, part: Hole | str) -> str:
        if isinstance(part, str):
            return part
        return with_label(self._trace.values[part.slot], str(part.label))

    def _ask_what_replies_depend_on(self) -> None:
        """Put into the trace all that `Replies` learns from the text in the holes.

        That is which of them are empty, and which runs of a reply are equal. It also compares the
        gaps around replies, so those must have no holes: the tools have to come earlier.
        """
        parts = [p for p in self.parts if isinstance(p, str) or Symbol(self._trace, [p])]
        first_reply = min(self._said, default=NO_OWNER)
        has_passed_a_reply = gap_has_hole = False
        for owner, run in groupby(parts, _owner):
            if owner is None:
                continue
            if owner == NO_OWNER:
                gap_has_hole = True
                continue
            has_passed_a_reply |= owner >= first_reply
            if gap_has_hole and has_passed_a_reply:
                raise Untraceable
            gap_has_hole = False
            if (earlier := self._said.get(owner)) is not None:
                said = joined_symbols([Symbol(self._trace, [hole]) for hole in run])
                if said not in earlier:
                    earlier.append(said)
        if gap_has_hole:
            raise Untraceable


def _owner(part: Hole | str) -> int | None:
    return None if isinstance(part, str) else owner_of(str(part.label))


def _plan(lexicon: Lexicon, request: Request, trace: Trace) -> Plan:
    traced = _Traced(lexicon, request, trace)
    text, parts = traced.render(traced.messages), traced.parts
    outlines = _outlines(traced, text)

    real = Conversation(lexicon, request, TRUST, names_owners=True)
    expected = real.render(real.messages)
    if (text, labels_of(text), outlines) != (
        expected,
        labels_of(expected),
        _outlines(real, expected),
    ):
        raise Untraceable

    # The template's own text is cut wherever its label changes, or an outline has a position.
    literals: list[str] = []
    slots, labels, lengths = [], [], []
    positions, at = {position for outline in outlines for position in outline}, 0
    for part in parts:
        size = len(traced.text_of(part))
        if isinstance(part, Hole):
            slots.append(part.slot)
            labels.append(str(part.label))
            lengths.append(size)
        else:
            cuts = {position - at for position in positions if at < position < at + size}
            cuts |= {0, *(run.end() for run in _RUN.finditer(labels_of(part)))}
            for begin, end in pairwise(sorted(cuts)):
                slots.append(len(trace.values) + len(literals))
                literals.append(without_labels(part[begin:end]))
                labels.append(labels_of(part)[begin])
                lengths.append(end - begin)
        at += size
    piece_at = {position: n for n, position in enumerate(accumulate(lengths, initial=0))}
    if len(slots) < 2 or not positions <= piece_at.keys():
        raise Untraceable
    replies = [Outline(*map(piece_at.__getitem__, outline)) for outline in outlines]
    return Plan(real.template, literals, itemgetter(*slots), bytes(map(_flags, labels)), replies)


def _outlines(chat: Conversation, text: str) -> list[Outline]:
    if chat.template.has_generation_blocks:
        return []
    owners = range(FIRST_MESSAGE, FIRST_MESSAGE + len(chat.messages))
    return list(Replies(chat, chat.messages, owners, text))


def _flags(label: str) -> int:
    untrusted = 0 if source_of(label) is Source.TRUSTED else IS_UNTRUSTED
    return untrusted | (IS_GENERATED if owner_of(label) == GENERATED else 0)
