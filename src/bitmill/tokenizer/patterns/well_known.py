"""The split patterns of the popular vocabularies, as their makers wrote them."""

_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_PREFIX = r"[^\r\n\p{L}\p{N}]?"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"

GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"

LLAMA3 = rf"{_CONTRACTION}|{_PREFIX}\p{{L}}+|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|{_SPACES}"

QWEN = LLAMA3.replace("{1,3}", "")

# In tiktoken's dialect only. It differs from Llama 3's only on whitespace that ends the text.
CL100K = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+"
    r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
)

O200K = (
    rf"{_PREFIX}{_UPPER}*{_LOWER}+{_CONTRACTION}?|{_PREFIX}{_UPPER}+{_LOWER}*{_CONTRACTION}?"
    rf"|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{_SPACES}"
)

TEKKEN = O200K.replace(f"{_CONTRACTION}?", "").replace("{1,3}", "")

DEEPSEEK_CJK = r"[\x{4e00}-\x{9fa5}\x{3040}-\x{30ff}]"

# Each splits the pieces of the one before.
DEEPSEEK = (
    r"\p{N}{1,3}",
    f"{DEEPSEEK_CJK}+",
    r"[!-/:-@\[-`{-~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*|"
    + _SPACES,
)


def _as_in_llama_cpp(pattern: str) -> str:
    """Rewrite a pattern to match as it does in llama.cpp, where only ASCII letters have case."""
    return (
        pattern.replace(_CONTRACTION, "(?:'[sStTmMdD]|'[rRvV][eE]|'[lL][lL])")
        .replace(_UPPER, r"[\p{L}\p{M}--a-z]")
        .replace(_LOWER, r"[\p{L}\p{M}--A-Z]")
    )


LLAMA_CPP_LLAMA3, LLAMA_CPP_QWEN, LLAMA_CPP_O200K, LLAMA_CPP_TEKKEN = map(
    _as_in_llama_cpp, (LLAMA3, QWEN, O200K, TEKKEN)
)
