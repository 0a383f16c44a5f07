"""The bookkeeping in a corpus's folder: what is being made there, and which units are done.

Until the manifest is written, `.work` holds the recipe, and a folder for each unit begun. It is
there again while lost files are replaced.
"""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import asdict, replace

from bitmill.corpus import rejects
from bitmill.corpus.locks import LOCK
from bitmill.corpus.manifest import (
    FIRST_VERSION,
    MANIFEST,
    REJECTS,
    File,
    Filtered,
    Manifest,
    RangeFacts,
    Recipe,
    Shard,
    read_stored,
    to_json,
)
from bitmill.corpus.plan import PREFIX, SIDECAR_MARK, Unit, unit_name_in
from bitmill.corpus.shards import SUFFIXES
from bitmill.files.atomic import PARTIAL_SUFFIX, write_atomically

_WORK = ".work"
_OWN_PREFIXES = PREFIX, SIDECAR_MARK + PREFIX


class Outcome(msgspec.Struct, frozen=True):
    """What a finished unit wrote. It is stored as done.json in the unit's scratch folder."""

    shards: list[Shard]
    rejected: int
    rejects: str  # the name of the unit's list of bad records, in the same folder
    lines: int  # the number of lines in the unit's last file range
    # Early corpora have none.
    ranges: list[RangeFacts] = msgspec.field(default_factory=list, name="pieces")
    filtered: Filtered | None = None

    def facts_or(self, earlier: list[RangeFacts]) -> list[RangeFacts]:
        """The facts of each file range, with any missing checksum taken from `earlier`."""
        if not self.ranges:
            return earlier
        pairs = zip(self.ranges, earlier, strict=True)
        return [RangeFacts(own.kind, own.checksum or other.checksum) for own, other in pairs]


class Folder(NamedTuple):
    path: Path

    @property
    def work(self) -> Path:
        return self.path / _WORK

    @property
    def recipe(self) -> Path:
        return self.work / "recipe.json"

    def owns(self, file: str) -> bool:
        """Whether a run wrote this file, in which case it must not be read as an input."""
        name = file.rpartition("/")[2]
        if name in (LOCK, _WORK):
            return Path(file).parent.resolve() == self.path
        has_own_name = name in (MANIFEST, REJECTS) or name.startswith(_OWN_PREFIXES)
        return has_own_name and Path(file).parent.resolve() == self.path and self.is_in_use()

    def is_in_use(self) -> bool:
        return self.recipe.exists() or (self.path / MANIFEST).exists()

    def shard_like_files(self) -> list[str]:
        return sorted(path.name for path in self.path.iterdir() if path.suffix in SUFFIXES)

    def manifest(self) -> Manifest | None:
        path = self.path / MANIFEST
        return read_stored(path, Manifest) if path.exists() else None

    def stored_recipe(self) -> Recipe | None:
        """The manifest, or else the recipe, or None. Another run may finish at any moment."""
        try:
            return self.manifest() or read_stored(self.recipe, Recipe)
        except (FileNotFoundError, NotADirectoryError):
            return self.manifest()

    def write_recipe(self, recipe: Recipe) -> None:
        self.work.mkdir(exist_ok=True)
        write_atomically(self.recipe, [to_json(recipe)], durably=True)

    def write_manifest(self, manifest: Manifest) -> None:
        for name in (MANIFEST, REJECTS):  # remove the temporary files of a killed run
            for path in self.path.glob(f"{name}.*{PARTIAL_SUFFIX}"):
                path.unlink()
        write_atomically(self.path / MANIFEST, [to_json(manifest)], durably=True)

    def clear_work(self) -> None:
        shutil.rmtree(self.work, ignore_errors=True)

    def forget(self, units: Sequence[Unit]) -> None:
        """Remove all that these units have written, so that they start afresh."""
        for unit in units:
            shutil.rmtree(self.scratch(unit), ignore_errors=True)
        names = {unit.name for unit in units}
        for path in self.path.iterdir():
            if path.name.startswith(_OWN_PREFIXES) and unit_name_in(path.name) in names:
                path.unlink()

    def scratch(self, unit: Unit) -> Path:
        return self.work / unit.name

    def fresh_scratch(self, unit: Unit) -> Path:
        shutil.rmtree(self.scratch(unit), ignore_errors=True)
        self.scratch(unit).mkdir(exist_ok=True)
        return self.scratch(unit)

    def record(self, unit: Unit, outcome: Outcome) -> None:
        write_atomically(self.scratch(unit) / "done.json", [to_json(outcome)], durably=True)

    def recorded(self, unit: Unit) -> Outcome | None:
        """The unit's outcome, or None if it is not done or its list of bad records is lost."""
        scratch = self.scratch(unit)
        try:
            outcome = msgspec.json.decode((scratch / "done.json").read_bytes(), type=Outcome)
        except (FileNotFoundError, msgspec.DecodeError):
            return None
        return outcome if not outcome.rejected or (scratch / outcome.rejects).exists() else None

    def outcome(self, unit: Unit) -> Outcome | None:
        """The unit's outcome, or None if it is not done or any file that it wrote is lost."""
        if not (outcome := self.recorded(unit)):
            return None
        files = (file for shard in outcome.shards for file in shard.all_files)
        return outcome if all(file.lies_in(self.path) for file in files) else None

    def finish(self, recipe: Recipe, units: Sequence[Unit], dtype: Any) -> Manifest | None:
        """Write the manifest if every unit is done."""
        if manifest := self.manifest():
            return manifest
        outcomes, facts = [], []
        for unit in units:
            if not (outcome := self.outcome(unit)):
                return None
            outcomes.append(outcome)
            facts.append(outcome.facts_or(unit.facts_in(recipe)))
        shards = [shard for outcome in outcomes for shard in outcome.shards]
        rejected = sum(outcome.rejected for outcome in outcomes)
        manifest = Manifest(
            **asdict(replace(recipe, units=facts)),
            dtype=dtype,
            documents=sum(shard.documents for shard in shards),
            tokens=sum(shard.tokens for shard in shards),
            rejected=rejected,
            rejects=self.join_rejects(units, outcomes) if rejected else None,
            shards=shards,
        )
        if recipe.version != FIRST_VERSION:
            manifest = replace(
                manifest,
                filtered=Filtered.total(outcome.filtered for outcome in outcomes),
                lines_before=list(_lines_before(units, outcomes)),
            )
        self.write_manifest(manifest)
        self.clear_work()
        return manifest

    def join_rejects(self, units: Sequence[Unit], outcomes: Sequence[Outcome]) -> File:
        write_atomically(self.path / REJECTS, self._rejects(units, outcomes), durably=True)
        return File.of(self.path / REJECTS, REJECTS)

    def _rejects(self, units: Sequence[Unit], outcomes: Sequence[Outcome]) -> Iterator[bytes]:
        for unit, outcome, lines in zip(
            units, outcomes, _lines_before(units, outcomes), strict=True
        ):
            if outcome.rejected:
                yield from rejects.renumbered(self.scratch(unit) / outcome.rejects, lines)


def _lines_before(units: Sequence[Unit], outcomes: Sequence[Outcome]) -> Iterator[int]:
    """For each unit, the number of lines in the earlier ranges of its file."""
    lines = 0
    for unit, outcome in zip(units, outcomes, strict=True):
        if unit.ranges[0].begin == 0:
            lines = 0
        yield lines
        lines += outcome.lines
