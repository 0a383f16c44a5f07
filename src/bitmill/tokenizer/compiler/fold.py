"""Chooses the entries that answer a word outright (model/fold.h)."""

import numpy as np
from numpy.typing import ArrayLike

from bitmill import _native
from bitmill.image.tables import Image, Tables
from bitmill.tokenizer.spec import ByteBpe
from bitmill.tokenizer.unicode.charset import Mask
from bitmill.tokenizer.vocabulary import U32, Vocabulary

# An exception's id:  | 31: a safe cut could also produce this word | 30 to 0: the id |
_AMBIGUOUS = 2**31
_MAX_ENCODED = 2**16  # rarer entries are met too seldom to repay their place in each cache


def encoded_fold(words: Vocabulary, likeliest: ArrayLike, model: Tables) -> Tables:
    """Build the fold of any model by encoding its likeliest words, most of which are one token."""
    image = Image()
    image.add({"model": model})
    chosen = np.asarray(likeliest, np.uint32)[:_MAX_ENCODED]
    seeds = _native.encode_fold(words.data, words.starts, chosen, image.arrays)
    return _tables(seeds, [], np.zeros(0, np.uint32))


def byte_bpe_fold(model: ByteBpe, reachable: Mask) -> Tables:
    """An entry folds if merges make it from its own bytes, or if the whole-word rule says so."""
    vocabulary = model.vocabulary
    exceptions = np.flatnonzero(~reachable & ~vocabulary.literal & model.whole_words)
    words = [vocabulary[entry] for entry in exceptions]
    ambiguous = np.array(list(map(_could_be_cut_out, words)), bool)

    folds = reachable.copy()
    folds[exceptions[~ambiguous]] = True
    by_id = np.argsort(vocabulary.ids).astype(np.uint32)  # the lower the id, the more frequent
    chosen = by_id[folds[by_id]]
    seeds = _native.pack_fold(vocabulary.data, vocabulary.starts, chosen, vocabulary.ids)
    return _tables(
        seeds, words, (vocabulary.ids[exceptions] + _AMBIGUOUS * ambiguous).astype(np.uint32)
    )


def _tables(seeds: tuple[U32, U32], words: list[bytes], ids: U32) -> Tables:
    """Lay out the fold. `words` are the exceptions, which only the whole-word rule can reach."""
    return {
        "seeds": seeds[0],
        "hashes": seeds[1],
        "exceptions": {
            "data": np.frombuffer(b"".join(words), np.uint8),
            "starts": np.cumsum([0, *map(len, words)], dtype=np.uint32),
            "ids": ids,
        },
    }


def _could_be_cut_out(word: bytes) -> bool:
    """A safe cut lies between two three-byte characters, so a part begins or ends with one."""
    return any(byte >> 4 == 0xE for byte in word[:1] + word[-3:])
