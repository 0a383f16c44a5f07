"""Writes results to standard output, escaping what a terminal would act on."""

import json
import re
import sys
from collections.abc import Iterable

# Characters that a terminal would act on, and not show. Tabs and line ends are harmless.
_CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)")


def printable(text: str) -> str:
    """Escape every character that is not printable, including newlines."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def write(data: bytes) -> None:
    sys.stdout.buffer.write(data)


def write_text(data: bytes) -> None:
    """Write the exact bytes, except that control characters are escaped on a terminal."""
    if sys.stdout.isatty():
        text = data.decode(errors="replace")
        data = _CONTROLS.sub(lambda found: printable(found[0]), text).encode()
    write(data)


def write_json(record: dict[str, object]) -> None:
    write(json.dumps(record).encode() + b"\n")


def write_lines(lines: Iterable[str]) -> None:
    write("".join(f"{printable(line)}\n" for line in lines).encode())
