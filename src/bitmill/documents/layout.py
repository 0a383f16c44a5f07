"""The options that say where in the files the documents are."""

from typing import Literal, NamedTuple, get_args

from bitmill.errors import InputError, option
from bitmill.files.csv_dialect import Quoting

__all__ = ["FIRST_RULES", "RULES", "Kind", "Layout", "Quoting"]

Kind = Literal["jsonl", "csv", "text", "parquet", "arrow"]


# A corpus is finished by the rules with which it was begun, or its units would not fit together.
# The first rules left out only hidden files and marker files, detected JSON Lines by the first line
# alone, matched its field case-sensitively, and took every TSV to be quoted.
FIRST_RULES = 1
RULES = 2


class Layout(NamedTuple):
    field: str = "text"
    lines: bool = False
    separator: str | None = None
    input_format: Kind | None = None
    quoting: Quoting | None = None
    rules: int = RULES
    keep: tuple[str, ...] = ()  # the fields that come with each text
    chat: bool = False  # the field holds messages, and each text is its whole record as JSON

    def check(self) -> None:
        if not isinstance(self.field, str) or not isinstance(self.separator, str | None):
            raise TypeError("the field and the separator must be str")
        named = [("chat" if self.chat else "field", self.field), ("separator", self.separator)]
        for name, text in named + [("keep", name) for name in self.keep]:
            if text is not None and (not text or text.encode(errors="ignore").decode() != text):
                raise InputError(option(name) + f" must be valid, non-empty text, not {text!r}")
        if self.lines and self.separator:
            raise InputError(
                "give " + option("lines") + " or " + option("separator") + ", not both"
            )
        if (self.lines or self.separator) and (self.keep or self.chat):
            raise InputError(
                option("chat" if self.chat else "keep")
                + " needs records with fields, and "
                + option("lines" if self.lines else "separator")
                + " is for plain text"
            )
        if self.input_format not in (None, *get_args(Kind)):
            raise InputError(
                option("input_format") + f" must be one of {', '.join(get_args(Kind))}"
            )
        if self.quoting not in (None, *get_args(Quoting)):
            raise InputError(option("quoting") + f" must be 'csv' or 'none', not {self.quoting!r}")
