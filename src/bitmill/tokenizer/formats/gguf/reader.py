"""Reads the tokenizer of a GGUF file."""

import re

import numpy as np
from msgspec.structs import replace

from bitmill.errors import FormatError, UnsupportedError
from bitmill.tokenizer.formats.gguf.metadata import Metadata
from bitmill.tokenizer.formats.gguf.pre_names import PRE_NAMES
from bitmill.tokenizer.formats.gguf.special_tokens import special_tokens
from bitmill.tokenizer.formats.merges import find_merges, halves_of_lines
from bitmill.tokenizer.formats.sentencepiece import UNKNOWN_PENALTY, PieceType
from bitmill.tokenizer.spec import (
    Behavior,
    ByteBpe,
    ByteFallback,
    Decoder,
    Dialect,
    Fuse,
    LlamaCppBert,
    LongestMatch,
    Missing,
    Normalizer,
    Pattern,
    Prepend,
    Replace,
    ScoredBpe,
    SentencePiece,
    Spec,
    Split,
    Trim,
    Unigram,
    WordPiece,
)
from bitmill.tokenizer.vocabulary import Vocabulary

_REFERENCE = "llama.cpp b9222"
_TEMPLATES = "tokenizer.chat_template"
_TO_MARKERS = Replace(Pattern(" ", Dialect.LITERAL), "▁")
_TO_SPACES = Replace(Pattern("▁", Dialect.LITERAL), " ")
_ESCAPES = {b"t": b"\t", b"n": b"\n", b"r": b"\r"}


def read_gguf(data: bytes) -> Spec:
    file = Metadata(data)
    readers = {"gpt2": _gpt2, "llama": _llama, "bert": _bert, "t5": _t5, "rwkv": _rwkv}
    if file.model not in readers:
        raise UnsupportedError(
            f"the GGUF tokenizer model {file.model!r} is not supported; "
            f"bitmill reads {', '.join(readers)}"
        )
    if file.flag("normalizer.nfc", False) or file.text("metaspace_prepend_scheme"):
        raise UnsupportedError(
            "normalizer.nfc and metaspace_prepend_scheme are not supported in GGUF"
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


def _gpt2(file: Metadata) -> Spec:
    name = file.text("pre")
    if name not in PRE_NAMES:
        cause = (
            f"the pre-tokenizer {name!r} is not supported"
            if name
            else "tokenizer.ggml.pre is missing"
        )
        raise UnsupportedError(
            f"{cause}, and any other would give other ids; load the model's tokenizer.json"
        )
    pre = PRE_NAMES[name]
    try:
        tokens = [token.decode() for token in file.tokens]
        listed = [merge.decode() for merge in dict.fromkeys(file.strings("merges"))]
    except UnicodeDecodeError:
        raise FormatError("the GGUF header is damaged: a token is not UTF-8") from None
    if file.values.get("tokenizer.ggml.merges") is None:
        raise FormatError("tokenizer.ggml.merges is missing; convert the model again")
    merges = find_merges(halves_of_lines(listed), tokens)
    vocabulary = Vocabulary.of_spellings(tokens)
    return Spec(
        _REFERENCE,
        ByteBpe(vocabulary, merges, pre.whole_words, Missing.SKIPPED),
        tuple(Split(Pattern(text, Dialect.LLAMA_CPP)) for text in pre.patterns),
        prefix=_added(file, "bos", pre.adds_bos, 11),
        suffix=_added(file, "eos", False, 11),
    )


def _llama(file: Metadata) -> Spec:
    vocabulary, every = _literal(file), np.ones(len(file.tokens), bool)
    adds_space = file.flag("add_space_prefix", True)
    return Spec(
        _REFERENCE,
        ScoredBpe(vocabulary, file.scores, every, ~every, unknown_id=None, byte_fallback=True),
        normalizers=(*[Prepend(" ")] * adds_space, _TO_MARKERS),
        decoders=_decoders(adds_space),
        prefix=_added(file, "bos", True, 1),
        suffix=_added(file, "eos", False, 2),
    )


def _bert(file: Metadata) -> Spec:
    lowercase = file.flag("normalizer.lowercase", True)
    ends = file.token_id("bos", 101), file.token_id("seperator", 102)  # as llama.cpp spells it
    prefix, suffix = (() if end is None else (end,) for end in ends)
    return Spec(
        _REFERENCE,
        WordPiece(_literal(file), file.token_id("unknown", 100), part_prefix="", word_prefix="▁"),
        normalizers=(LlamaCppBert(file.flag("normalizer.strip_accents", lowercase), lowercase),),
        pre_tokenizers=(
            Split(Pattern(r"\s", Dialect.LLAMA_CPP), Behavior.REMOVED),
            Split(Pattern(r"[\p{P}$+<=>^`|~]", Dialect.LLAMA_CPP)),
        ),
        decoders=_decoders(True),
        prefix=prefix,
        suffix=suffix,
    )


def _t5(file: Metadata) -> Spec:
    normal, own = file.types == PieceType.NORMAL, file.types == PieceType.USER_DEFINED
    worst = file.scores[normal].min(initial=np.finfo(np.float32).max)
    model = Unigram(
        _literal(file),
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
    if collapses:
        normalizers.append(SentencePiece(empty, adds_prefix=True, collapses=True))
    elif adds_space:
        normalizers.append(Replace(Pattern(r"\A(?= *[^ ])", Dialect.RUST), " "))
    return Spec(
        _REFERENCE,
        model,
        normalizers=(*normalizers, _TO_MARKERS),
        decoders=_decoders(adds_space or collapses),
        prefix=_added(file, "bos", False, None),
        suffix=_added(file, "eos", True, 1),
    )


def _rwkv(file: Metadata) -> Spec:
    def unescape(found: re.Match[bytes]) -> bytes:
        return bytes.fromhex(found[1].decode()) if found[1] else _ESCAPES.get(found[2], found[2])

    escape = re.compile(rb"(?s)\\(?:x([0-9a-f]{2})|(.?))")
    entries = [escape.sub(unescape, token) if b"\\" in token else token for token in file.tokens]
    vocabulary = Vocabulary.of_bytes(entries)
    return Spec(_REFERENCE, LongestMatch(vocabulary, file.token_id("unknown")))


def _literal(file: Metadata) -> Vocabulary:
    vocabulary = Vocabulary.of_bytes(file.tokens)
    return replace(vocabulary, literal=np.ones(len(vocabulary), bool))


def _decoders(drops_space: bool) -> tuple[Decoder, ...]:
    return _TO_SPACES, ByteFallback(keeps_valid=True), Fuse(), Trim(" ", int(drops_space), 0)


def _added(file: Metadata, role: str, usually: bool, usual_id: int | None) -> tuple[int, ...]:
    token_id = file.token_id(role, usual_id)
    return (token_id,) if file.flag(f"add_{role}_token", usually) and token_id is not None else ()
