"""Bounds on the work that a template does, and on the text that it holds (docs/formats.md)."""

import weakref
from collections.abc import Iterable, Mapping, MappingView, Sized
from contextvars import ContextVar
from types import BuiltinMethodType, MappingProxyType, MethodType
from typing import Any

from jinja2.utils import Namespace

from bitmill.errors import LimitError

MAX_SOURCE_CHARACTERS = 2**19
MAX_NAMES_TIMES_STATEMENTS = 2**20  # Jinja's compiler copies all names for each statement
MAX_INTEGER_BITS = 2**14
MAX_RANGE_BITS = 60  # larger numbers can share one hash, which makes a dict of them quadratic

# The base allowance of every chat. A step is about one node of the template's syntax tree.
STEPS = 2**24
CHARACTERS = 2**25
# A larger chat is allowed more. Some real templates scan all messages for each message.
PER_INPUT_CHARACTER = 32
STEPS_PER_PAIR_OF_MESSAGES = 32
CHARACTERS_PER_PAIR_OF_MESSAGES = 4

VALUE_SIZE = 32  # the overhead charged for each value, in characters, on top of its text
LARGE = 2**12  # values with fewer characters than this skip some checks
_CHARACTERS_PER_STEP = 16  # the number of characters that C code scans in one step
_COPIED_PER_STEP = 512
_SHORT = 2**8


class Meter:
    """Tracks the steps and characters that one rendering may still use."""

    def __init__(self, variables: Mapping[str, Any]) -> None:
        self._steps, self._characters = STEPS, CHARACTERS
        self._unmeasured: Mapping[str, Any] | None = variables

    def step(self, count: int) -> bool:
        """Count some work. This returns True so that it can be used in a condition."""
        self._steps -= count
        if self._steps < 0:
            self._allow_for_the_input()
        if self._steps < 0:
            raise LimitError("the chat template takes too many steps; it may loop without end")
        return True

    def check_room(self, characters: int) -> None:
        if characters > self._characters:
            self._allow_for_the_input()
        if characters > self._characters:
            raise LimitError("the chat template makes too much text for a chat of this size")

    def take(self, characters: int) -> None:
        """Charge for a newly created value of this many characters."""
        if characters > LARGE or characters > self._characters:
            self.check_room(characters)
            self.step(characters // _COPIED_PER_STEP)
        self._characters -= characters

    def give_back_when_freed(self, text: str) -> None:
        """Refund a large string when it is freed, so that repeated appending is charged once."""
        if len(text) > LARGE:
            weakref.finalize(text, self._give_back, len(text))

    def scan(self, characters: int) -> None:
        if characters > _SHORT:  # a shorter scan is covered by the operation's own step
            self.step(characters // _CHARACTERS_PER_STEP)

    def read(self, value: Any) -> int:
        """Count a pass over all that a value holds, and return its size in characters.

        Nested lists can share items many times over, so a small one may take years to print or
        compare. This pass then hits the limit before that work begins.
        """
        if isinstance(value, str | bytes):
            self.scan(len(value))
            return VALUE_SIZE + len(value)
        self.step(8)
        if isinstance(value, int):
            return VALUE_SIZE + value.bit_length()
        return VALUE_SIZE + sum([self.read(item) for item in contents(value)])

    def _give_back(self, characters: int) -> None:
        self._characters += characters

    def _allow_for_the_input(self) -> None:
        """Extend the allowance by the input's size. Measuring takes time, so it is done late."""
        if (variables := self._unmeasured) is None:
            return
        self._unmeasured = None
        extra, pairs = PER_INPUT_CHARACTER * _size(variables), len(variables["messages"]) ** 2
        self._steps += extra + STEPS_PER_PAIR_OF_MESSAGES * pairs
        self._characters += extra + CHARACTERS_PER_PAIR_OF_MESSAGES * pairs


METER: ContextVar[Meter] = ContextVar("meter")


def contents(value: Any) -> Iterable[Any]:
    """The values that printing or comparing this one would visit."""
    if isinstance(value, dict | MappingProxyType):
        return (*value, *value.values())
    if isinstance(value, list | tuple | set | range | MappingView):
        return value  # type: ignore[return-value]
    if isinstance(value, Namespace):
        return (value._Namespace__attrs,)
    if isinstance(value, MethodType | BuiltinMethodType):
        return (value.__self__,)
    return ()


def length(value: Any) -> int:
    return len(value) if isinstance(value, Sized) else 0


def _size(value: Any) -> int:
    return VALUE_SIZE + (len(value) if isinstance(value, str) else sum(map(_size, contents(value))))
