"""Compiles the table from ids to bytes (decoder.h)."""

import numpy as np

from bitmill.image import Tables
from bitmill.tokenizer import alphabet
from bitmill.tokenizer.spec import Spec
from bitmill.tokenizer.unicode.charset import Mask

ROW_BYTES = 16
_LONG, _SPECIAL, _UNKNOWN = 16, 17, 18


def decoder_tables(spec: Spec, reachable: Mask) -> Tables:
    vocabulary = spec.model.vocabulary
    rows = np.zeros((spec.vocab_size, ROW_BYTES), np.uint8)
    rows[:, -1] = _UNKNOWN
    padded = np.concatenate([vocabulary.array, np.zeros(ROW_BYTES, np.uint8)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, ROW_BYTES)
    rows[vocabulary.ids] = windows[vocabulary.starts[:-1]]
    rows[vocabulary.ids, -1] = np.minimum(vocabulary.sizes, _LONG)

    long_entries = np.flatnonzero(vocabulary.sizes >= _LONG)
    overflow = {int(vocabulary.ids[e]): (vocabulary[e], _LONG) for e in long_entries}

    # An added token decodes to its own text, unless ordinary text encodes to its id too: adding
    # "é" to GPT-2 reuses the id of the byte E9, which must go on decoding to that byte.
    added_ids = [token.id for token in spec.added_tokens]
    shared = np.flatnonzero(reachable & np.isin(vocabulary.ids, added_ids))
    ordinary = {alphabet.spell(vocabulary[entry]): vocabulary[entry] for entry in shared}
    for token in reversed(spec.added_tokens):  # of names for one id, the first counts
        text = ordinary.get(token.text, token.text.encode())
        overflow[token.id] = (text, _SPECIAL if token.special else _LONG)

    sizes = np.array([len(text) for text, _ in overflow.values()], np.uint32)
    rows.view(np.uint32)[list(overflow), :2] = np.stack([np.cumsum(sizes) - sizes, sizes], axis=1)
    rows[list(overflow), -1] = [kind for _, kind in overflow.values()]
    data = b"".join(text for text, _ in overflow.values())
    return {"spellings": rows, "overflow": np.frombuffer(data, np.uint8)}
