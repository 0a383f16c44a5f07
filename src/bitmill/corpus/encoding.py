"""Encodes blocks of documents into the ids that a shard holds. Any thread may make these calls."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bitmill import _native
from bitmill.corpus.batch import Batch
from bitmill.corpus.lengths import LengthFilter
from bitmill.corpus.manifest import Filtered, Options
from bitmill.corpus.shards import FORMATS
from bitmill.corpus.shards.base import Ids
from bitmill.documents.blocks import Bad, LongText, Texts, Unparsed
from bitmill.errors import InputError
from bitmill.tokenizer.core import Core
from bitmill.tokenizer.cutting.cutter import Part
from bitmill.tokenizer.tokenizer import Tokenizer, core_of

_BY_WIDTH = {1: _native.encode_framed_8, 2: _native.encode_framed_16, 4: _native.encode_framed_32}


class Encoded(NamedTuple):
    batch: Batch
    filtered: Filtered
    bad: list[Bad]
    line_count: int


class DocumentEncoder:
    def __init__(self, tokenizer: Tokenizer, options: Options) -> None:
        self._tokenizer, self._parses = tokenizer, options.parse_special_tokens
        self.dtype = FORMATS[options.format].dtype_for(tokenizer.vocab_size)
        self.lengths = LengthFilter.of(options)
        self.before, self.after = (
            np.array([] if number is None else [number], np.uint32)
            for number in (options.bos_id, options.eos_id)
        )

    @property
    def _core(self) -> Core:
        """Not stored, since this object is pickled for Ray, and only the Tokenizer can be."""
        return core_of(self._tokenizer)

    def encode(self, block: Unparsed) -> Encoded:
        texts = block.parse()
        batch, bad = self._batch_of(texts)
        return Encoded(*self.lengths.apply(batch), bad, texts.line_count)

    def parts(self, text: LongText) -> Iterator[Part]:
        return text.parts(self._core.splitter)

    def encode_part(self, part: Part) -> Ids:
        return self._core.encoder.encode_part(*part, self._parses).astype(self.dtype)

    def _batch_of(self, texts: Texts) -> tuple[Batch, list[Bad]]:
        try:
            return self._framed(texts), texts.bad
        except InputError:
            texts = self._encodable(texts)
            return self._framed(texts), texts.bad

    def _framed(self, texts: Texts) -> Batch:
        encode = _BY_WIDTH[np.dtype(self.dtype).itemsize]
        ids, starts = encode(
            self._core.encoder, texts.starts, texts.data, self._parses, self.before, self.after
        )
        lines = texts.line_array()
        return Batch(ids.view(self.dtype), starts, lines, texts.kept_on(lines))

    def _encodable(self, texts: Texts) -> Texts:
        """Move unencodable texts to the bad records. A vocabulary may lack an unknown token."""
        good, bad = [], list(texts.bad)
        for line, text in texts.records():
            try:
                self._tokenizer.count(text, parse_special_tokens=self._parses)
                good.append((line, text))
            except InputError as error:
                bad.append(Bad(line, str(error), text))
        return Texts.of(good, bad, texts.line_count)._replace(kept=texts.kept)
