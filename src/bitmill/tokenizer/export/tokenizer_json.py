"""Assembles a tokenizer.json, and writes its added tokens."""

from collections.abc import Sequence

import msgspec

from bitmill.errors import UnsupportedError, blaming
from bitmill.tokenizer.export import longest_match, sentencepiece, stages
from bitmill.tokenizer.export.models import written_model
from bitmill.tokenizer.export.stages import Json
from bitmill.tokenizer.lexicon import Lexicon
from bitmill.tokenizer.spec import AddedToken, Spec


def tokenizer_json(lexicon: Lexicon) -> bytes:
    with blaming("this tokenizer cannot be saved exactly as tokenizer.json"):
        spec = longest_match.restated(sentencepiece.restated(lexicon.spec))
        content = {
            "version": "1.0",
            "truncation": None,
            "padding": None,
            "added_tokens": _added_tokens(spec),
            "normalizer": stages.normalizer(spec),
            "pre_tokenizer": stages.pre_tokenizer(spec),
            "post_processor": stages.post_processor(spec, lexicon.token_of),
            "decoder": stages.decoder(spec),
            "model": written_model(spec),
        }
    return msgspec.json.format(msgspec.json.encode(content)) + b"\n"


def _added_tokens(spec: Spec) -> list[Json]:
    if spec.longest_token_first:
        _check_no_overlaps(spec.added_tokens)
    by_id = sorted(spec.added_tokens, key=lambda token: token.id)
    return [{"id": token.id, **added_token(token)} for token in by_id]


def added_token(token: AddedToken) -> Json:
    flags = ("single_word", "lstrip", "rstrip", "normalized", "special")
    return {"content": token.text} | {flag: getattr(token, flag) for flag in flags}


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
