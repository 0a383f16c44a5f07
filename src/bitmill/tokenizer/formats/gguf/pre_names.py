"""What each value of `tokenizer.ggml.pre` stands for. The file itself holds no pattern."""

from typing import NamedTuple

from bitmill.tokenizer.patterns.well_known import (
    DEEPSEEK,
    GPT2,
    LLAMA_CPP_LLAMA3,
    LLAMA_CPP_O200K,
    LLAMA_CPP_QWEN,
    LLAMA_CPP_TEKKEN,
)


class Pre(NamedTuple):
    patterns: tuple[str, ...]  # each isolates its matches in the pieces of the one before
    whole_words: bool = False
    adds_bos: bool = False  # unless the file says otherwise


_DIGIT = r"\p{N}"
_TAIL = r"[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
_BLOOM = r" ?[^(\s|.,!?…。，、।۔،)]+"
_DEEPSEEK_WIDE = r"[\x{800}-\x{9fa5}\x{ac00}-\x{d7ff}--\s]+"
# There the tilde is no symbol.
_DEEPSEEK_V3 = tuple(pattern.replace(r"\p{S}", r"[\p{S}--~]") for pattern in DEEPSEEK)
_HAN = (
    r"\x{3400}-\x{4dbf}\x{4e00}-\x{9fff}\x{f900}-\x{faff}\x{20000}-\x{2a6df}\x{2a700}-\x{2ebef}"
    r"\x{2f800}-\x{2fa1f}"
)
_CONTRACTION = LLAMA_CPP_LLAMA3.partition(")")[0] + ")"
_KIMI = (
    rf"[{_HAN}]+|[^\r\n\p{{L}}\p{{N}}]?[\p{{L}}--{_HAN}]+{_CONTRACTION}?|\p{{N}}{{1,3}}"
    rf"| ?[^\s\p{{L}}\p{{N}}]+{_TAIL}"
)
# Most of the cased letters.
_DEEPSEEK_LETTERS = (
    r"\p{Lu}\p{Ll}\p{Lt}--\x{560}-\x{588}\x{10c7}-\x{10ff}\x{1c80}-\x{1c88}\x{2d00}-\x{2d2d}"
    r"\x{a790}-\x{ab68}\x{10570}-\x{105bc}\x{16e40}-\x{1df2a}"
)

_GROUPS = {
    "default": Pre((r"[\p{P}$+<=>^~|]+", GPT2, r"\p{N}+", "[0-9]{3}")),
    "gpt-2 phi-2 mpt olmo jais trillion granite-docling exaone4 gigachat a.x-4.0 mellum "
    "modern-bert roberta-bpe jina-es jina-de jina-v1-en jina-v2-es jina-v2-de "
    "jina-v2-code": Pre((GPT2,)),
    "starcoder refact command-r smollm codeshell exaone minerva-7b": Pre((_DIGIT, GPT2)),
    "falcon": Pre((r"[\p{P}$+<=>^~|`]+", GPT2, "[0-9]{3}")),
    "llama3 llama-v3 llama-bpe falcon3 falcon-h1 pixtral midm-2.0 lfm2 jina-v5-nano": Pre(
        (LLAMA_CPP_LLAMA3,), whole_words=True, adds_bos=True
    ),
    "dbrx smaug-bpe glm4 chatglm-bpe": Pre((LLAMA_CPP_LLAMA3,)),
    "qwen2 deepseek-r1-qwen stablelm2 megrez hunyuan grok-2 solar-open kormo f2llmv2 "
    "bailingmoe bailingmoe2 llada-moe": Pre((LLAMA_CPP_QWEN,)),
    "qwen35": Pre(
        (
            LLAMA_CPP_QWEN.replace(r"?\p{L}+", r"?[\p{L}\p{M}]+").replace(
                r"[^\s\p{L}", r"[^\s\p{L}\p{M}"
            ),
        )
    ),
    "seed-coder": Pre((LLAMA_CPP_QWEN.replace(r"+[\r\n]*|", "+|"),)),
    "exaone-moe": Pre(
        (
            LLAMA_CPP_QWEN.replace(r"?\p{L}+", r"?(?:\p{L}\p{M}*(?: \p{L}\p{M}*)*)+").replace(
                r"+[\r\n]*|", r"+[\r\n/]?|"
            ),
        )
    ),
    "gpt-4o llama4 minimax-m2 kanana2": Pre((LLAMA_CPP_O200K,)),
    "tekken": Pre((LLAMA_CPP_TEKKEN,), whole_words=True, adds_bos=True),
    "kimi-k2": Pre((_KIMI,)),
    "deepseek-llm": Pre(
        (
            r"[\r\n]",
            rf"\s?[{_DEEPSEEK_LETTERS}]+",
            r"\s?[!-/:-~！-／：-～‘-‟、。]+",
            r"\s+$",
            _DEEPSEEK_WIDE,
            r"\p{N}+",
        )
    ),
    "deepseek-coder": Pre((r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", _DEEPSEEK_WIDE, _DIGIT)),
    "deepseek-v3 hunyuan-dense joyai-llm": Pre(_DEEPSEEK_V3),
    "bloom poro-chat gpt3-finnish": Pre((_BLOOM,)),
    "viking": Pre((_BLOOM, _DIGIT)),
    "chameleon": Pre(
        (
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

PRE_NAMES = {name: pre for names, pre in _GROUPS.items() for name in names.split()}
