"""Writes the files that transformers reads beside a tokenizer.json."""

import json
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bitmill.errors import blaming
from bitmill.tokenizer.export.tokenizer_json import added_token
from bitmill.tokenizer.formats.config_files import ROLES, Config, Settings, read_config
from bitmill.tokenizer.formats.model_types import GENERIC, choose_class
from bitmill.tokenizer.lexicon import Lexicon
from bitmill.tokenizer.sources.detection import Format
from bitmill.tokenizer.sources.source import (
    CHAT_TEMPLATE,
    COMPANIONS,
    CONFIG,
    MODEL_CONFIG,
    MORE_TEMPLATES,
    Source,
)
from bitmill.tokenizer.spec import PrefixSpace

_CUSTOMARY = {
    "sep_token": ("[SEP]",),
    "cls_token": ("[CLS]",),
    "mask_token": ("[MASK]", "<mask>"),
}
# With these settings of an earlier config, transformers would change or replace tokenizer.json.
_OVERRIDING = ("_token", "_tokens", "add_prefix_space", "auto_map", "fast_tokenizer_files")


def companions(lexicon: Lexicon, folder: Path, *, updates: bool) -> dict[Path, bytes | None]:
    """Return the new content of each file, or None for a file that must go.

    An update keeps what the folder says, unless the tokenizer says otherwise or is another one.
    Without `updates`, no file that is there changes.
    """
    templates = [folder / CHAT_TEMPLATE, *(folder / MORE_TEMPLATES).glob("*.jinja")]
    names = {*COMPANIONS, *(path.relative_to(folder).as_posix() for path in templates)}
    present = {name: (folder / name).read_bytes() for name in names if (folder / name).exists()}
    with blaming(str(folder)):
        earlier = read_config(Source(str(folder), Format.JSON, b"", present))
    _check_class(present, earlier, folder)
    is_another = _describes_another(earlier, lexicon)
    if not updates:
        has_config = CONFIG in present
        if has_config or any(map(Path.exists, templates)):
            _check_kept(lexicon, earlier, folder, is_another=is_another and has_config)
        if has_config:
            return {}
        templates = []
    if is_another:
        earlier = Config()
    settings = json.dumps(_settings(lexicon, earlier), indent=2, ensure_ascii=False)
    # A template in its own file would hide those in the config.
    stale = filter(Path.exists, templates if is_another or lexicon.spec.chat_templates else [])
    return {folder / CONFIG: settings.encode() + b"\n", **dict.fromkeys(stale)}


def _describes_another(config: Config, lexicon: Lexicon) -> bool:
    """Whether a config gives an id to another token, or names only tokens that are unknown here."""
    if any(lexicon.token_of(n) not in (None, token.content) for n, token in config.listed.items()):
        return True
    texts = {token.content for token in (*config.named.values(), *config.listed.values()) if token}
    return bool(texts) and texts.isdisjoint(lexicon.ids)


def _check_kept(lexicon: Lexicon, kept: Config, folder: Path, *, is_another: bool) -> None:
    """Warn if the files that are kept would hide what the tokenizer says."""
    spec = lexicon.spec
    roles = {"bos_token": spec.bos_id, "eos_token": spec.eos_id, "pad_token": spec.pad_id}
    named = {role: token.content for role, token in kept.named.items() if token}
    differing = [
        role
        for role, number in roles.items()
        if number is not None and named.get(role) != lexicon.token_of(number)
    ]
    if spec.chat_templates and spec.chat_templates != kept.chat_templates:
        differing.append("chat template")
    if is_another or differing:
        cause = "belong to another tokenizer" if is_another else f"differ in {', '.join(differing)}"
        warnings.warn(
            f"the settings in {folder} were kept, and they {cause}; to replace them, "
            "call save_json with update_config=True, or save into an empty folder",
            stacklevel=5,
        )


def _settings(lexicon: Lexicon, earlier: Config) -> dict[str, Any]:
    spec, named = lexicon.spec, _named_tokens(lexicon, earlier)
    templates = [{"name": name, "template": text} for name, text in spec.chat_templates.items()]
    is_usual = list(spec.chat_templates) == ["default"]
    extra = [t.text for t in spec.added_tokens if t.special and t.text not in named.values()]
    segments = ["token_type_ids"] if named.get("cls_token") == "[CLS]" else []
    own = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        **{role: text for role, text in named.items() if role in ROLES},
        "extra_special_tokens": {role: text for role, text in named.items() if role not in ROLES},
        "additional_special_tokens": extra,
        "add_prefix_space": PrefixSpace() in spec.pre_tokenizers,  # version 4 applies its default
        "model_max_length": spec.max_length,
        "padding_side": "left" if spec.pads_left else None,
        "truncation_side": "left" if spec.truncates_left else None,
        "chat_template": spec.chat_templates["default"] if is_usual else templates,
    }
    kept = {key: earlier.settings.value(key) for key in earlier.settings}
    return {
        "model_input_names": ["input_ids", *segments, "attention_mask"],
        **{key: value for key, value in kept.items() if not key.endswith(_OVERRIDING)},
        **{key: value for key, value in own.items() if value},
        # With this key, the older special_tokens_map.json and added_tokens.json are not read.
        "added_tokens_decoder": {token.id: added_token(token) for token in spec.added_tokens},
    }


def _named_tokens(lexicon: Lexicon, earlier: Config) -> dict[str, str]:
    """transformers makes every named token special, so only tokens that already are get named."""
    spec = lexicon.spec
    special = {token.text for token in spec.added_tokens if token.special}

    def texts(**ids: int | None) -> dict[str, str]:
        return {role: lexicon.token_of(n) or "" for role, n in ids.items() if n is not None}

    usual = {role: text for role, names in _CUSTOMARY.items() for text in names if text in special}
    usual |= texts(unk_token=lexicon.unknown_id)
    templates = "".join(spec.chat_templates.values())
    implied = {role: text for role, text in usual.items() if role not in templates}
    implied |= {role: token.content for role, token in earlier.named.items() if token}
    stated = spec.named_tokens | texts(
        bos_token=spec.bos_id, eos_token=spec.eos_id, pad_token=spec.pad_id
    )
    for role, text in stated.items():
        if text not in special and (role != "unk_token" or role in templates):
            warnings.warn(
                f"the config names no {role}, since {text!r} is not a special token", stacklevel=6
            )
    return {role: text for role, text in (implied | stated).items() if text in special}


def _check_class(present: Mapping[str, bytes], earlier: Config, folder: Path) -> None:
    if MODEL_CONFIG not in present or earlier.damage:
        return
    model_type = Settings(MODEL_CONFIG, present[MODEL_CONFIG]).value("model_type", str)
    if (chosen := choose_class(GENERIC, model_type)) not in (GENERIC, None):
        warnings.warn(
            f"{folder / MODEL_CONFIG} makes AutoTokenizer use the {chosen} class, which may give "
            "other ids; load the folder with PreTrainedTokenizerFast",
            stacklevel=5,
        )
