"""Drops the oldest messages of a conversation until it fits within a token budget."""

from bisect import bisect_left
from collections.abc import Callable

from bitmill.errors import InputError
from bitmill.tokenizer.chat.inputs import Message

_KEPT_ROLES = ("system", "developer")


def fitted(
    messages: list[Message], max_tokens: int, count: Callable[[list[Message]], int]
) -> list[Message]:
    """Drop as few messages as possible from a chat that exceeds `max_tokens`.

    Whole turns are dropped first; a turn runs from one user message to the next. Then the steps of
    the last turn are dropped, each of which is an assistant message with its tool results. The
    leading system messages, the user's last request and the last step are always kept.
    """
    roles = [message["role"] for message in messages]
    kept = next((at for at, role in enumerate(roles) if role not in _KEPT_ROLES), len(roles))
    turns = [kept, *(at for at in range(kept + 1, len(roles)) if roles[at] == "user")]
    replies = [at for at in range(turns[-1], len(roles)) if roles[at] == "assistant"]
    steps = [at for at in replies[1:] if roles[at - 1] != "assistant"]

    def since(start: int) -> list[Message]:
        request = messages[turns[-1] : replies[0]] if start > turns[-1] else []
        return messages[:kept] + request + messages[start:]

    starts = turns + steps
    first = bisect_left(starts, True, lo=1, key=lambda start: count(since(start)) <= max_tokens)
    if first == len(starts):
        rest = "the user's last message and the last step" if steps else "the last turn"
        raise InputError(
            f"max_tokens is {max_tokens}, and {rest} "
            f"with the system messages takes {count(since(starts[-1]))}"
        )
    return since(starts[first])
