"""Turns a bare vocab.txt, or vocab.json with merges.txt, into the tokenizer.json it implies."""

import re
from collections.abc import Iterable
from typing import Any

import msgspec

from bitmill.errors import FormatError, UnsupportedError
from bitmill.marks import to_plain_utf8
from bitmill.tokenizer import alphabet
from bitmill.tokenizer.formats.config import CUSTOMARY, Token, settings, text_of
from bitmill.tokenizer.formats.detection import Format
from bitmill.tokenizer.formats.json_files import decode_json
from bitmill.tokenizer.formats.source import MERGES, Source
from bitmill.tokenizer.vocabulary import check_count

_SPARE_ENTRIES = 2000  # special tokens, which no merge makes

_Json = dict[str, Any]
_Named = str | Token | None


class _Settings(msgspec.Struct):
    bos_token: _Named = None
    eos_token: _Named = None
    unk_token: _Named = None
    sep_token: _Named = None
    cls_token: _Named = None
    pad_token: _Named = None
    mask_token: _Named = None
    added_tokens_decoder: dict[int, Token] | None = None
    add_prefix_space: bool | None = None
    do_lower_case: bool | None = None
    strip_accents: bool | None = None
    tokenize_chinese_chars: bool | None = None

    def named(self) -> list[str | Token]:
        roles = ("bos", "eos", "unk", "sep", "cls", "pad", "mask")
        return [token for role in roles if (token := getattr(self, f"{role}_token"))]


def as_tokenizer_json(source: Source) -> bytes:
    config, data = settings(source, _Settings), bytes(source.data)
    if source.format is Format.VOCAB_TXT:
        return msgspec.json.encode(_bert(_lines(data, "vocab.txt"), config))
    vocab = decode_json(data, dict[str, int], "the vocabulary")
    return msgspec.json.encode(_gpt2(vocab, _lines(source.companions[MERGES], MERGES), config))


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


def _bert(lines: list[str], config: _Settings) -> _Json:
    # Python takes four control characters for whitespace too, and tokenizers does not.
    tokens = [
        re.sub(r"[^\S\x1c-\x1f]+\Z", "", line) if line[-1:].isspace() else line for line in lines
    ]
    vocab = {token: number for number, token in enumerate(tokens)}

    def role(named: _Named, *customary: str) -> str | None:
        return next(
            (text for text in ([text_of(named)] if named else customary) if text in vocab), None
        )

    unknown = role(config.unk_token, "[UNK]", "<unk>")
    first, last = role(config.cls_token, "[CLS]", "<s>"), role(config.sep_token, "[SEP]", "</s>")
    others = [role(config.pad_token, "[PAD]", "<pad>"), role(config.mask_token, "[MASK]", "<mask>")]
    lowercase = config.do_lower_case
    if lowercase is None:
        lowercase = not any(re.fullmatch("[A-Z][a-z]*", token) for token in tokens)
    template = None
    if first and last:
        template = {
            "type": "BertProcessing",
            "cls": [first, vocab[first]],
            "sep": [last, vocab[last]],
        }
    return {
        "added_tokens": _added(filter(None, [unknown, first, last, *others]), vocab, config),
        "normalizer": {
            "type": "BertNormalizer",
            "clean_text": True,
            "handle_chinese_chars": config.tokenize_chinese_chars is not False,
            "strip_accents": config.strip_accents,
            "lowercase": lowercase,
        },
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": template,
        "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": True},
        "model": {
            "type": "WordPiece",
            "vocab": vocab,
            "unk_token": unknown or "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
        },
    }


def _gpt2(vocab: dict[str, int], merges: list[str], config: _Settings) -> _Json:
    if alphabet.spell(b" ") not in vocab or any(merge.endswith("</w>") for merge in merges[:100]):
        raise UnsupportedError(
            "this vocabulary is not byte-level BPE as GPT-2's is, and does not say how text is "
            "prepared for it; load the model's tokenizer.json"
        )
    byte_level = {
        "type": "ByteLevel",
        "add_prefix_space": bool(config.add_prefix_space),
        "trim_offsets": False,
    }
    merges = list(filter(None, merges))
    customary = sorted({"<unk>", "<mask>"}.union(*CUSTOMARY.values()) & vocab.keys())
    made = {merge.replace(" ", "") for merge in merges}
    # A file that is cut between two lines looks whole, but then most entries have no merge.
    if len(made) < (len(vocab) - len(alphabet.CHARACTERS)) * 0.9 - _SPARE_ENTRIES:
        raise FormatError(
            f"{MERGES} has {len(merges):,} lines for {len(vocab):,} tokens; it is truncated, or "
            "belongs to another vocabulary"
        )
    return {
        "added_tokens": _added([text for text in customary if text not in made], vocab, config),
        "pre_tokenizer": byte_level,
        "decoder": byte_level,
        "model": {"type": "BPE", "vocab": vocab, "merges": merges},
    }


def _added(special: Iterable[str], vocab: dict[str, int], config: _Settings) -> list[_Json]:
    named = [t if isinstance(t, Token) else Token(t) for t in [*special, *config.named()]]
    listed = sorted((config.added_tokens_decoder or {}).items())
    tokens = {token.content: token for token in named if token.content in vocab}
    tokens |= {token.content: token for _, token in listed}
    ids = vocab | {token.content: number for number, token in listed}
    return [{"id": ids[text], **msgspec.structs.asdict(token)} for text, token in tokens.items()]
