"""The defaults of transformers' tokenizer classes, which a model's folder need not state."""

from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple

from bitmill.tokenizer.formats.model_types import GENERIC


class Pipeline(Enum):
    """The pipelines that bitmill can build around a bare vocabulary."""

    BERT = auto()
    FUNNEL = auto()
    MPNET = auto()
    GPT2 = auto()
    NEOX = auto()
    QWEN2 = auto()
    QWEN3_5 = auto()
    ROBERTA = auto()
    DEBERTA = auto()
    CLIP = auto()


class TokenizerClass(NamedTuple):
    pipeline: Pipeline | None = None
    tokens: Mapping[str, str] = {}  # the named tokens that it has unless the config says otherwise
    # The options that it applies over the model's file, with their defaults. None keeps the file's.
    options: Mapping[str, bool | None] = {}
    pads_left: bool = False
    wraps_text: bool = False  # it always puts special tokens around a text
    renumbers: bool = False  # its ids are not those of its SentencePiece file
    is_python: bool = False  # tokenizers does not run it, so bitmill cannot load it as an object


def _named(**tokens: str) -> dict[str, str]:
    return {f"{role}_token": text for role, text in tokens.items()}


_END_OF_TEXT = "<|endoftext|>"
_BERT_TOKENS = _named(unk="[UNK]", sep="[SEP]", pad="[PAD]", cls="[CLS]", mask="[MASK]")
_BERT_ENDS = _named(bos="[CLS]", eos="[SEP]")
_LLAMA_TOKENS = _named(bos="<s>", eos="</s>", unk="<unk>")
_ROBERTA_TOKENS = _LLAMA_TOKENS | _named(sep="</s>", pad="<pad>", cls="<s>", mask="<mask>")
_XLNET_TOKENS = _ROBERTA_TOKENS | _named(sep="<sep>", cls="<cls>")
_GPT2_TOKENS = _named(bos=_END_OF_TEXT, eos=_END_OF_TEXT, unk=_END_OF_TEXT)
_QWEN_TOKENS = _named(eos=_END_OF_TEXT, unk=_END_OF_TEXT, pad=_END_OF_TEXT)
_ALBERT_TOKENS = _BERT_TOKENS | _BERT_ENDS | _named(unk="<unk>", pad="<pad>")

_BERT_OPTIONS = {"do_lower_case": True, "strip_accents": None, "tokenize_chinese_chars": True}
_NO_PREFIX = {"add_prefix_space": False}
_PREFIX = {"add_prefix_space": True}
# Beside a tokenizer.json, only transformers 4 applies these.
_ENDS = {"add_bos_token": None, "add_eos_token": None}

_BERT = TokenizerClass(Pipeline.BERT, _BERT_TOKENS, _BERT_OPTIONS)
_GEMMA = TokenizerClass(
    tokens=_named(bos="<bos>", eos="<eos>", unk="<unk>", pad="<pad>", mask="<mask>"),
    options=_ENDS,
    pads_left=True,
)

_BY_NAMES = {
    GENERIC: TokenizerClass(),
    "Bert ConvBert DistilBert Electra LayoutLM Lxmert MobileBert SqueezeBert": _BERT,
    "DPRContextEncoder DPRQuestionEncoder DPRReader": _BERT._replace(
        options=_BERT_OPTIONS | {"do_lower_case": None}
    ),
    "Funnel": TokenizerClass(Pipeline.FUNNEL, _XLNET_TOKENS, _BERT_OPTIONS),
    "MPNet": TokenizerClass(Pipeline.MPNET, _ROBERTA_TOKENS | _named(unk="[UNK]"), _BERT_OPTIONS),
    "GPT2 CodeGen": TokenizerClass(Pipeline.GPT2, _GPT2_TOKENS, _NO_PREFIX),
    "GPTNeoX": TokenizerClass(
        Pipeline.NEOX, _GPT2_TOKENS | _named(pad="<|padding|>"), _NO_PREFIX | _ENDS
    ),
    "Qwen2": TokenizerClass(Pipeline.QWEN2, _QWEN_TOKENS, _NO_PREFIX),
    "Qwen3_5": TokenizerClass(Pipeline.QWEN3_5, _QWEN_TOKENS, _NO_PREFIX),
    "Roberta Bart LED Longformer Mvp": TokenizerClass(
        Pipeline.ROBERTA, _ROBERTA_TOKENS, _NO_PREFIX
    ),
    "Deberta": TokenizerClass(Pipeline.DEBERTA, _BERT_TOKENS | _BERT_ENDS, _NO_PREFIX),
    "CLIP": TokenizerClass(Pipeline.CLIP, _QWEN_TOKENS | _named(bos="<|startoftext|>")),
    "Whisper": TokenizerClass(tokens=_GPT2_TOKENS, options=_NO_PREFIX),
    "Luke": TokenizerClass(tokens=_ROBERTA_TOKENS, options=_NO_PREFIX),
    "Blenderbot LayoutLMv3": TokenizerClass(tokens=_ROBERTA_TOKENS, options=_PREFIX),
    "Llama CodeLlama": TokenizerClass(
        tokens=_LLAMA_TOKENS, options={"add_prefix_space": None} | _ENDS, pads_left=True
    ),
    "Gemma Siglip2": _GEMMA,
    "Cohere": TokenizerClass(options=_NO_PREFIX | _ENDS, pads_left=True),
    "Ergo": TokenizerClass(pads_left=True),
    "T5": TokenizerClass(tokens=_named(eos="</s>", unk="<unk>", pad="<pad>"), wraps_text=True),
    "Albert FNet": TokenizerClass(
        tokens=_ALBERT_TOKENS, options={"do_lower_case": True} | _PREFIX, wraps_text=True
    ),
    "RemBert": TokenizerClass(
        tokens=_ALBERT_TOKENS, options={"do_lower_case": False} | _PREFIX, wraps_text=True
    ),
    "DebertaV2": TokenizerClass(
        tokens=_BERT_TOKENS | _BERT_ENDS, options={"do_lower_case": False}, wraps_text=True
    ),
    "XLNet": TokenizerClass(
        tokens=_XLNET_TOKENS, options={"do_lower_case": False}, pads_left=True, wraps_text=True
    ),
    "BigBird": TokenizerClass(options=_PREFIX, wraps_text=True),
    "XLMRoberta Camembert LayoutXLM": TokenizerClass(
        tokens=_ROBERTA_TOKENS, options=_PREFIX, renumbers=True
    ),
    "MBart MBart50 MLuke Nllb Pegasus SeamlessM4T XGLM": TokenizerClass(renumbers=True),
    "Bartpho M2M100 PLBart Speech2Text": TokenizerClass(renumbers=True, is_python=True),
    "Siglip": TokenizerClass(options={"do_lower_case": True}, wraps_text=True, is_python=True),
    "CpmAnt": TokenizerClass(pads_left=True, is_python=True),
}

CLASSES = {name: known for names, known in _BY_NAMES.items() for name in names.split()}
