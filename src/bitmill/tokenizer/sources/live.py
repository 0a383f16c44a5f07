"""Serializes another library's tokenizer object, without importing that library."""

import base64
from collections.abc import Mapping
from typing import Any

import msgspec

from bitmill.errors import UnsupportedError
from bitmill.tokenizer.sources.detection import Format
from bitmill.tokenizer.sources.source import CONFIG, Source


def from_object(tokenizer: Any) -> Source:
    name = f"the {type(tokenizer).__name__} object"
    libraries = {kind.__module__.partition(".")[0] for kind in type(tokenizer).__mro__}
    if "tokenizers" in libraries and hasattr(tokenizer, "to_str"):
        return _from_tokenizers(name, tokenizer, {})
    if "transformers" in libraries and hasattr(tokenizer, "convert_tokens_to_ids"):
        return _from_transformers(name, tokenizer)
    if libraries & {"tiktoken", "bitmill"} and hasattr(tokenizer, "_mergeable_ranks"):
        source = from_ranks(name, tokenizer._mergeable_ranks)
        return source.with_options(tokenizer._pat_str, dict(tokenizer._special_tokens))
    if "sentencepiece" in libraries and hasattr(tokenizer, "serialized_model_proto"):
        return _from_sentencepiece(name, tokenizer)
    raise TypeError(
        "source must be a str, a path, or a tokenizer of tokenizers, transformers, tiktoken or "
        f"sentencepiece, not {type(tokenizer).__name__}"
    )


def from_ranks(name: str, ranks: Mapping[bytes, int]) -> Source:
    lines = (b"%s %d\n" % (base64.b64encode(token) or b"=", n) for token, n in ranks.items())
    return Source(name, Format.RANK_FILE, b"".join(lines))


def _from_tokenizers(name: str, tokenizer: Any, config: dict[str, Any]) -> Source:
    try:
        data = tokenizer.to_str().encode()
    except Exception as error:  # tokenizers raises nothing narrower
        raise UnsupportedError(f"{name} cannot be serialized ({error})") from None
    as_text = config.get("split_special_tokens") or getattr(
        tokenizer, "encode_special_tokens", False
    )
    companions = {CONFIG: msgspec.json.encode(config)}
    return Source(
        name, Format.JSON, data, companions, is_live=True, parses_special_tokens=not as_text
    )


def _from_transformers(name: str, tokenizer: Any) -> Source:
    backend = getattr(tokenizer, "backend_tokenizer", None)
    if backend is None:
        raise UnsupportedError(
            f"{name} is written in Python, and not backed by tokenizers; load its file instead"
        )
    keys = ["chat_template", "split_special_tokens", "padding_side", "truncation_side"]
    config = {key: getattr(tokenizer, key, None) for key in keys}
    if tokenizer.model_max_length < 2**31:
        config["model_max_length"] = tokenizer.model_max_length
    # These are what a chat template gets. transformers 4 has a list of unnamed tokens there too.
    named = tokenizer.special_tokens_map.items()
    config["extra_special_tokens"] = {key: text for key, text in named if isinstance(text, str)}
    return _from_tokenizers(name, backend, config)


def _from_sentencepiece(name: str, processor: Any) -> Source:
    for option in ("reverse", "enable_sampling"):
        if getattr(processor, f"_{option}", False):
            raise UnsupportedError(f"{name} has {option} set, which is not supported")
    config = {
        f"add_{end}_token": bool(getattr(processor, f"_add_{end}", 0)) for end in ("bos", "eos")
    }
    data, companions = processor.serialized_model_proto(), {CONFIG: msgspec.json.encode(config)}
    return Source(name, Format.SENTENCEPIECE, data, companions, is_live=True)
