"""Reads the tokenizer of a GGUF file."""

import re

import numpy as np
from msgspec.structs import replace

from bitmill.errors import UnsupportedError
from bitmill.tokenizer.formats.gguf.bpe import read_bpe
from bitmill.tokenizer.formats.gguf.metadata import Metadata
from bitmill.tokenizer.formats.gguf.parts import (
    EARLIER_REFERENCE,
    MARKER,
    REFERENCE,
    added_ids,
    in_llama_cpp,
    literal_vocabulary,
    marker_decoders,
    replacing,
)
from bitmill.tokenizer.formats.gguf.special_tokens import special_tokens
from bitmill.tokenizer.formats.sentencepiece import UNKNOWN_PENALTY, PieceType
from bitmill.tokenizer.spec import (
    Behavior,
    Dialect,
    LlamaCppBert,
    LlamaCppNfc,
    LongestMatch,
    Normalizer,
    Pattern,
    Prepend,
    Replace,
    ScoredBpe,
    SentencePiece,
    Spec,
    Split,
    Unigram,
    WordPiece,
)
from bitmill.tokenizer.vocabulary import Vocabulary

_TEMPLATES = "tokenizer.chat_template"
_TO_MARKERS = replacing(" ", MARKER)
_ESCAPES = {b"t": b"\t", b"n": b"\n", b"r": b"\r"}


def read_gguf(data: bytes) -> Spec:
    file = Metadata(data)
    readers = {
        "gpt2": read_bpe,
        "gemma4": read_bpe,
        "whitespace": read_bpe,
        "llama": _llama,
        "bert": _bert,
        "t5": _t5,
        "rwkv": _rwkv,
    }
    if file.model not in readers:
        raise UnsupportedError(
            f"the GGUF tokenizer model {file.model!r} is not supported; "
            f"bitmill reads {', '.join(readers)}"
        )
    templates = {
        key.removeprefix(_TEMPLATES).removeprefix(".") or "default": file.text(key)
        for key in file.values
        if key == _TEMPLATES or key.startswith(f"{_TEMPLATES}.")
    }
    return replace(
        readers[file.model](file),
        added_tokens=special_tokens(file),
        longest_token_first=True,
        bos_id=file.token_id("bos"),
        eos_id=file.token_id("eos"),
        pad_id=file.token_id("padding"),
        chat_templates=templates,
    )


def _llama(file: Metadata) -> Spec:
    vocabulary, every = literal_vocabulary(file), np.ones(len(file.tokens), bool)
    adds_space = file.flag("add_space_prefix", True)
    return Spec(
        EARLIER_REFERENCE,
        ScoredBpe(vocabulary, file.scores, every, ~every, unknown_id=None, byte_fallback=True),
        normalizers=(Prepend(" "), _TO_MARKERS) if adds_space else (_TO_MARKERS,),
        decoders=marker_decoders(adds_space),
        prefix=added_ids(file, "bos", True, 1),
        suffix=added_ids(file, "eos", False, 2),
    )


def _bert(file: Metadata) -> Spec:
    lowercase = file.flag("normalizer.lowercase", True)
    ends = file.token_id("bos", 101), file.token_id("seperator", 102)  # as llama.cpp spells it
    prefix, suffix = (() if end is None else (end,) for end in ends)
    strips_accents = file.flag("normalizer.strip_accents", lowercase)
    normalizers: list[Normalizer] = [LlamaCppBert(strips_accents, lowercase)]
    if strips_accents:
        normalizers.append(Replace(in_llama_cpp(r"\p{M}"), ""))
    return Spec(
        REFERENCE if strips_accents else EARLIER_REFERENCE,
        WordPiece(
            literal_vocabulary(file), file.token_id("unknown", 100), part_prefix="", word_prefix="▁"
        ),
        normalizers=tuple(normalizers),
        pre_tokenizers=(
            Split(in_llama_cpp(r"\s"), Behavior.REMOVED),
            Split(in_llama_cpp(r"[\p{P}$+<=>^`|~]")),
        ),
        decoders=marker_decoders(True),
        prefix=prefix,
        suffix=suffix,
    )


def _t5(file: Metadata) -> Spec:
    normal, own = file.types == PieceType.NORMAL, file.types == PieceType.USER_DEFINED
    worst = file.scores[normal].min(initial=np.finfo(np.float32).max)
    model = Unigram(
        literal_vocabulary(file),
        np.where(own, 0, file.scores).astype(np.float64),
        normal | own | (file.types == PieceType.UNUSED),
        file.token_id("unknown", 2),
        float(worst - np.float32(UNKNOWN_PENALTY)),
        byte_fallback=False,
    )
    char_map = file.numbers("precompiled_charsmap")
    adds_space, collapses = (
        file.flag("add_space_prefix", False),
        file.flag("remove_extra_whitespaces", False),
    )
    empty = np.zeros(0, np.uint8)
    normalizers: list[Normalizer] = [
        SentencePiece(empty if char_map is None else char_map.view(np.uint8))
    ]
    composes = file.flag("normalizer.nfc", False)
    if composes:
        normalizers.insert(0, LlamaCppNfc())
    if collapses:
        normalizers.append(SentencePiece(empty, adds_prefix=True, collapses=True))
    elif adds_space:
        normalizers.append(Replace(Pattern(r"\A(?= *[^ ])", Dialect.RUST), " "))
    return Spec(
        REFERENCE if composes else EARLIER_REFERENCE,
        model,
        normalizers=(*normalizers, _TO_MARKERS),
        decoders=marker_decoders(adds_space or collapses),
        prefix=added_ids(file, "bos", False, None),
        suffix=added_ids(file, "eos", True, 1),
    )


def _rwkv(file: Metadata) -> Spec:
    def unescape(found: re.Match[bytes]) -> bytes:
        return bytes.fromhex(found[1].decode()) if found[1] else _ESCAPES.get(found[2], found[2])

    escape = re.compile(rb"(?s)\\(?:x([0-9a-f]{2})|(.?))")
    entries = [escape.sub(unescape, token) if b"\\" in token else token for token in file.tokens]
    vocabulary = Vocabulary.of_bytes(entries)
    return Spec(EARLIER_REFERENCE, LongestMatch(vocabulary, file.token_id("unknown")))
