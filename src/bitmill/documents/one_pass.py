"""Reads the inputs that can be read only once: standard input, and Python's iterables."""

import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain
from typing import Any

from bitmill.documents import records, streams, trial
from bitmill.documents.blocks import Bad, Block, Texts, Unparsed
from bitmill.documents.inputs import FileRange, Input
from bitmill.documents.layout import Kind, Layout
from bitmill.documents.progress import Advance, ignore
from bitmill.documents.reader import Reader, Receipt
from bitmill.errors import BitmillError, InputError, blaming, option

STANDARD_INPUT = Input("<stdin>", 0, "", "")
TEXTS = Input("<texts>", 0, "", "")

_ITEM_BYTES = 100  # what an item costs beside its text


class OnePassReader:
    """Takes the place of a Reader, for an input that has been opened and tried out.

    `size` is the number of bytes that have been read, and `advance` is told of each further one.
    """

    def __init__(self, layout: Layout, texts: Iterable[Any] | None = None) -> None:
        self.size = 0
        self.advance: Advance = ignore
        self.kind: Kind = "text"
        if texts is None:
            self.input = STANDARD_INPUT
            self._blocks = self._standard_input(layout)
        else:
            self.input = TEXTS
            self._blocks = self._items(_checked(texts, layout), layout)
        tried = trial.Trial(layout, self.error)
        held = list(tried.first_blocks(FileRange(self.input), self._blocks))
        tried.finish()
        self._blocks = chain(held, self._blocks)

    def read(self, _: FileRange, on_end: Callable[[Receipt], None]) -> Generator[Block]:
        yield from self._blocks
        on_end(Receipt(self.kind, None))

    def error(self, _: FileRange, bad: Bad) -> BitmillError:
        word = "row" if self.kind in ("parquet", "arrow") else "line"
        if self.input == TEXTS:
            word = "item"
        return bad.error(f"{self.input.name}, {word} {bad.line}: " + bad.cause)

    def _count(self, size: int) -> None:
        self.size += size
        self.advance(size)

    def _standard_input(self, layout: Layout) -> Iterator[Block]:
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("'-' reads standard input, but nothing is piped to it")
        with blaming(self.input.name):
            self.kind, blocks = Reader(layout, self._count).read_pipe(self.input, sys.stdin.buffer)
            if not self.size:
                raise InputError("it is empty")
            trial.check_kinds(layout, {self.kind})
        return blocks

    def _items(self, items: Iterator[Any], layout: Layout) -> Iterator[Block]:
        """Convert each item at once, since an iterator may change it to make the next."""
        good, bad, kept, size = [], [], {}, 0
        for number, item in enumerate(items, 1):
            try:
                record = _as_record(item, layout)
                text = records.text_for(record, layout)
                if layout.keep:
                    kept[number] = records.kept_of(record, layout.keep)
                good.append((number, text))
            except InputError as error:
                text = records.utf8(repr(item))
                bad.append(Bad(number, error.args[0], text))
            size += _ITEM_BYTES + len(text)
            if size >= streams.CHUNK:
                yield self._block(good, bad, kept)
                good, bad, kept, size = [], [], {}, 0
        yield self._block(good, bad, kept)

    def _block(
        self, good: list[tuple[int, bytes]], bad: list[Bad], kept: dict[int, bytes]
    ) -> Block:
        texts = Texts.of(good, bad)
        self._count(len(texts.data))
        return Unparsed(len(texts.data), partial(texts._replace, kept=kept))


def _checked(texts: Iterable[Any], layout: Layout) -> Iterator[Any]:
    if isinstance(texts, str | bytes | Mapping):
        raise TypeError(f"texts must be an iterable of documents, not one {type(texts).__name__}")
    for name in ("lines", "separator", "input_format", "quoting"):
        if getattr(layout, name):
            raise InputError(option(name) + " is for files, and each of the texts is one document")
    return iter(texts)


def _as_record(item: Any, layout: Layout) -> records.Fields:
    if isinstance(item, Mapping):
        return item
    if isinstance(item, list | tuple if layout.chat else str):
        return {layout.field: item}
    wanted = "a list of messages" if layout.chat else "a str"
    raise InputError(f"this is {records.described(item)}, not {wanted} or a dict")
