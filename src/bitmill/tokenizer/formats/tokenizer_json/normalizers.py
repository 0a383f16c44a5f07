"""Reads the `normalizer` of a tokenizer.json."""

import numpy as np

from bitmill.tokenizer import spec
from bitmill.tokenizer.formats.tokenizer_json.stage import Component, Json, components


def read_normalizers(fields: Json | None) -> tuple[spec.Normalizer, ...]:
    return tuple(map(_normalizer, components(fields, "normalizer", "normalizers")))


def _normalizer(part: Component) -> spec.Normalizer:
    match part.type:
        case "NFC" | "NFD" | "NFKC" | "NFKD" as form:
            return spec.Unicode(composed=form.endswith("C"), compatible="K" in form)
        case "Lowercase":
            return spec.Lowercase()
        case "StripAccents":
            return spec.StripMarks()
        case "Nmt":
            return spec.Nmt()
        case "ByteLevel":
            return spec.ByteLevel()
        case "BertNormalizer":
            lowercase = part.get("lowercase", bool)
            return spec.Bert(
                clean=part.get("clean_text", bool),
                pad_chinese=part.get("handle_chinese_chars", bool),
                strip_accents=part.get("strip_accents", bool, lowercase),
                lowercase=lowercase,
            )
        case "Replace":
            return part.as_replace()
        case "Prepend":
            return spec.Prepend(part.get("prepend", str))
        case "Strip":
            return spec.Strip(part.get("strip_left", bool), part.get("strip_right", bool))
        case "Precompiled":
            return spec.Precompiled(
                np.frombuffer(part.get("precompiled_charsmap", bytes), np.uint8)
            )
        case _:
            raise part.unsupported()
