"""Rewrites common chains of steps into cheaper ones that give the same ids."""

from typing import NamedTuple

from msgspec.structs import replace

from bitmill.tokenizer import unicode
from bitmill.tokenizer.compiler.normalizers import BERT_CHINESE
from bitmill.tokenizer.compiler.splits import class_split
from bitmill.tokenizer.patterns.classes import class_pattern
from bitmill.tokenizer.spec import (
    Behavior,
    Bert,
    CharBpe,
    Dialect,
    Pattern,
    Prepend,
    Replace,
    ScoredBpe,
    Spec,
    Split,
)


class Fused(NamedTuple):
    spec: Spec
    space: str = " "  # the model reads a space in the text as this character


def fuse(spec: Spec) -> Fused:
    if any(token.normalized for token in spec.added_tokens):
        return Fused(spec)  # these are matched in the text as the normalizers leave it
    return _leave_spaces(_isolate_chinese(spec))


def _isolate_chinese(spec: Spec) -> Spec:
    """BERT puts spaces around Chinese characters only to split there, which needs no new text."""
    splits = [class_split(s) if isinstance(s, Split) else None for s in spec.pre_tokenizers[:2]]
    match spec.normalizers, splits:
        case [*earlier, Bert(pad_chinese=True) as bert], [
            (blanks, Behavior.REMOVED),
            (punctuation, Behavior.ISOLATED),
        ] if blanks == unicode.named("whitespace"):
            isolated = Split(class_pattern(punctuation | BERT_CHINESE))
            return replace(
                spec,
                normalizers=(*earlier, replace(bert, pad_chinese=False)),
                pre_tokenizers=(spec.pre_tokenizers[0], isolated, *spec.pre_tokenizers[2:]),
            )
        case _:
            return spec


def _leave_spaces(spec: Spec) -> Fused:
    """Skip the replacement of spaces by a marker, if only the model would see that marker.

    The model then reads each space as the marker.
    """
    match spec.model:
        case CharBpe(whole_words=False, prefix="", suffix="") | ScoredBpe():
            pass
        case _:
            return Fused(spec)
    match spec.normalizers, spec.pre_tokenizers:
        case [*earlier, Replace(Pattern(" ", Dialect.LITERAL), marker)], [] if len(marker) == 1:
            entry = spec.model.vocabulary.find(marker)
        case _:
            return Fused(spec)
    is_plain = entry is not None and (
        isinstance(spec.model, CharBpe) or (spec.model.usable & ~spec.model.unused)[entry]
    )
    if not is_plain or any(" " in token.text for token in spec.added_tokens):
        return Fused(spec)
    if earlier[-1:] == [Prepend(marker)]:
        earlier[-1] = Prepend(" ")
    # The text's own markers become spaces, so that a token has one size there.
    unmark = Replace(Pattern(marker, Dialect.LITERAL), " ")
    return Fused(replace(spec, normalizers=(*earlier, unmark)), marker)
