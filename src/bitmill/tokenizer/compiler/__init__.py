"""Spec -> Image. Every decision is made here, so that no kernel has one to make."""

from dataclasses import dataclass

import numpy as np

from bitmill.image import Image
from bitmill.tokenizer.compiler.bpe import compile_bpe
from bitmill.tokenizer.compiler.cuts import cut_tables
from bitmill.tokenizer.compiler.decoder import ROW_BYTES, decoder_tables
from bitmill.tokenizer.compiler.fold import fold_tables
from bitmill.tokenizer.compiler.splitter import plan_steps, splitter_tables
from bitmill.tokenizer.compiler.step import Kind, Step
from bitmill.tokenizer.spec import Spec, Split


@dataclass(frozen=True, eq=False)
class Compiled:
    """An image, and what Python needs beside it. It serves every instruction set."""

    image: Image
    matchers: tuple[Split, ...]  # the splits that Python must run
    vector_steps: tuple[str, ...]  # for people to read
    portable_steps: tuple[str, ...]


def compile_spec(spec: Spec, max_table_bytes: int) -> Compiled:
    image = Image(max_table_bytes)
    steps = plan_steps(spec)
    image.add(splitter_tables(steps))

    # The model's tables hold each entry's bytes, and the decoder's has a row for each id.
    image.check_room(len(spec.model.vocabulary.data) + spec.vocab_size * ROW_BYTES)
    bpe = compile_bpe(spec.model)
    image.add({"bpe": bpe.tables})
    image.add({"fold": fold_tables(spec.model, bpe.reachable)})
    image.add({"cuts": cut_tables(spec.model.vocabulary, bpe.missing_bytes)})
    image.check_room(spec.vocab_size * ROW_BYTES)
    image.add({"decoder": decoder_tables(spec, bpe.reachable)})
    template = {
        "prefix": np.array(spec.prefix, np.uint32),
        "suffix": np.array(spec.suffix, np.uint32),
    }
    image.add({"template": template})

    return Compiled(
        image,
        matchers=tuple(step.matcher for step in steps if step.matcher),
        vector_steps=_labels_with_grammars(steps),
        portable_steps=tuple(step.label for step in steps if step.kind is not Kind.GRAMMAR),
    )


def _labels_with_grammars(steps: list[Step]) -> tuple[str, ...]:
    labels, index = [], 0
    while index < len(steps):
        labels.append(steps[index].label)
        index += 1 + steps[index].replaces
    return tuple(labels)
