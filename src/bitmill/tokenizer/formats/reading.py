"""Hands a source to the reader of its format, and applies the config that came with it."""

import dataclasses
from typing import Any, NamedTuple

import msgspec

from bitmill.errors import FormatError
from bitmill.tokenizer.formats.config import with_config
from bitmill.tokenizer.formats.config_files import Config, read_config
from bitmill.tokenizer.formats.config_tokens import with_tokens
from bitmill.tokenizer.formats.departures import departures
from bitmill.tokenizer.formats.json_files import decode_json
from bitmill.tokenizer.formats.model_types import GENERIC
from bitmill.tokenizer.formats.rank_file import parse_rank_file, tiktoken_spec
from bitmill.tokenizer.formats.sentencepiece import read_sentencepiece
from bitmill.tokenizer.formats.tekken import is_tekken, parse_tekken
from bitmill.tokenizer.formats.tokenizer_json import read_tokenizer_json
from bitmill.tokenizer.formats.vocab_files import as_tokenizer_json, for_bare_vocabulary
from bitmill.tokenizer.sources.detection import Format
from bitmill.tokenizer.sources.source import Source
from bitmill.tokenizer.spec import ByteBpe, Spec


class Reading(NamedTuple):
    spec: Spec
    warnings: list[str]


def read(source: Source) -> Reading:
    config = read_config(source)
    if source.format in (Format.VOCAB_JSON, Format.VOCAB_TXT):
        config = for_bare_vocabulary(config)
    spec, file_pads = _read_model(source, config)
    if source.is_live:
        return Reading(_as_object(with_config(spec, config), config, source), [])

    if config.class_name == "Llama" and isinstance(spec.model, ByteBpe):
        # Many byte-level models declare Llama's class, and transformers overrides that.
        config = dataclasses.replace(config, class_name=GENERIC)
    spec = with_config(with_tokens(spec, config, source), config, file_pads=file_pads)
    return Reading(spec, departures(spec, config, source.format))


def _as_object(spec: Spec, config: Config, source: Source) -> Spec:
    """Apply the settings that a live object can have but its serialized file cannot."""
    changes: dict[str, Any] = {}
    if source.parses_special_tokens is not None:
        changes["parses_special_tokens"] = source.parses_special_tokens
    if config.option("add_bos_token") and spec.bos_id is not None:
        changes["prefix"] = (spec.bos_id,)
    if config.option("add_eos_token") and spec.eos_id is not None:
        changes["suffix"] = (spec.eos_id,)
    return msgspec.structs.replace(spec, **changes)


def _read_model(source: Source, config: Config) -> tuple[Spec, bool]:
    """Read the model's own file. Return its Spec, and whether the file sets a padding side."""
    data = bytes(source.data)
    match source.format:
        case Format.JSON:
            fields = decode_json(data, dict[str, msgspec.Raw], "the file")
            if is_tekken(fields):
                return tiktoken_spec(parse_tekken(data)), False
            if "model" not in fields or memoryview(fields["model"])[0] != ord("{"):
                raise FormatError(
                    "this JSON is not a tokenizer.json, as it has no model; load that file instead"
                )
            file_pads = bytes(fields.get("padding", b"null")) != b"null"
            return read_tokenizer_json(data, is_live=source.is_live), file_pads
        case Format.VOCAB_JSON | Format.VOCAB_TXT:
            return read_tokenizer_json(as_tokenizer_json(source, config)), False
        case Format.RANK_FILE:
            ranks = parse_rank_file(data, source.pattern, source.special_tokens)
            return tiktoken_spec(ranks), False
        case Format.SENTENCEPIECE:
            return read_sentencepiece(data), False
        case Format.RWKV:
            from bitmill.tokenizer.formats.rwkv import read_rwkv

            return read_rwkv(data), False
        case Format.GGUF:
            from bitmill.tokenizer.formats.gguf.reader import read_gguf

            return read_gguf(data), False
        case Format.IMAGE | Format.MERGES:
            raise FormatError(f"a {source.format} is not the vocabulary that was expected")
