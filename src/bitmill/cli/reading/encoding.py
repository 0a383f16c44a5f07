"""Encodes blocks of documents, and long documents part by part, to the ids that `encode` gives."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from bitmill import _native
from bitmill.cli.options import takes_any_bytes
from bitmill.documents.blocks import LongText, Texts
from bitmill.documents.ordered_pool import OrderedPool
from bitmill.documents.processing import refusing
from bitmill.errors import LimitError
from bitmill.tokenizer.batch import Batch
from bitmill.tokenizer.cutting.cutter import Cutter, Part
from bitmill.tokenizer.tokenizer import Tokenizer, core_of

Ids = NDArray[np.uint32]
T = TypeVar("T")


class TextEncoder:
    """Any thread may call it."""

    def __init__(self, tokenizer: Tokenizer, adds_special: bool, parses: bool | None) -> None:
        self.core = core = core_of(tokenizer)
        self.parses = core.compiled.parses_special_tokens if parses is None else parses
        self.takes_bytes = takes_any_bytes(tokenizer)
        spec = core.lexicon.spec
        has_template = tokenizer.encode("", add_special_tokens=adds_special)
        self.before, self.after = (
            np.array(ids if has_template else (), np.uint32) for ids in (spec.prefix, spec.suffix)
        )

    def encode(self, texts: Texts) -> Batch:
        framing = self.parses, self.before, self.after
        return Batch(
            *_native.encode_framed_32(self.core.encoder, texts.starts, texts.data, *framing)
        )


class PartEncoder(Generic[T]):
    """Takes one long text's chunks. `digest` gets ids on any thread, and `use` its results."""

    def __init__(
        self,
        encoder: TextEncoder,
        text: LongText,
        pool: OrderedPool,
        digest: Callable[[Ids], T],
        use: Callable[[T], object],
    ) -> None:
        self._encoder, self._text, self._pool = encoder, text, pool
        self._digest, self._use = digest, use
        self._cutter = Cutter(encoder.core.splitter, b"" if encoder.takes_bytes else "")
        use(digest(encoder.before))

    def push(self, chunk: bytes) -> None:
        new, part = chunk if self._encoder.takes_bytes else chunk.decode(), None
        with suppress(LimitError):  # a text that cannot be cut is held whole, however long it is
            part = self._cutter.ready(new)
        self._cutter.take(new, part)
        if part:
            self._start(part)

    def finish(self) -> None:
        self._start(self._cutter.rest())
        self._pool.drain()
        self._use(self._digest(self._encoder.after))

    def run(self) -> None:
        for chunk in self._text.chunks:
            self.push(chunk)
        self.finish()

    def _start(self, part: Part) -> None:
        self._pool.add(partial(self._encode, part), self._use, len(part.text))

    def _encode(self, part: Part) -> T:
        with refusing(self._text):
            ids = self._encoder.core.encoder.encode_part(*part, self._encoder.parses)
        return self._digest(ids)
