"""Writing to the user."""

import json
import re
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

# Characters that a terminal would act on, and not show. Tabs and line ends are harmless.
_CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)")


def printable(text: str) -> str:
    """On one line, with anything that is not a visible character escaped."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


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


def write_lines(lines: Iterable[str]) -> None:
    write("".join(f"{printable(line)}\n" for line in lines).encode())


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """For a command that has a progress bar to remove, or sockets that may close."""
    on_pipe = signal.signal(signal.SIGPIPE, signal.SIG_IGN)
    if signal.getsignal(signal.SIGINT) is signal.SIG_DFL:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    except KeyboardInterrupt:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    finally:
        signal.signal(signal.SIGPIPE, on_pipe)
