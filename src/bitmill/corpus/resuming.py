"""Decides whether a run starts a corpus, resumes one, or must be refused."""

from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from msgspec.structs import asdict, replace

from bitmill.corpus import restaging
from bitmill.corpus.fingerprints import once_had_fingerprint
from bitmill.corpus.folder import Folder
from bitmill.corpus.locks import ALL_UNITS, Locks
from bitmill.corpus.manifest import (
    REJECTS,
    VERSION,
    InputFacts,
    Manifest,
    Options,
    Recipe,
)
from bitmill.corpus.plan import Unit
from bitmill.corpus.unit import Job
from bitmill.documents.layout import FIRST_RULES, RULES
from bitmill.documents.reader import Reader
from bitmill.errors import InputError, option
from bitmill.tokenizer.tokenizer import Tokenizer


def versions_for(folder: Folder) -> tuple[int, int]:
    """The versions of the format and the reading rules of the folder's shards, or the current."""
    earlier = folder.stored_recipe()
    if earlier and (isinstance(earlier, Manifest) or folder.shard_like_files()):
        return earlier.version, min(earlier.options.rules, RULES)
    return VERSION, RULES


def fingerprint_for(folder: Folder, tokenizer: Tokenizer) -> str:
    """The tokenizer's fingerprint, or an older form of it if that is what the folder records."""
    earlier = folder.stored_recipe()
    if earlier and not earlier.options.chat:  # conversations depend on all of the model
        fingerprint = earlier.tokenizer.fingerprint
        if once_had_fingerprint(tokenizer, fingerprint):
            return fingerprint
    return tokenizer.fingerprint


def refuse_to_resume(folder: Folder, what: str) -> None:
    """Raise if the folder has documents, which an input that is read once cannot be held to."""
    if folder.manifest() or (folder.is_in_use() and folder.shard_like_files()):
        raise InputError(
            f"{folder.path} already holds a corpus, or a part of one, and a run from {what} cannot "
            "resume; remove the folder, or choose another"
        )


class Start(NamedTuple):
    """The start of a run, which holds the lock on the folder's records."""

    job: Job
    units: Sequence[Unit]
    locks: Locks
    threads: int
    progress: bool | None

    def begin(self, recipe: Recipe) -> Recipe:
        """Start or resume, and return the stored recipe. A finished corpus's is its manifest."""
        folder = self.job.folder
        earlier = folder.stored_recipe()
        if self.job.one_pass:
            return self._begin_one_pass(recipe)
        if isinstance(earlier, Manifest):
            return self._reopen(earlier, recipe)
        if earlier is None:
            self._refuse_others_files()
        elif replace(earlier, units=[]) == recipe or folder.shard_like_files():
            return self._resume(earlier, recipe)
        else:
            self._refuse_other_runs()
            folder.clear_work()
        facts = restaging.first_facts(self.units, Reader(recipe.options.layout))
        folder.write_recipe(recipe := replace(recipe, units=facts))
        return recipe

    def _begin_one_pass(self, recipe: Recipe) -> Recipe:
        folder = self.job.folder
        self._refuse_other_runs()
        refuse_to_resume(folder, recipe.inputs[0].name)  # another run may have ended meanwhile
        self._refuse_others_files()
        folder.clear_work()
        folder.write_recipe(recipe)
        return recipe

    def _reopen(self, earlier: Manifest, recipe: Recipe) -> Manifest:
        folder = self.job.folder
        self._refuse(_changes(earlier, recipe))
        facts = self._compare(earlier, recipe).facts
        manifest = replace(earlier, inputs=recipe.inputs, units=facts)
        if manifest != earlier:
            folder.write_manifest(manifest)
        if not all(file.lies_in(folder.path) for file in manifest.files()):
            folder.write_recipe(replace(recipe, units=facts))
        return manifest

    def _resume(self, earlier: Recipe, recipe: Recipe) -> Recipe:
        folder = self.job.folder
        if earlier.options != recipe.options or any(_changes(earlier, recipe)):
            self._refuse_other_runs()
        before = earlier.options
        if before.rules != FIRST_RULES and not before.quoting:  # a TSV may need it to go on
            before = replace(before, quoting=recipe.options.quoting)
        self._refuse(_changes(replace(earlier, options=before), recipe))
        facts, unproven = self._compare(earlier, recipe)
        if unproven and earlier.inputs != recipe.inputs:
            self._refuse_other_runs()
            folder.forget(unproven)
        if before != earlier.options:
            folder.forget([unit for unit in self.units if self._may_have_csv(unit)])
        if (recipe := replace(recipe, units=facts)) != earlier:
            folder.write_recipe(recipe)
        return recipe

    def _may_have_csv(self, unit: Unit) -> bool:
        outcome = self.job.folder.outcome(unit)
        return not outcome or any(file_range.kind == "csv" for file_range in outcome.ranges)

    def _compare(self, earlier: Recipe, recipe: Recipe) -> restaging.Comparison:
        pairs = zip(earlier.inputs, recipe.inputs, strict=True)
        suspect = {now.name for was, now in pairs if was != now or not now.stamp}
        if not suspect:
            return restaging.Comparison(earlier.units, [])
        try:
            return restaging.compare(
                self.job, earlier, self.units, suspect, self.threads, self.progress
            )
        except restaging.ChangedInputError as error:
            raise self._refusal(str(error)) from None

    def _refuse_other_runs(self) -> None:
        self.locks.claim(ALL_UNITS)
        self.locks.release(ALL_UNITS)

    def _refuse_others_files(self) -> None:
        folder = self.job.folder
        others = folder.shard_like_files()
        if (folder.path / REJECTS).exists():
            others.append(REJECTS)
        if others:
            raise InputError(f"{folder.path} already holds {others[0]}; choose another folder")

    def _refuse(self, changes: Iterator[str]) -> None:
        if change := next(changes, None):
            raise self._refusal(change)

    def _refusal(self, change: str) -> InputError:
        return InputError(
            f"{self.job.folder.path} holds another corpus: "
            + change
            + "; undo that, or choose another folder"
        )


def _changes(old: Recipe, new: Recipe) -> Iterator[str]:
    """Describe the changes that can be seen without reading the inputs."""
    if old.tokenizer != new.tokenizer:
        yield "the tokenizer has changed"
    yield from _changed_options(old.options, new.options)
    yield from _changed_inputs(old.inputs, new.inputs)


def _changed_options(old: Options, new: Options) -> Iterator[str]:
    for name, was in asdict(old).items():
        # What was written while bad records stopped the run is also right if they are skipped.
        if was != (now := getattr(new, name)) and (name, was) != ("on_bad_record", "fail"):
            # `bos_id` and `eos_id` are set by `bos` and `eos`, and `rules` by no option.
            shown = name if name == "rules" else option(name.removesuffix("_id"))
            yield "the option " + shown + f" has changed from {was!r} to {now!r}"


def _changed_inputs(old: list[InputFacts], new: list[InputFacts]) -> Iterator[str]:
    """Describe changed inputs. A file may move to another folder if it keeps its name and order."""
    if _file_names(old) == _file_names(new) and not _is_reordered(old, new):
        for was, now in zip(old, new, strict=True):
            if was.bytes != now.bytes:
                yield f"the input {now.name} has changed"
        return
    before, after = (dict.fromkeys(each.name for each in inputs) for inputs in (old, new))
    yield from (f"the input {name} is gone" for name in before if name not in after)
    yield from (f"the input {name} is new" for name in after if name not in before)
    yield "the order of the inputs has changed"


def _file_names(inputs: list[InputFacts]) -> list[str]:
    return [PurePosixPath(each.name).name for each in inputs]


def _is_reordered(old: list[InputFacts], new: list[InputFacts]) -> bool:
    before, after = ([each.name for each in inputs] for inputs in (old, new))
    return before != after and sorted(before) == sorted(after)
