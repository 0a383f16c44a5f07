"""The corpus to learn from, as the caller gave it: texts, or files and how to read them."""

import warnings
from typing import NamedTuple

from bitmill import _native
from bitmill.arguments import one_of
from bitmill.documents.inputs import Names
from bitmill.documents.layout import Layout
from bitmill.documents.record_file import Skip
from bitmill.documents.selection import Selection, select
from bitmill.errors import InputError
from bitmill.tokenizer.core import Core
from bitmill.training.counting import Texts, count_files, count_texts
from bitmill.training.tally import Tally

_MOST_LISTED = 20  # bad records, in a warning


class Reported(NamedTuple):
    """Files as the command passes them, so that it can report on them in its own way."""

    selection: Selection
    skip: Skip


class _Skipped:
    def __init__(self) -> None:
        self.count = 0
        self.listed: list[str] = []

    def add(self, message: str) -> None:
        self.count += 1
        if self.count <= _MOST_LISTED:
            self.listed.append(message)

    def __str__(self) -> str:
        more = self.count - len(self.listed)
        title = (
            "skipped 1 bad record:" if self.count == 1 else f"skipped {self.count:,} bad records:"
        )
        return "\n  ".join([title, *self.listed, *([f"and {more:,} more"] if more else [])])


class Source:
    def __init__(
        self,
        texts: Texts | None,
        files: Names | Reported | None,
        layout: Layout,
        on_bad_record: str,
    ) -> None:
        layout.check()
        if (texts is None) == (files is None):
            raise InputError("give either texts or files")
        if files is None and layout != Layout():
            raise InputError(
                "field, lines, separator, input_format and quoting are for files, not for texts"
            )
        self._skips = one_of("on_bad_record", on_bad_record, ("fail", "skip")) == "skip"
        if files is None and self._skips:
            raise InputError("on_bad_record is for files, not for texts")
        self._texts, self._files, self._layout = texts, files, layout

    def count(
        self, core: Core, max_words: int | None, threads: int, progress: bool | None
    ) -> _native.WordCounts:
        files, skipped = self._files, _Skipped()
        with Tally(core, max_words) as tally:
            if files is None:
                count_texts(core, tally, self._texts, threads, progress)
            else:
                if not isinstance(files, Reported):
                    files = Reported(select(files, self._layout), skipped.add)
                skip = files.skip if self._skips else None
                count_files(core, tally, files.selection, self._layout, skip, threads, progress)
            if skipped.count:
                warnings.warn(str(skipped), stacklevel=3)
            words = tally.finish()
        if not words:
            raise InputError("the corpus is empty: there is no text to learn from")
        return words
