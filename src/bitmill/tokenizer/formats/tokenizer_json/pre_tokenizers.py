"""Reads the `pre_tokenizer` of a tokenizer.json."""

from collections.abc import Iterator
from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import replace

from bitmill.tokenizer import unicode
from bitmill.tokenizer.formats.tokenizer_json.stage import Component, Json, components
from bitmill.tokenizer.patterns import well_known
from bitmill.tokenizer.patterns.classes import class_pattern
from bitmill.tokenizer.spec import (
    Behavior,
    ByteLevel,
    Char,
    Dialect,
    Metaspace,
    Pattern,
    PrefixSpace,
    Prepends,
    PreTokenizer,
    Scripts,
    Split,
)

_AT_WHITESPACE = Split(Pattern(r"\s", Dialect.RUST), Behavior.REMOVED)


def read_pre_tokenizers(
    piece_normalizer: Json | None, pre_tokenizer: Json | None, byte_level: bool
) -> list[PreTokenizer]:
    """Read the steps. tokenizers 1.0 stores the first one and the byte-level flag separately."""
    steps = (
        [_piece_normalizer(Component(piece_normalizer, "piece normalizer"))]
        if piece_normalizer
        else []
    )
    for part in components(pre_tokenizer, "pre-tokenizer", "pretokenizers"):
        for step in _pre_tokenizer(part):
            steps[-1:] = _fused(steps[-1], step) if steps else [step]
    if byte_level:
        steps.append(ByteLevel())
    return steps


def _fused(first: PreTokenizer, second: PreTokenizer) -> list[PreTokenizer]:
    match first, second:
        case Split(), Metaspace(_, Prepends.ALWAYS, splits=True) if first == _AT_WHITESPACE:
            return (
                [replace(second, collapses=True)]
                if not second.marker.isspace()
                else [first, second]
            )
        case Metaspace(marker), Split() if second == _at_char(marker, Behavior.MERGED_WITH_NEXT):
            return [replace(first, splits=True)]
        case _:
            return [first, second]


def _piece_normalizer(part: Component) -> PreTokenizer:
    if part.type == "PrefixSpace":
        return PrefixSpace()
    if part.type != "Metaspace":
        raise part.unsupported()
    collapses = part.get("whitespace_match", Literal["only_space", "any_unicode"]) == "any_unicode"
    return Metaspace(part.get("replacement", Char), part.get("prepend", Prepends), False, collapses)


def _pre_tokenizer(part: Component) -> Iterator[PreTokenizer]:
    match part.type:
        case "ByteLevel":
            if part.get("add_prefix_space", bool):
                yield PrefixSpace()
            if part.get("use_regex", bool, True):
                yield Split(Pattern(well_known.GPT2, Dialect.ONIGURUMA))
            yield ByteLevel()
        case "Split":
            behavior = part.get("behavior", Behavior, Behavior.ISOLATED)
            yield Split(part.pattern(), behavior, part.get("invert", bool, False))
        case "Metaspace":
            yield part.as_metaspace()
        case "WhitespaceSplit":
            yield _AT_WHITESPACE
        case "Whitespace":
            yield _AT_WHITESPACE
            yield Split(Pattern(r"\w", Dialect.RUST), Behavior.CONTIGUOUS)
        case "BertPreTokenizer":
            yield _AT_WHITESPACE
            yield _at_class("bert:punctuation", Behavior.ISOLATED)
        case "Punctuation":
            yield _at_class("bert:punctuation", part.get("behavior", Behavior, Behavior.ISOLATED))
        case "Digits":
            alone = part.get("individual_digits", bool)
            yield _at_class("rust:numeric", Behavior.ISOLATED if alone else Behavior.CONTIGUOUS)
        case "CharDelimiterSplit":
            yield _at_char(part.get("delimiter", Char), Behavior.REMOVED)
        case "FixedLength":
            length = part.get("length", Annotated[int, Meta(ge=1)], 5)
            yield Split(Pattern(f"(?s).{{1,{length}}}", Dialect.RUST))
        case "UnicodeScripts":
            yield Scripts()
        case _:
            raise part.unsupported()


def _at_char(char: str, behavior: Behavior) -> Split:
    return Split(Pattern(char, Dialect.LITERAL), behavior)


def _at_class(name: str, behavior: Behavior) -> Split:
    return Split(class_pattern(unicode.named(name)), behavior)
