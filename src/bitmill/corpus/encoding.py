"""From blocks of documents to the ids that a shard holds. Any thread may make these calls."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bitmill import _native
from bitmill.corpus.manifest import Options
from bitmill.corpus.shards import FORMATS
from bitmill.corpus.shards.base import I64, Ids
from bitmill.documents.blocks import Bad, LongText, Texts, Unparsed
from bitmill.errors import InputError
from bitmill.tokenizer.cutter import Part
from bitmill.tokenizer.tokenizer import Tokenizer


class Encoded(NamedTuple):
    ids: Ids
    starts: I64
    bad: list[Bad]
    line_count: int


class DocumentEncoder:
    def __init__(self, tokenizer: Tokenizer, options: Options) -> None:
        self._tokenizer, self._parses = tokenizer, options.parse_special_tokens
        self.dtype = FORMATS[options.format].dtype_for(tokenizer.vocab_size)
        self.before, self.after = (
            np.array([] if number is None else [number], np.uint32)
            for number in (options.bos_id, options.eos_id)
        )

    def encode(self, block: Unparsed) -> Encoded:
        texts = block.parse()
        try:
            return self._framed(texts)
        except InputError:
            return self._framed(self._encodable(texts))

    def parts(self, text: LongText) -> Iterator[Part]:
        return text.parts(self._tokenizer._splitter)

    def encode_part(self, part: Part) -> Ids:
        return self._tokenizer._encode_part(*part, self._parses).astype(self.dtype)

    def _framed(self, texts: Texts) -> Encoded:
        columns = [(texts.starts, texts.data)]
        ids, starts = self._tokenizer._encode_columns(columns, False, self._parses, 1)
        shifted = starts + np.arange(len(starts)) * (len(self.before) + len(self.after))
        framed = np.empty(shifted[-1], self.dtype)
        _native.frame(ids, starts, self.before, self.after, framed.view(f"u{framed.itemsize}"))
        return Encoded(framed, shifted, texts.bad, texts.line_count)

    def _encodable(self, texts: Texts) -> Texts:
        """A vocabulary without an unknown token refuses some texts."""
        good, bad = [], list(texts.bad)
        for line, text in texts.records():
            try:
                self._tokenizer.count(text, parse_special_tokens=self._parses)
                good.append((line, text))
            except InputError as error:
                bad.append(Bad(line, str(error), text))
        return Texts.of(good, bad, texts.line_count)
