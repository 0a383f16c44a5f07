"""Proves that inputs with another time stamp, or in another folder, have the same bytes."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from bitmill.corpus.folder import Folder
from bitmill.corpus.manifest import Manifest, RangeFacts, Recipe, Shard
from bitmill.corpus.plan import Unit, shards_by_unit
from bitmill.corpus.threads import run_on_threads
from bitmill.corpus.unit import Job
from bitmill.documents.progress import Advance, progress_bar
from bitmill.documents.reader import Reader

# Each unit checksums its input as it reads it. If the inputs are local and total at most this many
# bytes, they are also checksummed at the start, which is quick and covers units that have not run.
SUMMED_AT_START = 2**27


class Comparison(NamedTuple):
    facts: list[list[RangeFacts]]  # of each unit, with what the comparison has added
    unproven: list[Unit]  # these are not done, and nothing is known of their earlier bytes


class ChangedInputError(Exception):
    """Its message says which input has changed."""


def first_facts(units: Sequence[Unit], reader: Reader) -> list[list[RangeFacts]]:
    is_local = all(file_range.input.is_local for unit in units for file_range in unit.ranges)
    if is_local and sum(unit.size for unit in units) <= SUMMED_AT_START:
        return [
            [RangeFacts(checksum=reader.checksum_of(file_range)) for file_range in unit.ranges]
            for unit in units
        ]
    return [[RangeFacts()] * len(unit.ranges) for unit in units]


def compare(
    job: Job,
    earlier: Recipe,
    units: Sequence[Unit],
    suspect: set[str],
    threads: int,
    progress: bool | None,
) -> Comparison:
    """Raise ChangedInputError if the content of an input named in `suspect` has changed."""
    if earlier.units and list(map(len, earlier.units)) != [len(unit.ranges) for unit in units]:
        raise ChangedInputError("the content of an input has changed")
    finished = shards_by_unit(earlier.shards) if isinstance(earlier, Manifest) else None
    comparison, reader = Comparison([], []), Reader(job.options.layout)
    with progress_bar("Comparing", sum(unit.size for unit in units), progress) as advance:
        for unit in units:
            facts, shards = unit.facts_in(earlier), None
            if finished is not None:
                shards = finished.get(unit.name, [])
            elif outcome := job.folder.outcome(unit):
                facts, shards = outcome.facts_or(facts), outcome.shards
            pairs = zip(unit.ranges, facts, strict=True)
            sums = {
                file_range: known.checksum
                for file_range, known in pairs
                if file_range.input.name in suspect
            }
            for file_range, checksum in sums.items():
                if checksum and reader.checksum_of(file_range) != checksum:
                    raise ChangedInputError(f"the input {file_range.input.name} has changed")
            if all(sums.values()):
                advance(unit.size)
            elif shards is None:
                comparison.unproven.append(unit)
                advance(unit.size)
            else:
                facts = _compare_by_encoding(job, unit, shards, threads, advance)
            comparison.facts.append(facts)
    return comparison


def _compare_by_encoding(
    job: Job, unit: Unit, shards: list[Shard], threads: int, advance: Advance
) -> list[RangeFacts]:
    """Check a finished unit that has no checksums, by encoding it again and comparing shards."""
    job.folder.work.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=job.folder.work) as path:
        trial = Folder(Path(path))
        trial.work.mkdir()
        run_on_threads(job._replace(folder=trial), [unit], threads, advance)
        outcome = trial.outcome(unit)
    if not outcome or outcome.shards != shards:
        others = ", or one after it," if len(unit.ranges) > 1 else ""
        raise ChangedInputError(f"the input {unit.ranges[0].input.name}{others} has changed")
    return outcome.ranges
