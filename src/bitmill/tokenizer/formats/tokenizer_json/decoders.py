"""Reads the `decoder` of a tokenizer.json."""

from msgspec.structs import replace

from bitmill.tokenizer import spec
from bitmill.tokenizer.formats.tokenizer_json.stage import Component, Json, components


def read_decoders(fields: Json | None) -> tuple[spec.Decoder, ...]:
    if fields is None:
        return (spec.Spaced(),)
    return tuple(map(_decoder, components(fields, "decoder", "decoders")))


def _decoder(part: Component) -> spec.Decoder:
    match part.type:
        case "ByteLevel":
            return spec.ByteLevel()
        case "ByteFallback":
            return spec.ByteFallback()
        case "Fuse":
            return spec.Fuse()
        case "Replace":
            return part.as_replace()
        case "Metaspace":
            return replace(part.as_metaspace(), splits=False)
        case "Strip":
            ends = (part.get(end, spec.Count) for end in ("start", "stop"))
            return spec.Trim(part.get("content", spec.Char), *ends)
        case "WordPiece":
            return spec.JoinParts(part.get("prefix", str), part.get("cleanup", bool))
        case "BPEDecoder":
            return spec.EndWords(part.get("suffix", str))
        case "CTC":
            delimiter = part.get("word_delimiter_token", str)
            return spec.Ctc(part.get("pad_token", str), delimiter, part.get("cleanup", bool))
        case _:
            raise part.unsupported()
