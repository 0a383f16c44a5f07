"""The options that say where in the files the documents are."""

from typing import Literal, NamedTuple, get_args

from bitmill.errors import InputError

Kind = Literal["jsonl", "csv", "text", "parquet", "arrow"]
Quoting = Literal["csv", "none"]

# A corpus is finished by the rules with which it was begun, or its units would not fit together.
# The first rules left out only hidden files and markers, told JSON Lines by its first line alone,
# matched its field in one letter case, and took every TSV to be quoted.
FIRST_RULES = 1
RULES = 2


class Layout(NamedTuple):
    field: str = "text"
    lines: bool = False
    separator: str | None = None
    input_format: Kind | None = None
    quoting: Quoting | None = None
    rules: int = RULES

    def check(self) -> None:
        if not isinstance(self.field, str) or not isinstance(self.separator, str | None):
            raise TypeError("the field and the separator must be str")
        for name, text in (("field", self.field), ("separator", self.separator)):
            if text is not None and (not text or text.encode(errors="ignore").decode() != text):
                raise InputError(f"the {name} must be some valid text, not {text!r}")
        if self.lines and self.separator:
            raise InputError("choose either a document a line or a separator")
        if self.input_format not in (None, *get_args(Kind)):
            raise InputError(f"the input format must be one of {', '.join(get_args(Kind))}")
        if self.quoting not in (None, *get_args(Quoting)):
            raise InputError(f"quoting must be 'csv' or 'none', not {self.quoting!r}")
