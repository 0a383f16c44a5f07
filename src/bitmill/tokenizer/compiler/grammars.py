"""Chooses a bitstream grammar (split/grammars.simd.cpp) for splits that are equivalent to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import cast

from bitmill.image import Tables
from bitmill.tokenizer.compiler.step import Kind, Step, indifferent
from bitmill.tokenizer.compiler.tables import byte_set, dense_code_table, flags_by_code
from bitmill.tokenizer.patterns import well_known
from bitmill.tokenizer.patterns.automaton import automaton_of
from bitmill.tokenizer.patterns.parser import parse
from bitmill.tokenizer.spec import Behavior, Dialect, Pattern, PreTokenizer, Split
from bitmill.tokenizer.unicode.charset import CharSet


class _Kernel(IntEnum):
    """The numbers are those of kernels.h."""

    GPT2 = 0
    CL100K = 1
    O200K = 2
    DEEPSEEK = 3


@dataclass(frozen=True)
class Grammar:
    name: str
    patterns: tuple[str, ...]  # in tiktoken's dialect; each isolates its matches
    kernel: _Kernel
    single_digits: bool = False
    whole_trailing_space: bool = False


GRAMMARS = (
    Grammar("GPT-2", (well_known.GPT2,), _Kernel.GPT2),
    Grammar("Llama 3", (well_known.LLAMA3,), _Kernel.CL100K),
    Grammar("Qwen", (well_known.QWEN,), _Kernel.CL100K, single_digits=True),
    Grammar("cl100k", (well_known.CL100K,), _Kernel.CL100K, whole_trailing_space=True),
    Grammar("o200k", (well_known.O200K,), _Kernel.O200K),
    Grammar(
        "o200k with single digits",
        (well_known.O200K.replace("{1,3}", ""),),
        _Kernel.O200K,
        single_digits=True,
    ),
    Grammar("DeepSeek", well_known.DEEPSEEK, _Kernel.DEEPSEEK),
)

# The class bits that split/bitstreams.h reads.
_COMMON = {0x80: r"\s", 0x40: r"[\r\n]", 0x20: r"\p{L}", 0x10: r"\p{N}"}
_WITH_MARKS = _COMMON | {0x20: r"[\p{L}\p{M}]"}
_CLASSES = {
    _Kernel.GPT2: _COMMON,
    _Kernel.CL100K: _COMMON,
    _Kernel.O200K: _WITH_MARKS | {0x08: r"[\p{Lu}\p{Lt}]", 0x04: r"\p{Ll}", 0x02: r"\p{M}"},
    _Kernel.DEEPSEEK: _WITH_MARKS | {0x08: r"[\p{P}\p{S}]", 0x04: well_known.DEEPSEEK_CJK},
}


def grammar_for(steps: Sequence[PreTokenizer]) -> Grammar | None:
    """The grammar that does just what the first of `steps` do, however those are spelled."""
    first = steps[0].pattern.text if isinstance(steps[0], Split) else None
    likeliest_first = sorted(GRAMMARS, key=lambda grammar: grammar.patterns[0] != first)
    for grammar in likeliest_first:
        if len(grammar.patterns) <= len(steps) and all(map(_isolates, steps, grammar.patterns)):
            return grammar
    return None


def _isolates(step: PreTokenizer, pattern: str) -> bool:
    """Whether the step makes the same pieces as isolating the matches of `pattern`."""
    if not isinstance(step, Split) or step.bytewise:
        return False
    ours = automaton_of(step.pattern)
    if ours is None:
        return False
    drops_nothing = step.behavior is Behavior.REMOVED and step.invert and ours.always_matches.all()
    if step.behavior is not Behavior.ISOLATED and not drops_nothing:
        return False
    theirs = Pattern(pattern, Dialect.RUST)
    if parse(step.pattern) == parse(theirs):
        return True
    return (other := automaton_of(theirs)) is not None and ours.equivalent(other)


def grammar_step(grammar: Grammar) -> Step:
    """It goes before the steps that it replaces, which also speak for it about cuts."""
    tables: Tables = {
        "grammar": grammar.kernel,
        "single_digits": grammar.single_digits,
        "whole_trailing_space": grammar.whole_trailing_space,
        "classes": _class_tables(grammar.kernel),
    }
    label = f"bitstream ({grammar.name} grammar)"
    return Step(Kind.GRAMMAR, label, tables, cutting=indifferent, replaces=len(grammar.patterns))


def _class_tables(kernel: _Kernel) -> Tables:
    """As split/grammar_classes.h reads them."""
    sets = {flag: parse(Pattern(text, Dialect.RUST)) for flag, text in _CLASSES[kernel].items()}
    classes = flags_by_code(cast(dict[int, CharSet], sets))
    by_lead = {0xC0 + n: classes[n << 6 : (n + 1) << 6] for n in range(2, 32)}
    by_lead |= {0xE0 + n: classes[n << 12 : (n + 1) << 12] for n in range(16)}
    common = int(classes[ord("字")])
    return {
        "table": dense_code_table(classes),
        "common_leads": byte_set(lead for lead, row in by_lead.items() if (row == common).all()),
        "common_class": common,
    }
