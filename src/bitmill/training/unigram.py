"""Learns a Unigram vocabulary: starts with many pieces, and drops the least useful in rounds."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from bitmill import _native
from bitmill.documents.progress import progress_bar
from bitmill.errors import InputError

_Floats = NDArray[np.float64]

_LONGEST = 512  # characters in a piece
_LEAST_COUNT = 0.01  # so that no piece is impossible

# These were chosen by the tokens that held-out text takes. More seeds or more steps of EM fit the
# corpus's rare words better, and other text worse.
_SCHEDULE = (4.5, 2.5, 1.6, 1.25, 1)  # the seeds, and the pieces after each round, in wanted sizes
_FLATTENING = 0.6
_LAST_STEPS = 2


def learn_unigram(
    words: _native.WordCounts,
    size: int,
    *,
    longest: int = 16,
    reserved: Collection[str] = (),
    threads: int,
    progress: bool | None,
) -> list[tuple[str, float]]:
    """Return `size` pieces with their log probabilities, the likeliest first.

    There are fewer only if the words have no more substrings of up to `longest` characters. Every
    character is a piece, but no text in `reserved` is returned or counts toward the size.
    """
    if not 1 <= longest <= _LONGEST:
        raise InputError(f"the longest piece must have 1 to {_LONGEST} characters, not {longest}")
    characters = set(map(chr, np.flatnonzero(words.characters()[0]).tolist()))
    if not characters:
        raise InputError("the corpus is empty: there is no text to learn from")
    unwanted = characters.intersection(reserved)  # the words cannot be spelled without them
    if size < (needed := len(characters - unwanted)):
        raise InputError(f"the corpus has {needed:,} characters, but there is room for {size:,}")
    size += len(unwanted)

    seeds, *rounds = (int(size * share) for share in _SCHEDULE)
    with progress_bar("Pruning", len(_SCHEDULE) + _LAST_STEPS, progress, in_bytes=False) as advance:
        model = _Model(words, size, longest, list(reserved), threads)
        model.keep_best(seeds, model.occurrences * np.sqrt(model.lattice.lengths()))
        advance(1)
        for kept in rounds:
            model.fit(_FLATTENING)
            model.keep_best(kept, model.worth())
            advance(1)
        for _ in range(_LAST_STEPS):
            model.fit(1)
            advance(1)
    pieces = zip(model.lattice.spellings(), model.scores().tolist(), strict=True)
    return sorted((p for p in pieces if p[0] not in unwanted), key=lambda piece: -piece[1])


class _Model:
    """Pieces, and how often each is thought to be used."""

    def __init__(
        self, words: _native.WordCounts, size: int, longest: int, reserved: list[str], threads: int
    ) -> None:
        self.lattice, self._threads = _native.Lattice(words), threads
        all_up_to = 1  # grows only if too few substrings are repeated
        while True:
            occurrences = self.lattice.seed(longest, all_up_to, reserved, threads)
            if len(occurrences) >= size or all_up_to >= longest:
                break
            all_up_to *= 2
        self.occurrences: _Floats = occurrences.astype(np.float64)  # used as a piece or not
        self.counts: _Floats = self.occurrences * self.lattice.lengths()

    def fit(self, power: float) -> None:
        """Take a step of EM.

        A half comes off each count, much as in variational Bayes, to starve pieces that hardly
        occur. A `power` below 1 keeps a piece's parts in use, in case the piece is dropped.
        """
        weights = np.maximum(self.counts - 0.5, _LEAST_COUNT) ** power
        self.counts = self.lattice.expected_counts(weights / weights.sum(), self._threads)

    def scores(self) -> _Floats:
        counts = np.maximum(self.counts, _LEAST_COUNT)
        scores: _Floats = np.log(counts / counts.sum())
        return scores

    def worth(self) -> _Floats:
        """Return the tokens that each piece saves, weighted toward those that other text has too.

        A piece that also occurs within longer ones is likelier to be of use in new words.
        """
        saved = self.lattice.replacement_sizes(self.scores(), self._threads) - 1.0
        worth: _Floats = self.counts * saved * np.sqrt(self.occurrences)
        return worth

    def keep_best(self, size: int, worth: _Floats) -> None:
        worth = np.where(self.lattice.lengths() == 1, np.inf, worth)
        kept = np.zeros(len(worth), np.bool_)
        kept[np.argsort(-worth, kind="stable")[:size]] = True
        self.lattice.keep(kept.view(np.uint8))
        self.counts, self.occurrences = self.counts[kept], self.occurrences[kept]
