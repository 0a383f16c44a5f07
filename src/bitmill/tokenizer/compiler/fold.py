"""Chooses the entries that answer a word outright (model/fold.h)."""

import numpy as np

from bitmill import _native
from bitmill.image import Tables
from bitmill.tokenizer.spec import Bpe
from bitmill.tokenizer.unicode.charset import Mask

_AMBIGUOUS = 2**31


def fold_tables(model: Bpe, reachable: Mask) -> Tables:
    """An entry folds if merges make it from its own bytes, or if the whole-word rule says so."""
    vocabulary = model.vocabulary
    exceptions = np.flatnonzero(~reachable & ~vocabulary.literal & model.whole_words)
    words = [vocabulary[entry] for entry in exceptions]
    ambiguous = np.array(list(map(_could_be_cut_out, words)), bool)

    folds = reachable.copy()
    folds[exceptions[~ambiguous]] = True
    by_id = np.argsort(vocabulary.ids).astype(np.uint32)  # the lower the id, the more frequent
    chosen = by_id[folds[by_id]]
    return {
        "seeds": _native.pack_fold(vocabulary.array, vocabulary.starts, chosen, vocabulary.ids),
        "exceptions": {
            "data": np.frombuffer(b"".join(words), np.uint8),
            "starts": np.cumsum([0, *map(len, words)], dtype=np.uint32),
            "ids": (vocabulary.ids[exceptions] + _AMBIGUOUS * ambiguous).astype(np.uint32),
        },
    }


def _could_be_cut_out(word: bytes) -> bool:
    """A safe cut lies between two three-byte characters, so a part begins or ends with one."""
    return any(byte >> 4 == 0xE for byte in word[:1] + word[-3:])
