"""What the files beside a model say: which tokens begin, end and pad a text, and how to chat."""

import re
from typing import Any, TypeVar

import msgspec

from bitmill.errors import FormatError
from bitmill.marks import to_plain_utf8
from bitmill.tokenizer.formats.json_files import decode_json
from bitmill.tokenizer.formats.source import CHAT_TEMPLATE, CONFIG, SPECIAL_TOKENS_MAP, Source
from bitmill.tokenizer.spec import AddedToken, Spec
from bitmill.tokenizer.vocabulary import check_id

T = TypeVar("T", bound=msgspec.Struct)

CUSTOMARY = {
    "bos": {"<s>", "<bos>", "<|begin_of_text|>", "<|startoftext|>", "<｜begin▁of▁sentence｜>"},
    "eos": {"</s>", "<eos>", "<|end_of_text|>", "<|endoftext|>", "<｜end▁of▁sentence｜>"},
    "pad": {"<pad>", "[PAD]", "<|pad|>", "<|padding|>", "<｜▁pad▁｜>"},
}


_STRING_OR_NON_NUMBER = rb'("(?:[^"\\]++|\\.)*+"?)|-?Infinity|NaN'


class Token(msgspec.Struct):
    content: str
    single_word: bool = False
    lstrip: bool = False
    rstrip: bool = False
    normalized: bool = False
    special: bool = True


class _NamedTemplate(msgspec.Struct):
    name: str
    template: str


class Config(msgspec.Struct):
    bos_token: str | Token | None = None
    eos_token: str | Token | None = None
    pad_token: str | Token | None = None
    unk_token: str | Token | None = None
    sep_token: str | Token | None = None
    cls_token: str | Token | None = None
    mask_token: str | Token | None = None
    model_max_length: Any = None  # a huge number stands for none
    padding_side: str | None = None
    truncation_side: str | None = None
    chat_template: str | list[_NamedTemplate] | dict[str, str] | None = None
    add_bos_token: bool | None = None
    add_eos_token: bool | None = None
    added_tokens_decoder: dict[int, Token] | None = None

    def by_role(self) -> dict[str, str | Token]:
        roles = (f"{role}_token" for role in ("bos", "eos", "unk", "sep", "cls", "pad", "mask"))
        return {role: token for role in roles if (token := getattr(self, role))}


def read_config(source: Source) -> Config:
    config = settings(source, Config)
    if (template := source.companions.get(CHAT_TEMPLATE)) is not None:
        try:
            config.chat_template = to_plain_utf8(template).decode().replace("\r\n", "\n")
        except UnicodeDecodeError:
            raise FormatError(f"{CHAT_TEMPLATE} holds invalid UTF-8; save it as UTF-8") from None
    return config


def settings(source: Source, shape: type[T]) -> T:
    """From tokenizer_config.json, and else from special_tokens_map.json."""
    found: dict[str, object] = {}
    for name in (SPECIAL_TOKENS_MAP, CONFIG):
        data = to_plain_utf8(source.companions.get(name, b"{}"))
        # Python writes these for an unlimited length, though JSON has no such numbers.
        data = re.sub(_STRING_OR_NON_NUMBER, lambda found: found[1] or b"null", data)
        values = msgspec.structs.asdict(decode_json(data, shape, name))
        found |= {key: value for key, value in values.items() if value is not None}
    return shape(**found)


def text_of(token: str | Token) -> str:
    return token if isinstance(token, str) else token.content


def with_config(spec: Spec, config: Config) -> Spec:
    """A role is the config's, else the file's, else that of the one token with a customary name."""
    spec = _with_named_tokens(spec, config)

    def find(role: str, from_file: int | None, named: str | Token | None) -> int | None:
        if named is not None:
            return id_of(text_of(named), spec)
        if from_file is not None:
            return from_file
        found = [t.id for t in spec.added_tokens if t.special and t.text in CUSTOMARY[role]]
        return found[0] if len(found) == 1 else None

    match config.chat_template:
        case str(template):
            templates = {"default": template}
        case list(named):
            templates = {each.name: each.template for each in named}
        case by_name:
            templates = by_name or {}
    length = config.model_max_length
    return msgspec.structs.replace(
        spec,
        bos_id=find("bos", spec.bos_id, config.bos_token),
        eos_id=find("eos", spec.eos_id, config.eos_token),
        pad_id=find("pad", spec.pad_id, config.pad_token),
        max_length=int(length) if isinstance(length, int | float) and 0 < length < 2**31 else None,
        pads_left=config.padding_side == "left" if config.padding_side else spec.pads_left,
        truncates_left=config.truncation_side == "left",
        named_tokens={role: text_of(token) for role, token in config.by_role().items()},
        chat_templates=spec.chat_templates | templates,
    )


def _with_named_tokens(spec: Spec, config: Config) -> Spec:
    """A fine-tuned model may keep its file, and have a new EOS only in its config."""
    if spec.parses_special_tokens:  # one more would change the ids of some text
        return spec
    named = {text_of(t) for t in (config.bos_token, config.eos_token, config.pad_token) if t}
    new = [
        AddedToken(token.content, check_id(number))
        for number, token in (config.added_tokens_decoder or {}).items()
        if token.content in named
        and number >= spec.vocab_size
        and id_of(token.content, spec) is None
    ]
    return msgspec.structs.replace(spec, added_tokens=(*spec.added_tokens, *new))


def id_of(text: str, spec: Spec) -> int | None:
    added = (token.id for token in spec.added_tokens if token.text == text)
    found = next(added, None)
    return spec.model.vocabulary.id_of(text) if found is None else found
