"""The records in a corpus's folder: what is being made there, and which units are done.

Until the manifest is written, `.work` holds the recipe, and a folder for each unit begun.
"""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import asdict

from bitmill.atomic import PARTIAL_SUFFIX, write_atomically
from bitmill.corpus import rejects
from bitmill.corpus.locks import ALL_UNITS, Locks
from bitmill.corpus.manifest import (
    MANIFEST,
    REJECTS,
    File,
    Manifest,
    Recipe,
    Shard,
    read_stored,
    to_json,
)
from bitmill.corpus.plan import Unit
from bitmill.corpus.shard_series import PREFIX
from bitmill.corpus.shards import SUFFIXES
from bitmill.errors import InputError


class Outcome(msgspec.Struct, frozen=True):
    shards: list[Shard]
    rejected: int
    rejects: str  # a file beside this record
    lines: int  # of the unit's last piece


class Folder(NamedTuple):
    path: Path

    @property
    def work(self) -> Path:
        return self.path / ".work"

    @property
    def recipe(self) -> Path:
        return self.work / "recipe.json"

    def owns(self, file: Path) -> bool:
        """Whether a run made it, so that it is no input."""
        is_named_so = file.name in (MANIFEST, REJECTS) or file.name.startswith(PREFIX)
        return is_named_so and file.parent.resolve() == self.path and self.is_in_use()

    def is_in_use(self) -> bool:
        return self.recipe.exists() or (self.path / MANIFEST).exists()

    def like_shards(self) -> list[str]:
        return sorted(path.name for path in self.path.iterdir() if path.suffix in SUFFIXES)

    def manifest(self) -> Manifest | None:
        path = self.path / MANIFEST
        return read_stored(path, Manifest) if path.exists() else None

    def begin(self, recipe: Recipe, locks: Locks) -> Manifest | None:
        """Start or resume. If there is nothing left to do, the result is the manifest."""
        if manifest := self.manifest():
            self._refuse_change(manifest, recipe)
            if all(file.lies_in(self.path) for file in manifest.files()):
                shutil.rmtree(self.work, ignore_errors=True)
                return manifest
        elif self.recipe.exists():
            if (earlier := read_stored(self.recipe, Recipe)) == recipe:
                return None
            locks.claim(ALL_UNITS)
            locks.release(ALL_UNITS)
            if self.like_shards():
                self._refuse_change(earlier, recipe)
            else:
                self._forget_units()
        elif others := self.like_shards() or [REJECTS] * (self.path / REJECTS).exists():
            raise InputError(f"{self.path} already holds {others[0]}; choose another folder")
        self.work.mkdir(exist_ok=True)
        write_atomically(self.recipe, [to_json(recipe)], durably=True)
        (self.path / MANIFEST).unlink(missing_ok=True)
        return None

    def scratch(self, unit: Unit) -> Path:
        return self.work / unit.name

    def fresh_scratch(self, unit: Unit) -> Path:
        shutil.rmtree(self.scratch(unit), ignore_errors=True)
        self.scratch(unit).mkdir(exist_ok=True)
        return self.scratch(unit)

    def record(self, unit: Unit, outcome: Outcome) -> None:
        write_atomically(self.scratch(unit) / "done.json", [to_json(outcome)], durably=True)

    def outcome(self, unit: Unit) -> Outcome | None:
        """None unless the unit is done, and all that it wrote is still there."""
        scratch = self.scratch(unit)
        try:
            outcome = msgspec.json.decode((scratch / "done.json").read_bytes(), type=Outcome)
        except (FileNotFoundError, msgspec.DecodeError):
            return None
        is_whole = all(file.lies_in(self.path) for shard in outcome.shards for file in shard.files)
        has_rejects = not outcome.rejected or (scratch / outcome.rejects).exists()
        return outcome if is_whole and has_rejects else None

    def finish(self, recipe: Recipe, units: Sequence[Unit], dtype: Any) -> Manifest | None:
        """Write the manifest if every unit is done."""
        if manifest := self.manifest():
            return manifest
        outcomes = []
        for unit in units:
            if not (outcome := self.outcome(unit)):
                return None
            outcomes.append(outcome)
        shards = [shard for outcome in outcomes for shard in outcome.shards]
        if rejected := sum(outcome.rejected for outcome in outcomes):
            write_atomically(self.path / REJECTS, self._rejects(units, outcomes), durably=True)
        manifest = Manifest(
            **asdict(recipe),
            dtype=dtype,
            documents=sum(shard.documents for shard in shards),
            tokens=sum(shard.tokens for shard in shards),
            rejected=rejected,
            rejects=File.of(self.path / REJECTS, REJECTS) if rejected else None,
            shards=shards,
        )
        for name in (MANIFEST, REJECTS):  # of a run that was killed here
            for path in self.path.glob(f"{name}.*{PARTIAL_SUFFIX}"):
                path.unlink()
        write_atomically(self.path / MANIFEST, [to_json(manifest)], durably=True)
        shutil.rmtree(self.work, ignore_errors=True)
        return manifest

    def _rejects(self, units: Sequence[Unit], outcomes: Sequence[Outcome]) -> Iterator[bytes]:
        lines = 0  # in the earlier ranges of a file
        for unit, outcome in zip(units, outcomes, strict=True):
            lines *= unit.pieces[0].begin > 0
            if outcome.rejected:
                yield from rejects.renumbered(self.scratch(unit) / outcome.rejects, lines)
            lines += outcome.lines

    def _forget_units(self) -> None:
        for path in self.work.iterdir():
            if path.is_dir():
                shutil.rmtree(path)

    def _refuse_change(self, old: Recipe, new: Recipe) -> None:
        if change := next(_changes(old, new), None):
            raise InputError(
                f"{self.path} holds another corpus: {change}; undo that, or choose another folder"
            )


def _changes(old: Recipe, new: Recipe) -> Iterator[str]:
    if old.tokenizer != new.tokenizer:
        yield "the tokenizer has changed"
    for name, was in asdict(old.options).items():
        # What was written while bad records stopped the run is also right if they are skipped.
        if was != (now := getattr(new.options, name)) and (name, was) != ("on_bad_record", "fail"):
            yield f"the option {name} has changed from {was!r} to {now!r}"
    before, after = ({each.name: each for each in recipe.inputs} for recipe in (old, new))
    for name in before | after:
        if before.get(name) != after.get(name):
            how = "is new" if name not in before else "has changed" if name in after else "is gone"
            yield f"the input {name} {how}"
    if old.inputs != new.inputs:
        yield "the order of the inputs has changed"
