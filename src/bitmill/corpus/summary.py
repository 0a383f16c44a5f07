"""What `corpus.build` returns."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from bitmill.corpus.manifest import RangeFacts
from bitmill.corpus.plan import Unit
from bitmill.documents.reader import Reader


@dataclass(frozen=True)
class Summary:
    """The result of `build`. Until the corpus is complete, the totals cover this rank's share.

    Attributes:
        complete: Whether the whole corpus is finished. It is not while other ranks have work left.
        documents: The number of documents written.
        tokens: The number of ids written, including each BOS and EOS.
        shards: The number of shards.
        rejected: The number of bad records that were skipped.
        bytes_read: The size of the input that this run tokenized, not counting earlier runs.
        seconds: How long this run took.
        files: The number of inputs that were read as each kind, such as "jsonl".
        left_out: Each file of a folder or a glob that was not read, with the reason.
        too_short: The number of documents that were left out for `min_tokens`.
        too_long: The number of documents that were left out for `max_tokens`.
        truncated: How many of the `documents` were cut to `max_tokens`.

    Each record is counted in one of `documents`, `rejected`, `too_short` and `too_long`.

    >>> _ = Path("a.txt").write_text("Hello, world")
    >>> summary = bitmill.corpus.build(tok, "a.txt", "shards")
    >>> summary.complete, summary.documents, summary.tokens, summary.files
    (True, 1, 4, {'text': 1})
    """

    complete: bool
    documents: int
    tokens: int
    shards: int
    rejected: int
    bytes_read: int
    seconds: float
    files: dict[str, int] = field(default_factory=dict, hash=False)
    left_out: dict[str, str] = field(default_factory=dict, hash=False)
    too_short: int = 0
    too_long: int = 0
    truncated: int = 0

    def __setstate__(self, state: dict[str, object]) -> None:
        """Earlier pickles lack the fields that have defaults."""
        vars(self).update({"files": {}, "left_out": {}} | state)


def count_kinds(
    units: Iterable[tuple[Unit, Sequence[RangeFacts]]], reader: Reader
) -> dict[str, int]:
    """Count the files of each kind. A file that several consecutive units share counts once."""
    counts: Counter[str] = Counter()
    for unit, facts in units:
        for file_range, known in zip(unit.ranges, facts, strict=True):
            if file_range.begin == 0 or not counts:
                counts[known.kind or reader.kind_of(file_range.input)] += 1
    return dict(counts.most_common())
