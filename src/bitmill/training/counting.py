"""Reads texts or files on this thread, and counts their words on others."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

from bitmill import _native
from bitmill.documents.blocks import Bad, BadRecordError, LongText, Unparsed
from bitmill.documents.inputs import FileRange
from bitmill.documents.layout import Kind, Layout
from bitmill.documents.ordered_pool import OrderedPool
from bitmill.documents.progress import progress_bar
from bitmill.documents.reader import Reader, Receipt
from bitmill.documents.selection import Selection
from bitmill.errors import InputError
from bitmill.tokenizer.core import Core

Text = str | bytes
Texts = Iterable[Text | Iterable[Text]]

_TASK_SIZE = 2**19  # in characters
_COST_OF_TEXT = 64  # the overhead of each text, as a number of characters


def count_texts(core: Core, texts: Any, threads: int, progress: bool | None) -> _native.WordCounter:
    if isinstance(texts, str | bytes | os.PathLike):
        raise TypeError("texts must be several texts; for a file, pass files=")
    if isinstance(texts, dict) or hasattr(texts, "columns"):
        raise TypeError(f"texts must be texts, not a {type(texts).__name__}; pass one column")
    counter = _native.WordCounter(core.encoder)
    with _ordered(threads) as ordered, progress_bar("Counting", None, progress) as advance:
        for task, size in _tasks(core, counter, _flattened(texts)):
            ordered.add(task, _ignore, size)
            advance(size)
    return counter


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
    core: Core, selection: Selection, layout: Layout, threads: int, progress: bool | None
) -> _native.WordCounter:
    """Count the files' words, and record in `selection` how many files were read as each kind."""
    counter, inputs = _native.WordCounter(core.encoder), selection.inputs
    Reader(layout).try_out(inputs)
    total = sum(source.size for source in inputs)
    with _ordered(threads) as ordered, progress_bar("Counting", total, progress) as advance:
        for file_range in map(FileRange, inputs):
            kind = _File(core, counter, Reader(layout, advance), file_range).count(ordered)
            selection.kinds[kind] += 1
    return counter


class _File:
    def __init__(
        self, core: Core, counter: _native.WordCounter, reader: Reader, file_range: FileRange
    ) -> None:
        self._core, self._counter, self._reader, self._file_range = (
            core,
            counter,
            reader,
            file_range,
        )
        self._lines = 0  # the number of lines in the finished blocks

    def count(self, ordered: OrderedPool) -> Kind:
        receipts: list[Receipt] = []
        with closing(self._reader.read(self._file_range, receipts.append)) as blocks:
            for block in blocks:
                if isinstance(block, LongText):
                    ordered.drain()
                    self._count_long(block, ordered)
                else:
                    ordered.add(partial(self._count_block, block), self._check, block.size)
        return receipts[0].kind

    def _count_block(self, block: Unparsed) -> tuple[list[Bad], int]:
        texts = block.parse()
        self._counter.add_column(texts.starts, texts.data)
        return texts.bad, texts.line_count

    def _count_long(self, text: LongText, ordered: OrderedPool) -> None:
        try:
            for part in text.parts(self._core.splitter):
                ordered.add(partial(self._counter.add_part, *part), _ignore, len(part.text))
        except BadRecordError as error:
            self._check(([error.bad], 0))

    def _check(self, outcome: tuple[list[Bad], int]) -> None:
        bad, line_count = outcome
        if bad:
            raise self._reader.error(
                self._file_range, bad[0]._replace(line=self._lines + bad[0].line)
            )
        self._lines += line_count


@contextmanager
def _ordered(threads: int) -> Iterator[OrderedPool]:
    with ThreadPoolExecutor(threads) as pool:
        ordered = OrderedPool(pool, 4 * threads)
        try:
            yield ordered
            ordered.drain()
        finally:
            ordered.drop()


def _ignore(result: None) -> None:
    pass
