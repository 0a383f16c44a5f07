"""What `corpus.build` returns."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from bitmill.corpus.manifest import RangeFacts
from bitmill.corpus.plan import Unit
from bitmill.documents.reader import Reader


@dataclass(frozen=True)
class Summary:
    """Of the whole corpus, or until that is complete, of this rank's share.

    `files` has the number of inputs that were read as each kind, such as "jsonl". `left_out` has
    the reason for each file of a folder or a glob that was not read.
    """

    complete: bool
    documents: int
    tokens: int
    shards: int
    rejected: int
    bytes_read: int  # that this run has tokenized
    seconds: float
    files: dict[str, int] = field(default_factory=dict, hash=False)
    left_out: dict[str, str] = field(default_factory=dict, hash=False)

    def __setstate__(self, state: dict[str, object]) -> None:
        """The first release's pickles lack the last two fields."""
        vars(self).update({"files": {}, "left_out": {}} | state)


def count_kinds(
    units: Iterable[tuple[Unit, Sequence[RangeFacts]]], reader: Reader
) -> dict[str, int]:
    """A file that several of these consecutive units share counts once."""
    counts: Counter[str] = Counter()
    for unit, facts in units:
        for file_range, known in zip(unit.ranges, facts, strict=True):
            if file_range.begin == 0 or not counts:
                counts[known.kind or reader.kind_of(file_range.input)] += 1
    return dict(counts.most_common())
