"""Counts each file's tokens, for `bitmill count`."""

from typing import NamedTuple

from bitmill.cli.reading.encoding import PartEncoder, TextEncoder
from bitmill.cli.terminal import printable, write, write_json
from bitmill.documents.blocks import LongText, Texts
from bitmill.documents.ordered_pool import OrderedPool
from bitmill.documents.processing import DocumentFile, Processor


class _Count(NamedTuple):
    name: str
    tokens: int
    documents: int | None  # if the file was read as records


class Counts(Processor[int]):
    def __init__(
        self, encoder: TextEncoder, *, as_json: bool, with_names: bool, sort: bool
    ) -> None:
        self._encoder, self._as_json = encoder, as_json
        self._with_names, self._sorts = with_names, sort
        self._tokens = self._documents = 0  # of the current file
        self._counts: list[_Count] = []

    def process(self, texts: Texts) -> int:
        return len(self._encoder.encode(texts).ids)

    def process_long(self, text: LongText, pool: OrderedPool) -> int:
        sizes: list[int] = []
        PartEncoder(self._encoder, text, pool, len, sizes.append).run()
        return sum(sizes)

    def use(self, result: int, file: DocumentFile, lines: list[int]) -> None:
        self._tokens += result
        self._documents += len(lines)

    def finish(self, file: DocumentFile) -> None:
        count = _Count(file.name, self._tokens, self._documents if file.has_records else None)
        self._tokens = self._documents = 0
        self._counts.append(count)
        if not self._sorts:
            self._write(count)

    def conclude(self) -> None:
        if self._sorts:
            for count in sorted(self._counts, key=lambda count: -count.tokens):
                self._write(count)
        if self._with_names and not self._as_json:
            write(b"%d total\n" % sum(count.tokens for count in self._counts))

    def _write(self, count: _Count) -> None:
        if self._as_json:
            documents = {} if count.documents is None else {"documents": count.documents}
            write_json({"source": count.name, "tokens": count.tokens, **documents})
        elif self._with_names:
            write(f"{count.tokens} {printable(count.name)}\n".encode())
        else:
            write(b"%d\n" % count.tokens)
