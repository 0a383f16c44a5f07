"""The files beside a shard that hold its documents' sources, kept fields and loss masks.

Each has the shard's name after an underscore, which makes PyArrow and Spark pass over it.

    .sources     | first document: i64 | input: i64 | line: i64 |, for each run of documents that
                 come from consecutive lines of one input
    .fields      JSON Lines, with an object for each document
    .field-ends  | the offset at which each of those lines ends: i64 |
    .mask        | 1 if the token counts for the loss, or else 0: u8 |, for each token

A unit that begins within a file counts lines from there, since the units before it may not have
run yet. The manifest's `lines_before` has what must be added.
"""

import json
from bisect import bisect_right
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitmill.corpus.batch import Batch, Mask
from bitmill.corpus.manifest import FIRST_VERSION, Manifest, Options, Shard
from bitmill.corpus.plan import SIDECAR_MARK, unit_name_in
from bitmill.corpus.shards.base import I64, STEP
from bitmill.corpus.shards.mapping import mapped
from bitmill.errors import FormatError, InputError

_SOURCES, _FIELDS, _FIELD_ENDS, _MASK = ".sources", ".fields", ".field-ends", ".mask"


class Source(NamedTuple):
    r"""Where a document came from.

    Attributes:
        name: The input's name, as the manifest has it.
        line: The line on which the document begins, or its row in a table, counted from 1.

    >>> _ = Path("a.txt").write_text("One\n\nTwo\n")
    >>> _ = bitmill.corpus.build(tok, "a.txt", "shards", lines=True)
    >>> name, line = bitmill.corpus.open("shards").source(1)
    >>> Path(name).name, line
    ('a.txt', 3)
    """

    name: str
    line: int


def sidecar_names(shard: str, version: int, options: Options) -> dict[str, str]:
    """The name of each of a shard's sidecars, by its suffix."""
    suffixes = [] if version == FIRST_VERSION else [_SOURCES]
    if options.keep:
        suffixes += [_FIELDS, _FIELD_ENDS]
    if options.chat:
        suffixes.append(_MASK)
    return {suffix: SIDECAR_MARK + shard + suffix for suffix in suffixes}


class SidecarWriter:
    """Writes one shard's sidecars, whose bytes do not depend on how documents are batched."""

    def __init__(self, files: Mapping[str, BinaryIO]) -> None:
        self._files = files
        self._documents = 0
        self._last = -1, -1  # the input and line of the last document

    def write(self, batch: Batch, inputs: int | I64) -> None:
        """Write a batch that is not empty. `inputs` is the number of its input, or of each's."""
        if _SOURCES in self._files:
            self._write_sources(np.broadcast_to(inputs, len(batch.lines)), batch.lines)
        if batch.fields:
            sizes = np.fromiter(map(len, batch.fields), np.int64) + 1
            self._files[_FIELD_ENDS].write((sizes.cumsum() + self._files[_FIELDS].tell()).data)
            self._files[_FIELDS].write(b"\n".join([*batch.fields, b""]))
        if batch.mask is not None:
            self._files[_MASK].write(batch.mask.tobytes())
        self._documents += len(batch.lines)

    def _write_sources(self, inputs: I64, lines: I64) -> None:
        begins_run = np.empty(len(lines), np.bool_)
        begins_run[0] = (inputs[0], lines[0] - 1) != self._last
        begins_run[1:] = (inputs[1:] != inputs[:-1]) | (lines[1:] != lines[:-1] + 1)
        at = begins_run.nonzero()[0]
        runs = np.array([at + self._documents, inputs[at], lines[at]], "<i8")
        self._files[_SOURCES].write(runs.T.tobytes())
        self._last = inputs[-1], lines[-1]


class Sidecars:
    """Reads one shard's sidecars, each mapped on first use. Indexes count within the shard."""

    def __init__(self, folder: Path, manifest: Manifest, shard: Shard) -> None:
        self._folder, self._manifest, self._shard = folder, manifest, shard
        self._names = sidecar_names(shard.name, manifest.version, manifest.options)

    def source(self, index: int) -> Source:
        if _SOURCES not in self._names:
            raise InputError(
                "this corpus was made before bitmill stored each document's source; build it "
                "again, into another folder"
            )
        run = self._runs[bisect_right(self._runs[:, 0], index) - 1]
        first, number, line = run.tolist()
        unit, manifest = int(unit_name_in(self._shard.name)), self._manifest
        self._require(0 <= number < len(manifest.inputs) and first <= index, _SOURCES)
        self._require(unit < len(manifest.lines_before), _SOURCES)
        line += manifest.lines_before[unit] + index - first
        return Source(manifest.inputs[number].name, line)

    def fields(self, index: int) -> dict[str, Any]:
        """The kept fields, with None for one that the record lacked."""
        if _FIELDS not in self._names:
            return {}
        text, ends = self._fields
        line = text[ends[index - 1] if index else 0 : ends[index]].tobytes()
        try:
            return dict.fromkeys(self._manifest.options.keep) | dict(json.loads(line))
        except (ValueError, TypeError):
            raise self._damaged(_FIELDS) from None

    @cached_property
    def mask(self) -> Mask | None:
        """Whether each of the shard's tokens counts for the loss, or None for plain text."""
        if _MASK not in self._names:
            return None
        mask = self._mapped(_MASK)
        self._require(len(mask) == self._shard.tokens, _MASK)
        return mask.view(np.bool_)

    def check(self) -> None:
        """Raise FormatError unless the sidecars fit the shard. Checksums are the caller's job."""
        if _SOURCES in self._names:
            firsts, inputs, lines = self._runs.T
            steps = np.diff(firsts, append=self._shard.documents)
            is_known = (inputs >= 0) & (inputs < len(self._manifest.inputs))
            self._require(firsts[0] == 0 and (is_known & (steps > 0) & (lines > 0)).all(), _SOURCES)
            self.source(0)
        if _FIELDS in self._names:
            text, ends = self._fields
            self._require((np.diff(ends, prepend=0) > 0).all(), _FIELD_ENDS)
            self._require((text[ends - 1] == ord("\n")).all(), _FIELDS)
        if self.mask is not None:
            values = self.mask.view(np.uint8)
            for at in range(0, len(values), STEP):
                self._require(values[at : at + STEP].max() <= 1, _MASK)

    @cached_property
    def _runs(self) -> I64:
        data = self._mapped(_SOURCES)
        self._require(len(data) > 0 and len(data) % 24 == 0, _SOURCES)
        return data.view("<i8").reshape(-1, 3)

    @cached_property
    def _fields(self) -> tuple[NDArray[np.uint8], I64]:
        text, ends = self._mapped(_FIELDS), self._mapped(_FIELD_ENDS)
        self._require(len(ends) == 8 * self._shard.documents > 0, _FIELD_ENDS)
        self._require(ends.view("<i8")[-1] == len(text), _FIELD_ENDS)
        return text, ends.view("<i8")

    def _mapped(self, suffix: str) -> NDArray[np.uint8]:
        name = self._names[suffix]
        if not any(f.name == name and f.lies_in(self._folder) for f in self._shard.sidecars):
            raise FormatError(
                f"{name} is missing or of the wrong size; run the command that made the corpus "
                "again"
            )
        return mapped(self._folder / name)

    def _require(self, condition: bool | np.bool_, suffix: str) -> None:
        if not condition:
            raise self._damaged(suffix)

    def _damaged(self, suffix: str) -> FormatError:
        return FormatError(f"{self._names[suffix]} is damaged")
