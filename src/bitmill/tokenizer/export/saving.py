"""Saves a tokenizer.json and, in a folder, the config that transformers needs to load it."""

import json
import os
from pathlib import Path

from bitmill.files.atomic import write_atomically
from bitmill.files.paths import slashed
from bitmill.tokenizer.export.tokenizer_json import tokenizer_json
from bitmill.tokenizer.formats.config_files import ROLES
from bitmill.tokenizer.lexicon import Lexicon
from bitmill.tokenizer.sources.source import CONFIG


def names_folder(path: str | os.PathLike[str]) -> bool:
    return Path(path).is_dir() or slashed(path).endswith("/")


def file_of(path: str | os.PathLike[str]) -> Path:
    return Path(path, "tokenizer.json") if names_folder(path) else Path(path)


def save_json(lexicon: Lexicon, path: str | os.PathLike[str]) -> None:
    content = tokenizer_json(lexicon)
    if names_folder(path):
        Path(path).mkdir(parents=True, exist_ok=True)
        if not Path(path, CONFIG).exists():
            write_atomically(Path(path, CONFIG), [_config(lexicon)])
    write_atomically(file_of(path), [content])


def _config(lexicon: Lexicon) -> bytes:
    """Build tokenizer_config.json.

    transformers makes every named token special, so only tokens that already are get named.
    """
    spec = lexicon.spec
    ids = {"bos_token": spec.bos_id, "eos_token": spec.eos_id, "pad_token": spec.pad_id}
    roles = {role: lexicon.ids.get(text) for role, text in spec.named_tokens.items()}
    roles |= {role: number for role, number in ids.items() if number is not None}
    templates = [{"name": name, "template": text} for name, text in spec.chat_templates.items()]
    is_usual = list(spec.chat_templates) == ["default"]
    named = {
        role: lexicon.token_of(number)
        for role, number in roles.items()
        if number is not None and number in lexicon.special_ids
    }
    config = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        **{role: text for role, text in named.items() if role in ROLES},
        "extra_special_tokens": {role: text for role, text in named.items() if role not in ROLES},
        "model_max_length": spec.max_length,
        "padding_side": "left" if spec.pads_left else None,
        "truncation_side": "left" if spec.truncates_left else None,
        "chat_template": spec.chat_templates["default"] if is_usual else templates,
    }
    settings = {name: value for name, value in config.items() if value}
    return json.dumps(settings, indent=2, ensure_ascii=False).encode() + b"\n"
