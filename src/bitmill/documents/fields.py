"""Finds a field among a record's fields. One such as `meta.body` may be nested."""

from collections.abc import Sequence

from bitmill.errors import InputError


class MissingFieldError(InputError):
    pass


def spellings_of(field: str, names: Sequence[str]) -> list[str]:
    """The names that equal the field, or if there are none, those that differ only in case."""
    exact = [name for name in names if name == field]
    return exact or [name for name in names if name.lower() == field.lower()]


def find_field(field: str, names: Sequence[str]) -> str:
    """Return the one name that matches the field, or raise InputError."""
    match spellings_of(field, names):
        case []:
            raise MissingFieldError(lacks_field(field, names))
        case [name]:
            return name
        case [first, second, *_] if first != second:
            raise InputError(
                f"the field {field!r} could be {first!r} or {second!r}; name one of them exactly"
            )
        case repeated:
            raise InputError(f"there are two columns named {repeated[0]!r}")


def outer_spellings_of(field: str, names: Sequence[str]) -> list[str]:
    """The spellings of the field, or else of what comes before its first dot."""
    return spellings_of(field, names) or spellings_of(field.partition(".")[0], names)


def outermost(field: str, names: Sequence[str]) -> tuple[str, str | None]:
    """The name that leads to the field, and the field within that, or None if it is the field.

    A name that has a dot itself comes before a nested field.
    """
    outer, dot, inner = field.partition(".")
    if dot and not spellings_of(field, names) and spellings_of(outer, names):
        return find_field(outer, names), inner
    return find_field(field, names), None


def lacks_field(field: str, names: Sequence[str]) -> str:
    listed = [f"{name!r:.40}" for name in names[:30]]
    if len(names) > len(listed):
        listed.append("...")
    return f"there is no field {field!r}; the fields are {', '.join(listed) or 'none'}"
