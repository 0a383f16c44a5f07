"""Finds the field with the text among a record's fields."""

from collections.abc import Sequence

from bitmill.errors import InputError


def spellings_of(field: str, names: Sequence[str]) -> list[str]:
    """The names that equal the field, or if there are none, those that differ only in case."""
    exact = [name for name in names if name == field]
    return exact or [name for name in names if name.lower() == field.lower()]


def find_field(field: str, names: Sequence[str]) -> str:
    """Return the one name that matches the field, or raise InputError."""
    match spellings_of(field, names):
        case []:
            raise InputError(lacks_field(field, names))
        case [name]:
            return name
        case [first, second, *_] if first != second:
            raise InputError(
                f"the field {field!r} could be {first!r} or {second!r}; name one of them exactly"
            )
        case repeated:
            raise InputError(f"there are two columns named {repeated[0]!r}")


def lacks_field(field: str, names: Sequence[str]) -> str:
    listed = [f"{name!r:.40}" for name in names[:30]]
    if len(names) > len(listed):
        listed.append("...")
    return f"there is no field {field!r}; the fields are {', '.join(listed) or 'none'}"
