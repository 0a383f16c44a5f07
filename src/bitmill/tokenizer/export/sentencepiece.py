"""Restates SentencePiece's own steps as steps that tokenizers has."""

from collections.abc import Iterator, Mapping
from itertools import pairwise

from msgspec.structs import replace

from bitmill.errors import UnsupportedError
from bitmill.tokenizer.export.merges import with_merges
from bitmill.tokenizer.export.patterns import escaped
from bitmill.tokenizer.spec import (
    ByteFallback,
    Decoder,
    Dialect,
    Fuse,
    Normalizer,
    Pattern,
    Pieces,
    Prepend,
    Replace,
    ScoredBpe,
    SentencePiece,
    Spec,
    Split,
    Symbols,
    Trim,
)

_MARKER = "▁"


def restated(spec: Spec) -> Spec:
    if spec.denormalizers:
        raise UnsupportedError("it has SentencePiece's rules for rewriting decoded text")
    normalizers = tuple(new for step in spec.normalizers for new in _normalizers(step))
    spec = replace(spec, normalizers=normalizers, decoders=_decoders(spec.decoders))
    match spec.model, spec.pre_tokenizers:
        case ScoredBpe() as model, (Symbols(tokens),):
            # Added tokens would not do, as tokenizers puts the dummy prefix before them too.
            symbols = sorted((token.text for token in tokens), key=len, reverse=True)
            found_whole = {*symbols, *(token.text for token in spec.added_tokens)}
            patterns = ["|".join(map(escaped, symbols)), "|".join(_cuts(model, found_whole))]
            splits = tuple(Split(_regex(pattern)) for pattern in patterns if pattern)
            whole = replace(with_merges(model, spec.added_tokens, symbols), whole_words=True)
            return replace(spec, model=whole, pre_tokenizers=splits)
        case _:
            return spec


def _normalizers(step: Normalizer) -> Iterator[Normalizer]:
    if not isinstance(step, SentencePiece):
        yield step
        return
    if len(step.char_map):
        raise UnsupportedError(
            "it has a SentencePiece table of replacements, which tokenizers applies differently "
            "to a character with combining marks"
        )
    if step.adds_suffix:
        raise UnsupportedError("SentencePiece puts its dummy space after the text")
    if step.collapses:
        if any(" " in symbol for symbol in step.protected):
            raise UnsupportedError("SentencePiece keeps the spaces in its user-defined pieces")
        yield Replace(_regex(r"\A +"), "")
        yield Replace(_regex(" {2,}"), " ")
    if step.adds_prefix:
        yield Prepend(step.space)
    if step.space != " ":
        yield Replace(Pattern(" ", Dialect.LITERAL), step.space)
    if step.collapses:
        yield Replace(_regex(rf"{escaped(step.space)}+\z"), "")


def _decoders(steps: tuple[Decoder, ...]) -> tuple[Decoder, ...]:
    match steps:
        case (Pieces(unknown, unknown_text, drops_space, drops_spaces), *fallback):
            return (
                Replace(Pattern(_MARKER, Dialect.LITERAL), " "),
                Replace(_regex(rf"\A{escaped(unknown)}\z"), unknown_text),
                *([ByteFallback()] if fallback else []),
                Fuse(),
                *([Trim(" ", 1, 0)] if drops_space or drops_spaces else []),
            )
        case _:
            return steps


def _cuts(model: ScoredBpe, found_whole: set[str]) -> list[str]:
    """Write patterns that cut a text which spells an entry, if merging would not make that entry.

    The model must take a user-defined piece whole, and would do the same to a text like `<0x41>`.
    """
    tokens = model.vocabulary.tokens()
    entries = zip(tokens, model.scores.tolist(), model.usable.tolist(), strict=True)
    scores = {token: score for token, score, is_usable in entries if is_usable}
    firsts = {t: _first_part(t, scores) for t in tokens if len(t) > 1 and t not in found_whole}
    rests = {token: token[len(first) :] for token, first in firsts.items() if first != token}
    cuts: dict[str, list[str]] = {}
    for token, rest in rests.items():
        first = firsts[token]
        if rest in rests or not (model.byte_fallback or first in scores or rest[0] in scores):
            raise UnsupportedError(f"it has user-defined pieces, and its merges miss {token!r}")
        cuts.setdefault(first, []).append(escaped(rest))
    return [rf"\A{escaped(first)}(?=(?:{'|'.join(ends)})\z)" for first, ends in cuts.items()]


def _first_part(text: str, scores: Mapping[str, float]) -> str:
    parts = list(text)
    while options := [
        (-scores[pair], at)
        for at, pair in enumerate(map("".join, pairwise(parts)))
        if pair in scores
    ]:
        at = min(options)[1]
        parts[at : at + 2] = [parts[at] + parts[at + 1]]
    return parts[0]


def _regex(text: str) -> Pattern:
    return Pattern(text, Dialect.ONIGURUMA)
