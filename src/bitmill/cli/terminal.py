"""Writing to the user."""

import json
import re
import sys

# Characters that a terminal would act on, and not show. Tabs and line ends are harmless.
_CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)")


def printable(text: str) -> str:
    """On one line, with anything that is not a visible character escaped."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def write(data: bytes) -> None:
    sys.stdout.buffer.write(data)


def write_text(data: bytes) -> None:
    """The exact bytes, but on a terminal with its escape sequences disarmed."""
    if sys.stdout.isatty():
        text = data.decode(errors="replace")
        data = _CONTROLS.sub(lambda found: printable(found[0]), text).encode()
    write(data)


def write_json(record: dict[str, object]) -> None:
    write(json.dumps(record).encode() + b"\n")
