"""A file whose documents are where a layout says, and what becomes of its bad records."""

from collections.abc import Callable, Generator
from contextlib import AbstractContextManager
from functools import cached_property
from typing import BinaryIO

from bitmill.documents.blocks import Bad, Block
from bitmill.documents.inputs import FileRange, Input
from bitmill.documents.layout import Kind
from bitmill.documents.processing import DocumentFile
from bitmill.documents.reader import Reader, Receipt
from bitmill.documents.trial import Trial
from bitmill.errors import BitmillError, blaming

Skip = Callable[[str], None]  # takes a bad record's place and cause


class RecordFile(DocumentFile):
    """Without `skip`, a bad record is an error."""

    has_records = True

    def __init__(self, source: Input, reader: Reader, skip: Skip | None) -> None:
        self.name = source.name
        self._range, self._reader, self._skip = FileRange(source), reader, skip
        self._receipts: list[Receipt] = []

    def blocks(self) -> Generator[Block]:
        return self._reader.read(self._range, self._receipts.append)

    def reject(self, bad: Bad) -> None:
        if self._skip is None:
            raise self._error(self._range, bad)
        self._skip(f"{self.place(bad.line)}: " + bad.cause)

    def place(self, line: int) -> str:
        return f"{self.name}, {'row' if self.kind in ('parquet', 'arrow') else 'line'} {line}"

    @cached_property
    def kind(self) -> Kind:
        return self._receipts[0].kind if self._receipts else self._reader.kind_of(self._range.input)

    def _error(self, file_range: FileRange, bad: Bad) -> BitmillError:
        return self._reader.error(file_range, bad)


class RecordPipe(RecordFile):
    """It cannot be opened twice, so the layout is tried out on it as it is read."""

    def __init__(
        self,
        name: str,
        opener: Callable[[], AbstractContextManager[BinaryIO]],
        reader: Reader,
        skip: Skip | None,
        check_kind: Callable[[Kind], None],
    ) -> None:
        super().__init__(Input(name, 0, "", ""), reader, skip)
        self._open, self._check_kind = opener, check_kind
        self._is_empty = True

    def blocks(self) -> Generator[Block]:
        with self._open() as pipe:
            with blaming(self.name):
                reader = self._reader._replace(advance=self._advance)
                self.kind, blocks = reader.read_pipe(self._range.input, pipe)
                if self._is_empty:
                    return
                self._check_kind(self.kind)
            trial = Trial(self._reader.layout, self._error)
            first = list(trial.first_blocks(self._range, blocks))
            trial.finish()
            yield from first
            yield from blocks

    def _advance(self, size: int) -> None:
        self._is_empty = False

    def _error(self, file_range: FileRange, bad: Bad) -> BitmillError:
        return bad.error(f"{self.place(bad.line)}: " + bad.cause)
