"""Reads the stages of a tokenizer.json that surround its model."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Any, TypeVar

import msgspec

from bitmill.errors import FormatError, LimitError, UnsupportedError
from bitmill.tokenizer import unicode
from bitmill.tokenizer.patterns import well_known
from bitmill.tokenizer.spec import (
    MAX_ID,
    Behavior,
    Dialect,
    Nfc,
    Normalizer,
    Pattern,
    PrefixSpace,
    PreTokenizer,
    Split,
)

MAX_COMPONENTS = 64  # in one stage, Sequences included

Json = dict[str, Any]
Ids = tuple[int, ...]
T = TypeVar("T")
_Id = Annotated[int, msgspec.Meta(ge=0, le=MAX_ID)]


class _ByteLevel(msgspec.Struct):
    add_prefix_space: bool
    use_regex: bool = True


class _Digits(msgspec.Struct):
    individual_digits: bool


class _SplitPattern(msgspec.Struct, rename="pascal"):
    regex: str | None = None
    string: str | None = None


class _Split(msgspec.Struct):
    pattern: _SplitPattern
    behavior: Behavior
    invert: bool


class _Roberta(msgspec.Struct):
    cls: tuple[str, _Id]
    sep: tuple[str, _Id]


class _Named(msgspec.Struct):
    id: str


class _Piece(msgspec.Struct, rename="pascal"):
    sequence: _Named | None = None
    special_token: _Named | None = None


class _Ids(msgspec.Struct):
    ids: tuple[_Id, ...]


class _Template(msgspec.Struct):
    single: list[_Piece]
    special_tokens: dict[str, _Ids]


def normalizers(stage: Json | None) -> tuple[Normalizer, ...]:
    return tuple(Nfc() for _ in _flatten(stage, "normalizer", "normalizers", ["NFC"]))


def pre_tokenizers(stage: Json | None) -> tuple[PreTokenizer, ...]:
    steps: list[PreTokenizer] = []
    bytewise = False  # after ByteLevel, the text is written in its alphabet
    for part in _flatten(stage, "pre-tokenizer", "pretokenizers", ["ByteLevel", "Split", "Digits"]):
        if part["type"] == "Split":
            split = _convert(part, _Split)
            steps.append(Split(_pattern(split.pattern), split.behavior, split.invert, bytewise))
        elif part["type"] == "Digits":
            repeat = "" if _convert(part, _Digits).individual_digits else "+"
            steps.append(Split(_oniguruma(_numeric_class() + repeat), bytewise=bytewise))
        elif bytewise:
            raise UnsupportedError("a second ByteLevel pre-tokenizer is not supported")
        else:
            byte_level = _convert(part, _ByteLevel)
            steps += [PrefixSpace()] * byte_level.add_prefix_space
            steps += [Split(_oniguruma(well_known.GPT2))] * byte_level.use_regex
            bytewise = True
    if not bytewise:
        raise UnsupportedError("BPE without the ByteLevel pre-tokenizer is not supported")
    return tuple(steps)


def template(stage: Json | None) -> tuple[Ids, Ids]:
    """The ids before and after a text."""
    prefix: Ids = ()
    suffix: Ids = ()
    in_pieces = False  # a template hands on its pieces apart, and the next takes them for texts
    known = ["ByteLevel", "RobertaProcessing", "TemplateProcessing"]
    for part in _flatten(stage, "post-processor", "processors", known):
        if part["type"] == "ByteLevel":
            continue  # it changes only offsets
        if in_pieces:
            raise UnsupportedError(f"{part['type']} after TemplateProcessing is not supported")
        if part["type"] == "RobertaProcessing":
            roberta = _convert(part, _Roberta)
            prefix, suffix = (roberta.cls[1], *prefix), (*suffix, roberta.sep[1])
        else:
            pieces = _convert(part, _Template)
            before, after = _around_text(pieces)
            prefix, suffix, in_pieces = before + prefix, suffix + after, len(pieces.single) > 1
    return prefix, suffix


def has_decoder(stage: Json | None) -> bool:
    if stage is not None and len(list(_flatten(stage, "decoder", "decoders", ["ByteLevel"]))) != 1:
        raise UnsupportedError("a decoder Sequence of other than one ByteLevel is not supported")
    return stage is not None


def _flatten(stage: Json | None, name: str, members: str, known: list[str]) -> Iterator[Json]:
    pending = [] if stage is None else [stage]
    for _ in range(MAX_COMPONENTS):
        if not pending:
            return
        part = pending.pop()
        if part.get("type") == "Sequence":
            pending += reversed(_convert(part.get(members), list[Json], f"the {name} Sequence"))
        elif part.get("type") in known:
            yield part
        else:
            raise UnsupportedError(
                f"the {name} {part.get('type')!r} is not supported; bitmill runs {', '.join(known)}"
            )
    if pending:
        raise LimitError(f"the {name} has more parts than the limit of {MAX_COMPONENTS}")


def _convert(part: Any, shape: type[T], what: str = "") -> T:
    try:
        return msgspec.convert(part, shape)
    except msgspec.ValidationError as error:
        raise FormatError(f"{what or part['type']} is not as it should be: {error}") from None


def _oniguruma(text: str) -> Pattern:
    return Pattern(text, Dialect.ONIGURUMA)


def _pattern(pattern: _SplitPattern) -> Pattern:
    if pattern.regex is not None:
        return _oniguruma(pattern.regex)
    if pattern.string is not None:
        return _oniguruma("".join(rf"\x{{{ord(char):x}}}" for char in pattern.string))
    raise FormatError("a Split's pattern is neither a Regex nor a String")


def _numeric_class() -> str:
    spans = unicode.named("rust:numeric").spans()
    return "[" + "".join(rf"\x{{{start:x}}}-\x{{{stop - 1:x}}}" for start, stop in spans) + "]"


def _around_text(pieces: _Template) -> tuple[Ids, Ids]:
    def ids(specials: Iterable[_Piece]) -> Iterator[int]:
        for piece in specials:
            name = piece.special_token and piece.special_token.id
            if name not in pieces.special_tokens:
                raise FormatError(f"the template uses the token {name!r}, and does not define it")
            yield from pieces.special_tokens[name].ids

    texts = [(at, piece.sequence.id) for at, piece in enumerate(pieces.single) if piece.sequence]
    if [name for _, name in texts] != ["A"]:
        raise UnsupportedError(
            "a template that does not hold the text exactly once is not supported"
        )
    at = texts[0][0]
    return tuple(ids(pieces.single[:at])), tuple(ids(pieces.single[at + 1 :]))
