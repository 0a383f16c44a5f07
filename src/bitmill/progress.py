"""A progress bar on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[int], None]  # is told how many more bytes have been read; any thread may call


def ignore(size: int) -> None:
    pass


@contextmanager
def progress_bar(label: str, total: int | None, wanted: bool | None) -> Iterator[Advance]:
    """Counts bytes. Unless `wanted` says otherwise, it shows only on a terminal."""
    if not (sys.stderr and sys.stderr.isatty() if wanted is None else wanted):
        yield ignore
        return
    from rich import console, progress

    with progress.Progress(
        label,
        progress.BarColumn(),
        progress.DownloadColumn(),
        progress.TransferSpeedColumn(),
        progress.TimeRemainingColumn(),
        console=console.Console(stderr=True),
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(label, total=total)
        yield lambda size: bar.advance(task, size)
