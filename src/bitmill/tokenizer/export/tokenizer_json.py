"""Assembles a tokenizer.json, and writes its model and added tokens."""

from collections.abc import Sequence

import msgspec

from bitmill.errors import UnsupportedError, blaming
from bitmill.tokenizer import alphabet
from bitmill.tokenizer.export import stages
from bitmill.tokenizer.export.merges import listed_merges, scored_merges
from bitmill.tokenizer.export.stages import Json
from bitmill.tokenizer.lexicon import Lexicon
from bitmill.tokenizer.spec import (
    AddedToken,
    ByteBpe,
    CharBpe,
    Missing,
    Model,
    ScoredBpe,
    Spec,
    WholeNewlinesBpe,
)

_BYTES_OF_UTF8 = [*range(0xC0), *range(0xC2, 0xF5)]


def tokenizer_json(lexicon: Lexicon) -> bytes:
    spec = lexicon.spec
    with blaming("this tokenizer cannot be saved exactly as tokenizer.json"):
        content = {
            "version": "1.0",
            "truncation": None,
            "padding": None,
            "added_tokens": _added_tokens(spec),
            "normalizer": stages.normalizer(spec),
            "pre_tokenizer": stages.pre_tokenizer(spec),
            "post_processor": stages.post_processor(spec, lexicon.token_of),
            "decoder": stages.decoder(spec),
            "model": _model(spec, lexicon),
        }
    return msgspec.json.format(msgspec.json.encode(content)) + b"\n"


def _model(spec: Spec, lexicon: Lexicon) -> Json:
    model, tokens = _with_merges(spec.model), spec.model.vocabulary.tokens()
    vocab = dict(zip(tokens, model.vocabulary.ids.tolist(), strict=True))
    _pin_ids(spec.added_tokens, vocab)
    merges = listed_merges(model) if isinstance(model, ByteBpe) else model.merges
    pairs = zip(merges.lefts.tolist(), merges.rights.tolist(), strict=True)
    of_characters = model if isinstance(model, CharBpe) else None
    return {
        "type": "BPE",
        "dropout": None,
        "unk_token": _unknown_token(model, vocab, lexicon),
        "continuing_subword_prefix": (of_characters and of_characters.prefix) or None,
        "end_of_word_suffix": (of_characters and of_characters.suffix) or None,
        "fuse_unk": model.missing is Missing.FUSED_UNKNOWN,
        "byte_fallback": bool(of_characters and of_characters.byte_fallback),
        "ignore_merges": model.whole_words,
        "vocab": dict(sorted(vocab.items(), key=lambda entry: entry[1])),
        "merges": [(tokens[left], tokens[right]) for left, right in pairs],
    }


def _with_merges(model: Model) -> ByteBpe | CharBpe:
    match model:
        case WholeNewlinesBpe():
            raise UnsupportedError("it has tokens for runs of newlines that its merges cannot make")
        case ByteBpe() | CharBpe():
            return model
        case ScoredBpe(vocabulary, unknown_id=unknown_id, byte_fallback=falls_back):
            missing = Missing.ERROR if unknown_id is None else Missing.FUSED_UNKNOWN
            merges = scored_merges(model)
            return CharBpe(vocabulary, merges, False, missing, unknown_id or 0, falls_back)
        case _:
            raise UnsupportedError(f"only BPE can be saved, and this is {type(model).__name__}")


def _unknown_token(model: ByteBpe | CharBpe, vocab: dict[str, int], lexicon: Lexicon) -> str | None:
    """Choose the `unk_token`.

    If unknown text must be an error, this is a token outside the vocabulary, which makes tokenizers
    fail whenever it is needed.
    """
    if model.missing in (Missing.UNKNOWN, Missing.FUSED_UNKNOWN):
        return lexicon.token_of(model.unknown_id)
    if isinstance(model, ByteBpe):
        lacking = [byte for byte in _BYTES_OF_UTF8 if alphabet.CHARACTERS[byte] not in vocab]
    else:
        lacking = [
            b for b in _BYTES_OF_UTF8 if not (model.byte_fallback and f"<0x{b:02X}>" in vocab)
        ]
    if not lacking or model.missing is Missing.DROPPED:
        return None
    if model.missing is Missing.SKIPPED:
        raise UnsupportedError(
            f"it has no token for the byte 0x{lacking[0]:02x}, and tokenizers would merge across it"
        )
    return "<" + "?" * max(map(len, vocab), default=0) + ">"


def _pin_ids(added: Sequence[AddedToken], vocab: dict[str, int]) -> None:
    """Put the added tokens into `vocab` if tokenizers would otherwise give them other ids."""
    outside = [token for token in sorted(added, key=_id) if vocab.get(token.text) != token.id]
    names = {number: token for token, number in vocab.items()}
    for token in outside:
        if token.text in vocab:
            raise UnsupportedError(f"{token.text!r} has two ids")
        if names.setdefault(token.id, token.text) != token.text:
            raise UnsupportedError(f"{names[token.id]!r} and {token.text!r} share an id")
    if list(map(_id, outside)) != list(range(len(vocab), len(vocab) + len(outside))):
        vocab |= {token.text: token.id for token in outside}


def _id(token: AddedToken) -> int:
    return token.id


def _added_tokens(spec: Spec) -> list[Json]:
    if spec.longest_token_first:
        _check_no_overlaps(spec.added_tokens)
    flags = ("single_word", "lstrip", "rstrip", "normalized", "special")
    return [
        {"id": token.id, "content": token.text} | {flag: getattr(token, flag) for flag in flags}
        for token in sorted(spec.added_tokens, key=_id)
    ]


def _check_no_overlaps(added: Sequence[AddedToken]) -> None:
    """Refuse added tokens that overlap: llama.cpp takes the longest, tokenizers the leftmost."""
    for token in added:
        if token.lstrip or token.rstrip:
            raise UnsupportedError(f"tokenizers would strip different spaces around {token.text!r}")
    texts = sorted((token.text.encode() for token in added), key=len)
    longest_from = {text[:size]: text for text in texts for size in range(1, len(text))}
    for text in texts:
        for other in filter(None, (longest_from.get(text[at:]) for at in range(1, len(text)))):
            if other != text and len(other) >= len(text) and len({*text, *other}) > 1:
                raise UnsupportedError(
                    f"the added tokens {text.decode()!r} and {other.decode()!r} can overlap, and "
                    "tokenizers would choose differently between them"
                )
