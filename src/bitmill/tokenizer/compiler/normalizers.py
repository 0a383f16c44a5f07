"""Chooses the steps for each normalizer."""

from collections.abc import Iterator
from functools import cache

from bitmill.image.tables import Tables
from bitmill.tokenizer import unicode
from bitmill.tokenizer.compiler.char_map import precompiled_step, sentencepiece_step
from bitmill.tokenizer.compiler.map_chars import byte_level_step, map_step
from bitmill.tokenizer.compiler.marks import marks_step
from bitmill.tokenizer.compiler.splits import replace_step
from bitmill.tokenizer.compiler.step import Codes, Cutting, Kind, Step, never_forced, pairs
from bitmill.tokenizer.compiler.tables import flag_table, strings
from bitmill.tokenizer.patterns.parser import parse
from bitmill.tokenizer.spec import (
    Bert,
    ByteLevel,
    LlamaCppBert,
    LlamaCppLowercase,
    LlamaCppNfc,
    Lowercase,
    Nmt,
    Normalizer,
    Precompiled,
    Prepend,
    Replace,
    SentencePiece,
    Strip,
    StripMarks,
    Unicode,
)
from bitmill.tokenizer.unicode.charset import CharSet

_NOTHING = CharSet()
_SYLLABLES = range(0xAC00, 0xD7A4)
_NMT_REMOVED = CharSet.of([*range(1, 9), 0x0B, *range(0x0E, 0x20), 0x7F, 0x8F, 0x9F])
_NMT_SPACES = CharSet.of(
    "\t\n\f\r\u1680\u200b\u200c\u200d\u200e\u200f\u2028\u2029\u2581\ufeff\ufffd"
)
BERT_CHINESE = CharSet.union(
    CharSet.between(first, last)
    for first, last in [
        (0x3400, 0x4DBF),
        (0x4E00, 0x9FFF),
        (0xF900, 0xFAFF),
        (0x20000, 0x2A6DF),
        (0x2A700, 0x2B81F),
        (0x2B920, 0x2CEAF),
        (0x2F800, 0x2FA1F),
    ]
)


def normalizer_steps(normalizer: Normalizer) -> list[Step]:
    match normalizer:
        case Unicode(composed, compatible):
            return list(_unicode_steps(composed, compatible))
        case Lowercase():
            return [map_step("lower case", unicode.mapping("lowercase"))]
        case StripMarks():
            return [map_step("no marks", dropped=unicode.named("rust:mark"))]
        case Nmt():
            return [map_step("NMT", dropped=_NMT_REMOVED, replaced=_NMT_SPACES)]
        case Bert():
            return list(_bert_steps(normalizer))
        case LlamaCppBert():
            return list(_llama_cpp_bert_steps(normalizer))
        case LlamaCppLowercase():
            return [map_step("lower case", unicode.mapping("llama.cpp:lowercase"))]
        case LlamaCppNfc():
            return [marks_step(composes=True, is_unicode_16=True)]
        case ByteLevel():
            return [byte_level_step()]
        case Replace(pattern, content):
            if isinstance(chars := parse(pattern), CharSet):
                return [map_step("replacement", replaced=chars, common=content)]
            return [replace_step(normalizer)]
        case Prepend(text):
            return [_prepend_step(text)]
        case Strip():
            return [_strip_step(normalizer)]
        case Precompiled():
            return [precompiled_step(normalizer)]
        case SentencePiece():
            return [sentencepiece_step(normalizer)]


def _unicode_steps(composed: bool, compatible: bool) -> Iterator[Step]:
    listed = {} if composed else _canonical_decompositions()
    if listed := listed | (unicode.mapping("compatibility") if compatible else {}):
        yield map_step("decomposition", listed)
    yield marks_step(composes=composed)


@cache
def _canonical_decompositions() -> dict[str, str]:
    forms = [form for form in unicode.canonical_forms() if form.decomposition]
    leads, vowels, tails = (0x1100, 0x1113), (0x1161, 0x1176), (0x11A8, 0x11C3)
    syllables = (
        lead + vowel + tail
        for lead in map(chr, range(*leads))
        for vowel in map(chr, range(*vowels))
        for tail in ["", *map(chr, range(*tails))]
    )
    return {
        **{chr(form.code): "".join(map(chr, form.decomposition)) for form in forms},
        **dict(zip(map(chr, _SYLLABLES), syllables, strict=True)),
    }


def _bert_steps(bert: Bert) -> Iterator[Step]:
    if bert.clean or bert.pad_chinese:
        yield map_step(
            "BERT's cleaning",
            dropped=unicode.named("bert:control") if bert.clean else _NOTHING,
            replaced=unicode.named("whitespace") if bert.clean else _NOTHING,
            padded=BERT_CHINESE if bert.pad_chinese else _NOTHING,
        )
    if bert.strip_accents:
        yield from _unicode_steps(composed=False, compatible=False)
    if bert.strip_accents or bert.lowercase:
        yield map_step(
            "BERT's folding",
            unicode.mapping("lowercase") if bert.lowercase else None,
            dropped=unicode.named("bert:nonspacing") if bert.strip_accents else _NOTHING,
        )


def _llama_cpp_bert_steps(bert: LlamaCppBert) -> Iterator[Step]:
    """It strips an accent by keeping the first character of a decomposition, even of a syllable."""
    if bert.strip_accents:
        leads = {chr(code): chr(0x1100 + n // 588) for n, code in enumerate(_SYLLABLES)}
        yield map_step("base characters", unicode.mapping("llama.cpp:base") | leads)
    whitespace = unicode.named("whitespace")
    controls = CharSet.union(map(unicode.named, ["cc", "cf", "co", "cs"]))
    yield map_step(
        "BERT's cleaning",
        unicode.mapping("llama.cpp:lowercase") if bert.lowercase else None,
        dropped=(controls & unicode.named("llama.cpp:assigned") | CharSet.of("\ufffd"))
        - whitespace,
        padded=BERT_CHINESE,
    )


def _after_no_whitespace(codes: Codes) -> Cutting:
    """Whitespace before a cut may belong to an added token, after which a piece would begin."""
    return never_forced(pairs(left=~unicode.named("whitespace").holds(codes)))


def _edge_step(kind: Kind, label: str, tables: Tables) -> Step:
    whitespace = unicode.named("whitespace")
    return Step(
        kind,
        label,
        tables,
        distinctions=[whitespace],
        cutting=_after_no_whitespace,
        knows_start=True,
    )


def _prepend_step(text: str) -> Step:
    return _edge_step(Kind.PREPEND, "prefix", {"prefix": strings([text]), "unless_present": False})


def _strip_step(strip: Strip) -> Step:
    blanks = flag_table({1: unicode.named("whitespace")})
    return _edge_step(
        Kind.STRIP, "strip", {"blanks": blanks, "left": strip.left, "right": strip.right}
    )
