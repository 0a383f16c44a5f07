"""How well a tokenizer suits a text, for `bitmill compare`."""

import codecs
import re
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitmill.cli.reading.encoding import Ids, PartEncoder, TextEncoder
from bitmill.cli.reading.job import Group
from bitmill.documents.blocks import LongText, Texts
from bitmill.documents.ordered_pool import OrderedPool
from bitmill.documents.processing import DocumentFile, Processor
from bitmill.tokenizer.tokenizer import Tokenizer, core_of

_FALLBACK = re.compile("<0x[0-9A-F]{2}>")
_PART_BYTES = 2**20  # a list of all of a text's words would take ten times its memory


class Usage(NamedTuple):
    bytes: int
    words: int  # separated by whitespace
    tokens: int  # not counting those that the template adds
    unknown_tokens: int
    byte_fallback_tokens: int
    partial_tokens: int  # each holds part of a character

    def ratios(self) -> dict[str, float | None]:
        def ratio(count: int, whole: int) -> float | None:
            return count / whole if whole else None

        return {
            "bytes_per_token": ratio(self.bytes, self.tokens),
            "tokens_per_word": ratio(self.tokens, self.words),
            "unknown_share": ratio(self.unknown_tokens, self.tokens),
            "byte_fallback_share": ratio(self.byte_fallback_tokens, self.tokens),
            "partial_share": ratio(self.partial_tokens, self.tokens),
        }


_Frequencies = tuple[NDArray[np.integer], NDArray[np.int64]]  # distinct ids, and their counts


class _Tally(NamedTuple):
    bytes: int
    words: int
    frequencies: list[_Frequencies]  # for each tokenizer


class Usages(Processor[_Tally]):
    """Adds up the documents of each argument, be it a file, a folder or a glob."""

    def __init__(self, tokenizers: dict[str, Tokenizer], groups: list[Group]) -> None:
        self.results: list[tuple[str, dict[str, Usage]]] = []  # by argument, and by tokenizer
        self._tokenizers = tokenizers
        self._encoders = [TextEncoder(each, False, None) for each in tokenizers.values()]
        self._group_of = {file: group for group in groups for file in group.files}
        self._group: Group | None = None
        self._restart()

    def process(self, texts: Texts) -> _Tally:
        words = sum(_count_words(text) for _, text in texts.records())
        frequencies = [_frequencies(encoder.encode(texts).ids) for encoder in self._encoders]
        return _Tally(int(texts.starts[-1] - texts.starts[0]), words, frequencies)

    def process_long(self, text: LongText, pool: OrderedPool) -> _Tally:
        totals = self._zeros()
        encoders = [
            PartEncoder(encoder, text, pool, _frequencies, partial(_add, counts))
            for encoder, counts in zip(self._encoders, totals, strict=True)
        ]
        size, words = 0, _WordCounter()
        for chunk in text.chunks:
            size += len(chunk)
            words.push(chunk)
            for encoder in encoders:
                encoder.push(chunk)
        for encoder in encoders:
            encoder.finish()
        return _Tally(size, words.finish(), [(np.arange(len(each)), each) for each in totals])

    def use(self, result: _Tally, file: DocumentFile, lines: list[int]) -> None:
        self._enter(self._group_of[file])
        self._bytes += result.bytes
        self._words += result.words
        for counts, frequencies in zip(self._counts, result.frequencies, strict=True):
            _add(counts, frequencies)

    def finish(self, file: DocumentFile) -> None:
        self._enter(self._group_of[file])  # it may have had no document

    def conclude(self) -> None:
        self._enter(None)

    def _enter(self, group: Group | None) -> None:
        if self._group is not None and group is not self._group:
            pairs = zip(self._tokenizers.items(), self._counts, strict=True)
            usages = {
                source: Usage(self._bytes, self._words, *_kinds_of_tokens(tok, counts))
                for (source, tok), counts in pairs
            }
            self.results.append((self._group.name, usages))
            self._restart()
        self._group = group

    def _restart(self) -> None:
        self._bytes, self._words, self._counts = 0, 0, self._zeros()

    def _zeros(self) -> list[NDArray[np.int64]]:
        return [np.zeros(tok.vocab_size, np.int64) for tok in self._tokenizers.values()]


class _WordCounter:
    """Counts the words of a text that may be cut anywhere."""

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._words, self._is_in_word = 0, False

    def push(self, chunk: bytes, *, is_last: bool = False) -> None:
        if text := self._decoder.decode(chunk, is_last):
            self._words += len(text.split())
            if self._is_in_word and not text[0].isspace():
                self._words -= 1
            self._is_in_word = not text[-1].isspace()

    def finish(self) -> int:
        self.push(b"", is_last=True)
        return self._words


def _count_words(data: bytes) -> int:
    if len(data) <= _PART_BYTES:
        return len(data.decode(errors="replace").split())
    counter = _WordCounter()
    for at in range(0, len(data), _PART_BYTES):
        counter.push(data[at : at + _PART_BYTES])
    return counter.finish()


def _frequencies(ids: Ids) -> _Frequencies:
    return np.unique(ids, return_counts=True)


def _add(counts: NDArray[np.int64], frequencies: _Frequencies) -> None:
    counts[frequencies[0]] += frequencies[1]


def _kinds_of_tokens(tok: Tokenizer, counts: NDArray[np.int64]) -> tuple[int, int, int, int]:
    """The numbers of all tokens, and of unknown, byte fallback and partial ones."""
    lexicon = core_of(tok).lexicon
    falls_back = getattr(lexicon.spec.model, "byte_fallback", False)
    unknown = fallback = incomplete = 0
    for number in np.flatnonzero(counts).tolist():
        count, spelling = int(counts[number]), tok.token_bytes(number) or b""
        if number == lexicon.unknown_id:
            unknown += count
        if falls_back and _FALLBACK.fullmatch(tok.id_to_token(number) or ""):
            fallback += count
        if spelling.decode(errors="ignore").encode() != spelling:
            incomplete += count
    return int(counts.sum()), unknown, fallback, incomplete
