"""Reads the `post_processor` of a tokenizer.json into templates."""

from typing import NamedTuple

import msgspec

from bitmill.errors import FormatError, UnsupportedError
from bitmill.tokenizer.formats.tokenizer_json.stage import Component, Json, components
from bitmill.tokenizer.spec import Id
from bitmill.tokenizer.template import TemplateSlot

Slots = tuple[TemplateSlot, ...]


class Templates(NamedTuple):
    single: Slots
    pair: Slots  # empty if the file has none that can be used
    trims: tuple[bool, ...]


class _Named(msgspec.Struct):
    id: str
    type_id: Id = 0


class _Item(msgspec.Struct, rename={"sequence": "Sequence", "special_token": "SpecialToken"}):
    sequence: _Named | None = None
    special_token: _Named | None = None
    # The same two, as tokenizers 1.0 writes them.
    seq: str | None = None
    ids: tuple[Id, ...] | None = None
    type_id: Id = 0


class _Token(msgspec.Struct):
    ids: tuple[Id, ...]


def read_templates(fields: Json | None) -> Templates:
    """Build the templates. Each processor wraps the previous one's output for each text."""
    single: list[Slots] = [(TemplateSlot(text=0),)]
    pair: list[Slots] = [(TemplateSlot(text=0),), (TemplateSlot(text=1, type_id=1),)]
    trims = []
    for part in components(fields, "post-processor", "processors"):
        is_roberta = "cls" in part.fields and {"trim_offsets", "add_prefix_space"} <= {*part.fields}
        if (part.type == "ByteLevel" or is_roberta) and part.get("trim_offsets", bool, True):
            trims.append(part.get("add_prefix_space", bool, True))
        if part.type == "ByteLevel":
            continue
        if part.type not in ("BertProcessing", "RobertaProcessing", "TemplateProcessing"):
            raise part.unsupported()
        # A template passes on its slots separately, and the next processor treats each as a text.
        if len(single) > 1:
            raise UnsupportedError(f"{part.type} after TemplateProcessing is not supported")
        if part.type != "TemplateProcessing":
            single, pair = (_wrapped(texts, part, is_roberta) for texts in (single, pair))
            continue
        single, pair = _filled(part, "single", single), _filled(part, "pair", pair)
        if not single:
            raise UnsupportedError(
                "a template that does not hold the text exactly once is not supported"
            )
    return Templates(sum(single, ()), sum(pair, ()), tuple(trims))


def _wrapped(texts: list[Slots], part: Component, is_roberta: bool) -> list[Slots]:
    first, last = (TemplateSlot(part.get(name, tuple[str, Id])[1:]) for name in ("cls", "sep"))
    if is_roberta:
        return [(last if n else first, *_typed(text, 0), last) for n, text in enumerate(texts)]
    return [
        (*text, last._replace(type_id=1)) if n else (first, *text, last)
        for n, text in enumerate(texts)
    ]


def _filled(template: Component, name: str, texts: list[Slots]) -> list[Slots]:
    """Put the texts into a template. The result is empty unless it holds each exactly once."""
    tokens = template.get("special_tokens", dict[str, _Token], {})
    listed = (
        template.get(name, list[_Item]) if name == "single" else template.get(name, list[_Item], [])
    )
    names = [slot.sequence.id if slot.sequence else slot.seq for slot in listed]
    if sorted(filter(None, names)) != ["A", "B"][: len(texts)] or len(texts) > 2:
        return []

    def slots(slot: _Item, text: str | None) -> Slots:
        type_id = (slot.sequence or slot.special_token or slot).type_id
        if text:
            return _typed(texts[text == "B"], type_id)
        if slot.ids is not None:
            return (TemplateSlot(slot.ids, type_id=type_id),)
        token = slot.special_token and slot.special_token.id
        if token not in tokens:
            raise FormatError(f"the template uses the token {token!r}, and does not define it")
        return (TemplateSlot(tokens[token].ids, type_id=type_id),)

    return list(map(slots, listed, names)) if texts else []


def _typed(slots: Slots, type_id: int) -> Slots:
    return tuple(slot._replace(type_id=type_id) for slot in slots)
