"""Lays out the steps between the text and the model (splitter.cpp)."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from bitmill import _native
from bitmill.image import Image, Tables
from bitmill.tokenizer.compiler.added_tokens import added_tokens_step
from bitmill.tokenizer.compiler.grammars import grammar_for, grammar_step
from bitmill.tokenizer.compiler.nfc import nfc_step
from bitmill.tokenizer.compiler.seams import seam_tables
from bitmill.tokenizer.compiler.splits import prefix_space_step, split_step
from bitmill.tokenizer.compiler.step import Step
from bitmill.tokenizer.spec import AddedToken, PreTokenizer, Spec, Split


def plan_steps(spec: Spec) -> list[Step]:
    normalizers = [nfc_step() for _ in spec.normalizers]
    raw = [token for token in spec.added_tokens if not token.normalized]
    normalized = _normalize([token for token in spec.added_tokens if token.normalized], normalizers)
    return [
        *([added_tokens_step(raw)] if raw else []),
        *normalizers,
        *([added_tokens_step(normalized)] if normalized else []),
        *_pre_tokenizer_steps(spec.pre_tokenizers),
    ]


def splitter_tables(steps: Sequence[Step]) -> Tables:
    return {
        "steps": len(steps),
        **{
            f"step{index}": {"kind": step.kind, "replaces": step.replaces, **step.tables}
            for index, step in enumerate(steps)
        },
        "seams": seam_tables(steps),
    }


def _normalize(tokens: list[AddedToken], normalizers: Sequence[Step]) -> list[AddedToken]:
    if not tokens or not normalizers:
        return tokens
    image = Image()
    image.add(splitter_tables(normalizers))
    splitter = _native.Splitter(image.arrays, "portable", [], 1 << 20)
    return [replace(token, text="".join(splitter.split(token.text, False))) for token in tokens]


def _pre_tokenizer_steps(pre_tokenizers: Sequence[PreTokenizer]) -> Iterator[Step]:
    covered = 0  # by the last grammar
    for index, pre_tokenizer in enumerate(pre_tokenizers):
        if not isinstance(pre_tokenizer, Split):
            yield prefix_space_step()
            continue
        if index >= covered and (grammar := grammar_for(pre_tokenizers[index:])):
            covered = index + len(grammar.patterns)
            yield grammar_step(grammar)
        yield split_step(pre_tokenizer)
