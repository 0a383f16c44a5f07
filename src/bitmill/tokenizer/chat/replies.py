"""Finds what the assistant says in the text of a template without `{% generation %}` blocks.

The labels show where each message's own text lies. What is left to decide is how much of the
template's text around a reply is the assistant's:

    ...Hi<|end|>\\n<|assistant|>\\nHello<|end|>\\n<|user|>\\nMore...
         ^^^^^^^^^^^^^^^^^^^^^^^^                            the end of the prompt for the reply
                                      ^^^^^^^^^              the end of a chat that stops there
                                 ==============              the reply

Each of those endings costs a rendering. Replies with the same surroundings share them, so an
ordinary template is rendered only a few times, however long the chat.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Iterator, Sequence
from itertools import accumulate, groupby, pairwise
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from bitmill.errors import UnsupportedError
from bitmill.tokenizer.chat.conversation import Conversation
from bitmill.tokenizer.chat.inputs import Message
from bitmill.tokenizer.chat.labels import (
    NO_OWNER,
    SEVERAL_OWNERS,
    SOURCES,
    Source,
    code_points,
    label_of,
    labels_of,
    with_label,
)
from bitmill.tokenizer.chat.symbols import actual

Span = tuple[int, int]
_END = itemgetter(1)


class Run(NamedTuple):
    """A stretch of text with one owner."""

    owner: int
    begin: int
    end: int


def owned_runs(text: str) -> list[Run]:
    owners = code_points(labels_of(text)) // SOURCES
    edges = np.flatnonzero(np.diff(owners, prepend=NO_OWNER, append=NO_OWNER)).tolist()
    runs = (Run(int(owners[begin]), begin, end) for begin, end in pairwise(edges))
    return [run for run in runs if run.owner != NO_OWNER]


def _bounded_runs(text: str) -> list[Run]:
    """Return the owned runs plus an empty one at each end, so that each has two neighbours."""
    return [Run(NO_OWNER, 0, 0), *owned_runs(text), Run(SEVERAL_OWNERS, len(text), len(text))]


class _Part(NamedTuple):
    """A run, and the template's text up to the next."""

    owner: int
    text: str
    gap: str


class _Layout(NamedTuple):
    """A reply's place among the gaps, which are the template's texts around the reply's runs."""

    header: int  # the number of characters of the first gap that belong to the prompt
    last_gap: int  # the index of the gap in which the reply ends
    footer_begin: int  # the part of that gap that follows the reply's text, and belongs to it
    footer_end: int


class Outline(NamedTuple):
    """A reply's place in the text, as far as it can be told without the tokens."""

    begin: int
    footer: int  # where the template's text after the reply begins
    end: int


class Replies:
    def __init__(
        self,
        conversation: Conversation,
        messages: Sequence[Message],
        owners: Sequence[int],
        text: str,
    ) -> None:
        """`owners` has each message's owner."""
        self._conversation, self._messages, self._owners = conversation, messages, owners
        self._text = str.__str__(text)
        self._layouts: dict[Hashable, _Layout] = {}
        self._runs = _bounded_runs(text)
        if any(run.owner == SEVERAL_OWNERS for run in self._runs[:-1]):
            raise _cannot_tell("mixes the text of several messages")
        self._latest = list(accumulate((run.owner for run in self._runs), max))
        self._groups: dict[int, list[list[int]]] = {}
        for owner, group in groupby(range(len(self._runs)), lambda at: self._runs[at].owner):
            self._groups.setdefault(owner, []).append(list(group))

    def __iter__(self) -> Iterator[Outline]:
        for at, message in enumerate(self._messages):
            if message["role"] == "assistant":
                yield from self._reply(at)

    def _reply(self, at: int) -> Iterator[Outline]:
        own, *later = self._groups.get(self._owners[at], [[]])
        first = own[0] if own else bisect_right(self._latest, self._owners[at])
        runs = self._runs[first - 1 : first + len(own) + 1]
        gaps = [self._text[left.end : right.begin] for left, right in pairwise(runs)]
        previous = bisect_left(self._owners, runs[0].owner)
        roles = [str(message["role"]) for message in self._messages[previous : at + 2]]
        if (key := (at == 0, *roles, None, *gaps)) not in self._layouts:
            self._layouts[key] = self._layout(at, runs, gaps)
        layout = self._layouts[key]

        begin, gap_begin = runs[0].end + layout.header, runs[layout.last_gap].end
        if self._conversation.continued_field and at + 1 == len(self._messages):
            yield Outline(begin, len(self._text), len(self._text))
            return
        yield Outline(begin, gap_begin + layout.footer_begin, gap_begin + layout.footer_end)

        # The reply may go on after its tool results. Skip mere repeats, such as a function's name.
        said = {self._text[run.begin : run.end] for run in runs[1:-1]}
        for run in (self._runs[number] for group in later for number in group):
            if self._text[run.begin : run.end] not in said:
                yield Outline(run.begin, run.end, run.end)

    def _layout(self, at: int, runs: Sequence[Run], gaps: Sequence[str]) -> _Layout:
        header, prompt_end = len(gaps[0]), ""
        if at:
            owner, _, prompt_end = self._state(self._messages[:at], adds_prompt=True)[-1]
            if owner != runs[0].owner:
                raise _cannot_tell("leaves out or reorders earlier messages")
            header = _shared_length(prompt_end, gaps[0])
        if len(gaps) == 1:
            return self._layout_without_text(at, gaps[0], header, prompt_end)

        # The reply ends with the last of its texts that is shown both now and when it is the last.
        texts = [self._text[run.begin : run.end] for run in runs[1:-1]]
        state = self._state(self._messages[: at + 1], adds_prompt=False)
        shown = [part for part in state if part.owner == runs[1].owner and part.text in texts]
        last = (shown or state)[-1]
        chat_end = self._without_prompt(state[-1].gap, prompt_end)
        ending = chat_end if last is state[-1] else last.gap + chat_end
        _, footer, last_gap = max(
            (text == last.text, _shared_length(ending, gaps[number]), number)
            for number, text in enumerate(texts, start=1)
        )
        return _Layout(header, last_gap, 0, footer)

    def _layout_without_text(self, at: int, gap: str, header: int, prompt_end: str) -> _Layout:
        """Locate an empty reply within its gap, by rendering a one-character reply in its place."""
        messages, after = self._with_stand_in(at)
        place = len(gap) - _shared_length(after[::-1], gap[::-1])
        chat_end = self._state(messages[: at + 1], adds_prompt=False)[-1].gap
        footer = _shared_length(self._without_prompt(chat_end, prompt_end), gap[place:])
        return _Layout(min(header, place), 0, place, place + footer)

    def _with_stand_in(self, at: int) -> tuple[list[Message], str]:
        """Return the messages with a one-character reply at `at`, and the gap that follows it.

        Some templates only show content that is a list of parts, and others only a string.
        """
        text = with_label(".", label_of(Source.UNTRUSTED, self._owners[at]))
        contents = [text, [{"type": "text", "text": text}]]
        messages = list(self._messages)
        if isinstance(actual(messages[at].get("content")), list):
            contents.reverse()
        for content in contents:
            messages[at] = messages[at] | {"content": content}
            for part in reversed(self._state(messages, self._conversation.add_generation_prompt)):
                if part.owner == self._owners[at]:
                    return messages, part.gap
        raise _cannot_tell("leaves out a reply")

    def _state(self, messages: Sequence[Message], adds_prompt: bool) -> list[_Part]:
        """Render another state of the conversation as parts. The first has no text and no owner."""
        labelled = self._conversation.render_state(messages, adds_prompt)
        text = str(labelled)
        return [
            _Part(run.owner, text[run.begin : run.end], text[run.end : following.begin])
            for run, following in pairwise(_bounded_runs(labelled))
        ]

    def _without_prompt(self, chat_end: str, prompt_end: str) -> str:
        """Remove the generation prompt, which some templates append to every chat."""
        if "add_generation_prompt" in self._conversation.template.names:
            return chat_end
        return chat_end[: len(chat_end) - _shared_length(chat_end[::-1], prompt_end[::-1])]


def reply_span(text: str, controls: Sequence[Span], begin: int, footer: int, end: int) -> Span:
    """Find a reply's span. If no control token in the footer ends it, the next one does."""
    following = bisect_right(controls, end, key=_END)
    if following < len(controls):  # two different tokens may begin alike
        end = max(footer, min(end, controls[following][0]))
    if following and controls[following - 1][0] >= footer:
        token_begin, token_end = controls[following - 1]
        token = text[token_begin:token_end].strip()
        closes_a_tag = token.startswith("</") and token.replace("/", "", 1) in text[begin:end]
        if not text[token_end:end].strip() and not closes_a_tag:
            return begin, end
    if following < len(controls) and not text[end : controls[following][0]].strip():
        return begin, controls[following][1]
    return begin, end


def _shared_length(left: str, right: str) -> int:
    """The length of the longest common prefix."""
    shorter = min(len(left), len(right))
    return next((at for at in range(shorter) if left[at] != right[at]), shorter)


def _cannot_tell(cause: str) -> UnsupportedError:
    return UnsupportedError(
        f"the chat template {cause} and has no {{% generation %}} blocks, "
        "so the assistant's text cannot be identified; add such blocks to the template"
    )
