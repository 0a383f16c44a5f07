"""The result of `encode_with_offsets`."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitmill.image.file import image_bytes
from bitmill.pickles import restore
from bitmill.tokenizer.alignment import I64, Aligned, Text
from bitmill.tokenizer.display.spans import Kind, Span, spans_of
from bitmill.tokenizer.lexicon import Lexicon
from bitmill.tokenizer.template import TemplateSlot

_NOTEBOOK_SPANS = 10_000


class Encoding:
    """The tokens of a text or a pair, with their places. Each array has a row for each token.

    `Tokenizer.encode_with_offsets` makes one. A notebook shows it as coloured text.

    >>> encoding = tok.encode_with_offsets("unheard of")
    >>> encoding.ids.tolist(), encoding.word_ids.tolist()
    ([403, 23636, 286], [0, 0, 1])

    Attributes:
        ids: The ids, as `encode` gives them.
        offsets: Where each token begins and ends in its own text, in characters. A token that the
            template adds has 0, 0.
        word_ids: The number of each token's pre-token in its text, or -1 for the template's.
    """

    ids: NDArray[np.uint32]
    offsets: I64
    word_ids: I64

    def __init__(
        self,
        texts: Sequence[Text],
        aligned: Sequence[Aligned],
        offsets: Sequence[I64],
        slots: Sequence[TemplateSlot],
        lexicon: Lexicon,
    ) -> None:
        self._texts, self._untrimmed, self._slots, self._lexicon = texts, aligned, slots, lexicon
        final = [each._replace(offsets=own) for each, own in zip(aligned, offsets, strict=True)]
        parts = [_of_template(p.ids) if p.text is None else final[p.text] for p in slots]
        self._sizes = [len(part.ids) for part in parts]
        self.ids = _joined([part.ids for part in parts])
        self.offsets = _joined([part.offsets for part in parts])
        self.word_ids = _joined([part.words for part in parts])

    def __reduce__(self) -> tuple[Any, ...]:
        state = {
            "lexicon": self._lexicon,  # which a pickle of many encodings holds once
            "texts": list(self._texts),
            "untrimmed": list(map(tuple, self._untrimmed)),
            "slots": list(map(tuple, self._slots)),
            "sizes": self._sizes,
            "ids": self.ids,
            "offsets": self.offsets,
            "word_ids": self.word_ids,
        }
        return restore, (image_bytes({"kind": "encoding"}), state)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Only for the first release's pickles, in which `_slots` has another name."""
        vars(self).update(state, _slots=state["_pieces"])

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"<Encoding of {len(self):,} tokens>"

    def _repr_html_(self) -> str:
        from bitmill.tokenizer.display import html

        spans = list(islice(self._spans(), _NOTEBOOK_SPANS))
        shown, total = sum(len(span.ids) for span in spans), len(self)
        caption = "1 token" if total == 1 else f"{total:,} tokens"
        if shown < total:
            caption = f"the first {shown:,} of {caption}"
        return html.fragment(spans, caption)

    def _spans(self) -> Iterator[Span]:
        for slot in self._slots:
            for number in slot.ids:
                yield Span(self._lexicon.token_of(number) or "?", (number,), Kind.INSERTED)
            if slot.text is not None:
                ids, offsets, *_ = self._untrimmed[slot.text]
                tokens = zip(map(int, ids), *(map(int, side) for side in offsets.T), strict=True)
                yield from spans_of(_characters(self._texts[slot.text]), tokens, self._lexicon)

    @cached_property
    def type_ids(self) -> I64:
        """The type id that the template gives each token, as BERT takes them.

        >>> tok.encode_with_offsets("one", "two").type_ids.tolist()
        [0, 1]
        """
        return self._by_token([slot.type_id for slot in self._slots])

    @cached_property
    def special_tokens_mask(self) -> I64:
        """1 for each token that the template adds. A special token within the text gets 0.

        >>> tok.encode_with_offsets("one<|endoftext|>").special_tokens_mask.tolist()
        [0, 0]
        """
        return self._by_token([slot.text is None for slot in self._slots])

    @cached_property
    def sequence_ids(self) -> I64:
        """0 for each token of the text, 1 for those of its pair, and -1 for the template's.

        >>> tok.encode_with_offsets("one", "two").sequence_ids.tolist()
        [0, 1]
        """
        return self._by_token([-1 if slot.text is None else slot.text for slot in self._slots])

    @cached_property
    def byte_offsets(self) -> I64:
        """`offsets` in bytes of UTF-8. A token with part of a character spans that whole one.

        >>> tok.encode_with_offsets("é a").byte_offsets.tolist()
        [[0, 2], [2, 4]]
        """
        offsets = np.zeros_like(self.offsets)
        for number, text in enumerate(self._texts):
            own = self.sequence_ids == number
            offsets[own] = character_starts(text)[self.offsets[own]]
        return offsets

    @cached_property
    def tokens(self) -> list[str | None]:
        """The tokens, as `Tokenizer.id_to_token` writes them.

        >>> tok.encode_with_offsets("Hello, world").tokens
        ['Hello', ',', 'Ġworld']
        """
        return list(map(self._lexicon.token_of, self.ids.tolist()))

    def _by_token(self, by_slot: Sequence[int]) -> I64:
        return np.array(by_slot, np.int64).repeat(self._sizes)


def character_starts(text: Text) -> I64:
    """Return the byte offset of each character, followed by the length in bytes."""
    data = text if isinstance(text, bytes) else text.encode(errors="surrogatepass")
    begins = np.append(np.frombuffer(data, np.uint8) >> 6 != 0b10, True)
    begins[0] = True
    return np.flatnonzero(begins)


def _characters(text: Text) -> str:
    """Decode a text to the characters that offsets count, even if it is not valid UTF-8."""
    if isinstance(text, str):
        return text
    try:
        return text.decode()
    except UnicodeDecodeError:
        bounds = pairwise(character_starts(text).tolist())
        return "".join(text[begin:end].decode(errors="replace")[0] for begin, end in bounds)


def from_pickle(sections: dict[str, Any], state: dict[str, Any]) -> Encoding:
    encoding = Encoding.__new__(Encoding)
    encoding._lexicon = state["lexicon"]
    encoding._texts, encoding._sizes = state["texts"], state["sizes"]
    encoding._untrimmed = list(map(Aligned._make, state["untrimmed"]))
    encoding._slots = list(map(TemplateSlot._make, state["slots"]))
    encoding.ids, encoding.offsets = state["ids"], state["offsets"]
    encoding.word_ids = state["word_ids"]
    return encoding


def _of_template(ids: Sequence[int]) -> Aligned:
    zeros = np.zeros((len(ids), 2), np.int64)
    return Aligned(np.array(ids, np.uint32), zeros, zeros[:, 0] - 1, zeros[:0, 0])


def _joined(arrays: list[NDArray[Any]]) -> NDArray[Any]:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
