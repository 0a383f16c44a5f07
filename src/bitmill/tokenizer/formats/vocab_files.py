"""Turns a bare vocab.txt, or vocab.json with merges.txt, into the tokenizer.json it implies."""

import re
from collections.abc import Iterable
from typing import Any

import msgspec

from bitmill.errors import FormatError, UnsupportedError
from bitmill.marks import to_plain_utf8
from bitmill.tokenizer import alphabet
from bitmill.tokenizer.formats.config import CUSTOMARY, Config, Token, settings, text_of
from bitmill.tokenizer.formats.detection import Format
from bitmill.tokenizer.formats.json_files import check_strings, decode_json
from bitmill.tokenizer.formats.source import ADDED_TOKENS, CONFIG, MERGES, Source
from bitmill.tokenizer.vocabulary import MAX_ENTRIES, check_count

_SPARE_ENTRIES = 100  # added ones, which no merge makes though two entries spell them

# transformers' classes that prepare text as BERT does, as GPT-2 does, and as RoBERTa does.
_LIKE_BERT = (
    "Bert|ConvBert|DistilBert|DPR\\w+|Electra|Funnel|LayoutLM|Lxmert|MobileBert|MPNet|SqueezeBert"
)
_LIKE_GPT2 = "GPT2|GPTNeoX|CodeGen"
_LIKE_ROBERTA = "Roberta|Bart|Deberta|LED|Longformer|Mvp"

# Python takes four control characters for whitespace too, and tokenizers does not.
_WHITESPACE = "".join(filter(str.isspace, map(chr, {*range(0x3001)} - {*range(0x1C, 0x20)})))

_Json = dict[str, Any]
_Named = str | Token | None


class _Settings(Config):
    tokenizer_class: str | None = None
    additional_special_tokens: list[str | Token] | None = None
    extra_special_tokens: list[str | Token] | dict[str, str | Token] | None = None
    do_basic_tokenize: bool | None = None
    add_prefix_space: bool | None = None
    do_lower_case: bool | None = None
    strip_accents: bool | None = None
    tokenize_chinese_chars: bool | None = None

    def named(self) -> list[str | Token]:
        extra = self.extra_special_tokens or []
        return [
            *self.by_role().values(),
            *(self.additional_special_tokens or []),
            *(extra.values() if isinstance(extra, dict) else extra),
        ]

    def is_of(self, classes: str) -> bool:
        return bool(re.fullmatch(f"({classes})Tokenizer(Fast)?", self.tokenizer_class or ""))


def as_tokenizer_json(source: Source) -> bytes:
    config, data = settings(source, _Settings), bytes(source.data)
    is_bert = source.format is Format.VOCAB_TXT
    known = config.is_of(_LIKE_BERT if is_bert else f"{_LIKE_GPT2}|{_LIKE_ROBERTA}")
    if (config.tokenizer_class and not known) or config.do_basic_tokenize is False:
        cause = "do_basic_tokenize=false" if known else repr(config.tokenizer_class)
        raise UnsupportedError(
            f"{CONFIG} asks for {cause}, which prepares text in a way that this file does not "
            "tell; load the model's tokenizer.json"
        )
    if config.added_tokens_decoder is None and ADDED_TOKENS in source.companions:
        added = to_plain_utf8(source.companions[ADDED_TOKENS])
        special = set(map(text_of, config.named()))
        config.added_tokens_decoder = {
            number: Token(text, normalized=text not in special, special=text in special)
            for text, number in decode_json(added, dict[str, int], ADDED_TOKENS).items()
        }
    if is_bert:
        return msgspec.json.encode(_bert(_lines(data, "vocab.txt"), config))
    check_strings(data, 1, MAX_ENTRIES, "vocabulary entries")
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
    tokens = [line.rstrip(_WHITESPACE) for line in lines]
    vocab = {token: number for number, token in enumerate(tokens)}

    unknown = _role(vocab, config.unk_token, "[UNK]", "<unk>")
    first, last = _ends(vocab, config, angled=config.is_of("MPNet"))
    others = [
        _role(vocab, config.pad_token, "[PAD]", "<pad>"),
        _role(vocab, config.mask_token, "[MASK]", "<mask>"),
    ]
    lowercase = config.do_lower_case
    if lowercase is None:
        lowercase = not any(re.fullmatch("[A-Z][a-z]*", token) for token in tokens)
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
        "post_processor": _template(first, last, vocab) if first and last else None,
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
    # A file that is cut between two lines looks whole, but then many entries have no merge.
    unmade = (token for token in vocab.keys() - made if len(token) < 100)
    if sum(_has_halves(token, vocab) for token in unmade) > _SPARE_ENTRIES:
        raise FormatError(
            f"{MERGES} has {len(merges):,} lines for {len(vocab):,} tokens; it is truncated, or "
            "belongs to another vocabulary"
        )
    if config.is_of(_LIKE_ROBERTA):
        first, last = _ends(vocab, config, angled=not config.is_of("Deberta"))
    else:
        first = _role(vocab, config.bos_token, "<|endoftext|>") if config.add_bos_token else None
        last = _role(vocab, config.eos_token, "<|endoftext|>") if config.add_eos_token else None
    special = [text for text in customary if text not in made]
    return {
        "added_tokens": _added(filter(None, [*special, first, last]), vocab, config),
        "post_processor": _template(first, last, vocab),
        "pre_tokenizer": byte_level,
        "decoder": byte_level,
        "model": {"type": "BPE", "vocab": vocab, "merges": merges},
    }


def _has_halves(token: str, vocab: dict[str, int]) -> bool:
    return any(token[:at] in vocab and token[at:] in vocab for at in range(1, len(token)))


def _role(vocab: dict[str, int], named: _Named, *customary: str) -> str | None:
    return next(
        (text for text in ([text_of(named)] if named else customary) if text in vocab), None
    )


def _ends(
    vocab: dict[str, int], config: _Settings, *, angled: bool
) -> tuple[str | None, str | None]:
    """The tokens before and after a text. Some vocabularies have both customary pairs."""
    order = -1 if angled else 1
    return (
        _role(vocab, config.cls_token, *("[CLS]", "<s>")[::order]),
        _role(vocab, config.sep_token, *("[SEP]", "</s>")[::order]),
    )


def _template(first: str | None, last: str | None, vocab: dict[str, int]) -> _Json:
    def around(text: str, number: int) -> list[_Json]:
        pieces = [("SpecialToken", first), ("Sequence", text), ("SpecialToken", last)]
        return [{kind: {"id": name, "type_id": number}} for kind, name in pieces if name]

    return {
        "type": "TemplateProcessing",
        "single": around("A", 0),
        "pair": around("A", 0) + around("B", 1)[bool(first and last) :],
        "special_tokens": {
            t: {"id": t, "ids": [vocab[t]], "tokens": [t]} for t in (first, last) if t
        },
    }


def _added(special: Iterable[str], vocab: dict[str, int], config: _Settings) -> list[_Json]:
    named = [t if isinstance(t, Token) else Token(t) for t in [*special, *config.named()]]
    listed = sorted((config.added_tokens_decoder or {}).items())
    tokens = {token.content: token for token in named if token.content in vocab}
    tokens |= {token.content: token for _, token in listed}
    ids = vocab | {token.content: number for number, token in listed}
    return [{"id": ids[text], **msgspec.structs.asdict(token)} for text, token in tokens.items()]
