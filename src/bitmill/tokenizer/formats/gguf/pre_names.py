"""What each value of `tokenizer.ggml.pre` stands for. The file itself holds no pattern."""

from enum import Enum, auto
from typing import NamedTuple

from bitmill.tokenizer.formats.gguf.parts import MARKER, in_llama_cpp, replacing
from bitmill.tokenizer.patterns.well_known import (
    DEEPSEEK,
    GPT2,
    LLAMA_CPP_LLAMA3,
    LLAMA_CPP_O200K,
    LLAMA_CPP_QWEN,
    LLAMA_CPP_TEKKEN,
)
from bitmill.tokenizer.spec import (
    Behavior,
    LlamaCppLowercase,
    Metaspace,
    Normalizer,
    Prepends,
    PreTokenizer,
    Replace,
    Split,
)


class Units(Enum):
    """The symbols that merging starts from."""

    BYTES = auto()
    CHARACTERS = auto()
    MARKED_CHARACTERS = auto()  # with each space written as the marker


class Pre(NamedTuple):
    steps: tuple[PreTokenizer, ...]
    normalizers: tuple[Normalizer, ...] = ()
    units: Units = Units.BYTES
    whole_words: bool = False  # llama.cpp's ignore_merges
    whole_newlines: bool = False  # the same, for runs of newlines only
    has_unknown_token: bool = False  # otherwise an unknown character is written as its bytes
    adds_bos: bool = False  # unless the file says otherwise
    insists_on_bos: bool = False  # whatever the file says


def _isolating(*patterns: str) -> tuple[Split, ...]:
    """Make a Split for each pattern, which isolates its matches in the previous step's pieces."""
    return tuple(Split(in_llama_cpp(pattern)) for pattern in patterns)


_DIGIT = r"\p{N}"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_BLOOM = r" ?[^(\s|.,!?…。，、।۔،)]+"
_DEEPSEEK_WIDE = r"[\x{800}-\x{9fa5}\x{ac00}-\x{d7ff}--\s]+"
_HAN = (
    r"\x{3400}-\x{4dbf}\x{4e00}-\x{9fff}\x{f900}-\x{faff}\x{20000}-\x{2a6df}\x{2a700}-\x{2ebef}"
    r"\x{2f800}-\x{2fa1f}"
)
_CONTRACTION = LLAMA_CPP_LLAMA3.partition(")")[0] + ")"
_KIMI = (
    rf"[{_HAN}]+|[^\r\n\p{{L}}\p{{N}}]?[\p{{L}}--{_HAN}]+{_CONTRACTION}?|\p{{N}}{{1,3}}"
    rf"| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|{_SPACES}"
)
# Most of the cased letters.
_DEEPSEEK_LETTERS = (
    r"\p{Lu}\p{Ll}\p{Lt}--\x{560}-\x{588}\x{10c7}-\x{10ff}\x{1c80}-\x{1c88}\x{2d00}-\x{2d2d}"
    r"\x{a790}-\x{ab68}\x{10570}-\x{105bc}\x{16e40}-\x{1df2a}"
)

_LLAMA3 = _isolating(LLAMA_CPP_LLAMA3)
_O200K = _isolating(LLAMA_CPP_O200K)
_TEKKEN = _isolating(LLAMA_CPP_TEKKEN)
NEWLINES = Split(in_llama_cpp(r"\n+"))

# llama.cpp reads each of \p{Lu}, \p{Ll} and their like as any letter, so case does not end a word.
_CASELESS_WORD = rf"[^\r\n\p{{L}}\p{{N}}]?[\p{{L}}\p{{M}}]+{_CONTRACTION}?"
_CASELESS_O200K = rf"{_CASELESS_WORD}|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{_SPACES}"
_HALVING_SPACES = "".join(rf"\s{{{2**power}}}(?!\S)|" for power in range(9, 1, -1))
_YOUTU_SCRIPTS = (
    r"[\x{ac00}-\x{d7a3}\x{3131}-\x{318e}]+|[！…“”‘’—：；，\x{3001}-\x{303f}\x{fe30}-\x{fe4f}]+"
    rf"|[\x{{3105}}-\x{{312f}}]+|{DEEPSEEK[1]}"
)
_AFMOE_SCRIPTS = (
    r"[\x{e40}-\x{eff}\x{1000}-\x{109f}\x{1100}-\x{11ff}\x{1780}-\x{17ff}\x{2f00}-\x{2fdf}"
    r"\x{3040}-\x{30ff}\x{3400}-\x{4dbf}\x{4e00}-\x{faff}\x{ff65}-\x{ff9f}]+"
)

# Several models count digits in threes from the right, by a look-ahead that no automaton can hold.
# These steps make the same pieces. The first set ends a piece after each group, and expects the
# digits to be at the end of each piece that it is given.
_ENDING_AT_THOUSANDS = (
    Split(in_llama_cpp(r"(?<=\p{N})(?:\p{N}{3})+$")),
    Split(in_llama_cpp(r"\p{N}{3}"), Behavior.MERGED_WITH_PREVIOUS),
)
_AFMOE_DIGITS = (
    Split(in_llama_cpp(r"\p{N}+"), Behavior.MERGED_WITH_PREVIOUS),
    *_ENDING_AT_THOUSANDS,
)
_STARTING_AT_THOUSANDS = (
    Split(in_llama_cpp("(?:[0-9]{3})+(?![0-9])"), Behavior.MERGED_WITH_NEXT),
    Split(in_llama_cpp("[0-9]{3}"), Behavior.MERGED_WITH_NEXT),
)

# Each word begins with the marker, but a run of newlines has to lose the one that it gets.
_MARKED_WORDS = (
    NEWLINES,
    Metaspace(MARKER, Prepends.ALWAYS, splits=True),
    Split(in_llama_cpp(rf"{MARKER}(?=\n)"), Behavior.REMOVED),
)

# These give the ids that they gave in release b9222.
_EARLIER = {
    "default": Pre(_isolating(r"[\p{P}$+<=>^~|]+", GPT2, r"\p{N}+", "[0-9]{3}")),
    "gpt-2 phi-2 mpt olmo jais trillion granite-docling exaone4 gigachat a.x-4.0 mellum "
    "modern-bert roberta-bpe jina-es jina-de jina-v1-en jina-v2-es jina-v2-de "
    "jina-v2-code": Pre(_isolating(GPT2)),
    "starcoder refact command-r smollm codeshell exaone minerva-7b": Pre(_isolating(_DIGIT, GPT2)),
    "falcon": Pre(_isolating(r"[\p{P}$+<=>^~|`]+", GPT2, "[0-9]{3}")),
    "llama3 llama-v3 llama-bpe falcon3 falcon-h1 midm-2.0 lfm2 jina-v5-nano": Pre(
        _LLAMA3, whole_words=True, adds_bos=True
    ),
    "dbrx smaug-bpe chatglm-bpe": Pre(_LLAMA3),
    "qwen2 deepseek-r1-qwen stablelm2 megrez hunyuan grok-2 solar-open kormo f2llmv2 "
    "bailingmoe bailingmoe2 llada-moe": Pre(_isolating(LLAMA_CPP_QWEN)),
    "qwen35": Pre(
        _isolating(
            LLAMA_CPP_QWEN.replace(r"?\p{L}+", r"?[\p{L}\p{M}]+").replace(
                r"[^\s\p{L}", r"[^\s\p{L}\p{M}"
            ),
        )
    ),
    "seed-coder": Pre(_isolating(LLAMA_CPP_QWEN.replace(r"+[\r\n]*|", "+|"))),
    "exaone-moe": Pre(
        _isolating(
            LLAMA_CPP_QWEN.replace(r"?\p{L}+", r"?(?:\p{L}\p{M}*(?: \p{L}\p{M}*)*)+").replace(
                r"+[\r\n]*|", r"+[\r\n/]?|"
            ),
        )
    ),
    "kimi-k2": Pre(_isolating(_KIMI)),
    "deepseek-llm": Pre(
        _isolating(
            r"[\r\n]",
            rf"\s?[{_DEEPSEEK_LETTERS}]+",
            r"\s?[!-/:-~！-／：-～‘-‟、。]+",
            r"\s+$",
            _DEEPSEEK_WIDE,
            r"\p{N}+",
        )
    ),
    "deepseek-coder": Pre(
        _isolating(r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", _DEEPSEEK_WIDE, _DIGIT)
    ),
    "bloom poro-chat gpt3-finnish": Pre(_isolating(_BLOOM)),
    "viking": Pre(_isolating(_BLOOM, _DIGIT)),
    "chameleon": Pre(
        _isolating(
            "<sentinel:[0-9]+>",
            "IMGIMG[A-I]{1,4}Z",
            r"[\t\n]|    |  ",
            _DIGIT,
            r"[\p{P}!-/:-@\[-`{-~]",
            GPT2,
        ),
        adds_bos=True,
    ),
}

# These are newer, or may give other ids in that release.
_RECENT = {
    "mellum2": Pre(_isolating(_DIGIT, GPT2)),
    "superbpe": Pre((*_isolating(r"\p{N}+"), *_STARTING_AT_THOUSANDS)),
    "zonos3": Pre(_isolating(r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]{2,}[\r\n/]*| +(?!\S)")),
    # Like Llama 3 and Qwen
    "glm4 glm5": Pre(_LLAMA3, whole_words=True),
    "domyn-edge": Pre(_isolating(LLAMA_CPP_QWEN)),
    "laguna": Pre((NEWLINES, *_isolating(LLAMA_CPP_QWEN))),
    "ufakzeka": Pre(_isolating(LLAMA_CPP_QWEN.removeprefix(f"{_CONTRACTION}|"))),
    "minicpm5": Pre(_isolating(r"\p{N}{1,3}", LLAMA_CPP_LLAMA3), whole_words=True),
    "jais-2": Pre(
        _isolating(
            LLAMA_CPP_LLAMA3.replace(r"\s+(?!\S)|\s+", rf"{_HALVING_SPACES}\s{{1,2}}(?!\S)|\s")
        )
    ),
    "k2-horizon": Pre(
        _isolating(
            LLAMA_CPP_LLAMA3.replace("[sS", "[ſsS").replace(
                r"?\p{L}+", r"?[\p{L}\p{M}\x{200c}\x{200d}]+"
            )
        )
    ),
    # Like o200k and Tekken
    "gpt-4o llama4 minimax-m2 kanana2 talkie": Pre(_O200K),
    "inkling2 granite-embed-multi-97m": Pre(_O200K, whole_words=True),
    "tiny_aya cohere2moe": Pre((*_AFMOE_DIGITS, *_isolating(_CASELESS_O200K))),
    "youtu": Pre(
        _isolating(_YOUTU_SCRIPTS, _CASELESS_O200K.replace("{1,3}", "")), whole_words=True
    ),
    "tekken pixtral": Pre(_TEKKEN, whole_words=True, adds_bos=True),
    "tekken-num3": Pre(
        (*_isolating(LLAMA_CPP_TEKKEN.replace(r"|\p{N}|", r"|\p{N}+|")), *_ENDING_AT_THOUSANDS),
        whole_words=True,
        adds_bos=True,
    ),
    "nemotron-3.5-embed": Pre(
        _TEKKEN,
        (replacing("[\u200c", "["), replacing("<\u200c", "<")),
        whole_words=True,
        adds_bos=True,
    ),
    # Like DeepSeek V3
    "deepseek-v3 hunyuan-dense joyai-llm hy_v4": Pre(_isolating(*DEEPSEEK)),
    "afmoe": Pre((*_AFMOE_DIGITS, *_isolating(_AFMOE_SCRIPTS, DEEPSEEK[2]))),
    "flint": Pre(
        _isolating(*DEEPSEEK[:2], rf"{_CASELESS_WORD}| ?[\p{{P}}\p{{S}}]+[\r\n]*|{_SPACES}")
    ),
    "spark2_5": Pre(
        _isolating(*DEEPSEEK[:2], DEEPSEEK[2].replace(r"[\r\n]*|\s*[\r\n]+", r"|[\r\n]"), _DIGIT)
    ),
    # Over characters
    "gemma4 granite-embed-multi-311m": Pre(
        (NEWLINES,), units=Units.MARKED_CHARACTERS, whole_newlines=True, insists_on_bos=True
    ),
    "sarvam-moe domyn-small": Pre((NEWLINES,), units=Units.MARKED_CHARACTERS),
    "mmbert": Pre(_MARKED_WORDS, units=Units.MARKED_CHARACTERS, whole_newlines=True),
    "whitespace": Pre(_isolating(r"\S+"), units=Units.CHARACTERS),
    "soprano": Pre(
        _isolating(_DIGIT, r"\s+|[\p{L}\p{N}_]+|[^\p{L}\p{N}_\s]+"),
        (Replace(in_llama_cpp(r"\s+"), " "), replacing("İ", "i\u0307"), LlamaCppLowercase()),
        units=Units.CHARACTERS,
        has_unknown_token=True,
    ),
}

PRE_NAMES = {name: pre for names, pre in (_EARLIER | _RECENT).items() for name in names.split()}
RECENT_NAMES = {name for names in _RECENT for name in names.split()}
