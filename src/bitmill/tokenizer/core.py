"""The parts of a loaded tokenizer. `Tokenizer` is their public face, and other code uses these."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property, partial
from typing import NamedTuple

from bitmill import _native, runtime
from bitmill.tokenizer import columns
from bitmill.tokenizer.alignment import Aligner
from bitmill.tokenizer.batch import Batch
from bitmill.tokenizer.compiled import Compiled, Plain, make_splitter
from bitmill.tokenizer.decoding.detokenizer import Detokenizer
from bitmill.tokenizer.lexicon import Lexicon

WORD_CACHE_BYTES = 16 * 2**20


class Tuning(NamedTuple):
    """Sizes that change speed and memory, but never results."""

    word_cache_bytes: int = WORD_CACHE_BYTES
    window_size: int = 16_384  # characters that pass through the steps together
    task_size: int = 65_536  # characters that a thread takes at a time


class Core:
    """The compiled tables, and the objects that run them. Any number of threads may share it."""

    def __init__(self, compiled: Compiled, tuning: Tuning) -> None:
        self.compiled = compiled
        self.tuning = tuning
        self.instruction_set = runtime.instruction_set()
        self.lexicon = Lexicon(compiled.spec)
        self.splitter = make_splitter(
            compiled.tables, compiled.matchers, self.instruction_set, tuning.window_size
        )
        denormalizer = partial(_denormalizer, self.lexicon)
        self.detokenizer = _native.for_all_threads(
            Detokenizer(compiled, self.lexicon, self.instruction_set, denormalizer)
        )
        self.encoder = _native.Encoder(
            self.splitter,
            tuning.word_cache_bytes,
            tuning.task_size,
            compiled.parses_special_tokens,
            runtime.thread_count,
        )

    @cached_property
    def aligner(self) -> Aligner:
        return Aligner(self.encoder, self.compiled, self.lexicon)

    def sections_to_save(self) -> dict[str, Plain]:
        """An image that also serves the C interface, unlike those of the cache and of pickles."""
        from bitmill.tokenizer.compiler.standalone import compile_standalone

        standalone = compile_standalone(self.compiled, Tuning()._asdict())
        return self.compiled.to_sections() | {"standalone": standalone}

    def encode_batch(
        self,
        texts: Iterable[str | bytes],
        add_special: bool,
        parse: bool | None,
        threads: int,
        nulls: columns.Nulls = "error",
    ) -> Batch:
        """Encode any iterable of texts, or a column without making an object of each text."""
        if (column := columns.text_column(texts, nulls)) is not None:
            rows = column, 0, len(column)
            return Batch(*self.encoder.encode_column(*rows, add_special, parse, threads))
        objects = tuple(columns.objects_of(texts))
        with suppress(TypeError):  # raised before any work, so only then look for nulls
            return Batch(*self.encoder.encode_batch(objects, add_special, parse, threads))
        objects = tuple(columns.checked_texts(objects, nulls))
        return Batch(*self.encoder.encode_batch(objects, add_special, parse, threads))


def _denormalizer(lexicon: Lexicon) -> Callable[[str], str]:
    """Compile the normalizers that a few SentencePiece models apply to decoded text."""
    from bitmill.tokenizer.compiler.splitter import normalizing

    return normalizing(lexicon.spec.denormalizers)
