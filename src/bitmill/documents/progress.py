"""A progress bar on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[int], None]  # takes the amount of new progress; any thread may call it


def ignore(size: int) -> None:
    pass


@contextmanager
def progress_bar(
    label: str, total: int | None, wanted: bool | None, *, in_bytes: bool = True
) -> Iterator[Advance]:
    """Show a bar if `wanted` is true, or if it is None and standard error is a terminal."""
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
