"""Reads the `model` of a tokenizer.json."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from bitmill.errors import FormatError, UnsupportedError
from bitmill.tokenizer import alphabet
from bitmill.tokenizer.formats.sentencepiece import UNKNOWN_PENALTY
from bitmill.tokenizer.formats.tokenizer_json.lists import (
    as_bytes,
    ids_of,
    read_entries,
    read_merges,
    read_scored,
)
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
from bitmill.tokenizer.vocabulary import Vocabulary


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


class Read(NamedTuple):
    model: Model
    pre_tokenizers: tuple[PreTokenizer, ...]
    ids: dict[str, int]  # the ids of the requested tokens that are in the vocabulary


def read_model(
    model: ModelJson, steps: Sequence[PreTokenizer], sought: Iterable[str | None], *, is_live: bool
) -> Read:
    kind = model.type or _guess_type(model)
    if kind == "Unigram":
        unigram = _unigram(model, is_live)
        return Read(unigram, tuple(steps), ids_of(sought, unigram.vocabulary))
    if kind not in ("BPE", "WordPiece", "WordLevel"):
        raise UnsupportedError(f"the model {kind!r} is not supported")
    vocabulary = read_entries(model.vocab)
    ids = ids_of([*sought, model.unk_token, *alphabet.CHARACTERS], vocabulary)
    if kind == "BPE":
        return _bpe(model, steps, vocabulary, ids)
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
    """Infer the model's type, which older files do not state."""
    if model.merges:
        return "BPE"
    if bytes(memoryview(model.vocab)[:1]) == b"[":
        return "Unigram"
    return "WordLevel" if model.continuing_subword_prefix is None else "WordPiece"


def _unigram(model: ModelJson, is_live: bool) -> Unigram:
    vocabulary, scores = read_scored(model.vocab, is_live=is_live)
    if model.unk_id is not None and model.unk_id >= len(scores):
        raise FormatError(f"the unk_id {model.unk_id} is not in the vocabulary")
    return Unigram(
        vocabulary,
        scores,
        np.ones(len(scores), bool),
        model.unk_id,
        float(scores.min() if len(scores) else 0) - UNKNOWN_PENALTY,
        bool(model.byte_fallback),
    )


def _bpe(
    model: ModelJson, steps: Sequence[PreTokenizer], vocabulary: Vocabulary, ids: dict[str, int]
) -> Read:
    if model.dropout:
        raise UnsupportedError("BPE with dropout is not supported, since its ids are random")
    prefix, suffix = model.continuing_subword_prefix or "", model.end_of_word_suffix or ""
    merges = read_merges(model.merges, vocabulary, prefix)
    whole_words = bool(model.ignore_merges)

    missing, unknown_id = Missing.DROPPED, 0
    if model.unk_token in ids:
        missing = Missing.FUSED_UNKNOWN if model.fuse_unk else Missing.UNKNOWN
        unknown_id = ids[model.unk_token]
    elif model.unk_token is not None:
        missing = Missing.ERROR

    bytewise = _on_bytes(steps)
    has_affixes = prefix or suffix
    if bytewise is not None and not has_affixes and _has_plain_gaps(model, vocabulary, ids, merges):
        byte_bpe = ByteBpe(as_bytes(vocabulary), merges, whole_words, missing, unknown_id)
        return Read(byte_bpe, bytewise, ids)
    falls_back = bool(model.byte_fallback)
    bpe = CharBpe(vocabulary, merges, whole_words, missing, unknown_id, falls_back, prefix, suffix)
    return Read(bpe, tuple(steps), ids)


def _on_bytes(steps: Sequence[PreTokenizer]) -> tuple[PreTokenizer, ...] | None:
    """Rewrite the steps for raw bytes, or return None if they need the byte-level alphabet."""
    if ByteLevel() not in steps:
        return None
    at = steps.index(ByteLevel())
    later = [step for step in steps[at + 1 :] if isinstance(step, Split)]
    if len(later) < len(steps) - at - 1:
        return None
    return (*steps[:at], *(msgspec.structs.replace(step, bytewise=True) for step in later))


def _has_plain_gaps(
    model: ModelJson, vocabulary: Vocabulary, ids: dict[str, int], merges: Merges
) -> bool:
    """Whether the tokens that replace a missing byte, if any, can never take part in a merge."""
    if all(char in ids for char in alphabet.CHARACTERS):
        return True
    unknown = vocabulary.ids.tolist().index(ids[model.unk_token]) if model.unk_token in ids else -1
    return not model.byte_fallback and unknown not in merges.lefts and unknown not in merges.rights
