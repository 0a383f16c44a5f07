"""Reads texts or files on this thread, and counts their words on others."""

import os
import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from bitmill import _native
from bitmill.documents import blocks
from bitmill.documents.layout import Layout
from bitmill.documents.ordered_pool import OrderedPool
from bitmill.documents.processing import DocumentFile, Processor, ordered_pool, process_files
from bitmill.documents.progress import progress_bar
from bitmill.documents.reader import Reader
from bitmill.documents.record_file import RecordFile, Skip
from bitmill.documents.selection import Selection
from bitmill.errors import InputError
from bitmill.tokenizer.core import Core
from bitmill.tokenizer.cutting.cutter import Part
from bitmill.training.tally import Tally

Text = str | bytes
Texts = Iterable[Text | Iterable[Text]]

_TASK_SIZE = 2**19  # in characters
_COST_OF_TEXT = 64  # the overhead of each text, as a number of characters


def count_texts(core: Core, tally: Tally, texts: Any, threads: int, progress: bool | None) -> None:
    if isinstance(texts, str | bytes | os.PathLike):
        raise TypeError("texts must be several texts; for a file, pass files=")
    if isinstance(texts, dict) or hasattr(texts, "columns"):
        raise TypeError(f"texts must be texts, not a {type(texts).__name__}; pass one column")
    with ordered_pool(threads) as ordered, progress_bar("Counting", None, progress) as advance:
        for task, size in _tasks(core, tally.counter, _flattened(texts)):
            ordered.add(task, tally.make_room, size)
            advance(size)


def _flattened(texts: Iterable[Any]) -> Iterator[Text]:
    for number, item in enumerate(texts):
        item = item.as_py() if hasattr(item, "as_py") else item  # of an Arrow array
        for text in item if isinstance(item, list | tuple) else [item]:
            if not isinstance(text, str | bytes):
                remedy = "; for files, pass files=" if isinstance(text, os.PathLike) else ""
                raise TypeError(f"text {number} must be str, not {type(text).__name__}{remedy}")
            try:
                yield text if isinstance(text, str) else text.decode()
            except UnicodeDecodeError as error:
                raise InputError(f"text {number}: invalid UTF-8 at byte {error.start}") from None


def _tasks(
    core: Core, counter: _native.WordCounter, texts: Iterable[Text]
) -> Iterator[tuple[Callable[[], None], int]]:
    held: list[Text] = []
    size = 0
    for text in texts:
        if len(text) > 2 * _TASK_SIZE:
            end = 0
            while (begin := end) < len(text):
                end = core.splitter.next_seam(text, begin + _TASK_SIZE)
                yield partial(counter.add_part, text, begin, end), end - begin
            continue
        held.append(text)
        size += len(text)
        if size + _COST_OF_TEXT * len(held) >= _TASK_SIZE:
            yield partial(counter.add_texts, tuple(held)), size
            held, size = [], 0
    yield partial(counter.add_texts, tuple(held)), size


def count_files(
    core: Core,
    tally: Tally,
    selection: Selection,
    layout: Layout,
    skip: Skip | None,
    threads: int,
    progress: bool | None,
) -> None:
    """Count the files' words, and record in `selection` how many files were read as each kind."""
    Reader(layout).try_out(selection.inputs)
    words = _Words(core, tally, may_skip=skip is not None)
    total = sum(source.size for source in selection.inputs)
    with progress_bar("Counting", total, progress) as advance:
        files = [RecordFile(source, Reader(layout, advance), skip) for source in selection.inputs]
        process_files(files, words, threads)
    selection.kinds.update(file.kind for file in files)


class _Words(Processor[None]):
    def __init__(self, core: Core, tally: Tally, *, may_skip: bool) -> None:
        self._tally, self._counter = tally, tally.counter
        self._splitter, self._may_skip = core.splitter, may_skip

    def process(self, texts: blocks.Texts) -> None:
        self._counter.add_column(texts.starts, texts.data)

    def process_long(self, text: blocks.LongText, pool: OrderedPool) -> None:
        parts = text.parts(self._splitter)
        for part in _once_complete(parts) if self._may_skip else parts:
            pool.add(partial(self._counter.add_part, *part), self._tally.make_room, len(part.text))
        pool.drain()

    def use(self, result: None, file: DocumentFile, lines: list[int]) -> None:
        self._tally.make_room()


def _once_complete(parts: Iterator[Part]) -> Iterator[Part]:
    """Hold the parts in a file until all are read, so that no part of a bad text is counted."""
    with tempfile.TemporaryFile() as spool:
        for part in parts:
            pickle.dump(part, spool)
        size = spool.tell()
        spool.seek(0)
        while spool.tell() < size:
            yield pickle.load(spool)
