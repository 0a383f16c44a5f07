"""Hands a source to the reader of its format."""

from typing import Any

import msgspec

from bitmill.errors import FormatError
from bitmill.tokenizer.formats.config import read_config, with_config
from bitmill.tokenizer.formats.detection import Format
from bitmill.tokenizer.formats.gguf.reader import read_gguf
from bitmill.tokenizer.formats.json_files import decode_json
from bitmill.tokenizer.formats.rank_file import parse_rank_file, tiktoken_spec
from bitmill.tokenizer.formats.rwkv import read_rwkv
from bitmill.tokenizer.formats.sentencepiece import read_sentencepiece
from bitmill.tokenizer.formats.source import Source
from bitmill.tokenizer.formats.tekken import is_tekken, parse_tekken
from bitmill.tokenizer.formats.tokenizer_json import read_tokenizer_json
from bitmill.tokenizer.formats.vocab_files import as_tokenizer_json
from bitmill.tokenizer.spec import Spec


def read(source: Source) -> Spec:
    config = read_config(source)
    spec = with_config(_read_model(source), config)
    changes: dict[str, Any] = {}
    if source.parses_special_tokens is not None:
        changes["parses_special_tokens"] = source.parses_special_tokens
    # sentencepiece's objects can be told to add these, and its files cannot.
    if source.is_live and config.add_bos_token and spec.bos_id is not None:
        changes["prefix"] = (spec.bos_id,)
    if source.is_live and config.add_eos_token and spec.eos_id is not None:
        changes["suffix"] = (spec.eos_id,)
    return msgspec.structs.replace(spec, **changes)


def _read_model(source: Source) -> Spec:
    data = bytes(source.data)
    match source.format:
        case Format.JSON:
            fields = decode_json(data, dict[str, msgspec.Raw], "the file")
            if is_tekken(fields):
                return tiktoken_spec(parse_tekken(data))
            if "model" not in fields or memoryview(fields["model"])[0] != ord("{"):
                raise FormatError(
                    "this JSON is no tokenizer.json, as it holds no model; look for that file"
                )
            return read_tokenizer_json(data, is_live=source.is_live)
        case Format.VOCAB_JSON | Format.VOCAB_TXT:
            return read_tokenizer_json(as_tokenizer_json(source))
        case Format.RANK_FILE:
            return tiktoken_spec(parse_rank_file(data, source.pattern, source.special_tokens))
        case Format.SENTENCEPIECE:
            return read_sentencepiece(data)
        case Format.RWKV:
            return read_rwkv(data)
        case Format.GGUF:
            return read_gguf(data)
        case Format.IMAGE | Format.MERGES:
            raise FormatError(f"a {source.format} is not the vocabulary that was expected")
