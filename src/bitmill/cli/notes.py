"""What a command tells the user on standard error, one plain line at a time."""

import sys
from collections.abc import Callable

from bitmill.cli.terminal import printable
from bitmill.errors import message_of, with_flags


def note(message: str) -> None:
    if sys.stderr is not None:  # or else `print` would write among the results
        print(f"bitmill: {printable(message)}", file=sys.stderr)


def warning_printer() -> Callable[..., None]:
    """A `warnings.showwarning` that shows each message once, without its source line."""
    shown: set[str] = set()

    def show(message: Warning | str, *place: object, **options: object) -> None:
        text = with_flags(message if isinstance(message, str) else message_of(message))
        if (line := " ".join(text.splitlines())) not in shown:
            shown.add(line)
            note(f"warning: {line}")

    return show
