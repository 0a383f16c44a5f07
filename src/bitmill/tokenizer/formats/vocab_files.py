"""Turns a bare vocab.txt, or vocab.json with merges.txt, into the tokenizer.json it implies."""

import dataclasses
import re
from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec.structs import asdict

from bitmill.errors import FormatError, UnsupportedError
from bitmill.files.byte_order import to_plain_utf8
from bitmill.tokenizer import alphabet
from bitmill.tokenizer.formats.classes import Pipeline
from bitmill.tokenizer.formats.config import CUSTOMARY
from bitmill.tokenizer.formats.config_files import Config, Token
from bitmill.tokenizer.formats.config_tokens import named_tokens, wanted_tokens
from bitmill.tokenizer.formats.json_files import check_strings, decode_json
from bitmill.tokenizer.formats.model_types import GENERIC
from bitmill.tokenizer.patterns import well_known
from bitmill.tokenizer.sources.detection import Format
from bitmill.tokenizer.sources.source import CONFIG, MERGES, Source
from bitmill.tokenizer.vocabulary import MAX_ENTRIES, check_count

# Up to this many entries may have no merge although two other entries spell them, as added ones do.
_SPARE_ENTRIES = 100
_WORD_PIECE = (Pipeline.BERT, Pipeline.FUNNEL, Pipeline.MPNET)
_WORD_END = "</w>"

_QWEN_PATTERNS = {
    Pipeline.QWEN2: well_known.QWEN,
    # Here combining marks count as letters.
    Pipeline.QWEN3_5: well_known.QWEN.replace(r"\p{L}+", r"[\p{L}\p{M}]+").replace(
        r"[^\s\p{L}", r"[^\s\p{L}\p{M}"
    ),
}
_CLIP_PATTERN = (
    r"<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|\p{L}+|\p{N}|[^\s\p{L}\p{N}]+"
)

# Python also counts four control characters as whitespace, but tokenizers does not.
_WHITESPACE = "".join(filter(str.isspace, map(chr, {*range(0x3001)} - {*range(0x1C, 0x20)})))

_Json = dict[str, Any]


def for_bare_vocabulary(config: Config) -> Config:
    """Replace the generic class, which cannot run a bare vocabulary, with the declared class."""
    if config.class_name != GENERIC:
        return config
    return dataclasses.replace(config, class_name=config.declared_class)


def as_tokenizer_json(source: Source, config: Config) -> bytes:
    data, is_word_piece = bytes(source.data), source.format is Format.VOCAB_TXT
    pipeline = config.tokenizer_class.pipeline
    if config.declared_class and (not pipeline or (pipeline in _WORD_PIECE) != is_word_piece):
        raise _unsupported(repr(f"{config.class_name}Tokenizer"))
    if config.settings.flag("do_basic_tokenize") is False:
        raise _unsupported("do_basic_tokenize=false")
    if is_word_piece:
        return msgspec.json.encode(_word_piece(_lines(data, "vocab.txt"), config))
    check_strings(data, 1, MAX_ENTRIES, "vocabulary entries")
    vocab = decode_json(data, dict[str, int], "the vocabulary")
    merges = list(filter(None, _lines(source.companions[MERGES], MERGES)))
    return msgspec.json.encode(_byte_level_bpe(vocab, merges, config))


def _unsupported(cause: str) -> UnsupportedError:
    return UnsupportedError(
        f"{CONFIG} asks for {cause}, which prepares text in a way that this file does not "
        "describe; load the model's tokenizer.json"
    )


def _lines(data: bytes, what: str) -> list[str]:
    data = to_plain_utf8(data)
    check_count(data.count(b"\n"))
    try:
        text = data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise FormatError(f"line {line} of {what} is not UTF-8; save it as UTF-8") from None
    ending = "\n" if "\n" in text else "\r"
    return [line.removesuffix("\r") for line in text.rstrip("\r\n").split(ending)]


class _SpecialTokens:
    """The named and added tokens of a bare vocabulary, which must be known to write a template."""

    def __init__(self, vocab: dict[str, int], config: Config) -> None:
        self._vocab = vocab
        self._named = named_tokens(config, vocab)
        self.wanted = wanted_tokens(config, {}, vocab)
        new = [text for text in self.wanted if text not in vocab]
        self.ids = vocab | {text: number for number, text in enumerate(new, len(vocab))}

    def role(self, role: str, *customary: str) -> str | None:
        """The token that is named for a role, or else the first of these that is present."""
        if named := self._named.get(f"{role}_token"):
            return named.content
        return next((text for text in customary if text in self.ids), None)

    def as_json(self, special: Iterable[str | None]) -> list[_Json]:
        """List the `special` tokens that the vocabulary has, and then the config's tokens."""
        own = (text for text in special if text and text in self._vocab)
        tokens = {text: Token(text, special=True) for text in own} | self.wanted
        return [
            {**asdict(token), "id": self.ids[text], "normalized": token.is_normalized}
            for text, token in tokens.items()
        ]


def _word_piece(lines: list[str], config: Config) -> _Json:
    entries = [line.rstrip(_WHITESPACE) for line in lines]
    vocab = {token: number for number, token in enumerate(entries)}
    pipeline = config.tokenizer_class.pipeline
    tokens = _SpecialTokens(vocab, config)
    unknown = tokens.role("unk", "[UNK]", "<unk>")
    first, last = tokens.role("cls", "[CLS]", "<s>"), tokens.role("sep", "[SEP]", "</s>")
    pad, mask = tokens.role("pad", "[PAD]", "<pad>"), tokens.role("mask", "[MASK]", "<mask>")
    added = tokens.as_json([unknown, first, last, pad, mask])

    processor = None
    if first and last and pipeline is Pipeline.MPNET:
        processor = _roberta_processor(first, last, tokens.ids, trims=True, adds_space=False)
    elif first and last:
        processor = _template(first, last, tokens.ids, 2 if pipeline is Pipeline.FUNNEL else 0)

    lowercase = config.settings.flag("do_lower_case")
    if lowercase is None:
        lowercase = not any(re.fullmatch("[A-Z][a-z]*", token) for token in entries)
    return {
        "added_tokens": added,
        "normalizer": {
            "type": "BertNormalizer",
            "clean_text": True,
            "handle_chinese_chars": config.option("tokenize_chinese_chars") is not False,
            "strip_accents": config.option("strip_accents"),
            "lowercase": lowercase,
        },
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": processor,
        "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": True},
        "model": {
            "type": "WordPiece",
            "vocab": vocab,
            "unk_token": unknown or "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
        },
    }


def _byte_level_bpe(vocab: dict[str, int], merges: list[str], config: Config) -> _Json:
    pipeline = config.tokenizer_class.pipeline
    has_word_ends = any(merge.endswith(_WORD_END) for merge in merges[:100])
    if pipeline is not Pipeline.CLIP and (has_word_ends or alphabet.spell(b" ") not in vocab):
        raise UnsupportedError(
            "this vocabulary is not byte-level BPE as GPT-2's is, and does not say how text is "
            "prepared for it; load the model's tokenizer.json"
        )
    made = {merge.replace(" ", "") for merge in merges}
    # A file that is cut between two lines looks whole, but then many entries have no merge.
    unmade = (token for token in vocab.keys() - made if len(token) < 100)
    if sum(_has_halves(token, vocab) for token in unmade) > _SPARE_ENTRIES:
        raise FormatError(
            f"{MERGES} has {len(merges):,} lines for {len(vocab):,} tokens; it is truncated, or "
            "belongs to another vocabulary"
        )

    tokens = _SpecialTokens(vocab, config)
    special = {"<unk>", "<mask>"}.union(*CUSTOMARY.values()) & vocab.keys() - made
    if pipeline:  # its class decides which tokens are special, and a customary name is not enough
        special &= tokens.wanted.keys()
    first, last = _ends(tokens, config)
    stages = {
        "added_tokens": tokens.as_json([*sorted(special), first, last]),
        "post_processor": _template(first, last, tokens.ids),
        "pre_tokenizer": _byte_level(config),
        "decoder": _byte_level(config),
        "model": {"type": "BPE", "vocab": vocab, "merges": merges},
    }
    match pipeline:
        case Pipeline.ROBERTA if first and last:
            stages["post_processor"] = _roberta_processor(
                first,
                last,
                tokens.ids,
                trims=config.option("trim_offsets") is not False,
                adds_space=bool(config.option("add_prefix_space")),
            )
        case Pipeline.NEOX:
            stages["normalizer"] = {"type": "NFC"}
        case Pipeline.QWEN2 | Pipeline.QWEN3_5:
            split = _split(_QWEN_PATTERNS[pipeline], "Isolated")
            steps = [split, _byte_level(config) | {"use_regex": False}]
            stages["normalizer"] = {"type": "NFC"}
            stages["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": steps}
        case Pipeline.CLIP if first and last:
            stages |= _clip_stages(vocab, merges, tokens.role("unk"))
            stages["post_processor"] = _roberta_processor(
                first, last, tokens.ids, trims=False, adds_space=False
            )
        case Pipeline.CLIP:
            raise _unsupported("CLIP's class without its first and last token")
    return stages


def _has_halves(token: str, vocab: dict[str, int]) -> bool:
    return any(token[:at] in vocab and token[at:] in vocab for at in range(1, len(token)))


def _ends(tokens: _SpecialTokens, config: Config) -> tuple[str | None, str | None]:
    """The tokens before and after a text."""
    match config.tokenizer_class.pipeline:
        case Pipeline.ROBERTA | Pipeline.DEBERTA:
            return tokens.role("cls"), tokens.role("sep")
        case Pipeline.CLIP:
            return tokens.role("bos"), tokens.role("eos")
        case _:
            return (
                tokens.role("bos", "<|endoftext|>") if config.option("add_bos_token") else None,
                tokens.role("eos", "<|endoftext|>") if config.option("add_eos_token") else None,
            )


def _clip_stages(vocab: dict[str, int], merges: list[str], unknown: str | None) -> _Json:
    """Build CLIP's stages, which lowercase text, drop whitespace and add a suffix to each word."""
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    one_space = {"type": "Replace", "pattern": {"Regex": r"\s+"}, "content": " "}
    word_ends = {"type": "Replace", "pattern": {"String": _WORD_END}, "content": " "}
    last_space = {"type": "Strip", "content": " ", "start": 0, "stop": 1}
    normalizers = [{"type": "NFC"}, one_space, {"type": "Lowercase"}]
    words = _split(_CLIP_PATTERN, "Removed") | {"invert": True}
    return {
        "normalizer": {"type": "Sequence", "normalizers": normalizers},
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [words, byte_level]},
        "decoder": {"type": "Sequence", "decoders": [byte_level, word_ends, last_space]},
        "model": {
            "type": "BPE",
            "vocab": vocab,
            "merges": merges,
            "end_of_word_suffix": _WORD_END,
            "unk_token": unknown,
        },
    }


def _byte_level(config: Config) -> _Json:
    adds_space = bool(config.option("add_prefix_space"))
    return {"type": "ByteLevel", "add_prefix_space": adds_space, "trim_offsets": False}


def _split(pattern: str, behavior: str) -> _Json:
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": behavior, "invert": False}


def _roberta_processor(
    first: str, last: str, ids: dict[str, int], *, trims: bool, adds_space: bool
) -> _Json:
    """Build RoBERTa's processor, which puts two separators in a pair and may trim the offsets."""
    return {
        "type": "RobertaProcessing",
        "cls": [first, ids[first]],
        "sep": [last, ids[last]],
        "trim_offsets": trims,
        "add_prefix_space": adds_space,
    }


def _template(
    first: str | None, last: str | None, ids: dict[str, int], first_type: int = 0
) -> _Json:
    def slot(kind: str, name: str | None, type_id: int) -> list[_Json]:
        return [{kind: {"id": name, "type_id": type_id}}] if name else []

    def text(name: str, type_id: int) -> list[_Json]:
        return slot("Sequence", name, type_id) + slot("SpecialToken", last, type_id)

    single = slot("SpecialToken", first, first_type) + text("A", 0)
    between = [] if last else slot("SpecialToken", first, 1)
    return {
        "type": "TemplateProcessing",
        "single": single,
        "pair": single + between + text("B", 1),
        "special_tokens": {
            t: {"id": t, "ids": [ids[t]], "tokens": [t]} for t in (first, last) if t
        },
    }
