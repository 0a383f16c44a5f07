"""Compiles the BPE that starts from characters (bpe/char_bpe.cpp)."""

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike, NDArray

from bitmill import _native
from bitmill.errors import FormatError, LimitError
from bitmill.image.tables import Image, Tables, indices
from bitmill.tokenizer.compiler.cuts import NO_CUTS, Scope, cut_tables, model_cuts
from bitmill.tokenizer.compiler.fold import encoded_fold
from bitmill.tokenizer.compiler.model import (
    NO_ID,
    CompiledModel,
    Family,
    byte_entries,
    character_counts,
    longest_entry,
)
from bitmill.tokenizer.compiler.tables import text_array
from bitmill.tokenizer.compiler.trie import entry_trie, trie_of
from bitmill.tokenizer.spec import CharBpe, Merges, Missing, ScoredBpe, WholeNewlinesBpe
from bitmill.tokenizer.unicode.charset import CharSet, Mask
from bitmill.tokenizer.vocabulary import MAX_MERGES, Vocabulary

MAX_AFFIX_BYTES = 100
_BYTES_PER_MERGE = 14
_PREFIXED, _SUFFIXED = 1, 2


class _Extras(Struct):
    """What only SentencePiece's BPE has."""

    usable: Mask | None = None  # for each entry; None means that all are usable
    ranks: ArrayLike | None = None  # for each merge; None means that they rank in order
    written_as: dict[int, list[int]] = {}  # entries that are output as other ids than their own
    fused_id: int = NO_ID


def compile_char_bpe(model: CharBpe, space: str, image: Image) -> CompiledModel:
    return _compile("character-level BPE", model, _Extras(), space, image)


def compile_scored_bpe(model: ScoredBpe, space: str, image: Image) -> CompiledModel:
    """Compile it as a CharBpe with a merge for each way to split an entry in two.

    Merges with equal scores have equal ranks.
    """
    if not len(model.scores) == len(model.usable) == len(model.unused) == len(model.vocabulary):
        raise FormatError("the scores do not fit the vocabulary")
    longest_entry(model.vocabulary)
    vocabulary, strays = _with_stray_characters(model)
    usable = np.concatenate([model.usable, np.ones(len(strays), bool)])
    chosen = np.flatnonzero(usable).astype(np.uint32)
    most = min(image.room // _BYTES_PER_MERGE, MAX_MERGES)
    halves = _native.find_halves(vocabulary.data, vocabulary.starts, chosen, most)
    _check_merges(len(halves[0]) if halves else most + 1, image)
    assert halves
    merges = Merges(*halves)
    ranks = np.unique(-model.scores[merges.results], return_inverse=True)[1]

    fallback = byte_entries(vocabulary)
    unknown = [] if model.unknown_id is None else [model.unknown_id]
    written_as = {
        entry: vocabulary.ids[fallback[list(vocabulary[entry])]].tolist()
        if model.byte_fallback and NO_ID not in fallback
        else unknown
        for entry in [
            *strays,
            *np.flatnonzero(model.unused & (character_counts(model.vocabulary) == 1)).tolist(),
        ]
    }
    _take_apart(model, vocabulary, usable, written_as)
    missing = Missing.ERROR if model.unknown_id is None else Missing.FUSED_UNKNOWN
    plain = CharBpe(vocabulary, merges, False, missing, model.unknown_id or 0, model.byte_fallback)
    return _compile(
        "SentencePiece BPE", plain, _Extras(usable, ranks, written_as, *unknown), space, image
    )


def _with_stray_characters(model: ScoredBpe) -> tuple[Vocabulary, range]:
    """Add an entry for each character that occurs only in longer entries, so that it can merge."""
    vocabulary = model.vocabulary
    is_single = character_counts(vocabulary) == 1

    def characters(entries: Mask) -> set[str]:
        return set(
            vocabulary.data[np.repeat(entries, vocabulary.sizes)].tobytes().decode(errors="ignore")
        )

    strays = sorted(characters(model.usable) - characters(model.usable & is_single))
    if not strays:
        return vocabulary, range(0)
    ids = vocabulary.ids.tolist()
    ids += range(max(ids) + 1, max(ids) + 1 + len(strays))
    entries = [*vocabulary, *map(str.encode, strays)]
    return Vocabulary.of_bytes(entries, ids), range(len(vocabulary), len(ids))


def _take_apart(
    model: ScoredBpe, vocabulary: Vocabulary, usable: Mask, written_as: dict[int, list[int]]
) -> None:
    """Record in `written_as` that an unused entry is output as the two parts of its last merge."""
    unused = sorted(np.flatnonzero(model.unused).tolist(), key=lambda entry: len(vocabulary[entry]))
    entries = (
        {text: entry for entry, text in enumerate(vocabulary) if usable[entry]} if unused else {}
    )
    for entry in unused:
        parts = [char.encode() for char in vocabulary[entry].decode(errors="ignore")]
        while len(parts) > 2:
            joined = [entries.get(parts[at] + parts[at + 1]) for at in range(len(parts) - 1)]
            options = [(-model.scores[e], at) for at, e in enumerate(joined) if e is not None]
            if not options:
                break
            at = min(options)[1]
            parts[at : at + 2] = [parts[at] + parts[at + 1]]
        if len(parts) == 2:
            halves = [entries[part] for part in parts]
            written_as[entry] = [
                i for e in halves for i in written_as.get(e, [int(vocabulary.ids[e])])
            ]


def _check_merges(count: int, image: Image) -> None:
    image.check_room(count * _BYTES_PER_MERGE)
    if count > MAX_MERGES:
        raise LimitError(f"the model has more merges than the limit of {MAX_MERGES:,}")


def _compile(name: str, model: CharBpe, extras: _Extras, space: str, image: Image) -> CompiledModel:
    """Compile either kind of BPE. A space in the text is read as the character `space`."""
    vocabulary, merges = model.vocabulary, model.merges
    affix_bytes = len((model.prefix + model.suffix).encode())
    if affix_bytes > MAX_AFFIX_BYTES:
        raise LimitError(
            f"the prefix and suffix are longer than the limit of {MAX_AFFIX_BYTES} bytes"
        )
    _check_merges(len(merges.lefts), image)
    pairs = merges.lefts.astype(np.uint64) << np.uint64(32) | merges.rights
    # If a merge is repeated, keep only the last.
    kept = len(pairs) - 1 - np.unique(pairs[::-1], return_index=True)[1]
    kept.sort()
    pilots, slots = _native.build_pair_table(
        merges.lefts[kept], merges.rights[kept], np.arange(len(kept), dtype=np.uint32)
    )

    usable = np.ones(len(vocabulary), bool) if extras.usable is None else extras.usable
    characters = _characters(model, usable)
    words = spanning = vocabulary
    if space != " ":
        characters[b"\0 "] = characters[b"\0" + space.encode()]
        tokens = vocabulary.tokens()
        spaced = [token.replace(space, " ") for token in tokens]
        changed = [token if space in token[1:] else token[:2] for token in tokens if space in token]
        words = Vocabulary.of_texts(spaced)
        spanning = Vocabulary.of_texts([*spaced, *changed, f" {space} "])
    fallback = byte_entries(vocabulary) if model.byte_fallback else np.full(256, NO_ID, np.uint32)
    has_unknown = model.missing in (Missing.UNKNOWN, Missing.FUSED_UNKNOWN)
    unknown = np.flatnonzero((vocabulary.ids == model.unknown_id) & has_unknown)
    ranks: ArrayLike = [] if extras.ranks is None else np.append(np.take(extras.ranks, kept), 0)
    whole = _whole_entries(model)
    tables: Tables = {
        "family": Family.CHAR_BPE,
        **_outputs(vocabulary, extras.written_as),
        "pairs": {"pilots": pilots, "slots": slots},
        "results": indices(np.append(merges.results[kept], 0)),
        "ranks": indices(ranks),
        "characters": trie_of(list(characters), list(characters.values())),
        "whole_words": entry_trie(vocabulary, whole, vocabulary.ids[whole], image),
        "byte_symbols": fallback,
        "prefix": text_array(model.prefix),
        "suffix": text_array(model.suffix),
        "missing": model.missing,
        "unknown": int(unknown.sum()),
        "fused_id": extras.fused_id,
    }
    by_id = np.argsort(vocabulary.ids)
    fold = encoded_fold(words, by_id[usable[by_id]], tables)

    # A cut must not change a word's edges, or separate symbols that stand in for missing text.
    falls_back = NO_ID not in fallback
    stands_in = np.zeros(len(vocabulary), bool)
    stands_in[fallback[fallback != NO_ID]] = stands_in[unknown] = True
    if (
        model.prefix
        or model.suffix
        or model.whole_words
        or (not falls_back and (model.missing is Missing.DROPPED or (fallback != NO_ID).any()))
        or stands_in[merges.lefts].any()
        or stands_in[merges.rights].any()
    ):
        return CompiledModel(name, tables, fold, NO_CUTS)
    known = None if falls_back else _never_unknown(characters, vocabulary, extras)
    cuts = cut_tables(spanning, Scope.EVERYWHERE, known)
    return CompiledModel(name, tables, fold, cuts, model_cuts(spanning, known))


def _whole_entries(model: CharBpe) -> NDArray[np.int64]:
    """Return the entries that match a whole pre-token directly, whatever the merges say."""
    if not model.whole_words:
        return np.arange(0)
    if isinstance(model, WholeNewlinesBpe):
        return np.flatnonzero([not entry.strip(b"\n") for entry in model.vocabulary])
    return np.arange(len(model.vocabulary))


def _characters(model: CharBpe, usable: Mask) -> dict[bytes, int]:
    """Map each character to its entry. A key is a byte of affix flags, and then the UTF-8."""
    vocabulary, found = model.vocabulary, {}
    counts = character_counts(vocabulary)
    prefixed = _PREFIXED if model.prefix else 0
    suffixed = _SUFFIXED if model.suffix else 0
    for form in sorted({0, prefixed, suffixed, prefixed | suffixed}):
        prefix = model.prefix if form & _PREFIXED else ""
        suffix = model.suffix if form & _SUFFIXED else ""
        start, stop = prefix.encode(), suffix.encode()
        for entry in np.flatnonzero(usable & (counts == len(prefix + suffix) + 1)).tolist():
            if (text := vocabulary[entry]).startswith(start) and text.endswith(stop):
                found[bytes([form]) + text[len(start) : len(text) - len(stop)]] = entry
    return found


def _never_unknown(
    characters: dict[bytes, int], vocabulary: Vocabulary, extras: _Extras
) -> CharSet:
    plain = (key[1:] for key, entry in characters.items() if entry not in extras.written_as)
    return CharSet.of(b"".join(plain).decode(errors="ignore"))


def _outputs(vocabulary: Vocabulary, written_as: dict[int, list[int]]) -> Tables:
    counts = np.ones(len(vocabulary), np.int64)
    counts[list(written_as)] = list(map(len, written_as.values()))
    starts, ids = np.concatenate([[0], np.cumsum(counts)]), np.repeat(vocabulary.ids, counts)
    for entry, written in written_as.items():
        ids[starts[entry] : starts[entry + 1]] = written
    return {"ids": indices(ids), "id_starts": indices(starts)}
