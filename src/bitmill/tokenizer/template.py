"""The template that puts special tokens around a text or a pair."""

from typing import Literal, NamedTuple


class TemplateSlot(NamedTuple):
    """One part of a template: some ids, or the place of the first or the second text."""

    ids: tuple[int, ...] = ()
    text: Literal[0, 1] | None = None
    type_id: int = 0
