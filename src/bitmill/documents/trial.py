"""Tries a layout on the first records, so that a wrong option is refused before any work."""

import json
from collections.abc import Callable, Iterable, Iterator

from bitmill.documents.blocks import Bad, Block, LongText
from bitmill.documents.inputs import FileRange
from bitmill.documents.layout import Kind, Layout
from bitmill.errors import BitmillError, InputError, option

_RECORDS_TO_TRY = 10_000
_BYTES_TO_SEARCH = 2**22  # of each input, for a kept field
_INPUTS_TO_SEARCH = 100


def check_kinds(layout: Layout, found: set[Kind]) -> None:
    """Refuse an option that applies to none of the kinds of the inputs."""
    if (layout.lines or layout.separator) and "text" not in found:
        raise InputError(
            option("lines" if layout.lines else "separator")
            + " is for plain text, but none of the inputs is plain text"
        )
    needs_fields = layout.keep or layout.chat
    if "text" in found and (needs_fields or (layout.field != Layout().field and len(found) == 1)):
        raise InputError(
            "plain text has no fields; if the input is not plain text, name its format with "
            + option("input_format")
        )
    if layout.quoting and "csv" not in found:
        raise InputError(
            option("quoting") + " is for CSV and TSV, but none of the inputs is either"
        )


class Trial:
    """Looks for one good record, and for each of the kept fields in some record."""

    def __init__(self, layout: Layout, error: Callable[[FileRange, Bad], BitmillError]) -> None:
        self._error = error
        self._unseen = dict.fromkeys(layout.keep)
        self._faults: list[tuple[FileRange, Bad]] = []
        self._good_inputs = 0

    @property
    def is_over(self) -> bool:
        return self._good_inputs >= (_INPUTS_TO_SEARCH if self._unseen else 1)

    def first_blocks(self, file_range: FileRange, blocks: Iterable[Block]) -> Iterator[Block]:
        """Examine and yield as many of an input's blocks as the trial needs."""
        line, size, is_good = 0, 0, False
        for block in blocks:
            yield block
            if isinstance(block, LongText):
                is_good = True
                break
            texts = block.parse()
            for kept in texts.kept_on(texts.line_array()):
                for name in json.loads(kept) if self._unseen else ():
                    self._unseen.pop(name, None)
            is_good |= len(texts.lines) > 0
            if not (is_good or self._good_inputs):
                self._faults += [(file_range, b._replace(line=line + b.line)) for b in texts.bad]
                if len(self._faults) >= _RECORDS_TO_TRY:
                    raise self._error(*self._faults[0])
            line, size = line + texts.line_count, size + block.size
            if is_good and (not self._unseen or size >= _BYTES_TO_SEARCH):
                break
        self._good_inputs += is_good

    def finish(self) -> None:
        if self._faults and not self._good_inputs:
            raise self._error(*self._faults[0])
        if self._unseen and self._good_inputs:
            raise InputError(
                option("keep")
                + f" names the field {next(iter(self._unseen))!r}, which none of the first "
                "records has"
            )
