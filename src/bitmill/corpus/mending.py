"""Replaces the lost files of a finished corpus, whose manifest and other files stay in place.

A unit that has lost a file runs again into its scratch folder, and the file moves from there.
"""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from bitmill.corpus.folder import Folder, Outcome
from bitmill.corpus.manifest import File, Manifest, Shard
from bitmill.corpus.plan import Unit, shards_by_unit
from bitmill.errors import InputError
from bitmill.files.atomic import put_in_place, sync_folder


class Mending:
    def __init__(self, folder: Folder, manifest: Manifest) -> None:
        self._folder, self.manifest = folder, manifest
        self._shards = shards_by_unit(manifest.shards)

    def shards_of(self, unit: Unit) -> list[Shard]:
        return self._shards.get(unit.name, [])

    def must_run(self, unit: Unit) -> bool:
        return self._has_loss(unit) and not self._outcome(unit)

    def review(self, unit: Unit, outcome: Outcome) -> None:
        """Check that the unit gave the same result as before, and drop its unneeded new files."""
        if not self._is_as_before(unit, outcome):
            raise InputError(
                f"{unit.ranges[0].input.name}, or an input after it, has changed: it no longer "
                f"gives the shards of {self._folder.path}; undo that, or choose another folder"
            )
        for file in _files(self.shards_of(unit)):
            if file.is_intact_in(self._folder.path):
                (self._folder.scratch(unit) / file.name).unlink()

    def finish(self, units: Sequence[Unit]) -> Manifest | None:
        """Put the new files in place, once every unit that has lost one has run."""
        outcomes = {}
        for unit in filter(self._has_loss, units):
            if not (outcome := self._outcome(unit)):
                return None
            outcomes[unit.number] = outcome
        new: dict[str, File] = {}
        drafts: list[Path] = []
        for number, outcome in outcomes.items():
            for file in _files(outcome.shards):
                if (draft := self._folder.scratch(units[number]) / file.name).exists():
                    new[file.name] = file
                    drafts.append(draft)
        shards = [
            replace(shard, files=[new.get(file.name, file) for file in shard.files])
            for shard in self.manifest.shards
        ]
        manifest = replace(self.manifest, shards=shards)
        if self._has_lost_rejects():
            rejects = self._folder.join_rejects(units, list(outcomes.values()))
            manifest = replace(manifest, rejects=rejects)
        if manifest != self.manifest:
            self._folder.write_manifest(manifest)
        for draft in drafts:
            put_in_place(draft, self._folder.path / draft.name)
        sync_folder(self._folder.path)
        self._folder.clear_work()
        return manifest

    def _has_lost_rejects(self) -> bool:
        rejects = self.manifest.rejects
        return rejects is not None and not rejects.lies_in(self._folder.path)

    def _has_loss(self, unit: Unit) -> bool:
        """Whether the unit has lost a file.

        A lost rejects.jsonl counts for every unit, since the manifest does not say which of them
        had bad records.
        """
        return self._has_lost_rejects() or bool(self._lost_files(unit))

    def _lost_files(self, unit: Unit) -> list[File]:
        files = _files(self.shards_of(unit))
        return [file for file in files if not file.lies_in(self._folder.path)]

    def _outcome(self, unit: Unit) -> Outcome | None:
        scratch = self._folder.scratch(unit)
        has_drafts = all((scratch / file.name).exists() for file in self._lost_files(unit))
        return self._folder.recorded(unit) if has_drafts else None

    def _is_as_before(self, unit: Unit, outcome: Outcome) -> bool:
        for was, now in zip(unit.facts_in(self.manifest), outcome.ranges, strict=True):
            if was.checksum and now.checksum and was.checksum != now.checksum:
                return False
        if self.manifest.options.format != "parquet":
            return outcome.shards == self.shards_of(unit)
        # The bytes of a Parquet file also depend on the release of pyarrow.
        return _without_files(outcome.shards) == _without_files(self.shards_of(unit))


def _files(shards: Sequence[Shard]) -> list[File]:
    return [file for shard in shards for file in shard.all_files]


def _without_files(shards: Sequence[Shard]) -> list[Shard]:
    return [replace(shard, files=[]) for shard in shards]
