"""Tokenizers that have learned nothing yet: all their rules, and only the reserved tokens."""

import re
from collections.abc import Sequence
from typing import Literal

import numpy as np
from msgspec.structs import replace

from bitmill.errors import FormatError, InputError, UnsupportedError
from bitmill.tokenizer import alphabet
from bitmill.tokenizer import spec as parts
from bitmill.tokenizer.export.sentencepiece import restated
from bitmill.tokenizer.formats.config import CUSTOMARY, Config, with_config
from bitmill.tokenizer.formats.tokenizer_json.pre_tokenizers import read_pre_tokenizers
from bitmill.tokenizer.lexicon import Lexicon
from bitmill.tokenizer.patterns import well_known
from bitmill.tokenizer.patterns.parser import parse
from bitmill.tokenizer.spec import (
    AddedToken,
    ByteBpe,
    CharBpe,
    Dialect,
    Missing,
    Model,
    Pattern,
    ScoredBpe,
    Spec,
    Symbols,
    Unigram,
    WordPiece,
)
from bitmill.tokenizer.template import TemplateSlot
from bitmill.tokenizer.vocabulary import Vocabulary

Family = Literal["bpe", "sentencepiece-bpe", "unigram", "wordpiece"]

PATTERNS = {
    "gpt2": Pattern(well_known.GPT2, Dialect.ONIGURUMA),
    "cl100k": Pattern(well_known.CL100K, Dialect.RUST),
    "llama3": Pattern(well_known.LLAMA3, Dialect.ONIGURUMA),
    "qwen": Pattern(well_known.QWEN, Dialect.ONIGURUMA),
    "o200k": Pattern(well_known.O200K, Dialect.ONIGURUMA),
    "tekken": Pattern(well_known.TEKKEN, Dialect.ONIGURUMA),
}
BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]
REFERENCE = "tokenizers 0.23"
NO_MERGES = parts.Merges(*np.empty((3, 0), np.uint32))

_BERT_TOKENS = {
    f"{role}_token": f"[{role.upper()}]" for role in ["pad", "unk", "cls", "sep", "mask"]
}


def family_of(model: Model) -> Family:
    match model:
        case ByteBpe():
            return "bpe"
        case CharBpe() | ScoredBpe() if not isinstance(model, parts.WholeNewlinesBpe):
            return "sentencepiece-bpe"
        case Unigram():
            return "unigram"
        case WordPiece(word_prefix=""):
            return "wordpiece"
        case WordPiece() | parts.WholeNewlinesBpe():
            raise UnsupportedError("llama.cpp's form of this model cannot be trained")
        case _:
            raise UnsupportedError(f"a {type(model).__name__} model cannot be trained")


def byte_tokens(model: Model) -> list[str]:
    falls_back = isinstance(model, CharBpe | ScoredBpe | Unigram) and model.byte_fallback
    return BYTE_TOKENS if falls_back else []


def unknown_id(model: Model) -> int | None:
    is_used = not isinstance(model, ByteBpe | CharBpe) or model.missing in (
        Missing.UNKNOWN,
        Missing.FUSED_UNKNOWN,
    )
    return model.unknown_id if is_used else None


def usual(family: Family, pattern: str | None, specials: Sequence[str]) -> Spec:
    """Make a family's usual tokenizer. As in tokenizers, the special tokens come first."""
    own = {"bpe": [], "wordpiece": list(_BERT_TOKENS.values())}.get(family)
    if own is None:
        ends = {"bos": "<s>", "eos": "</s>"}
        own = ["<unk>", *(ends[role] for role in ends if CUSTOMARY[role].isdisjoint(specials))]
    texts = [*(text for text in own if text not in specials), *specials]
    if family == "bpe":
        spec, named = _byte_level(texts, pattern), {}
    elif family == "wordpiece":
        spec, named = _bert(texts), _BERT_TOKENS
    else:
        spec, named = _sentencepiece(family, texts), {"unk_token": "<unk>"}
    added = tuple(AddedToken(text, number) for number, text in enumerate(texts))
    spec = with_config(replace(spec, added_tokens=added), Config())
    return replace(spec, named_tokens=dict(named))


def _byte_level(specials: list[str], pattern: str | None) -> Spec:
    model = ByteBpe(Vocabulary.of_texts([]), NO_MERGES, False, Missing.DROPPED)
    return Spec(REFERENCE, _holding(model, specials, None), (parts.Split(_pattern(pattern)),))


def _sentencepiece(family: Family, specials: list[str]) -> Spec:
    empty = Vocabulary.of_texts([])
    model: Model = CharBpe(empty, NO_MERGES, False, Missing.FUSED_UNKNOWN, byte_fallback=True)
    if family == "unigram":
        model = Unigram(empty, np.zeros(0), np.zeros(0, bool), None, 0.0, byte_fallback=True)
    spaces = parts.Replace(Pattern("▁", Dialect.LITERAL), " ")
    return Spec(
        REFERENCE,
        _holding(model, specials, specials.index("<unk>")),
        (parts.Metaspace("▁", parts.Prepends.FIRST, splits=True),),
        decoders=(spaces, parts.ByteFallback(), parts.Fuse(), parts.Trim(" ", 1, 0)),
    )


def _bert(specials: list[str]) -> Spec:
    model = WordPiece(Vocabulary.of_texts(specials), specials.index("[UNK]"), "##", "", 100)
    start, end = (specials.index("[CLS]"),), (specials.index("[SEP]"),)
    single = TemplateSlot(start), TemplateSlot((), 0), TemplateSlot(end)
    return Spec(
        REFERENCE,
        model,
        tuple(read_pre_tokenizers(None, {"type": "BertPreTokenizer"}, False)),
        (parts.Bert(clean=True, pad_chinese=True, strip_accents=False, lowercase=False),),
        (parts.JoinParts("##", cleanup=True),),
        prefix=start,
        suffix=end,
        single_template=single,
        pair_template=(*single, TemplateSlot((), 1, 1), TemplateSlot(end, None, 1)),
    )


def _pattern(text: str | None) -> Pattern:
    if not isinstance(text, str | None):
        raise TypeError(f"pattern must be a str, not {type(text).__name__}")
    if named := PATTERNS.get("gpt2" if text is None else text.lower().removesuffix("_base")):
        return named
    if text is None or re.fullmatch(r"([a-zA-Z0-9][\w.-]*)?", text):
        raise InputError(f"no pattern is called {text!r}; give {', '.join(PATTERNS)} or a regex")
    try:
        parse(pattern := Pattern(text, Dialect.ONIGURUMA))
    except FormatError as error:
        raise InputError(str(error)) from None
    return pattern


def emptied(lexicon: Lexicon, specials: Sequence[str]) -> Spec:
    """Forget what a tokenizer learned. The tokens that its rules name keep their order."""
    spec = _in_tokenizers_terms(lexicon)
    kept = _tokens_in_rules(spec, lexicon)
    known = {token.text for token in spec.added_tokens}
    texts = list(dict.fromkeys([*kept.values(), *specials]))
    places = {text: number for number, text in enumerate(texts)}
    new = {old: places[text] for old, text in kept.items()}

    def one(number: int | None) -> int | None:
        return None if number is None else new[number]

    def several(numbers: Sequence[int]) -> tuple[int, ...]:
        return tuple(new[number] for number in numbers)

    def template(slots: Sequence[TemplateSlot] | None) -> tuple[TemplateSlot, ...] | None:
        return None if slots is None else tuple(s._replace(ids=several(s.ids)) for s in slots)

    more = [AddedToken(text, places[text]) for text in specials if text not in known]
    return replace(
        spec,
        model=_holding(spec.model, texts, one(unknown_id(spec.model))),
        added_tokens=(*(replace(token, id=new[token.id]) for token in spec.added_tokens), *more),
        prefix=several(spec.prefix),
        suffix=several(spec.suffix),
        single_template=template(spec.single_template),
        pair_template=template(spec.pair_template),
        bos_id=one(spec.bos_id),
        eos_id=one(spec.eos_id),
        pad_id=one(spec.pad_id),
    )


def _in_tokenizers_terms(lexicon: Lexicon) -> Spec:
    """Restate a SentencePiece file's rules much as transformers does, so that they can be saved.

    They need only be close, since a new vocabulary has no old ids to agree with.
    """
    spec, model = lexicon.spec, lexicon.spec.model
    added = {token.id: token for token in spec.added_tokens}
    normalizers: list[parts.Normalizer] = []
    for step in spec.normalizers:
        if isinstance(step, parts.SentencePiece):
            normalizers += [parts.Precompiled(step.char_map)] if len(step.char_map) else []
            own = dict.fromkeys(map(lexicon.ids.__getitem__, step.protected), False)
            for number, special in (own | {unknown_id(model): True}).items():
                if number is not None and (text := lexicon.token_of(number)):
                    added.setdefault(number, AddedToken(text, number, special))
            step = replace(step, char_map=step.char_map[:0], protected=())
        normalizers.append(step)
    if isinstance(model, ScoredBpe):
        missing = Missing.ERROR if model.unknown_id is None else Missing.FUSED_UNKNOWN
        unknown = model.unknown_id or 0
        model = CharBpe(model.vocabulary, NO_MERGES, False, missing, unknown, model.byte_fallback)
    spec = replace(
        spec,
        reference=REFERENCE,
        model=model,
        normalizers=tuple(normalizers),
        pre_tokenizers=tuple(step for step in spec.pre_tokenizers if not isinstance(step, Symbols)),
        added_tokens=tuple(added.values()),
    )
    return restated(spec)


def _tokens_in_rules(spec: Spec, lexicon: Lexicon) -> dict[int, str]:
    kept = {token.id: token.text for token in spec.added_tokens}
    numbers = [spec.bos_id, spec.eos_id, spec.pad_id, unknown_id(spec.model)]
    numbers += [number for slots in spec.templates() for slot in slots for number in slot.ids]
    numbers += map(lexicon.ids.get, spec.named_tokens.values())
    for number in numbers:
        if number is not None and number not in kept:
            if (text := lexicon.token_of(number)) is None:
                raise UnsupportedError(f"the tokenizer uses the id {number}, which has no token")
            kept[number] = text
    return dict(sorted(kept.items()))


def _holding(model: Model, texts: Sequence[str], unknown: int | None) -> Model:
    """A model of the same kind, with only these tokens and the bytes."""
    if isinstance(model, ByteBpe):
        spelled = list(dict.fromkeys([*texts, *sorted(alphabet.CHARACTERS)]))
        vocabulary = Vocabulary.of_spellings(spelled)
        return ByteBpe(vocabulary, NO_MERGES, model.whole_words, Missing.DROPPED)
    vocabulary = Vocabulary.of_texts(list(dict.fromkeys([*texts, *byte_tokens(model)])))
    match model:
        case CharBpe():
            return replace(model, vocabulary=vocabulary, merges=NO_MERGES, unknown_id=unknown or 0)
        case Unigram():
            scores, usable = np.zeros(len(vocabulary)), np.ones(len(vocabulary), bool)
            return Unigram(vocabulary, scores, usable, unknown, 0.0, model.byte_fallback)
        case _:
            return replace(model, vocabulary=vocabulary, unknown_id=unknown)
