"""Unicode data as the reference libraries have them, whatever version this Python has."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

from bitmill.tokenizer.unicode.charset import CharSet

Codes = tuple[int, ...]


class CaseFold(NamedTuple):
    orbit: Codes  # characters that match each other when case is ignored
    longer: Codes  # the string of several characters that they fold to, if there is one


class CanonicalForm(NamedTuple):
    code: int
    combining_class: int
    decomposition: Codes  # in full; empty if the character stands for itself
    pair: Codes  # the two characters that NFC composes into this one, if it does


def _rows(table: str, prefix: str = "") -> list[list[str]]:
    lines = Path(__file__).with_name(f"{table}.txt").read_text("ascii").splitlines()
    return [line.split(";") for line in lines if line.startswith(prefix) and line[0] != "#"]


def _codes(field: str) -> Codes:
    return tuple([int(code, 16) for code in field.split()])


@cache
def _properties() -> dict[str, str]:
    return {name: edges for names, edges in _rows("properties") for name in names.split()}


@cache
def named(name: str) -> CharSet:
    """A general category, script or binary property, in lower case without separators.

    Names such as `rust:w` are sets on which the regex dialects differ. Raises KeyError.
    """
    return CharSet(_codes(_properties()[name]))


def numbered(prefix: str) -> list[CharSet]:
    """The sets `prefix:1`, `prefix:2` and so on."""
    return [named(name) for name in _properties() if name.startswith(f"{prefix}:")]


@cache
def mapping(name: str) -> dict[str, str]:
    """Return a mapping from mappings.txt by its name. It lists only the characters that change."""
    rows = _rows("mappings", f"{name};")
    return {chr(int(code, 16)): "".join(map(chr, _codes(result))) for _, code, result in rows}


@cache
def case_folds() -> list[CaseFold]:
    return [CaseFold(_codes(orbit), _codes(longer)) for orbit, longer in _rows("case_folds")]


@cache
def canonical_forms() -> list[CanonicalForm]:
    """Unicode 9's characters that have a combining class or a decomposition, Hangul aside."""
    return _forms("canonical_forms")


@cache
def later_canonical_forms() -> list[CanonicalForm]:
    """The same for the characters that came after Unicode 9, up to Unicode 16."""
    return _forms("later_canonical_forms")


def _forms(table: str) -> list[CanonicalForm]:
    return [
        CanonicalForm(int(code, 16), int(rank, 16), _codes(full), _codes(pair))
        for code, rank, full, pair in _rows(table)
    ]
