"""What differs among systems for a command: signals, the standard streams, clocks and globs."""

import errno
import io
import os
import signal
import stat
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

# A clock that other threads' work does not advance. That of Windows ticks only 64 times a second.
own_time = time.perf_counter if sys.platform == "win32" else time.thread_time


def act_as_filter() -> None:
    """End at once on Ctrl-C or a closed pipe, and write the same bytes to pipes on every system."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    if sys.platform != "win32":
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        return
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper) and not stream.isatty():
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """Turn SIGINT and SIGPIPE into exceptions, instead of letting them end the process at once.

    This is for commands that have a progress bar to remove, or sockets that may close.
    """
    with ExitStack() as stack:
        if sys.platform != "win32":
            on_pipe = signal.signal(signal.SIGPIPE, signal.SIG_IGN)
            stack.callback(signal.signal, signal.SIGPIPE, on_pipe)
        if signal.getsignal(signal.SIGINT) is signal.SIG_DFL:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            yield
        except KeyboardInterrupt:
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            signal.raise_signal(signal.SIGINT)


def stands_for_sigpipe(error: OSError) -> bool:
    """Whether this is how Windows says that the reader of standard output has gone."""
    if sys.platform != "win32" or error.filename or error.errno != errno.EINVAL:
        return False
    return stat.S_ISFIFO(os.fstat(1).st_mode)


def shows_colours() -> bool:
    """Whether standard output is a terminal that acts on escape sequences."""
    if sys.platform == "win32" and sys.stdout.isatty():
        from rich.console import detect_legacy_windows

        return not detect_legacy_windows()
    return sys.stdout.isatty()


def expanded(names: Iterable[str]) -> Iterator[str]:
    """Expand the globs among names of files on Windows, whose shells leave that to the program."""
    for name in names:
        if sys.platform == "win32" and not os.path.lexists(name):
            import glob

            yield from sorted(glob.glob(name)) or [name]  # noqa: PTH207 - it may be absolute
        else:
            yield name
