"""Reads tokenizer.json, to the meaning that tokenizers 0.23 gives it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from bitmill.errors import FormatError, UnsupportedError
from bitmill.tokenizer import alphabet
from bitmill.tokenizer.formats import components
from bitmill.tokenizer.formats.files import decode_json
from bitmill.tokenizer.spec import AddedToken, Bpe, Merges, MissingByte, Spec, check_id


class _AddedToken(msgspec.Struct):
    content: str
    single_word: bool
    lstrip: bool
    rstrip: bool
    normalized: bool
    special: bool


class _Model(msgspec.Struct):
    type: str | None = None
    vocab: msgspec.Raw = msgspec.Raw()
    merges: msgspec.Raw = msgspec.Raw()
    dropout: float | None = None
    unk_token: str | None = None
    continuing_subword_prefix: str | None = None
    end_of_word_suffix: str | None = None
    fuse_unk: bool | None = None
    byte_fallback: bool | None = None
    ignore_merges: bool | None = None


class _Padding(msgspec.Struct):
    pad_token: str


class _File(msgspec.Struct):
    model: _Model
    version: Any = "1.0"
    added_tokens: list[_AddedToken] = []
    padding: _Padding | None = None
    normalizer: components.Json | None = None
    pre_tokenizer: components.Json | None = None
    post_processor: components.Json | None = None
    decoder: components.Json | None = None


class _Pair(msgspec.Struct, array_like=True, forbid_unknown_fields=True, gc=False):
    left: str
    right: str


def read_tokenizer_json(data: bytes) -> Spec:
    _refuse_other_json(decode_json(data, dict[str, msgspec.Raw], "the file"))
    file = decode_json(data, _File, "the file")
    if file.version != "1.0":
        raise UnsupportedError(f"version {file.version!r} of tokenizer.json is not supported")
    _refuse_other_models(file.model)
    normalizers = components.normalizers(file.normalizer)
    pre_tokenizers = components.pre_tokenizers(file.pre_tokenizer)
    prefix, suffix = components.template(file.post_processor)
    has_decoder = components.has_decoder(file.decoder)

    ids = decode_json(file.model.vocab or b"null", dict[str, int], "model.vocab")
    model = _bpe(file.model, ids)
    added = _added_tokens(file.added_tokens, ids)
    pad = file.padding.pad_token if file.padding else None
    return Spec(
        reference="tokenizers 0.23",
        model=model,
        pre_tokenizers=pre_tokenizers,
        normalizers=normalizers,
        added_tokens=tuple(added.values()),
        prefix=prefix,
        suffix=suffix,
        has_decoder=has_decoder,
        pad_id=None if pad is None else added[pad].id if pad in added else ids.get(pad),
    )


def _refuse_other_json(fields: dict[str, msgspec.Raw]) -> None:
    if "model" in fields and memoryview(fields["model"])[0] == ord("{"):
        return
    if fields.keys() >= {"config", "vocab"} and memoryview(fields["vocab"])[0] == ord("["):
        raise UnsupportedError("tekken.json is not supported; load the model's tokenizer.json")
    raise FormatError("this JSON is no tokenizer.json, as it holds no model; look for that file")


def _refuse_other_models(model: _Model) -> None:
    kind = model.type or ("BPE" if model.merges else "WordPiece, WordLevel or Unigram")
    if kind != "BPE":
        raise UnsupportedError(f"the model {kind!r} is not supported; bitmill runs byte-level BPE")
    for option in ("dropout", "continuing_subword_prefix", "end_of_word_suffix"):
        if getattr(model, option):
            raise UnsupportedError(f"BPE with {option} is not supported")


def _bpe(model: _Model, ids: dict[str, int]) -> Bpe:
    vocabulary = alphabet.read_vocabulary(list(ids), list(ids.values()))
    entries = dict(zip(ids, range(len(ids)), strict=True))
    merges = _merges(
        decode_json(model.merges or b"null", list[_Pair | str], "model.merges"), entries
    )
    bpe = Bpe(vocabulary, merges, bool(model.ignore_merges), MissingByte.DROPPED)

    if all(char in ids for char in alphabet.CHARACTERS):
        return bpe  # nothing is ever unknown
    if model.byte_fallback:
        raise UnsupportedError("BPE with byte_fallback is not supported")
    if model.unk_token is None:
        return bpe
    if model.unk_token not in ids:
        return replace(bpe, missing_byte=MissingByte.ERROR)
    if entries[model.unk_token] in merges.lefts or entries[model.unk_token] in merges.rights:
        raise UnsupportedError("an unk_token that takes part in merges is not supported")
    unknown = MissingByte.FUSED_UNKNOWN if model.fuse_unk else MissingByte.UNKNOWN
    return replace(bpe, missing_byte=unknown, unknown_id=ids[model.unk_token])


def _merges(listed: list[_Pair | str], entries: dict[str, int]) -> Merges:
    pairs = list(_pairs(listed))
    lefts, rights = [pair.left for pair in pairs], [pair.right for pair in pairs]
    columns = (lefts, rights, map(str.__add__, lefts, rights))
    try:
        return Merges(*(np.fromiter(map(entries.__getitem__, c), np.uint32) for c in columns))
    except KeyError as error:
        (token,) = error.args
        number, pair = next(
            (n, p) for n, p in enumerate(pairs, 1) if token in (p.left, p.right, p.left + p.right)
        )
        raise FormatError(
            f"merge {number} ({pair.left!r} + {pair.right!r}) needs the token {token!r}, which is "
            "not in the vocabulary; the merges and the vocabulary do not belong together"
        ) from None


def _pairs(listed: list[_Pair | str]) -> Iterator[_Pair]:
    for number, merge in enumerate(listed, 1):
        if not isinstance(merge, str):
            yield merge
        elif not merge.startswith("#version"):
            parts = merge.split(" ")
            if len(parts) != 2:
                raise FormatError(f"merge {number} ({merge!r}) is not two tokens and one space")
            yield _Pair(*parts)


def _added_tokens(listed: list[_AddedToken], ids: dict[str, int]) -> dict[str, AddedToken]:
    """tokenizers ignores the ids in the file, and counts on from the size of the vocabulary."""
    added: dict[str, AddedToken] = {}
    next_id = len(ids)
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
