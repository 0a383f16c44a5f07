"""Which tokens begin, end and pad a text."""

from dataclasses import replace

import msgspec

from bitmill.marks import to_plain_utf8
from bitmill.tokenizer import alphabet
from bitmill.tokenizer.formats.files import decode_json
from bitmill.tokenizer.spec import Spec

_CUSTOMARY = {
    "bos": {"<s>", "<bos>", "<|begin_of_text|>", "<|startoftext|>", "<｜begin▁of▁sentence｜>"},
    "eos": {"</s>", "<eos>", "<|end_of_text|>", "<|endoftext|>", "<｜end▁of▁sentence｜>"},
    "pad": {"<pad>", "[PAD]", "<|pad|>", "<|padding|>", "<｜▁pad▁｜>"},
}


class _Token(msgspec.Struct):
    content: str


class _Config(msgspec.Struct):
    bos_token: str | _Token | None = None
    eos_token: str | _Token | None = None
    pad_token: str | _Token | None = None


def with_roles(spec: Spec, config_json: bytes | None) -> Spec:
    """From the file, else its tokenizer_config.json, else the one token with a customary name."""
    config = decode_json(to_plain_utf8(config_json or b"{}"), _Config, "tokenizer_config.json")

    def find(role: str, from_file: int | None, named: str | _Token | None) -> int | None:
        if from_file is not None:
            return from_file
        if named is not None:
            return _id_of(named if isinstance(named, str) else named.content, spec)
        found = [t.id for t in spec.added_tokens if t.special and t.text in _CUSTOMARY[role]]
        return found[0] if len(found) == 1 else None

    return replace(
        spec,
        bos_id=find("bos", spec.bos_id, config.bos_token),
        eos_id=find("eos", spec.eos_id, config.eos_token),
        pad_id=find("pad", spec.pad_id, config.pad_token),
    )


def _id_of(text: str, spec: Spec) -> int | None:
    for token in spec.added_tokens:
        if token.text == text:
            return token.id
    tokens = alphabet.spell_vocabulary(spec.model.vocabulary)
    return int(spec.model.vocabulary.ids[tokens.index(text)]) if text in tokens else None
