"""Reads tokenizer.json as tokenizers 0.23 interprets it."""

from typing import Any

import msgspec

from bitmill.errors import UnsupportedError
from bitmill.tokenizer.formats.json_files import check_strings, decode_json
from bitmill.tokenizer.formats.tokenizer_json.decoders import read_decoders
from bitmill.tokenizer.formats.tokenizer_json.models import ModelJson, read_model
from bitmill.tokenizer.formats.tokenizer_json.normalizers import read_normalizers
from bitmill.tokenizer.formats.tokenizer_json.post_processors import read_templates
from bitmill.tokenizer.formats.tokenizer_json.pre_tokenizers import read_pre_tokenizers
from bitmill.tokenizer.formats.tokenizer_json.stage import Json
from bitmill.tokenizer.spec import AddedToken, Spec
from bitmill.tokenizer.vocabulary import check_id

MAX_ADDED_TOKENS = 1_000_000

_VERSIONS = ("1.0", "2.0")  # tokenizers 1.0 writes the second


class _AddedToken(msgspec.Struct):
    content: str
    single_word: bool
    lstrip: bool
    rstrip: bool
    normalized: bool
    special: bool


class _Padding(msgspec.Struct):
    pad_token: str | None = None
    direction: Any = None


class _Truncation(msgspec.Struct):
    direction: Any = None


class _File(msgspec.Struct):
    model: ModelJson
    version: Any = "1.0"
    added_tokens: msgspec.Raw = msgspec.Raw(b"[]")
    padding: _Padding | None = None
    truncation: _Truncation | None = None
    normalizer: Json | None = None
    piece_normalizer: Json | None = None
    pre_tokenizer: Json | None = None
    post_processor: Json | None = None
    decoder: Json | None = None
    role_to_token: dict[str, str] | None = None


def read_tokenizer_json(data: bytes, *, is_live: bool = False) -> Spec:
    file = decode_json(data, _File, "the file")
    if file.version not in _VERSIONS:
        raise UnsupportedError(f"version {file.version!r} of tokenizer.json is not supported")
    strings_each = 2 + len(_AddedToken.__struct_fields__)  # its keys, "id" and its content
    check_strings(file.added_tokens, strings_each, MAX_ADDED_TOKENS, "added tokens")
    listed = decode_json(file.added_tokens, list[_AddedToken], "added_tokens")
    normalizers = read_normalizers(file.normalizer)
    steps = read_pre_tokenizers(file.piece_normalizer, file.pre_tokenizer, file.model.byte_level)
    single, pair, trims = read_templates(file.post_processor)
    text_at = [slot.text for slot in single].index(0)
    decoders = read_decoders(file.decoder)

    roles: dict[str, str | None] = {**(file.role_to_token or {})}
    if file.padding:
        roles["pad_token"] = file.padding.pad_token
    sought = [*(token.content for token in listed), *roles.values()]
    model, pre_tokenizers, ids = read_model(file.model, steps, sought, is_live=is_live)
    added = _added_tokens(listed, ids, len(model.vocabulary))

    def id_for(role: str) -> int | None:
        text = roles.get(role)
        return None if text is None else added[text].id if text in added else ids.get(text)

    return Spec(
        reference="tokenizers 0.23",
        model=model,
        pre_tokenizers=pre_tokenizers,
        normalizers=normalizers,
        decoders=decoders,
        added_tokens=tuple(added.values()),
        prefix=sum((slot.ids for slot in single[:text_at]), ()),
        suffix=sum((slot.ids for slot in single[text_at:]), ()),
        single_template=single,
        pair_template=pair,
        trims=trims,
        pads_left=bool(file.padding and file.padding.direction == "Left"),
        truncates_left=bool(file.truncation and file.truncation.direction == "Left"),
        bos_id=id_for("bos_token"),
        eos_id=id_for("eos_token"),
        pad_id=id_for("pad_token"),
    )


def _added_tokens(
    listed: list[_AddedToken], ids: dict[str, int], next_id: int
) -> dict[str, AddedToken]:
    """Number the added tokens as tokenizers does: after the vocabulary, ignoring the file's ids."""
    added: dict[str, AddedToken] = {}
    for token in listed:
        if not token.content:
            continue
        earlier = added.get(token.content)
        token_id = earlier.id if earlier else ids.get(token.content)
        if token_id is None:
            token_id, next_id = check_id(next_id), next_id + 1
        added[token.content] = AddedToken(
            token.content,
            token_id,
            special=token.special or bool(earlier and earlier.special),
            normalized=token.normalized,
            single_word=token.single_word,
            lstrip=token.lstrip,
            rstrip=token.rstrip,
        )
    return added
