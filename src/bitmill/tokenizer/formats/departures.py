"""Finds settings in a folder that transformers applies but bitmill, following the file, does not.

Each departure is a sentence that names the cause and the remedy.
"""

from collections.abc import Iterator

from bitmill.tokenizer.formats.classes import CLASSES
from bitmill.tokenizer.formats.config_files import Config
from bitmill.tokenizer.formats.config_tokens import ids_of, is_renumbered, is_tokenizer_json
from bitmill.tokenizer.formats.model_types import GENERIC
from bitmill.tokenizer.patterns import well_known
from bitmill.tokenizer.sources.detection import Format
from bitmill.tokenizer.sources.source import CONFIG
from bitmill.tokenizer.spec import (
    Bert,
    Lowercase,
    Metaspace,
    PrefixSpace,
    Prepend,
    Prepends,
    SentencePiece,
    Spec,
    Split,
)

_BARE = (Format.VOCAB_JSON, Format.VOCAB_TXT)


def departures(spec: Spec, config: Config, file_format: Format) -> list[str]:
    found = list(_bad_settings(config))
    if config.damage:
        found.append(f"{config.damage}. It can name the tokenizer's class, so repair or remove it")
    if file_format is not Format.GGUF:  # llama.cpp needs nothing from the folder
        found += _other_pipeline(spec, config, file_format)
    if config.settings.flag("split_special_tokens") and spec.parses_special_tokens:
        found.append(
            f"{CONFIG} sets split_special_tokens, but bitmill turns special tokens in a text into "
            "their ids. To keep them as text, pass parse_special_tokens=False in Python, or "
            "--no-parse-special-tokens on the command line"
        )
    if not (file_format is Format.SENTENCEPIECE and is_renumbered(spec, config)):
        found += _other_ids(spec, config)
    return found


def _bad_settings(config: Config) -> Iterator[str]:
    """Report settings that make transformers fail. They affect no ids, so bitmill still loads."""
    for key in ("padding_side", "truncation_side"):
        if (side := config.settings.value(key, str)) not in (None, "left", "right"):
            yield f"{CONFIG} sets {key}={side[:100]!r}, which is not valid. Use 'left' or 'right'"
    for key in ("model_max_length", "max_len"):
        if not isinstance(length := config.settings.value(key), int | float | None):
            yield f"{CONFIG} sets {key}={length!r:.100}, which is ignored. Write a number"


def _other_pipeline(spec: Spec, config: Config, file_format: Format) -> Iterator[str]:
    """Yield one message for all the ways in which transformers would prepare text differently."""
    name, known = config.class_name, CLASSES.get(config.class_name or GENERIC)
    if file_format in _BARE:
        is_foreign = name not in (None, GENERIC) and not (known and known.pipeline)
    else:
        is_foreign = not known and not is_tokenizer_json(spec)
    if is_foreign:
        yield (
            f"the model's class, {name}Tokenizer, may prepare text in ways that this file does not "
            "describe. Load the model's tokenizer.json if it has one, or compare the ids with "
            "those of transformers before you rely on them"
        )
        return

    options = dict(_other_options(spec, config))
    causes = [
        f"{CONFIG if config.settings.flag(key) is not None else f'{name}Tokenizer'} sets "
        f"{key}={wish}"
        for key, wish in options.items()
    ]
    if file_format is Format.SENTENCEPIECE:
        causes += _beyond_sentencepiece(spec, config)
    elif is_tokenizer_json(spec):
        causes += _other_language(spec, config)
    if not causes:
        return
    # Beside a tokenizer.json, transformers 5 takes these two only as arguments.
    arguments = "".join(f", {key}={options[key]}" for key in options if key.endswith("_token"))
    remedy = (
        "use transformers for this model"
        if config.tokenizer_class.is_python
        else f"use bitmill.load(transformers.AutoTokenizer.from_pretrained(...{arguments}))"
    )
    yield (
        f"{', and '.join(causes)}, but bitmill follows the model's file, so the ids can differ "
        f"from those of transformers. To get those, {remedy}"
    )


def _other_options(spec: Spec, config: Config) -> Iterator[tuple[str, bool]]:
    """Yield the options that transformers would apply and that differ from the model's file."""
    bert = next((each for each in spec.normalizers if isinstance(each, Bert)), None)
    lowers = bert.lowercase if bert else Lowercase() in spec.normalizers
    actual = {
        "add_prefix_space": _adds_prefix_space(spec),
        "do_lower_case": lowers,
        "add_bos_token": bool(spec.prefix),
        "add_eos_token": bool(spec.suffix),
    }
    if bert:
        actual |= {"strip_accents": bert.strip_accents, "tokenize_chinese_chars": bert.pad_chinese}

    applied = set(config.tokenizer_class.options)
    if config.class_name is None and bert:
        applied |= CLASSES["Bert"].options.keys()
    patterns = [step.pattern.text for step in spec.pre_tokenizers if isinstance(step, Split)]
    if patterns == [well_known.GPT2] and is_tokenizer_json(spec):
        applied.add("add_prefix_space")  # transformers 4 applies it here under any class
    if not is_tokenizer_json(spec):
        applied |= {"add_bos_token", "add_eos_token"}
    for key, is_set in actual.items():
        if key in applied and config.option(key) not in (None, is_set):
            yield key, not is_set


def _adds_prefix_space(spec: Spec) -> bool:
    for step in (*spec.normalizers, *spec.pre_tokenizers):
        match step:
            case PrefixSpace() | Prepend() | SentencePiece(adds_prefix=True):
                return True
            case Metaspace(prepends=Prepends.FIRST | Prepends.ALWAYS):
                return True
    return False


def _beyond_sentencepiece(spec: Spec, config: Config) -> Iterator[str]:
    """Describe what a tokenizer class does on top of its SentencePiece file."""
    subject = f"{config.class_name}Tokenizer"
    if config.tokenizer_class.renumbers:
        yield f"{subject} shifts the ids"
    elif is_renumbered(spec, config):
        yield f"{CONFIG} shifts the ids"
    elif config.tokenizer_class.wraps_text:
        yield f"{subject} puts special tokens around each text"
    elif (
        config.class_name in ("Llama", "CodeLlama")
        and not config.settings.flag("legacy")
        and _adds_prefix_space(spec)
        and any(not token.special for token in spec.added_tokens)
    ):
        yield f"{subject} puts no space after an added token"


def _other_language(spec: Spec, config: Config) -> Iterator[str]:
    """Report language or task tokens that the config sets but the file does not put around text."""
    wishes = {"src_lang": "{}"}
    if config.class_name == "Whisper":
        wishes = {"task": "<|{}|>", "language": "<|{}|>"}
    around = {*spec.prefix, *spec.suffix}
    for key, form in wishes.items():
        if isinstance(value := config.settings.value(key), str):
            ids = set(ids_of([form.format(value)], spec).values())
            # Whisper also takes a language's full name. Without any, its prefix has two tokens.
            if ids - around or (key == "language" and len(spec.prefix) <= 2):
                yield f"{CONFIG} sets {key}={value!r}"


def _other_ids(spec: Spec, config: Config) -> Iterator[str]:
    """Report a token whose id differs from its listed one, which the model may have learnt."""
    ids = {token.text: token.id for token in spec.added_tokens}
    for stated, token in config.listed.items():
        number = ids.get(token.content, stated)
        if number != stated and number >= len(spec.model.vocabulary):
            yield (
                f"the config lists the token {token.content[:100]!r} with the id {stated}, but it "
                f"gets the id {number}, as added tokens are numbered in order after the file's. "
                "Correct the id in the config, or put the token into the model's file at that id"
            )
            return
