"""Grows a vocabulary by repeatedly merging the most frequent pair."""

import numpy as np
from msgspec.structs import replace

from bitmill import _native
from bitmill.documents.progress import progress_bar
from bitmill.tokenizer.export.merges import listed_merges
from bitmill.tokenizer.spec import ByteBpe, Merges, Spec
from bitmill.tokenizer.vocabulary import U32, Vocabulary


class Learner:
    """A vocabulary in training. Its tokens are written in the byte-level alphabet."""

    def __init__(self, spec: Spec) -> None:
        assert isinstance(spec.model, ByteBpe)
        self._model, vocabulary = spec.model, spec.model.vocabulary
        self._tokens = dict(zip(vocabulary.ids.tolist(), vocabulary.tokens(), strict=True))
        self._ids: dict[str, int] = {token: number for number, token in self._tokens.items()}
        self._added = {token.text: token.id for token in spec.added_tokens}
        self._merges: list[tuple[int, int, int]] = []
        self.size = spec.vocab_size

    def id_for(self, token: str) -> int:
        """Return the token's id. A new token gets the next free one."""
        number = self._ids.get(token, self._added.get(token, self.size))
        self.size = max(self.size, number + 1)
        self._ids[token], self._tokens[number] = number, token
        return number

    def sizes(self) -> U32:
        sizes = np.zeros(self.size, np.uint32)
        sizes[list(self._tokens)] = list(map(len, self._tokens.values()))
        return sizes

    def learn(self, pairs: _native.Pairs, size: int, least: int, progress: bool | None) -> None:
        with progress_bar("Merging", size - self.size, progress, in_bytes=False) as advance:
            while self.size < size and (best := pairs.best()):
                left, right, count = best
                if count < least:
                    break
                merged = self.id_for(self._tokens[left] + self._tokens[right])
                pairs.merge_best(merged)
                self._merges.append((left, right, merged))
                advance(1)

    def model(self) -> ByteBpe:
        """Return the trained model. Old entries keep their places, and old merges come first."""
        vocabulary = Vocabulary.of_spellings(list(self._tokens.values()), list(self._tokens))
        entries = np.zeros(self.size, np.uint32)
        entries[vocabulary.ids] = np.arange(len(vocabulary))
        old, new = listed_merges(self._model), entries[np.array(self._merges, int).reshape(-1, 3)]
        merges = Merges(*np.hstack([[old.lefts, old.rights, old.results], new.T]))
        return replace(self._model, vocabulary=vocabulary, merges=merges)
