"""Grows a vocabulary by repeatedly merging the most frequent pair, for BPE and WordPiece."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from bitmill import _native
from bitmill.documents.progress import progress_bar
from bitmill.tokenizer.export.merges import listed_merges
from bitmill.tokenizer.loading import from_spec
from bitmill.tokenizer.spec import (
    AddedToken,
    ByteBpe,
    CharBpe,
    Fuse,
    Merges,
    Missing,
    Model,
    ScoredBpe,
    Spec,
    WordPiece,
)
from bitmill.tokenizer.tokenizer import core_of
from bitmill.tokenizer.vocabulary import U32, Vocabulary
from bitmill.training.blanks import NO_MERGES, byte_tokens, unknown_id

_NEVER_MERGED = 2**31  # as a token's length
_NO_TOKEN = 2**31 - 1  # as a character's id


class Learner:
    """A vocabulary in training. Its tokens are written as in tokenizer.json."""

    def __init__(self, spec: Spec, specials: Sequence[str], *, extends: bool) -> None:
        model = spec.model
        if isinstance(model, WordPiece):  # learned as BPE, whose merges are then forgotten
            model = CharBpe(
                model.vocabulary, NO_MERGES, False, Missing.DROPPED, prefix=model.part_prefix
            )
        assert isinstance(model, ByteBpe | CharBpe | ScoredBpe)
        self._spec, self._model, vocabulary = spec, model, model.vocabulary
        self._prefix = model.prefix if isinstance(model, CharBpe) else ""
        self._suffix = model.suffix if isinstance(model, CharBpe) else ""
        self._tokens = dict(zip(vocabulary.ids.tolist(), vocabulary.tokens(), strict=True))
        self._ids: dict[str, int] = {token: number for number, token in self._tokens.items()}
        self._added = {token.text: token for token in spec.added_tokens}
        self._merges: list[int] = []  # three ids each; tuples would keep the collector busy
        self._characters = np.zeros((0, 4), np.uint32)  # ids, by code point and place in a word
        self._extends = extends
        self.size = spec.vocab_size

        # Text must not merge into these, which stand for something else.
        self._barred = set(byte_tokens(model))
        if isinstance(model, ScoredBpe):
            self._barred |= {vocabulary.token(entry) for entry in np.flatnonzero(~model.usable)}
            self._barred |= {*specials, *self._added}
        for text in specials:
            self._added.setdefault(text, AddedToken(text, self._id_for(text)))

    def _id_for(self, token: str) -> int:
        """Return the token's id. A new token gets the next free one."""
        if (number := self._ids.get(token)) is None:
            number = self._added[token].id if token in self._added else self.size
            self.size = max(self.size, number + 1)
            self._ids[token], self._tokens[number] = number, token
        return number

    def add_characters(self, words: _native.WordCounts, limit: int | None) -> None:
        """Add the most frequent new characters in their own order, then their affixed forms."""
        counts, places = words.characters()
        codes = np.flatnonzero(counts)
        if self._extends and byte_tokens(self._model):
            codes = codes[codes >= 0x80]  # the others already take one token
        by_count = codes[np.argsort(~counts[codes], kind="stable")].tolist()
        known = [code for code in by_count if chr(code) in self._ids]
        new = [code for code in by_count if chr(code) not in self._ids][:limit]
        chosen = sorted(known + new)
        self._characters = np.full((len(counts), 4), _NO_TOKEN, np.uint32)
        self._characters[chosen] = np.array([self._id_for(chr(c)) for c in chosen], int)[:, None]
        if not (self._prefix or self._suffix):
            return
        affixes = ("", self._suffix), ("", ""), (self._prefix, self._suffix), (self._prefix, "")
        for code, bits in zip(chosen, places[chosen].tolist(), strict=True):
            for place, (prefix, suffix) in enumerate(affixes):
                if bits >> place & 1:
                    self._characters[code, place] = self._id_for(prefix + chr(code) + suffix)

    def _pairs_in(
        self, words: _native.WordCounts, longest: int, merges: int, threads: int
    ) -> _native.Pairs:
        """Spell the words with the tokens so far, and leave `words` empty."""
        pairs = _native.Pairs(self._lengths(), min(longest, _NEVER_MERGED - 1), merges, threads)
        if not self._extends and not isinstance(self._model, ByteBpe):
            pairs.add_characters(words, self._characters.ravel())
            return pairs
        model = self._grown()
        if isinstance(model, ByteBpe) and not self._extends:
            model = replace(model, whole_words=False)
        if isinstance(model, CharBpe) and model.missing is Missing.ERROR:
            model = replace(model, missing=Missing.DROPPED)
        speller = from_spec(Spec(self._spec.reference, model, decoders=(Fuse(),)))
        pairs.add_encoded(words, core_of(speller).encoder)
        return pairs

    def _lengths(self) -> U32:
        lengths = np.zeros(self.size, np.uint32)
        lengths[list(self._tokens)] = [
            len(token.removeprefix(self._prefix).removesuffix(self._suffix))
            for token in self._tokens.values()
        ]
        stand_ins = [*map(self._ids.get, byte_tokens(self._model)), unknown_id(self._model)]
        lengths[[number for number in stand_ins if number is not None]] = _NEVER_MERGED
        return lengths

    def learn(
        self,
        words: _native.WordCounts,
        size: int,
        least: int,
        longest: int | None,
        threads: int,
        progress: bool | None,
    ) -> None:
        pairs = self._pairs_in(words, longest or _NEVER_MERGED, size - self.size, threads)
        with progress_bar("Merging", size - self.size, progress, in_bytes=False) as advance:
            while self.size < size and (best := pairs.best()):
                left, right, count = best
                if count < least:
                    break
                token = self._tokens[left] + self._tokens[right].removeprefix(self._prefix)
                if token in self._barred:
                    pairs.skip_best()
                    continue
                merged = self._id_for(token)
                pairs.merge_best(merged)
                self._merges += left, right, merged
                advance(1)

    def spec(self) -> Spec:
        model: Model = self._grown()
        if isinstance(self._spec.model, WordPiece):
            model = replace(self._spec.model, vocabulary=model.vocabulary)
        return replace(self._spec, model=model, added_tokens=tuple(self._added.values()))

    def _grown(self) -> ByteBpe | CharBpe | ScoredBpe:
        """The model so far. Old entries keep their places, and old merges come first."""
        model, tokens = self._model, list(self._tokens.values())
        build = Vocabulary.of_spellings if isinstance(model, ByteBpe) else Vocabulary.of_texts
        vocabulary = build(tokens, list(self._tokens))
        if isinstance(model, ScoredBpe):
            usable = [token not in self._barred for token in tokens[len(model.vocabulary) :]]
            return _with_lower_scores(model, vocabulary, usable)
        entries = np.zeros(self.size, np.uint32)
        entries[vocabulary.ids] = np.arange(len(vocabulary))
        old = listed_merges(model) if isinstance(model, ByteBpe) else model.merges
        new = entries[np.array(self._merges, int).reshape(-1, 3)]
        merges = Merges(*np.hstack([[old.lefts, old.rights, old.results], new.T]))
        return replace(model, vocabulary=vocabulary, merges=merges)


def _with_lower_scores(model: ScoredBpe, vocabulary: Vocabulary, usable: list[bool]) -> ScoredBpe:
    """Score each new entry below all before it, in steps that single precision can tell apart."""
    lowest = model.scores.min(initial=0)
    step = max(1.0, 4 * float(np.spacing(abs(lowest))))
    scores = float(lowest) - step * np.arange(1, len(usable) + 1)
    return replace(
        model,
        vocabulary=vocabulary,
        scores=np.append(model.scores, scores.astype(np.float32)),
        usable=np.append(model.usable, np.array(usable, bool)),
        unused=np.append(model.unused, np.zeros(len(usable), bool)),
    )
