"""Turns a command's arguments into files, and runs its processor over them."""

from __future__ import annotations

import codecs
import io
import os
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from bitmill.cli.options import Inputs, takes_any_bytes
from bitmill.cli.reading.remarks import Remarks
from bitmill.cli.reading.whole_file import Opener, Rules, WholeFile
from bitmill.cli.system import unwinding_on_signals
from bitmill.documents.kinds import kind_by_name, table_kind
from bitmill.documents.layout import Kind, Layout, Quoting
from bitmill.documents.processing import DocumentFile, Processor, process_files
from bitmill.errors import InputError
from bitmill.files.whole_files import shown_name
from bitmill.runtime import thread_count

if TYPE_CHECKING:
    from bitmill import Tokenizer
    from bitmill.cli.reading.finding import Exclusions
    from bitmill.documents.inputs import Input

# The modules for folders, records and URLs are imported where they are needed, since they would
# slow the start of a call on one plain file.


class Group(NamedTuple):
    """The files that one argument stands for."""

    name: str
    files: list[DocumentFile]
    is_one_file: bool


@dataclass
class ReadingJob(Inputs):
    field: str | None
    lines: bool
    separator: str | None
    input_format: Kind | None
    quoting: Quoting | None
    exclude: tuple[str, ...]
    hidden: bool
    no_ignore: bool
    on_bad_record: str
    threads: int | None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._remarks = Remarks()
        options = {name: getattr(self, name, None) for name in Layout._fields}
        given: dict[str, Any] = {k: v for k, v in options.items() if v not in (None, False)}
        self._layout = Layout(**given) if given else None
        if self._layout:
            self._layout.check()
            if self.hidden or self.no_ignore:
                raise click.UsageError(
                    "--hidden and --no-ignore are for whole files; records are read from the files "
                    "that `corpus` selects, whatever git ignores"
                )
        if not self.files and (self.exclude or self.hidden or self.no_ignore):
            raise click.UsageError("--exclude, --hidden and --no-ignore need files or folders")

    def groups(self, *tokenizers: Tokenizer) -> list[Group]:
        """List the inputs. A named file is decompressed, unless `tokenizers` all take any bytes."""
        any_bytes = bool(tokenizers) and all(map(takes_any_bytes, tokenizers))
        rules = Rules(self._remarks, self.on_bad_record == "skip", any_bytes)
        if self._layout:
            return self._record_groups(self._layout, list(self._arguments()))
        return [self._whole_group(*argument, rules) for argument in self._arguments()]

    def run(self, groups: list[Group], processor: Processor[Any]) -> None:
        files = [file for group in groups for file in group.files]
        with ExitStack() as stack:
            if any(map(_is_url, self.files)):
                from bitmill.documents.inputs import hiding_secrets

                stack.enter_context(unwinding_on_signals())
                stack.enter_context(hiding_secrets())
            process_files(files, processor, thread_count(self.threads))
        sys.stdout.flush()  # so that the remarks come last where both streams are shown
        self._remarks.tell()
        if all(file.is_passed_over for file in files):
            raise InputError("there is no text file to read")

    def _arguments(self) -> Iterator[tuple[str, Opener | None]]:
        """Yield each argument's name, and a way to open it if it is not a path or a URL."""
        for text in self.texts:  # a file loses one byte order mark, and a text is to lose none
            yield "--text", partial(io.BytesIO, codecs.BOM_UTF8 + os.fsencode(text))
        for name in self.files or ([] if self.texts else ["-"]):
            if name == "-":
                yield shown_name(name), lambda: nullcontext(sys.stdin.buffer)
            elif self.exclude and Path(name).is_file() and self._exclusions.covers(name):
                self._remarks.pass_over(name, "excluded")
            elif Path(name).exists() and not (Path(name).is_file() or Path(name).is_dir()):
                yield name, partial(_open, name)  # a pipe or a device
            else:
                yield name, None

    def _whole_group(self, name: str, opener: Opener | None, rules: Rules) -> Group:
        if opener is None and _is_url(name):
            return self._remote_group(name, rules)
        if opener is None and _stands_for_several(name):
            from bitmill.cli.reading.finding import Finder

            finder = Finder(
                self._exclusions, self._remarks, hidden=self.hidden, ignore=not self.no_ignore
            )
            files: list[DocumentFile] = [
                WholeFile(path, partial(_open, path), rules, is_found=True)
                for path in finder.find(name)
            ]
            return Group(name, files, False)
        if opener is None and not rules.takes_any_bytes and _is_table(name):
            return self._record_groups(Layout(), [(name, None)])[0]
        file = WholeFile(name, opener or partial(_open, name), rules, is_found=False)
        return Group(name, [file], True)

    def _remote_group(self, url: str, rules: Rules) -> Group:
        from bitmill.cli.reading.records import select_records

        inputs = select_records(url, Layout(), self._exclusions, self._remarks)
        name, is_one = _name_of(url, inputs)
        files: list[DocumentFile] = [
            WholeFile(each.name, each.open, rules, is_found=not is_one) for each in inputs
        ]
        return Group(name, files, is_one)

    def _record_groups(
        self, layout: Layout, arguments: list[tuple[str, Opener | None]]
    ) -> list[Group]:
        from bitmill.cli.reading.records import select_records
        from bitmill.documents.reader import Reader
        from bitmill.documents.record_file import RecordFile, RecordPipe

        reader, groups = Reader(layout), []
        skip = self._remarks.skip if self.on_bad_record == "skip" else None
        everything: list[Input] = []
        for name, opener in arguments:
            if opener:
                pipe = RecordPipe(name, opener, reader, skip, partial(self._check_kind, layout))
                groups.append(Group(name, [pipe], True))
                continue
            inputs = select_records(name, layout, self._exclusions, self._remarks)
            shown, is_one = _name_of(name, inputs)
            groups.append(Group(shown, [RecordFile(each, reader, skip) for each in inputs], is_one))
            everything += inputs
        if everything:
            reader.try_out(everything)
            if self.field and all(reader.kind_of(each) == "text" for each in everything):
                self._check_kind(layout, "text")
        return groups

    def _check_kind(self, layout: Layout, kind: Kind) -> None:
        """Refuse any `--field` for plain text. A layout cannot tell "text" from its default."""
        from bitmill.documents.trial import check_kinds

        if self.field and kind == "text":
            raise InputError(
                "the input looks like plain text, which has no fields; if it is not, name its "
                "format with --input-format"
            )
        check_kinds(layout, {kind})

    @cached_property
    def _exclusions(self) -> Exclusions:
        from bitmill.cli.reading.finding import Exclusions

        return Exclusions(self.exclude)


def _open(path: str) -> io.BufferedReader:
    return Path(path).open("rb")


def _is_url(name: str) -> bool:
    return ("://" in name or "::" in name) and not (Path(name).drive or os.path.lexists(name))


def _stands_for_several(name: str) -> bool:
    return Path(name).is_dir() or bool(re.search(r"[*?[]", name) and not os.path.lexists(name))


def _is_table(name: str) -> bool:
    """Whether a named file is Parquet or Arrow, which can be read only as records."""
    if kind_by_name(name) not in ("parquet", "arrow") or not Path(name).is_file():
        return False
    with _open(name) as file:
        return table_kind(file.read(8)) is not None


def _name_of(argument: str, inputs: list[Input]) -> tuple[str, bool]:
    """How an argument is shown, and whether it names one file."""
    from bitmill.documents.inputs import is_web_url, without_secrets

    if not _is_url(argument):
        return argument, not _stands_for_several(argument)
    if inputs and is_web_url(argument):
        return inputs[0].name, True
    shown = without_secrets(argument)
    last = shown.rpartition("/")[2]
    return shown, len(inputs) == 1 and inputs[0].name.endswith(f"/{last}")
