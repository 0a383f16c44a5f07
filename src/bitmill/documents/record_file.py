"""A file whose documents are where a layout says, and what becomes of its bad records."""

from collections.abc import Callable, Generator
from functools import cached_property

from bitmill.documents.blocks import Bad, Block
from bitmill.documents.inputs import FileRange, Input
from bitmill.documents.layout import Kind
from bitmill.documents.processing import DocumentFile
from bitmill.documents.reader import Reader, Receipt

Skip = Callable[[str], None]  # takes a bad record's place and cause


class RecordFile(DocumentFile):
    """Without `skip`, a bad record is an error."""

    has_records = True

    def __init__(self, source: Input, reader: Reader, skip: Skip | None) -> None:
        self.name = source.name
        self._source, self._reader, self._skip = source, reader, skip
        self._receipts: list[Receipt] = []

    def blocks(self) -> Generator[Block]:
        return self._reader.read(FileRange(self._source), self._receipts.append)

    def reject(self, bad: Bad) -> None:
        if self._skip is None:
            raise self._reader.error(FileRange(self._source), bad)
        self._skip(f"{self.place(bad.line)}: " + bad.cause)

    def place(self, line: int) -> str:
        return f"{self.name}, {'row' if self.kind in ('parquet', 'arrow') else 'line'} {line}"

    @cached_property
    def kind(self) -> Kind:
        return self._receipts[0].kind if self._receipts else self._reader.kind_of(self._source)
