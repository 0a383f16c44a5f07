"""Compiles a Spec to an Image. Every decision is made here, so that the kernels make none."""

import numpy as np

from bitmill.image.spec_codec import to_plain
from bitmill.image.tables import Image
from bitmill.tokenizer.compiled import TABLES_VERSION, Compiled
from bitmill.tokenizer.compiler.aligner import compile_aligner
from bitmill.tokenizer.compiler.byte_bpe import compile_byte_bpe
from bitmill.tokenizer.compiler.char_bpe import compile_char_bpe, compile_scored_bpe
from bitmill.tokenizer.compiler.decoder import ROW_BYTES, compile_decoder
from bitmill.tokenizer.compiler.fusion import fuse
from bitmill.tokenizer.compiler.greedy import (
    compile_longest_match,
    compile_word_level,
    compile_word_piece,
)
from bitmill.tokenizer.compiler.model import CompiledModel
from bitmill.tokenizer.compiler.splitter import plan_steps, splitter_tables
from bitmill.tokenizer.compiler.step import Kind, Step
from bitmill.tokenizer.compiler.unigram import compile_unigram
from bitmill.tokenizer.spec import (
    ByteBpe,
    CharBpe,
    LongestMatch,
    Model,
    ScoredBpe,
    Spec,
    Unigram,
    WordLevel,
    WordPiece,
)


def compile_spec(spec: Spec, max_table_bytes: int) -> Compiled:
    image = Image(max_table_bytes)
    fused, space = fuse(spec)
    steps, normalized_tokens = plan_steps(fused)

    image.check_room(spec.vocab_size * ROW_BYTES)  # the decoder has a row for each id
    model = _compile_model(spec.model, space, image)
    image.add({"model": model.tables, "fold": model.fold, "cuts": model.cuts})
    image.add(splitter_tables(steps, model.seams, any_bytes=isinstance(spec.model, LongestMatch)))
    image.check_room(spec.vocab_size * ROW_BYTES)  # again, now that the model has taken its share
    decoder, decoding = compile_decoder(spec, normalized_tokens, model.reachable)
    template = {
        "prefix": np.array(spec.prefix, np.uint32),
        "suffix": np.array(spec.suffix, np.uint32),
    }
    image.add({"decoder": decoder, "template": template})
    image.add({"aligner": compile_aligner(spec.model, spec.vocab_size, space)})

    return Compiled(
        to_plain(spec),
        image.arrays,
        matchers=[to_plain(step.matcher) for step in steps if step.matcher],
        vocab_size=spec.vocab_size,
        parses_special_tokens=spec.parses_special_tokens,
        decoding=decoding,
        normalized_tokens=normalized_tokens,
        space=space,
        templates=spec.templates(),
        trims=spec.trims,
        family=model.name,
        vector_steps=_labels_with_grammars(steps),
        portable_steps=tuple(step.label for step in steps if step.kind is not Kind.GRAMMAR),
        tables_version=TABLES_VERSION,
    )


def _compile_model(model: Model, space: str, image: Image) -> CompiledModel:
    """Compile a model of any family. `image` is passed only for its limit on size."""
    match model:
        case ByteBpe():
            return compile_byte_bpe(model, image)
        case CharBpe():
            return compile_char_bpe(model, space, image)
        case ScoredBpe():
            return compile_scored_bpe(model, space, image)
        case Unigram():
            return compile_unigram(model, image)
        case WordPiece():
            return compile_word_piece(model, image)
        case WordLevel():
            return compile_word_level(model, image)
        case LongestMatch():
            return compile_longest_match(model, image)


def _labels_with_grammars(steps: list[Step]) -> tuple[str, ...]:
    labels, index = [], 0
    while index < len(steps):
        labels.append(steps[index].label)
        index += 1 + steps[index].replaces
    return tuple(labels)
