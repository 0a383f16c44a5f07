import re
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import msgspec
import numpy as np

from bitmill import _native
from bitmill.errors import FormatError, UnsupportedError
from bitmill.tokenizer import alphabet
from bitmill.tokenizer.formats.json_files import check_strings, decode_json
from bitmill.tokenizer.formats.merges import Halves, find_merges, halves_of_lines
from bitmill.tokenizer.formats.sentencepiece import UNKNOWN_PENALTY
from bitmill.tokenizer.formats.tokenizer_json.scores import read_score
from bitmill.tokenizer.spec import (
    ByteBpe,
    ByteLevel,
    CharBpe,
    Count,
    Merges,
    Missing,
    Model,
    PreTokenizer,
    Split,
    Unigram,
    WordLevel,
    WordPiece,
)
from bitmill.tokenizer.vocabulary import MAX_ENTRIES, MAX_MERGES, Vocabulary


class ModelJson(msgspec.Struct):
    type: str | None = None
    vocab: msgspec.Raw = msgspec.Raw()
    merges: msgspec.Raw = msgspec.Raw()
    dropout: float | None = None
    unk_token: str | None = None
    unk_id: Count | None = None
    continuing_subword_prefix: str | None = None
    end_of_word_suffix: str | None = None
    max_input_chars_per_word: Count | None = None
    fuse_unk: bool | None = None
    byte_fallback: bool | None = None
    ignore_merges: bool | None = None
    byte_level: bool = False


class _Pair(msgspec.Struct, array_like=True, forbid_unknown_fields=True, gc=False):
    left: str
    right: str


class _Scored(msgspec.Struct, array_like=True, forbid_unknown_fields=True, gc=False):
    token: str
    score: Any


class Read(NamedTuple):
    model: Model
    pre_tokenizers: tuple[PreTokenizer, ...]
    ids: dict[str, int]


def read_model(model: ModelJson, steps: Sequence[PreTokenizer], *, is_live: bool) -> Read:
    check_strings(model.vocab, 1, MAX_ENTRIES, "vocabulary entries")
    has_pairs = re.match(rb"\[\s*\[", memoryview(model.merges))
    check_strings(model.merges, 2 if has_pairs else 1, MAX_MERGES, "merges")
    kind = model.type or _guess_type(model)
    if kind == "Unigram":
        return _unigram(model, steps, is_live)
    if kind not in ("BPE", "WordPiece", "WordLevel"):
        raise UnsupportedError(f"the model {kind!r} is not supported")
    ids = decode_json(model.vocab or b"null", dict[str, int], "model.vocab")
    if kind == "BPE":
        return _bpe(model, steps, ids)
    vocabulary = Vocabulary.of_texts(list(ids), list(ids.values()))
    unknown_id = None if model.unk_token is None else ids.get(model.unk_token)
    if kind == "WordLevel":
        return Read(WordLevel(vocabulary, unknown_id), tuple(steps), ids)
    prefix, limit = model.continuing_subword_prefix, model.max_input_chars_per_word
    if prefix is None or limit is None:
        raise FormatError(
            "the WordPiece lacks its continuing_subword_prefix or max_input_chars_per_word"
        )
    return Read(WordPiece(vocabulary, unknown_id, prefix, max_characters=limit), tuple(steps), ids)


def _guess_type(model: ModelJson) -> str:
    """Older files do not name it."""
    if model.merges:
        return "BPE"
    if bytes(memoryview(model.vocab)[:1]) == b"[":
        return "Unigram"
    return "WordLevel" if model.continuing_subword_prefix is None else "WordPiece"


def _unigram(model: ModelJson, steps: Sequence[PreTokenizer], is_live: bool) -> Read:
    """A live object has written the very numbers that it holds."""
    listed = decode_json(
        model.vocab or b"null", list[_Scored], "model.vocab", float if is_live else read_score
    )
    numbers = [each.score for each in listed]
    if not {*map(type, numbers)} <= {int, float} or max(map(abs, numbers), default=0) >= 1e308:
        raise FormatError("a score in model.vocab is not a finite number")
    if model.unk_id is not None and model.unk_id >= len(listed):
        raise FormatError(f"the unk_id {model.unk_id} is not in the vocabulary")
    tokens = [each.token for each in listed]
    scores = np.array(numbers, np.float64)
    unigram = Unigram(
        Vocabulary.of_texts(tokens),
        scores,
        np.ones(len(tokens), bool),
        model.unk_id,
        float(scores.min() if tokens else 0) - UNKNOWN_PENALTY,
        bool(model.byte_fallback),
    )
    return Read(unigram, tuple(steps), dict(zip(tokens, range(len(tokens)), strict=True)))


def _bpe(model: ModelJson, steps: Sequence[PreTokenizer], ids: dict[str, int]) -> Read:
    if model.dropout:
        raise UnsupportedError("BPE with dropout is not supported, since its ids are random")
    tokens, numbers = list(ids), list(ids.values())
    prefix, suffix = model.continuing_subword_prefix or "", model.end_of_word_suffix or ""
    merges = find_merges(_halves(model.merges), tokens, prefix)
    whole_words = bool(model.ignore_merges)

    missing, unknown_id = Missing.DROPPED, 0
    if model.unk_token in ids:
        missing = Missing.FUSED_UNKNOWN if model.fuse_unk else Missing.UNKNOWN
        unknown_id = ids[model.unk_token]
    elif model.unk_token is not None:
        missing = Missing.ERROR

    bytewise = _on_bytes(steps)
    if bytewise is not None and not prefix and not suffix and _has_plain_gaps(model, ids, merges):
        vocabulary = Vocabulary.of_spellings(tokens, numbers)
        return Read(ByteBpe(vocabulary, merges, whole_words, missing, unknown_id), bytewise, ids)
    vocabulary, falls_back = Vocabulary.of_texts(tokens, numbers), bool(model.byte_fallback)
    bpe = CharBpe(vocabulary, merges, whole_words, missing, unknown_id, falls_back, prefix, suffix)
    return Read(bpe, tuple(steps), ids)


def _on_bytes(steps: Sequence[PreTokenizer]) -> tuple[PreTokenizer, ...] | None:
    """The same steps for a model that reads bytes, if the alphabet need never be written."""
    if ByteLevel() not in steps:
        return None
    at = steps.index(ByteLevel())
    later = [step for step in steps[at + 1 :] if isinstance(step, Split)]
    if len(later) < len(steps) - at - 1:
        return None
    return (*steps[:at], *(msgspec.structs.replace(step, bytewise=True) for step in later))


def _has_plain_gaps(model: ModelJson, ids: dict[str, int], merges: Merges) -> bool:
    """Whether nothing that stands in for a missing byte could take part in a merge."""
    if all(char in ids for char in alphabet.CHARACTERS):
        return True
    unknown = list(ids).index(model.unk_token) if model.unk_token in ids else -1
    return not model.byte_fallback and unknown not in merges.lefts and unknown not in merges.rights


def _halves(merges: msgspec.Raw) -> Halves:
    listed = decode_json(merges or b"null", list[_Pair | str], "model.merges")
    lines = [merge for merge in listed if isinstance(merge, str)]
    if len(lines) == len(listed):
        return halves_of_lines([line for line in lines if not line.startswith("#version")])
    if lines:
        raise FormatError("model.merges has both pairs and strings")
    pairs = cast(list[_Pair], listed)
    return _native.pack_texts([part for pair in pairs for part in (pair.left, pair.right)])
