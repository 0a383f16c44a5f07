"""Chooses a bitstream grammar (split/grammars.simd.cpp) for splits that are equivalent to it."""

from collections.abc import Sequence
from enum import IntEnum
from typing import cast

from msgspec import Struct

from bitmill.image.tables import Tables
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


class Grammar(Struct, frozen=True):
    name: str
    patterns: tuple[str, ...]  # each isolates its matches
    kernel: _Kernel
    dialect: Dialect = Dialect.RUST
    single_digits: bool = False
    whole_trailing_space: bool = False
    suffixes: bool = True


_LLAMA_CPP = Dialect.LLAMA_CPP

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
    Grammar("Tekken", (well_known.TEKKEN,), _Kernel.O200K, single_digits=True, suffixes=False),
    Grammar("DeepSeek", well_known.DEEPSEEK, _Kernel.DEEPSEEK),
    Grammar("GPT-2", (well_known.GPT2,), _Kernel.GPT2, _LLAMA_CPP),
    Grammar("Llama 3", (well_known.LLAMA_CPP_LLAMA3,), _Kernel.CL100K, _LLAMA_CPP),
    Grammar("Qwen", (well_known.LLAMA_CPP_QWEN,), _Kernel.CL100K, _LLAMA_CPP, single_digits=True),
    Grammar("o200k", (well_known.LLAMA_CPP_O200K,), _Kernel.O200K, _LLAMA_CPP),
    Grammar(
        "Tekken",
        (well_known.LLAMA_CPP_TEKKEN,),
        _Kernel.O200K,
        _LLAMA_CPP,
        single_digits=True,
        suffixes=False,
    ),
    Grammar("DeepSeek", well_known.DEEPSEEK, _Kernel.DEEPSEEK, _LLAMA_CPP),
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
_LLAMA_CPP_CLASSES = _CLASSES | {
    _Kernel.O200K: _CLASSES[_Kernel.O200K] | {0x08: "[A-Z]", 0x04: "[a-z]"}
}


def grammar_for(steps: Sequence[PreTokenizer]) -> Grammar | None:
    """Find a grammar that is equivalent to the leading `steps`, however they are written."""
    if not isinstance(steps[0], Split):
        return None
    first = steps[0].pattern
    candidates = [g for g in GRAMMARS if (g.dialect is _LLAMA_CPP) == (first.dialect is _LLAMA_CPP)]
    for grammar in sorted(candidates, key=lambda grammar: grammar.patterns[0] != first.text):
        patterns = [Pattern(text, grammar.dialect) for text in grammar.patterns]
        if len(patterns) <= len(steps) and all(map(_isolates, steps, patterns)):
            return grammar
    return None


def _isolates(step: PreTokenizer, theirs: Pattern) -> bool:
    """Whether the step makes the same pieces as isolating the matches of `theirs`."""
    if not isinstance(step, Split) or step.bytewise:
        return False
    ours = automaton_of(step.pattern)
    if ours is None:
        return False
    drops_nothing = step.behavior is Behavior.REMOVED and step.invert and ours.always_matches.all()
    if step.behavior is not Behavior.ISOLATED and not drops_nothing:
        return False
    if parse(step.pattern) == parse(theirs):
        return True
    return (other := automaton_of(theirs)) is not None and ours.equivalent(other)


def grammar_step(grammar: Grammar) -> Step:
    """Make a grammar's step. It precedes the steps that it replaces, which decide the seams."""
    tables: Tables = {
        "grammar": grammar.kernel,
        "single_digits": grammar.single_digits,
        "whole_trailing_space": grammar.whole_trailing_space,
        "long_s": grammar.dialect is not _LLAMA_CPP,
        "suffixes": grammar.suffixes,
        "classes": _class_tables(grammar),
    }
    label = f"bitstream ({grammar.name} grammar)"
    return Step(Kind.GRAMMAR, label, tables, cutting=indifferent, replaces=len(grammar.patterns))


def _class_tables(grammar: Grammar) -> Tables:
    """Build the tables of character classes that split/grammar_classes.h reads."""
    texts = (_LLAMA_CPP_CLASSES if grammar.dialect is _LLAMA_CPP else _CLASSES)[grammar.kernel]
    sets = {flag: parse(Pattern(text, grammar.dialect)) for flag, text in texts.items()}
    classes = flags_by_code(cast(dict[int, CharSet], sets))
    by_lead = {0xC0 + n: classes[n << 6 : (n + 1) << 6] for n in range(2, 32)}
    by_lead |= {0xE0 + n: classes[n << 12 : (n + 1) << 12] for n in range(16)}
    common = int(classes[ord("字")])
    return {
        "table": dense_code_table(classes),
        "common_leads": byte_set(lead for lead, row in by_lead.items() if (row == common).all()),
        "common_class": common,
    }
