"""Compiles byte-level BPE (bpe/bpe.h)."""

import numpy as np
from numpy.typing import NDArray

from bitmill import _native
from bitmill.image.tables import Image, Tables
from bitmill.tokenizer.compiler.cuts import NO_CUTS, Scope, cut_tables
from bitmill.tokenizer.compiler.fold import byte_bpe_fold
from bitmill.tokenizer.compiler.model import NO_ID, CompiledModel, Family
from bitmill.tokenizer.spec import ByteBpe
from bitmill.tokenizer.vocabulary import U32

_MAX_SYMBOL = 2**21 - 3
_NO_MERGE = 2**26 - 1


def compile_byte_bpe(model: ByteBpe, image: Image) -> CompiledModel:
    vocabulary = model.vocabulary
    image.check_room(len(vocabulary.data))  # the fold holds nearly each entry's bytes
    byte_entries = np.flatnonzero((vocabulary.sizes == 1) & ~vocabulary.literal)
    byte_ids = np.full(256, NO_ID, np.uint32)
    byte_ids[vocabulary.data[vocabulary.starts[byte_entries]]] = vocabulary.ids[byte_entries]
    missing = byte_ids == NO_ID

    merged_entries, lefts, rights = effective_merges(model, byte_entries)
    merged, merged_ids = _number_symbols(vocabulary.ids[merged_entries])
    symbols = np.concatenate([np.arange(256, dtype=np.uint32), merged])
    pilots, slots = _native.build_pair_table(symbols[lefts], symbols[rights], merged)
    byte_pairs = np.full((256, 256), _NO_MERGE, np.uint32)
    first_round = np.flatnonzero((lefts < 256) & (rights < 256))
    byte_pairs[rights[first_round], lefts[first_round]] = merged[first_round]

    # Where each merge's parts meet, and the merges of bytes that a better merge builds on.
    left_sizes = np.concatenate([np.ones(256, np.uint32), vocabulary.sizes[merged_entries]])[lefts]
    joints = vocabulary.starts[merged_entries] + left_sizes
    with_byte = np.flatnonzero((lefts < 256) | (rights < 256))
    rivals = np.full((256, 256), _NO_MERGE, np.uint32)
    meeting = (vocabulary.data[joints[with_byte]], vocabulary.data[joints[with_byte] - 1])
    np.minimum.at(rivals, meeting, merged[with_byte])
    parts = np.concatenate([symbols[lefts], symbols[rights]])
    disorderly = {*parts[parts > np.tile(merged, 2)].tolist()} & {*merged[first_round].tolist()}

    reachable = np.zeros(len(vocabulary.ids), bool)
    reachable[byte_entries] = reachable[merged_entries] = True
    tables: Tables = {
        "family": Family.BYTE_BPE,
        "pairs": {"pilots": pilots, "slots": slots},
        "byte_pairs": byte_pairs,
        "rivals": rivals,
        "orderly_below": min(disorderly, default=_NO_MERGE),
        "ids": np.concatenate([byte_ids, merged_ids]),
        "missing": model.missing if missing.any() else 0,
        "unknown_id": model.unknown_id,
    }
    # Dropping a byte makes neighbours of characters that the text keeps apart.
    has_wide_bytes = not (missing[0x80:0xC0].any() or missing[0xE0:0xF0].any())
    cuts = cut_tables(vocabulary, Scope.WIDE_CHARACTERS) if has_wide_bytes else NO_CUTS
    fold = byte_bpe_fold(model, reachable)
    return CompiledModel("byte-level BPE", tables, fold, cuts, reachable=reachable)


def effective_merges(model: ByteBpe, byte_entries: NDArray[np.intp]) -> tuple[U32, U32, U32]:
    """The merges that can happen, best first: the entry that each makes, and its two parts.

    A part is a byte, or 256 plus the index of the merge that makes it.
    """
    vocabulary = model.vocabulary
    if model.merges is None:
        results = np.argsort(vocabulary.ids).astype(np.uint32)
        lefts = rights = np.empty(0, np.uint32)
    else:
        as_part = 256 + np.arange(len(vocabulary.ids), dtype=np.uint32)
        as_part[byte_entries] = vocabulary.data[vocabulary.starts[byte_entries]]
        usable = ~vocabulary.literal[model.merges.results]
        results = model.merges.results[usable]
        lefts, rights = as_part[model.merges.lefts[usable]], as_part[model.merges.rights[usable]]

    found = _native.find_last_merges(vocabulary.data, vocabulary.starts, results, lefts, rights)
    order = np.argsort(found[0])
    kept, lefts, rights = (column[order] for column in found)
    parts = np.arange(256 + len(results), dtype=np.uint32)
    parts[256 + kept] = 256 + np.arange(len(kept))
    return results[kept], parts[lefts], parts[rights]


def _number_symbols(ids: U32) -> tuple[U32, U32]:
    """Number the merges in increasing order. Return their symbols, and the table of their ids.

    The table starts at symbol 256. If the ids increase too, it holds only the first, and the
    symbols keep the spacing of the ids.
    """
    if len(ids) and (ids[:-1] < ids[1:]).all() and ids[-1] + 256 <= _MAX_SYMBOL:
        return ids - ids[0] + np.uint32(256), ids[:1]
    return 256 + np.arange(len(ids), dtype=np.uint32), ids
