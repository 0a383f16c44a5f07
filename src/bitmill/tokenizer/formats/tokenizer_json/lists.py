"""Reads a model's long lists: its entries, their scores, and its merges.

Native code reads the lists that are written in the usual way, without creating an object for each
token. Any other list is decoded in Python, which also produces the error message if it is invalid.
"""

import re
from collections.abc import Iterable
from typing import Any, cast

import msgspec
import numpy as np
from numpy.typing import NDArray

from bitmill import _native
from bitmill.errors import FormatError
from bitmill.tokenizer import alphabet
from bitmill.tokenizer.formats.json_files import check_strings, decode_json
from bitmill.tokenizer.formats.merges import ABSENT, Halves, find_merges, halves_of_lines
from bitmill.tokenizer.formats.tokenizer_json.scores import read_score
from bitmill.tokenizer.spec import Merges
from bitmill.tokenizer.vocabulary import MAX_ENTRIES, MAX_ID, MAX_MERGES, U8, U32, Vocabulary


class _Pair(msgspec.Struct, array_like=True, forbid_unknown_fields=True, gc=False):
    left: str
    right: str


class _Scored(msgspec.Struct, array_like=True, forbid_unknown_fields=True, gc=False):
    token: str
    score: Any


def read_entries(vocab: msgspec.Raw) -> Vocabulary:
    if found := _native.read_json_ids(np.frombuffer(vocab, np.uint8), MAX_ENTRIES):
        texts, ids = found
        (lasts,) = _native.find_entries(*texts, [texts])
        if ids.max() <= MAX_ID and _are_distinct(ids) and _are_distinct(lasts):
            return _literal(texts, ids)
    check_strings(vocab, 1, MAX_ENTRIES, "vocabulary entries")
    listed = decode_json(vocab or b"null", dict[str, int], "model.vocab")
    return Vocabulary.of_texts(list(listed), list(listed.values()))


def read_scored(vocab: msgspec.Raw, *, is_live: bool) -> tuple[Vocabulary, NDArray[np.float64]]:
    """Read a Unigram model's entries and scores.

    A live object's scores are read exactly. A file's are rounded as tokenizers rounds them.
    """
    if not is_live and (
        found := _native.read_json_scores(np.frombuffer(vocab, np.uint8), MAX_ENTRIES)
    ):
        texts, scores = found
        return _literal(texts, np.arange(len(scores), dtype=np.uint32)), scores
    check_strings(vocab, 1, MAX_ENTRIES, "vocabulary entries")
    listed = decode_json(
        vocab or b"null", list[_Scored], "model.vocab", float if is_live else read_score
    )
    numbers = [each.score for each in listed]
    if not {*map(type, numbers)} <= {int, float} or max(map(abs, numbers), default=0) >= 1e308:
        raise FormatError("a score in model.vocab is not a finite number")
    return Vocabulary.of_texts([each.token for each in listed]), np.array(numbers, np.float64)


def read_merges(merges: msgspec.Raw, entries: Vocabulary, prefix: str) -> Merges:
    halves = _native.read_json_merges(np.frombuffer(merges, np.uint8), MAX_MERGES)
    data, edges = halves or _decoded_halves(merges)
    if not prefix:
        keys = [(data, edges), (data, edges[::2].copy())]
        parts, results = _native.find_entries(entries.data, entries.starts, keys)
        if ABSENT not in parts and ABSENT not in results:
            return Merges(parts[::2].copy(), parts[1::2].copy(), results)
    return find_merges((data, edges), entries.tokens(), prefix)


def ids_of(tokens: Iterable[str | None], entries: Vocabulary) -> dict[str, int]:
    """Return the id of each token that is an entry. Other tokens are left out."""
    texts = [token for token in tokens if token is not None]
    (found,) = _native.find_entries(*_native.pack_texts(texts), [(entries.data, entries.starts)])
    return {texts[found[at]]: int(entries.ids[at]) for at in np.flatnonzero(found != ABSENT)}


def as_bytes(entries: Vocabulary) -> Vocabulary:
    """Convert the entries from the byte-level alphabet to bytes, where that is possible."""
    codes = np.array(list(map(ord, alphabet.CHARACTERS)), np.uint32)
    texts, literal = _native.unspell(entries.data, entries.starts, codes)
    return Vocabulary(*texts, entries.ids, literal.view(bool))


def _literal(texts: tuple[U8, U32], ids: U32) -> Vocabulary:
    return Vocabulary(*texts, ids, np.ones(len(ids), bool))


def _are_distinct(numbers: U32) -> bool:
    return bool(np.diff(np.sort(numbers)).all())


def _decoded_halves(merges: msgspec.Raw) -> Halves:
    has_pairs = re.match(rb"\[\s*\[", memoryview(merges))
    check_strings(merges, 2 if has_pairs else 1, MAX_MERGES, "merges")
    listed = decode_json(merges or b"null", list[_Pair | str], "model.merges")
    lines = [merge for merge in listed if isinstance(merge, str)]
    if len(lines) == len(listed):
        return halves_of_lines([line for line in lines if not line.startswith("#version")])
    if lines:
        raise FormatError("model.merges has both pairs and strings")
    pairs = cast(list[_Pair], listed)
    return _native.pack_texts([part for pair in pairs for part in (pair.left, pair.right)])
