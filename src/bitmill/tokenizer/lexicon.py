"""Tokens by id and ids by token. Nothing is built before it is asked for."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from bitmill.tokenizer.spec import Spec


class Lexicon:
    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self._vocabulary = spec.model.vocabulary

    @cached_property
    def ids(self) -> dict[str, int]:
        ids = dict(zip(self._vocabulary.tokens(), self._vocabulary.ids.tolist(), strict=True))
        return ids | {token.text: token.id for token in self._spec.added_tokens}

    def token_of(self, number: int) -> str | None:
        if number in self._added:
            return self._added[number]
        entry = self._entries[number] if 0 <= number < len(self._entries) else -1
        return None if entry < 0 else self._vocabulary.token(entry)

    @cached_property
    def _added(self) -> dict[int, str]:
        """Of two names for one id, the first counts."""
        return {token.id: token.text for token in reversed(self._spec.added_tokens)}

    @cached_property
    def _entries(self) -> NDArray[np.int32]:
        entries = np.full(self._spec.vocab_size, -1, np.int32)
        entries[self._vocabulary.ids] = np.arange(len(self._vocabulary), dtype=np.int32)
        return entries
