"""Signs that a model comes from a release that bitmill has not been compared with.

A library can change what its models mean without making them unreadable. So each reader lists its
doubts in the Spec, and `load` warns of them.
"""

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from bitmill.errors import FormatError

# Increase one only after `make latest` passes with that release. Patch releases count as tested.
NEWEST_TESTED = {
    "CatBoost": (1, 2),
    "LightGBM": (4, 7),
    "scikit-learn": (1, 10),
    "Treelite": (4, 8),
    "XGBoost": (3, 5),
}

Release = tuple[int, ...]

_MOST_FIELDS_SHOWN = 5


def imported_release(module: str) -> Release:
    """The release of the library that made an object, which is therefore imported already."""
    return tuple(map(int, re.findall(r"\d+", sys.modules[module].__version__)[:2]))


def of_release(library: str, release: Release) -> tuple[str, ...]:
    if release[:2] <= NEWEST_TESTED[library]:
        return ()
    theirs, tested = (".".join(map(str, each[:2])) for each in (release, NEWEST_TESTED[library]))
    return (f"it comes from {library} {theirs}, and bitmill is tested up to {tested}",)


def of_fields(unknown: Iterable[str]) -> tuple[str, ...]:
    names = sorted(set(unknown))
    if not names:
        return ()
    listed = ", ".join(f"{name!r:.80}" for name in names[:_MOST_FIELDS_SHOWN])
    if len(names) > _MOST_FIELDS_SHOWN:
        listed += f" and {len(names) - _MOST_FIELDS_SHOWN:,} more"
    return (f"it has fields that bitmill does not know ({listed})",)


@contextmanager
def explaining(doubts: tuple[str, ...]) -> Iterator[None]:
    """Add the doubts to a FormatError, since apparent damage may be a newer release's layout."""
    try:
        yield
    except FormatError as error:
        if not doubts:
            raise
        raise FormatError(f"{error}. It may only be too new: {'; '.join(doubts)}") from None
