"""Chooses the steps for the pre-tokenizers."""

from collections.abc import Iterator, Sequence

import numpy as np

from bitmill.image.tables import Tables
from bitmill.tokenizer import unicode
from bitmill.tokenizer.compiler.added_tokens import added_tokens_step
from bitmill.tokenizer.compiler.grammars import grammar_for, grammar_step
from bitmill.tokenizer.compiler.map_chars import byte_level_step
from bitmill.tokenizer.compiler.splits import class_split, split_step
from bitmill.tokenizer.compiler.step import Becomes, Codes, Cutting, Kind, Step, never_forced, pairs
from bitmill.tokenizer.compiler.tables import char_finder, flag_table, flags_by_code, strings
from bitmill.tokenizer.spec import (
    ByteLevel,
    Metaspace,
    PrefixSpace,
    Prepends,
    PreTokenizer,
    Scripts,
    Split,
    Symbols,
)
from bitmill.tokenizer.unicode.charset import CharSet


def pre_tokenizer_steps(pre_tokenizers: Sequence[PreTokenizer]) -> Iterator[Step]:
    covered = 0  # the pre-tokenizers before this index are covered by a grammar
    for index, pre_tokenizer in enumerate(pre_tokenizers):
        match pre_tokenizer:
            case Split():
                may_be_grammar = index >= covered and not class_split(pre_tokenizer)
                if may_be_grammar and (grammar := grammar_for(pre_tokenizers[index:])):
                    covered = index + len(grammar.patterns)
                    yield grammar_step(grammar)
                yield split_step(pre_tokenizer)
            case PrefixSpace():
                yield _prefix_space_step()
            case Metaspace():
                yield _metaspace_step(pre_tokenizer)
            case Scripts():
                scripts = dict(enumerate(unicode.numbered("script"), 1))
                yield Step(Kind.SCRIPT_SPLIT, "scripts", {"scripts": flag_table(scripts)})
            case Symbols(tokens):
                yield added_tokens_step(tokens)
            case ByteLevel():
                yield byte_level_step()


def _prefix_space_step() -> Step:
    return Step(
        Kind.PREPEND,
        "prefix space",
        {"prefix": strings([" "]), "unless_present": True},
        distinctions=[CharSet.of(" ")],
        cutting=lambda codes: never_forced(pairs(right=codes == ord(" "))),
    )


def _metaspace_step(metaspace: Metaspace) -> Step:
    separators = unicode.named("whitespace") if metaspace.collapses else CharSet()
    markers = CharSet.of([" ", metaspace.marker]) - separators
    tables: Tables = {
        "roles": char_finder(flags_by_code({1: markers, 2: separators})),
        "marker": strings([metaspace.marker]),
        "prepends": list(Prepends).index(metaspace.prepends),
        "splits": metaspace.splits,
    }
    always = metaspace.prepends is Prepends.ALWAYS

    def cutting(codes: Codes) -> Cutting:
        at_marker = pairs(right=(markers | separators if always else markers).holds(codes))
        harmless = at_marker if always or metaspace.collapses else np.ones_like(at_marker)
        return Cutting(harmless, at_marker & metaspace.splits)

    return Step(
        Kind.METASPACE,
        "metaspace",
        tables,
        distinctions=[markers, separators],
        cutting=None if metaspace.collapses and not metaspace.splits else cutting,
        becomes=(Becomes(markers, metaspace.marker),),
    )
