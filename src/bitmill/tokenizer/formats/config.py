"""Applies a config's BOS, EOS and padding tokens, length limit, sides and chat templates."""

from msgspec.structs import replace

from bitmill.tokenizer.formats.config_files import Config
from bitmill.tokenizer.formats.config_tokens import ids_of, named_tokens
from bitmill.tokenizer.spec import Spec

__all__ = ["CUSTOMARY", "Config", "with_config"]

CUSTOMARY = {
    "bos": {"<s>", "<bos>", "<|begin_of_text|>", "<|startoftext|>", "<｜begin▁of▁sentence｜>"},
    "eos": {"</s>", "<eos>", "<|end_of_text|>", "<|endoftext|>", "<｜end▁of▁sentence｜>"},
    "pad": {"<pad>", "[PAD]", "<|pad|>", "<|padding|>", "<｜▁pad▁｜>"},
}


def with_config(spec: Spec, config: Config, *, file_pads: bool = False) -> Spec:
    """Apply a config, except for adding its tokens. `file_pads` means the file sets a pad side."""
    of_class = config.tokenizer_class.tokens
    ids = ids_of([*of_class.values(), *(t.content for t in config.named.values() if t)], spec)
    named = {name: token.content for name, token in named_tokens(config, ids).items()}

    def find(role: str, from_file: int | None) -> int | None:
        """Take the id from the config, the file, the class or a unique customary name, in order."""
        if token := config.named.get(f"{role}_token"):
            return ids.get(token.content)
        if from_file is not None:
            return from_file
        text = named.get(f"{role}_token", "")
        # GPT-2's class calls its EOS a BOS too, though no text begins with it.
        if text in ids and not (role == "bos" and text == of_class.get("eos_token")):
            return ids[text]
        found = [t.id for t in spec.added_tokens if t.special and t.text in CUSTOMARY[role]]
        return found[0] if len(found) == 1 else None

    roles = {
        "bos_token": find("bos", spec.bos_id),
        "eos_token": find("eos", spec.eos_id),
        "pad_token": find("pad", spec.pad_id),
    }
    templates = {**spec.chat_templates, **config.chat_templates}

    def is_needed(name: str) -> bool:
        """Whether a template needs a class's token. Recording others would change fingerprints."""
        return roles.get(name) is None and any(name in text for text in templates.values())

    pads_left = spec.pads_left or (config.tokenizer_class.pads_left and not file_pads)
    return replace(
        spec,
        bos_id=roles["bos_token"],
        eos_id=roles["eos_token"],
        pad_id=roles["pad_token"],
        max_length=_max_length(config),
        pads_left=_is_left(config, "padding_side", pads_left),
        truncates_left=_is_left(config, "truncation_side", spec.truncates_left),
        named_tokens={n: text for n, text in named.items() if n in config.named or is_needed(n)},
        chat_templates=templates,
    )


def _max_length(config: Config) -> int | None:
    key = "model_max_length" if "model_max_length" in config.settings else "max_len"
    length = config.settings.value(key)  # a huge number means that there is no limit
    return int(length) if isinstance(length, int | float) and 0 < length < 2**31 else None


def _is_left(config: Config, key: str, default: bool) -> bool:
    side = config.settings.value(key, str)
    return side == "left" if side else default
