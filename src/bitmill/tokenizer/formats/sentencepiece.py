"""Reads SentencePiece's .model, a protocol buffer, as sentencepiece 0.2.3 interprets it."""

from enum import IntEnum
from functools import cache
from typing import Any

import numpy as np

from bitmill.errors import FormatError, UnsupportedError
from bitmill.tokenizer.spec import (
    AddedToken,
    ByteFallback,
    Model,
    Pieces,
    ScoredBpe,
    SentencePiece,
    Spec,
    Symbols,
    Unigram,
)
from bitmill.tokenizer.vocabulary import Vocabulary, check_count

UNKNOWN_PENALTY = 10  # an unknown character scores this much below the worst entry

# The fields that bitmill reads from each message: name, number, type and default.
_SCHEMA = {
    "Piece": [("piece", 1, "bytes", ""), ("score", 2, "float", "0"), ("type", 3, "int32", "1")],
    "Trainer": [
        ("model_type", 3, "int32", "1"),
        ("treat_whitespace_as_suffix", 24, "bool", "false"),
        ("byte_fallback", 35, "bool", "false"),
        ("unk_surface", 44, "bytes", r" \342\201\207 "),
        ("bos_piece", 46, "bytes", "<s>"),
        ("eos_piece", 47, "bytes", "</s>"),
        ("pad_piece", 48, "bytes", "<pad>"),
    ],
    "Normalizer": [
        ("precompiled_charsmap", 2, "bytes", ""),
        ("add_dummy_prefix", 3, "bool", "true"),
        ("remove_extra_whitespaces", 4, "bool", "true"),
        ("escape_whitespaces", 5, "bool", "true"),
    ],
    "Model": [
        ("pieces", 1, "Piece", ""),
        ("trainer", 2, "Trainer", ""),
        ("normalizer", 3, "Normalizer", ""),
        ("denormalizer", 5, "Normalizer", ""),
    ],
}
_UNIGRAM, _BPE = 1, 2
_OTHER_MODELS = {3: "word", 4: "char"}


class PieceType(IntEnum):
    """The type of a SentencePiece entry. GGUF uses the same numbers for its token types."""

    NORMAL = 1
    UNKNOWN = 2
    CONTROL = 3
    USER_DEFINED = 4
    UNUSED = 5
    BYTE = 6


def read_sentencepiece(data: bytes) -> Spec:
    proto = _parse(data)
    trainer, normalizer = proto.trainer, proto.normalizer
    pieces = list(proto.pieces)
    try:
        tokens: list[str] = [piece.piece.decode() for piece in pieces]
        unknown_text = trainer.unk_surface.decode()
    except UnicodeDecodeError:
        raise FormatError("the SentencePiece model is damaged: a piece is not UTF-8") from None
    types = np.array([piece.type for piece in pieces])
    scores = np.array([piece.score for piece in pieces], np.float32)
    unknown = np.flatnonzero(types == PieceType.UNKNOWN).tolist()
    if len(unknown) != 1 or not all(tokens) or not np.isfinite(scores).all():
        raise FormatError(
            "the SentencePiece model is damaged: it needs one unknown piece, no empty one, "
            "and finite scores"
        )

    def added(kind: PieceType) -> tuple[AddedToken, ...]:
        numbers = np.flatnonzero(types == kind).tolist()
        return tuple(AddedToken(tokens[n], n, special=kind is PieceType.CONTROL) for n in numbers)

    controls, symbols = added(PieceType.CONTROL), added(PieceType.USER_DEFINED)
    control_ids = {token.text.encode(): token.id for token in controls}
    model = _model(trainer, Vocabulary.of_texts(tokens), scores, types, unknown[0])
    drops = normalizer.add_dummy_prefix, normalizer.remove_extra_whitespaces
    has_denormalizer = proto.denormalizer.precompiled_charsmap
    fallback = [ByteFallback(keeps_valid=True)] if trainer.byte_fallback else []
    return Spec(
        reference="sentencepiece 0.2",
        model=model,
        normalizers=(_normalizer(normalizer, trainer.treat_whitespace_as_suffix, symbols),),
        pre_tokenizers=(Symbols(symbols),) if symbols and isinstance(model, ScoredBpe) else (),
        decoders=(Pieces(tokens[unknown[0]], unknown_text, *drops), *fallback),
        denormalizers=(_normalizer(proto.denormalizer, False, ()),) if has_denormalizer else (),
        added_tokens=controls,
        parses_special_tokens=False,
        bos_id=control_ids.get(trainer.bos_piece),
        eos_id=control_ids.get(trainer.eos_piece),
        pad_id=control_ids.get(trainer.pad_piece),
    )


def _model(trainer: Any, vocabulary: Vocabulary, scores: Any, types: Any, unknown_id: int) -> Model:
    normal, own = types == PieceType.NORMAL, types == PieceType.USER_DEFINED
    if trainer.model_type == _BPE:
        unused = types == PieceType.UNUSED
        return ScoredBpe(
            vocabulary, scores, normal | unused, unused, unknown_id, trainer.byte_fallback
        )
    if trainer.model_type != _UNIGRAM:
        kind = _OTHER_MODELS.get(trainer.model_type, trainer.model_type)
        raise UnsupportedError(f"the SentencePiece model type {kind!r} is not supported")
    unknown_score = scores[normal].min(initial=np.finfo(np.float32).max) - np.float32(
        UNKNOWN_PENALTY
    )
    bonus = (0.1 * (vocabulary.sizes - 1)).astype(np.float32)  # so that a symbol is never split
    return Unigram(
        vocabulary,
        np.where(own, bonus, scores).astype(np.float64),
        normal | own,
        unknown_id,
        float(unknown_score),
        trainer.byte_fallback,
        single_precision=True,
    )


def _normalizer(spec: Any, as_suffix: bool, symbols: tuple[AddedToken, ...]) -> SentencePiece:
    return SentencePiece(
        np.frombuffer(spec.precompiled_charsmap, np.uint8),
        protected=tuple(symbol.text for symbol in symbols),
        space="▁" if spec.escape_whitespaces else " ",
        adds_prefix=spec.add_dummy_prefix and not as_suffix,
        adds_suffix=spec.add_dummy_prefix and as_suffix,
        collapses=spec.remove_extra_whitespaces,
    )


def _parse(data: bytes) -> Any:
    from google.protobuf.message import DecodeError

    try:
        proto = _model_class().FromString(data)
    except DecodeError:
        proto = None
    # A file that is cut between two fields still parses, but these come last.
    if proto is None or not (proto.HasField("trainer") and proto.HasField("normalizer")):
        raise FormatError("the SentencePiece model is truncated or damaged; download it again")
    check_count(len(proto.pieces))
    return proto


@cache
def _model_class() -> Any:
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    field_type = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="model.proto")
    for name, fields in _SCHEMA.items():
        message = file.message_type.add(name=name)
        for field_name, number, kind, default in fields:
            label = field_type.LABEL_REPEATED if kind == "Piece" else field_type.LABEL_OPTIONAL
            field = message.field.add(name=field_name, number=number, label=label)
            if kind in _SCHEMA:
                field.type, field.type_name = field_type.TYPE_MESSAGE, f".{kind}"
            else:
                field.type, field.default_value = (
                    getattr(field_type, f"TYPE_{kind.upper()}"),
                    default,
                )
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Model"))
