"""Writes the normalizer, pre-tokenizer, post-processor and decoder of a tokenizer.json."""

import base64
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from bitmill.errors import UnsupportedError
from bitmill.tokenizer import spec
from bitmill.tokenizer.export.patterns import in_oniguruma
from bitmill.tokenizer.patterns import well_known
from bitmill.tokenizer.spec import Dialect, Pattern, Spec, Split
from bitmill.tokenizer.template import TemplateSlot

Json = dict[str, Any]

_GPT2_SPLITS = [Split(Pattern(well_known.GPT2, Dialect.ONIGURUMA))]
_BARE = ((TemplateSlot(text=0),), (TemplateSlot(text=0), TemplateSlot(text=1, type_id=1)))


def normalizer(whole: Spec) -> Json | None:
    return _sequence("normalizers", list(map(_normalizer, whole.normalizers)))


def _normalizer(step: spec.Normalizer) -> Json:
    match step:
        case spec.Unicode(composed, compatible):
            return {"type": f"NF{'K' if compatible else ''}{'C' if composed else 'D'}"}
        case spec.Lowercase() | spec.Nmt() | spec.ByteLevel():
            return {"type": type(step).__name__}
        case spec.StripMarks():
            return {"type": "StripAccents"}
        case spec.Bert(clean, pad_chinese, strip_accents, lowercase):
            return {
                "type": "BertNormalizer",
                "clean_text": clean,
                "handle_chinese_chars": pad_chinese,
                "strip_accents": strip_accents,
                "lowercase": lowercase,
            }
        case spec.Replace():
            return _replace(step)
        case spec.Prepend(text):
            return {"type": "Prepend", "prepend": text}
        case spec.Strip(left, right):
            return {"type": "Strip", "strip_left": left, "strip_right": right}
        case spec.Precompiled(char_map):
            table = base64.b64encode(char_map.tobytes()).decode()
            return {"type": "Precompiled", "precompiled_charsmap": table}
        case _:
            raise _no_equivalent("normalizer", step)


def pre_tokenizer(whole: Spec) -> Json | None:
    """Write the pre-tokenizer, adding a ByteLevel step for a byte-level model.

    ByteLevel absorbs a prefix space and GPT-2's split if they come directly before it.
    """
    steps = list(whole.pre_tokenizers)
    if isinstance(whole.model, spec.ByteBpe):
        plain = sum(not (isinstance(step, Split) and step.bytewise) for step in steps)
        steps.insert(plain, spec.ByteLevel())
    parts: list[Json] = []
    while steps:
        step = steps.pop()
        if isinstance(step, spec.ByteLevel):
            splits = steps[-1:] == _GPT2_SPLITS and bool(steps.pop())
            prefixes = steps[-1:] == [spec.PrefixSpace()] and bool(steps.pop())
            parts[:0] = [_byte_level(prefixes, splits=splits)]
        else:
            parts[:0] = _pre_tokenizers(step)
    return _sequence("pretokenizers", parts)


def _pre_tokenizers(step: spec.PreTokenizer) -> Iterator[Json]:
    match step:
        case Split(pattern, behavior, invert):
            rule = {"pattern": _pattern(pattern), "behavior": behavior.value, "invert": invert}
            yield {"type": "Split", **rule}
        case spec.Metaspace(collapses=False):
            yield _metaspace(step)
        case spec.Metaspace(_, spec.Prepends.ALWAYS, splits=True):
            yield from ({"type": "WhitespaceSplit"}, _metaspace(step))
        case spec.Scripts():
            yield {"type": "UnicodeScripts"}
        case _:
            raise _no_equivalent("pre-tokenizer", step)


def post_processor(whole: Spec, token_of: Callable[[int], str | None]) -> Json | None:
    parts = [_byte_level(spares, trims=True) for spares in whole.trims]
    single, pair = whole.templates()
    ids = [number for slot in (*single, *pair) for number in slot.ids]
    names = {number: token_of(number) or str(number) for number in ids}

    def written(slots: Sequence[TemplateSlot]) -> Iterator[Json]:
        for slot in slots:
            if slot.text is not None:
                yield {"Sequence": {"id": "AB"[slot.text], "type_id": slot.type_id}}
            for number in slot.ids:
                yield {"SpecialToken": {"id": names[number], "type_id": slot.type_id}}

    if names or (whole.pair_template and (single, pair) != _BARE):
        tokens = {name: {"id": name, "ids": [n], "tokens": [name]} for n, name in names.items()}
        templates = {"single": list(written(single)), "pair": list(written(pair))}
        parts.append({"type": "TemplateProcessing", **templates, "special_tokens": tokens})
    return _sequence("processors", parts)


def decoder(whole: Spec) -> Json | None:
    if whole.decoders == (spec.Spaced(),):
        return None
    return _sequence("decoders", list(map(_decoder, whole.decoders)))


def _decoder(step: spec.Decoder) -> Json:
    match step:
        case spec.ByteLevel():
            return _byte_level(False)
        case spec.ByteFallback() | spec.Fuse():
            return {"type": type(step).__name__}
        case spec.Replace():
            return _replace(step)
        case spec.Metaspace():
            return _metaspace(step)
        case spec.Trim(char, start, stop):
            return {"type": "Strip", "content": char, "start": start, "stop": stop}
        case spec.JoinParts(prefix, cleanup):
            return {"type": "WordPiece", "prefix": prefix, "cleanup": cleanup}
        case spec.EndWords(suffix):
            return {"type": "BPEDecoder", "suffix": suffix}
        case spec.Ctc(pad, delimiter, cleanup):
            tokens = {"pad_token": pad, "word_delimiter_token": delimiter}
            return {"type": "CTC", **tokens, "cleanup": cleanup}
        case _:
            raise _no_equivalent("decoder", step)


def _sequence(members: str, parts: list[Json]) -> Json | None:
    return {"type": "Sequence", members: parts} if len(parts) > 1 else parts[0] if parts else None


def _byte_level(prefixes: bool, *, trims: bool = False, splits: bool = True) -> Json:
    options = {"add_prefix_space": prefixes, "trim_offsets": trims, "use_regex": splits}
    return {"type": "ByteLevel", **options}


def _metaspace(step: spec.Metaspace) -> Json:
    options = {"replacement": step.marker, "prepend_scheme": step.prepends, "split": step.splits}
    return {"type": "Metaspace", **options}


def _replace(step: spec.Replace) -> Json:
    return {"type": "Replace", "pattern": _pattern(step.pattern), "content": step.content}


def _pattern(pattern: Pattern) -> Json:
    is_literal = pattern.dialect is Dialect.LITERAL
    return {"String": pattern.text} if is_literal else {"Regex": in_oniguruma(pattern)}


def _no_equivalent(stage: str, step: object) -> UnsupportedError:
    return UnsupportedError(f"the format has no equivalent of its {type(step).__name__} {stage}")
