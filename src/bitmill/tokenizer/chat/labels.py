"""Strings that know where each of their characters came from.

A string's labels are another string of the same length, so slicing and joining carry over:

    text     < | u s e r | > H i < | e n d | >
    labels   0 0 0 0 0 0 0 0 2 2 0 0 0 0 0 0 0

A label's code point is `source + SOURCES * owner`. The owner matters only to the assistant's mask.

    owner        none   generated   message 0   message 1   ...
    trusted       0         3           6           9
    unclear       1         4           7          10
    untrusted     2         5           8          11

An ordinary `str` counts as untrusted, so a string that loses its labels can never gain the right to
make a control token.
"""

import sys
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import Any, SupportsIndex

import numpy as np
from markupsafe import Markup
from numpy.typing import NDArray


class Source(IntEnum):
    TRUSTED = 0  # the template, or a message whose role is trusted
    UNCLEAR = 1  # an operation mixed both kinds of text, and could not be followed
    UNTRUSTED = 2


SOURCES = len(Source)
NO_OWNER = 0
GENERATED = 1  # a `{% generation %}` block
FIRST_MESSAGE = 2  # in a template without such blocks, message n has the owner FIRST_MESSAGE + n
SEVERAL_OWNERS = sys.maxunicode // SOURCES - 1


def label_of(source: Source, owner: int = NO_OWNER) -> str:
    return chr(source + SOURCES * owner)


def source_of(label: str) -> Source:
    return Source(ord(label) % SOURCES)


def owner_of(label: str) -> int:
    return ord(label) // SOURCES


TRUSTED, UNCLEAR, UNTRUSTED = map(label_of, Source)


def merged(labels: set[str]) -> str:
    """Return the single label for text that is derived from text with all of these labels."""
    if len(labels) <= 1:
        return next(iter(labels), TRUSTED)
    sources = set(map(source_of, labels))
    owners = set(map(owner_of, labels)) - {NO_OWNER} or {NO_OWNER}
    return label_of(
        sources.pop() if len(sources) == 1 else Source.UNCLEAR,
        owners.pop() if len(owners) == 1 else SEVERAL_OWNERS,
    )


class Labelled(str):
    """A `str` with a label for each character. They are private, so no template can see them."""

    __slots__ = ("__weakref__", "_labels")
    _labels: str

    def __getitem__(self, key: SupportsIndex | slice) -> str:
        return with_labels(super().__getitem__(key), labels_of(self)[key])

    def __iter__(self) -> Iterator[str]:
        return map(with_labels, super().__iter__(), labels_of(self))


class _LabelledMarkup(Labelled, Markup):  # type: ignore[misc]
    """A labelled `Markup`, which Jinja's `safe` and `escape` filters return."""

    def __repr__(self) -> str:
        return repr(Markup(self))


class LabelledNumber:
    """A number with a label, since a template may write one into a token such as `<extra_id_7>`.

    An ordinary number counts as the template's own.
    """

    _label: str

    @property
    def real(self) -> Any:
        return self


class LabelledInt(LabelledNumber, int):
    @property
    def numerator(self) -> int:
        return self


class _LabelledFloat(LabelledNumber, float):
    pass


class UnclearBytes(bytes):
    """The result of `encode`. A number taken from it could come from a character of any source."""

    def __getitem__(self, key: Any) -> Any:
        part = super().__getitem__(key)
        return number_with_label(part, UNCLEAR) if isinstance(part, int) else UnclearBytes(part)

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __add__(self, other: Any) -> bytes:
        return UnclearBytes(super().__add__(other))

    def __mul__(self, count: SupportsIndex) -> bytes:
        return UnclearBytes(super().__mul__(count))


def number_with_label(number: float, label: str) -> float:
    if label == TRUSTED:
        return number
    labelled = LabelledInt(number) if isinstance(number, int) else _LabelledFloat(number)
    labelled._label = label
    return labelled


def label_of_number(number: object) -> str:
    return number._label if isinstance(number, LabelledNumber) else TRUSTED


def with_labels(text: str, labels: str) -> str:
    labelled = _LabelledMarkup(text) if isinstance(text, Markup) else Labelled(text)
    labelled._labels = labels
    return labelled


def with_label(text: str, label: str) -> str:
    """The text, with the same label on every character."""
    return with_labels(text, label * len(text))


def labels_of(text: str) -> str:
    return getattr(text, "_labels", None) or UNTRUSTED * len(text)


def without_labels(text: str) -> str:
    return Markup(text) if isinstance(text, Markup) else str.__str__(text)


def joined(parts: Sequence[str]) -> str:
    text = Labelled("".join(parts))
    text._labels = "".join(
        [getattr(part, "_labels", None) or UNTRUSTED * len(part) for part in parts]
    )
    return text


def code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(str.encode(text, "utf-32-le", "surrogatepass"), "<u4")


def from_code_points(codes: NDArray[np.integer]) -> str:
    return codes.astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")
