"""Reads files on this thread, processes their documents on a pool, and uses the results in order.

Training and the commands that read text each supply a `Processor`. This module keeps the memory
bounded, numbers the lines, and hands each bad record back to its file.
"""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from typing import Generic, TypeVar

import numpy as np

from bitmill.documents.blocks import Bad, BadRecordError, Block, LongText, Texts, Unparsed
from bitmill.documents.ordered_pool import OrderedPool
from bitmill.errors import BitmillError, InputError, message_of

T = TypeVar("T")


class DocumentFile(ABC):
    """A file that is read once."""

    name: str
    has_records = False  # or else the whole file is one document
    is_passed_over = False  # it turned out to hold no text
    lines_done = 0  # in the blocks whose results have been used

    @abstractmethod
    def blocks(self) -> Generator[Block]: ...

    @abstractmethod
    def reject(self, bad: Bad) -> None:
        """Raise the error for a bad record, or take note that it is skipped."""

    def place(self, line: int) -> str:
        """How a message refers to the document that begins on this line."""
        return self.name


class Processor(ABC, Generic[T]):
    """What is done with documents."""

    @abstractmethod
    def process(self, texts: Texts) -> T:
        """Process documents, on any thread. After an InputError, each is tried alone."""

    @abstractmethod
    def process_long(self, text: LongText, pool: OrderedPool) -> T:
        """Process a document that comes in parts. The pool is idle, and must be left so."""

    @abstractmethod
    def use(self, result: T, file: DocumentFile, lines: list[int]) -> None:
        """Take the result for the documents that begin on these lines, or in these rows."""

    def finish(self, file: DocumentFile) -> None:
        """Called after a file's last result has been used."""

    def conclude(self) -> None:
        """Called after the last file, unless all were passed over."""


def process_files(files: Sequence[DocumentFile], processor: Processor[T], threads: int) -> None:
    with ordered_pool(threads) as pool:
        for file in files:
            with closing(file.blocks()) as blocks:
                while (block := _next_block(blocks, pool)) is not None:
                    if isinstance(block, LongText):
                        _process_long(processor, file, block, pool)
                    else:
                        task = partial(_process, processor, block)
                        pool.add(task, partial(_use, processor, file), block.size)
            pool.add(_nothing, partial(_finish, processor, file), 0)
    if not all(file.is_passed_over for file in files):
        processor.conclude()


@contextmanager
def ordered_pool(threads: int) -> Iterator[OrderedPool]:
    with ThreadPoolExecutor(threads) as executor:
        pool = OrderedPool(executor, 4 * threads)
        try:
            yield pool
            pool.drain()
        finally:
            pool.drop()


def _next_block(blocks: Iterator[Block], pool: OrderedPool) -> Block | None:
    try:
        return next(blocks, None)
    except (BitmillError, OSError):
        pool.drain()  # so that what precedes an error does not depend on the threads' timing
        raise


def _process(processor: Processor[T], block: Unparsed) -> tuple[Texts, T]:
    texts = block.parse()
    try:
        return texts, processor.process(texts)
    except InputError:
        texts = _without_refused(processor, texts)
        return texts, processor.process(texts)


def _without_refused(processor: Processor[T], texts: Texts) -> Texts:
    """Try the documents one by one, and move those that are refused to the bad records."""
    good, bad = [], list(texts.bad)
    for line, text in texts.records():
        try:
            processor.process(one_text(text))
            good.append((line, text))
        except InputError as error:
            bad.append(Bad(line, message_of(error), text))
    return Texts.of(good, bad, texts.line_count)


def one_text(text: bytes) -> Texts:
    """A block of one document, which is not checked to be UTF-8."""
    return Texts(np.array([0, len(text)], np.int64), np.frombuffer(text, np.uint8), [1], [])


def _use(processor: Processor[T], file: DocumentFile, outcome: tuple[Texts, T]) -> None:
    texts, result = outcome
    for bad in texts.bad:
        file.reject(bad._replace(line=file.lines_done + bad.line))
    if len(texts.lines):
        processor.use(result, file, (texts.line_array() + file.lines_done).tolist())
    file.lines_done += texts.line_count


def _process_long(
    processor: Processor[T], file: DocumentFile, text: LongText, pool: OrderedPool
) -> None:
    pool.drain()
    try:
        result = processor.process_long(text, pool)
    except BadRecordError as error:
        pool.drop()
        file.reject(error.bad._replace(line=file.lines_done + error.bad.line))
    else:
        processor.use(result, file, [file.lines_done + text.line])


@contextmanager
def refusing(text: LongText) -> Iterator[None]:
    """Make a bad record of a long text if its processing, rather than its reading, fails."""
    try:
        yield
    except InputError as error:
        raise BadRecordError(Bad(text.line, message_of(error))) from None


def _nothing() -> None:
    pass


def _finish(processor: Processor[T], file: DocumentFile, nothing: None) -> None:
    if not file.is_passed_over:
        processor.finish(file)
