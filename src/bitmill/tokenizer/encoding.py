"""The result of `encode_with_offsets`."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitmill.tokenizer.alignment import I64, Aligned, Text
from bitmill.tokenizer.display.spans import Kind, Span, spans_of
from bitmill.tokenizer.lexicon import Lexicon
from bitmill.tokenizer.pieces import Piece

_NOTEBOOK_SPANS = 10_000


class Encoding:
    """The tokens of a text or a pair. Each array has a row for each token.

    Attributes:
        ids: As `encode` gives them.
        offsets: The begin and end in the token's own text, in characters; 0, 0 in the template.
        word_ids: The number of the token's pre-token in its text; -1 in the template.
    """

    ids: NDArray[np.uint32]
    offsets: I64
    word_ids: I64

    def __init__(
        self,
        texts: Sequence[Text],
        aligned: Sequence[Aligned],
        offsets: Sequence[I64],
        pieces: Sequence[Piece],
        lexicon: Lexicon,
    ) -> None:
        self._texts, self._untrimmed, self._pieces, self._lexicon = texts, aligned, pieces, lexicon
        final = [each._replace(offsets=own) for each, own in zip(aligned, offsets, strict=True)]
        parts = [_of_template(p.ids) if p.text is None else final[p.text] for p in pieces]
        self._sizes = [len(part.ids) for part in parts]
        self.ids = _joined([part.ids for part in parts])
        self.offsets = _joined([part.offsets for part in parts])
        self.word_ids = _joined([part.words for part in parts])

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"<Encoding of {len(self):,} tokens>"

    def _repr_html_(self) -> str:
        from bitmill.tokenizer.display import html

        spans = list(islice(self._spans(), _NOTEBOOK_SPANS))
        shown, total = sum(len(span.ids) for span in spans), len(self)
        count = f"{total:,} token{'s' * (total != 1)}"
        return html.fragment(spans, f"the first {shown:,} of " * (shown < total) + count)

    def _spans(self) -> Iterator[Span]:
        for piece in self._pieces:
            for number in piece.ids:
                yield Span(self._lexicon.token_of(number) or "?", (number,), Kind.INSERTED)
            if piece.text is not None:
                ids, offsets, *_ = self._untrimmed[piece.text]
                tokens = zip(map(int, ids), *(map(int, side) for side in offsets.T), strict=True)
                yield from spans_of(_characters(self._texts[piece.text]), tokens, self._lexicon)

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
        return list(map(self._lexicon.token_of, self.ids.tolist()))

    def _by_token(self, by_piece: Sequence[int]) -> I64:
        return np.array(by_piece, np.int64).repeat(self._sizes)


def character_starts(text: Text) -> I64:
    """The byte at which each character begins, and the last one ends."""
    data = text if isinstance(text, bytes) else text.encode(errors="surrogatepass")
    begins = np.append(np.frombuffer(data, np.uint8) >> 6 != 0b10, True)
    begins[0] = True
    return np.flatnonzero(begins)


def _characters(text: Text) -> str:
    """As offsets count them, also where the bytes are no UTF-8."""
    if isinstance(text, str):
        return text
    try:
        return text.decode()
    except UnicodeDecodeError:
        bounds = pairwise(character_starts(text).tolist())
        return "".join(text[begin:end].decode(errors="replace")[0] for begin, end in bounds)


def _of_template(ids: Sequence[int]) -> Aligned:
    zeros = np.zeros((len(ids), 2), np.int64)
    return Aligned(np.array(ids, np.uint32), zeros, zeros[:, 0] - 1, zeros[:0, 0])


def _joined(arrays: list[NDArray[Any]]) -> NDArray[Any]:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
