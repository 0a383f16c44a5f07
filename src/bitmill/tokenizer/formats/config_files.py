"""Reads the files beside a model, with the precedence that transformers gives them."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import msgspec

from bitmill.errors import FormatError
from bitmill.files.byte_order import to_plain_utf8
from bitmill.tokenizer.formats.classes import CLASSES, TokenizerClass
from bitmill.tokenizer.formats.json_files import check_strings, decode_json
from bitmill.tokenizer.formats.model_types import choose_class, short_name
from bitmill.tokenizer.formats.tokenizer_json import MAX_ADDED_TOKENS
from bitmill.tokenizer.sources.source import (
    ADDED_TOKENS,
    CHAT_TEMPLATE,
    CONFIG,
    MODEL_CONFIG,
    MORE_TEMPLATES,
    SPECIAL_TOKENS_MAP,
    Source,
)

# transformers gives ids in this order to the named tokens that a vocabulary lacks.
ROLES = tuple(f"{role}_token" for role in ("bos", "eos", "unk", "sep", "pad", "cls", "mask"))

_STRING_OR_NON_NUMBER = rb'("(?:[^"\\]++|\\.)*+"?)|-?Infinity|NaN'


class Token(msgspec.Struct, frozen=True):
    content: str
    single_word: bool = False
    lstrip: bool = False
    rstrip: bool = False
    normalized: bool | None = None  # None means true, unless the token is special
    special: bool = False

    @property
    def is_normalized(self) -> bool:
        return not self.special if self.normalized is None else self.normalized

    def as_special(self) -> "Token":
        return msgspec.structs.replace(self, special=True)


class _NamedTemplate(msgspec.Struct):
    name: str
    template: str


class Settings(Mapping[str, msgspec.Raw]):
    """The keys of a JSON file. A value is checked only if it is asked for."""

    def __init__(self, name: str = CONFIG, data: bytes = b"{}") -> None:
        # Python writes these for an unlimited length, though JSON has no such numbers.
        data = re.sub(_STRING_OR_NON_NUMBER, lambda found: found[1] or b"null", to_plain_utf8(data))
        self._name, self._values = name, decode_json(data, dict[str, msgspec.Raw], name)

    def __getitem__(self, key: str) -> msgspec.Raw:
        return self._values[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def value(self, key: str, shape: Any = Any) -> Any:
        """Return a key's value, which must have the type `shape`, or None if absent or null."""
        if key not in self._values:
            return None
        return decode_json(self._values[key], shape | None, f"{key!r} in {self._name}")

    def flag(self, key: str) -> bool | None:
        value = self.value(key, bool | int)
        return None if value is None else bool(value)


@dataclass(frozen=True)
class Config:
    """What a folder says about its model."""

    settings: Settings = field(default_factory=Settings)  # from tokenizer_config.json
    named: Mapping[str, Token | None] = field(default_factory=dict)  # None: there is no such token
    extra: tuple[Token, ...] = ()  # special tokens without a name
    listed: Mapping[int, Token] = field(default_factory=dict)  # added tokens, by their stated ids
    chat_templates: Mapping[str, str] = field(default_factory=dict)
    declared_class: str | None = None
    class_name: str | None = None  # the class that AutoTokenizer takes
    damage: str | None = None  # why config.json could not be read

    @property
    def tokenizer_class(self) -> TokenizerClass:
        return CLASSES.get(self.class_name or "", TokenizerClass())

    @property
    def is_legacy(self) -> bool:
        """Whether the tokens are spread over several files, as before transformers 4.34."""
        return "added_tokens_decoder" not in self.settings

    def option(self, key: str) -> bool | None:
        """Return an option from the config, or else the class's default for it."""
        value = self.settings.flag(key)
        return self.tokenizer_class.options.get(key) if value is None else value


def read_config(source: Source) -> Config:
    def settings_of(name: str) -> Settings:
        return Settings(name, source.companions.get(name, b"{}"))

    settings = settings_of(CONFIG)
    named, extra = _named_tokens(settings), _extra_tokens(settings)
    if "added_tokens_decoder" in settings:
        check_strings(settings["added_tokens_decoder"], 8, MAX_ADDED_TOKENS, "added tokens")
        listed = settings.value("added_tokens_decoder", dict[int, Token]) or {}
    else:
        token_map = settings_of(SPECIAL_TOKENS_MAP)
        from_map = _named_tokens(token_map)
        named = from_map | named | {role: from_map[role] for role in ROLES if role in from_map}
        if "extra_special_tokens" in token_map or not extra:
            extra += _extra_tokens(token_map)
        listed = _added_tokens_file(source, [*filter(None, map(named.get, ROLES)), *extra])

    try:
        model, damage = settings_of(MODEL_CONFIG), None
        model_type, of_model = model.value("model_type", str), model.value("tokenizer_class", str)
    except FormatError as error:  # the model needs no config.json, so it still loads
        model_type, of_model, damage = None, None, str(error)
    declared = short_name(settings.value("tokenizer_class", str) or of_model or "") or None
    return Config(
        settings,
        named,
        tuple(token for token in extra if token.content),
        {number: token for number, token in sorted(listed.items()) if token.content},
        _chat_templates(source, settings),
        declared,
        choose_class(declared, model_type),
        damage,
    )


def _special(token: str | Token) -> Token:
    return (Token(token) if isinstance(token, str) else token).as_special()


def _named_tokens(settings: Settings) -> dict[str, Token | None]:
    """The seven usual roles, and the model's own names such as `image_token`."""
    found = {role: settings.value(role, str | Token) for role in ROLES if role in settings}
    for key in settings:
        if key.endswith("_token") and key not in ROLES:
            value = settings.value(key)
            if isinstance(value, str) or (isinstance(value, dict) and "content" in value):
                found[key] = settings.value(key, str | Token)
    for key in ("model_specific_special_tokens", "extra_special_tokens"):
        if isinstance(settings.value(key), dict):
            found |= settings.value(key, dict[str, str | Token])
    tokens = {name: _special(token or "") for name, token in found.items()}
    return {name: token if token.content else None for name, token in tokens.items()}


def _extra_tokens(settings: Settings) -> list[Token]:
    """Read the unnamed special tokens.

    transformers 5 renamed their key to `extra_special_tokens`, which version 4 used for a dict of
    named tokens.
    """
    for key in ("extra_special_tokens", "additional_special_tokens"):
        if settings.value(key) and not isinstance(settings.value(key), dict):
            return list(map(_special, settings.value(key, list[str | Token])))
    return []


def _added_tokens_file(source: Source, special: list[Token]) -> dict[int, Token]:
    data = to_plain_utf8(source.companions.get(ADDED_TOKENS, b"{}"))
    check_strings(data, 1, MAX_ADDED_TOKENS, "added tokens")
    texts = {token.content for token in special}
    ids = decode_json(data, dict[str, int], ADDED_TOKENS)
    return {
        number: Token(text, normalized=text not in texts, special=text in texts)
        for text, number in ids.items()
    }


def _chat_templates(source: Source, settings: Settings) -> dict[str, str]:
    """Read the chat templates. If any has its own file, those in the config are ignored."""
    files = {"default": CHAT_TEMPLATE} if CHAT_TEMPLATE in source.companions else {}
    for file in source.companions:
        if found := re.fullmatch(rf"(?s){MORE_TEMPLATES}/(.*)\.jinja", file):
            files[found[1]] = file
    if files:
        return {name: _template_text(file, source.companions[file]) for name, file in files.items()}
    match settings.value("chat_template", str | list[_NamedTemplate] | dict[str, str]):
        case str(template):
            return {"default": template}
        case list(templates):
            return {each.name: each.template for each in templates}
        case by_name:
            return by_name or {}


def _template_text(file: str, data: bytes) -> str:
    try:
        file.encode()
        return to_plain_utf8(data).decode().replace("\r\n", "\n")
    except UnicodeError:
        raise FormatError(f"{file} holds invalid UTF-8; save it as UTF-8") from None
