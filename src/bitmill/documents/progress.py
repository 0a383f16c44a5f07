"""A progress bar on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[int], None]  # is told how much more is done; any thread may call


def ignore(size: int) -> None:
    pass


@contextmanager
def progress_bar(
    label: str, total: int | None, wanted: bool | None, *, in_bytes: bool = True
) -> Iterator[Advance]:
    """Unless `wanted` says otherwise, it shows only on a terminal."""
    if not (sys.stderr and sys.stderr.isatty() if wanted is None else wanted):
        yield ignore
        return
    from rich import console, progress

    rates = [progress.DownloadColumn(), progress.TransferSpeedColumn()]
    with progress.Progress(
        label,
        progress.BarColumn(),
        *(rates if in_bytes else [progress.MofNCompleteColumn()]),
        progress.TimeRemainingColumn(),
        console=console.Console(stderr=True),
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(label, total=total)
        yield lambda size: bar.advance(task, size)
