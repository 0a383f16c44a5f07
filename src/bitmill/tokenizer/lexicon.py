"""Tokens by id and ids by token. Nothing is built before it is asked for."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bitmill.image.file import image_bytes
from bitmill.pickles import restore
from bitmill.tokenizer.compiled import Plain, spec_of

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from bitmill.tokenizer.spec import Spec


class Lexicon:
    def __init__(self, plain_spec: Plain) -> None:
        self.plain_spec = plain_spec

    def __reduce__(self) -> tuple[Any, ...]:
        return restore, (image_bytes({"kind": "lexicon", "spec": self.plain_spec}), {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Only for the first release's pickles of an Encoding, which hold all of the tables."""
        self.plain_spec = state["_compiled"].spec

    @cached_property
    def spec(self) -> Spec:
        return spec_of(self.plain_spec)

    @cached_property
    def ids(self) -> dict[str, int]:
        vocabulary = self.spec.model.vocabulary
        ids = dict(zip(vocabulary.tokens(), vocabulary.ids.tolist(), strict=True))
        return ids | {token.text: token.id for token in self.spec.added_tokens}

    @cached_property
    def special_ids(self) -> frozenset[int]:
        return frozenset(token.id for token in self.spec.added_tokens if token.special)

    @cached_property
    def unknown_id(self) -> int | None:
        from bitmill.tokenizer.spec import ByteBpe, CharBpe, Missing

        model = self.spec.model
        if isinstance(model, ByteBpe | CharBpe):
            is_used = model.missing in (Missing.UNKNOWN, Missing.FUSED_UNKNOWN)
            return model.unknown_id if is_used else None
        return model.unknown_id

    def token_of(self, number: int) -> str | None:
        if number in self._added:
            return self._added[number]
        entry = self._entries[number] if 0 <= number < len(self._entries) else -1
        return None if entry < 0 else self.spec.model.vocabulary.token(entry)

    def tokens_by_id(self) -> dict[int, str]:
        vocabulary = self.spec.model.vocabulary
        return dict(zip(vocabulary.ids.tolist(), vocabulary.tokens(), strict=True)) | self._added

    @cached_property
    def _added(self) -> dict[int, str]:
        """The text of each added token, by id. If two share an id, the first wins."""
        return {token.id: token.text for token in reversed(self.spec.added_tokens)}

    @cached_property
    def _entries(self) -> NDArray[np.int32]:
        vocabulary = self.spec.model.vocabulary
        entries = np.full(self.spec.vocab_size, -1, np.int32)
        entries[vocabulary.ids] = np.arange(len(vocabulary), dtype=np.int32)
        return entries


def from_pickle(sections: dict[str, Any], state: dict[str, Any]) -> Lexicon:
    return Lexicon(sections["spec"])
