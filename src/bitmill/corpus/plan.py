"""Divides the inputs into units of work, in the same way for every runner."""

from collections.abc import Sequence
from typing import NamedTuple

from bitmill.corpus.manifest import Options, RangeFacts, Recipe, Shard
from bitmill.documents.inputs import FileRange, Input
from bitmill.documents.reader import Reader

PREFIX = "shard-"  # then come the unit's name, a dash, and a number within the unit
SIDECAR_MARK = "_"  # comes before the name of a shard in those of its sidecars

# Changing these would make unfinished corpora resume wrongly, so it needs a new manifest.VERSION.
_UNIT_BYTES_PER_TOKEN = 16  # about four shards of English
_LEAST_UNIT_BYTES = 2**16


class Unit(NamedTuple):
    """Some whole files, or a range of one. Its shards hold no other unit's documents."""

    number: int
    name: str  # the number, padded with zeros so that names sort in order
    ranges: list[FileRange]
    first_input: int  # the number of the first range's input; each further range has the next

    def facts_in(self, recipe: Recipe) -> list[RangeFacts]:
        """What the recipe records of each of the unit's file ranges, which may be nothing."""
        known = recipe.units[self.number] if self.number < len(recipe.units) else []
        return known if len(known) == len(self.ranges) else [RangeFacts()] * len(self.ranges)

    @property
    def size(self) -> int:
        return sum(
            (file_range.end or file_range.input.size) - file_range.begin
            for file_range in self.ranges
        )


def plan(inputs: Sequence[Input], options: Options) -> list[Unit]:
    wanted = max(_UNIT_BYTES_PER_TOKEN * options.shard_size, _LEAST_UNIT_BYTES)
    groups: list[list[FileRange]] = []
    held = wanted  # the bytes in the last group; starting full opens a new one
    for source in inputs:
        if (count := source.size // wanted) > 1 and Reader(options.layout).can_split(source):
            cuts = [source.size * at // count for at in range(count + 1)]
            groups += [[FileRange(source, *cuts[at : at + 2])] for at in range(count)]
            held = wanted
            continue
        if held >= wanted:
            groups.append([])
            held = 0
        groups[-1].append(FileRange(source))
        held += source.size
    digits = max(len(str(len(groups))), 5)
    units: list[Unit] = []
    begun = 0  # the number of inputs that earlier units have begun
    for number, group in enumerate(groups):
        first = begun - 1 if group[0].begin else begun
        units.append(Unit(number, f"{number:0{digits}}", group, first))
        begun = first + len(group)
    return units


def unit_name_in(shard_name: str) -> str:
    return shard_name.removeprefix(SIDECAR_MARK).removeprefix(PREFIX).partition("-")[0]


def shards_by_unit(shards: Sequence[Shard]) -> dict[str, list[Shard]]:
    grouped: dict[str, list[Shard]] = {}
    for shard in shards:
        grouped.setdefault(unit_name_in(shard.name), []).append(shard)
    return grouped


def share_of(units: Sequence[Unit], rank: int, world_size: int) -> range:
    return range(len(units) * rank // world_size, len(units) * (rank + 1) // world_size)
