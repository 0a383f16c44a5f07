"""Keeps each library in a process of its own, so that they can take turns.

The peers' processes import this too, in an environment without bitmill.
"""

import os
import subprocess
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
PATIENCE = 60  # the seconds that a turn may take


class ContestantError(Exception):
    """The library raised an error, crashed or took too long."""


class Process:
    """A handle on a module that calls `serve`. It is sent `setup`, and answers when it is ready."""

    def __init__(self, python: str, module: str, setup: Any, environment: dict[str, str]) -> None:
        self._connection, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [python, "-m", module, str(theirs.fileno())],
                cwd=ROOT,
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"} | environment,
                pass_fds=[theirs.fileno()],
                stdout=subprocess.DEVNULL,
            )
        self._connection.send(setup)

    def wait_until_ready(self) -> None:
        self._receive()

    def ask(self, message: Any) -> Any:
        with suppress(ConnectionError):  # a process that has ended is reported below
            self._connection.send(message)
        return self._receive()

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._connection.close()

    def _receive(self) -> Any:
        if not self._connection.poll(PATIENCE):
            raise ContestantError(f"no answer in {PATIENCE} seconds")
        try:
            message = self._connection.recv()
        except (EOFError, ConnectionError):
            raise ContestantError(f"exit status {self._process.wait()}") from None
        if isinstance(message, str):
            raise ContestantError(message)
        return message


def in_turn(libraries: Iterable[str], turn: int) -> list[str]:
    """The libraries' order in a turn, so that each is the first as often as the others."""
    order = list(libraries)
    first = turn % len(order)
    return order[first:] + order[:first]


def pin(cores: int) -> None:
    """Puts every contestant's threads on the same cores, so that they meet the same noise."""
    if hasattr(os, "sched_setaffinity"):
        chosen = sorted(os.sched_getaffinity(0))[-cores:]
        for thread in Path("/proc/self/task").iterdir():
            with suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread.name), chosen)


def serve(answer: Callable[[Connection], None]) -> None:
    """In the child process, run `answer`, and send back any error that ends it."""
    with Connection(int(sys.argv[1])) as race, suppress(ConnectionError):
        try:
            answer(race)
        except BaseException as error:  # a Rust panic is not an Exception
            race.send(f"{type(error).__name__}: {error}".splitlines()[0])
