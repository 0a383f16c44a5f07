"""The result of `encode_with_offsets`."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitmill.tokenizer.alignment import I64, Aligned, Text
from bitmill.tokenizer.pieces import Piece


class Encoding:
    """The tokens of a text or a pair. Each array has a row for each token.

    Attributes:
        ids: As `encode` gives them.
        offsets: The begin and end in the token's own text, in characters; 0, 0 in the template.
        word_ids: The number of the token's pre-token in its text; -1 in the template.
    """

    def __init__(
        self,
        texts: Sequence[Text],
        aligned: Sequence[Aligned],
        pieces: Sequence[Piece],
        token_of: Callable[[int], str | None],
    ) -> None:
        self._texts, self._pieces, self._token_of = texts, pieces, token_of
        parts = [_of_template(p.ids) if p.text is None else aligned[p.text] for p in pieces]
        self._sizes = [len(part.ids) for part in parts]
        self.ids: NDArray[np.uint32] = _joined([part.ids for part in parts])
        self.offsets: I64 = _joined([part.offsets for part in parts])
        self.word_ids: I64 = _joined([part.words for part in parts])

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"<Encoding of {len(self):,} tokens>"

    @cached_property
    def type_ids(self) -> I64:
        return self._by_token([piece.type_id for piece in self._pieces])

    @cached_property
    def special_tokens_mask(self) -> I64:
        """1 for the tokens of the template, and not for a special token in the text."""
        return self._by_token([piece.text is None for piece in self._pieces])

    @cached_property
    def sequence_ids(self) -> I64:
        """0 in the text, 1 in its pair, and -1 in the template."""
        return self._by_token([-1 if piece.text is None else piece.text for piece in self._pieces])

    @cached_property
    def byte_offsets(self) -> I64:
        """`offsets` in the text's UTF-8. A token with part of a character spans all of that."""
        offsets = np.zeros_like(self.offsets)
        for number, text in enumerate(self._texts):
            own = self.sequence_ids == number
            offsets[own] = character_starts(text)[self.offsets[own]]
        return offsets

    @cached_property
    def tokens(self) -> list[str | None]:
        """As `id_to_token` writes them."""
        return list(map(self._token_of, self.ids.tolist()))

    def _by_token(self, by_piece: Sequence[int]) -> I64:
        return np.array(by_piece, np.int64).repeat(self._sizes)


def character_starts(text: Text) -> I64:
    """The byte at which each character begins, and the last one ends."""
    data = text if isinstance(text, bytes) else text.encode(errors="surrogatepass")
    begins = np.append(np.frombuffer(data, np.uint8) >> 6 != 0b10, True)
    begins[0] = True
    return np.flatnonzero(begins)


def _of_template(ids: Sequence[int]) -> Aligned:
    zeros = np.zeros((len(ids), 2), np.int64)
    return Aligned(np.array(ids, np.uint32), zeros, zeros[:, 0] - 1, zeros[:0, 0])


def _joined(arrays: list[NDArray[Any]]) -> NDArray[Any]:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
