"""Encodes labelled text so that control tokens in its untrusted parts stay text.

The text is cut into segments around each forged token. That token's segment is *quoted*: it is
encoded without the search for added tokens. The other segments are *live*, and are encoded as
usual. The ids equal those of transformers' `sanitize_control_tokens`.
"""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bitmill.errors import InputError
from bitmill.tokenizer.alignment import I64, Aligner
from bitmill.tokenizer.chat.controls import Controls


class Tokens(NamedTuple):
    ids: NDArray[np.uint32]
    offsets: I64


class _Segments(NamedTuple):
    """Where the tokens of each segment lie among `tokens`, and what to add to their offsets."""

    tokens: Tokens
    firsts: I64
    counts: I64
    shifts: I64

    def laid_out(self) -> Tokens:
        places = self.places()
        offsets = self.tokens.offsets.take(places, axis=0)
        offsets += np.repeat(self.shifts, self.counts)[:, None]
        return Tokens(self.tokens.ids[places], offsets)

    def places(self) -> I64:
        """Return the index in `tokens` of every segment's tokens, in the order of the text."""
        skips = self.firsts - (np.cumsum(self.counts) - self.counts)
        places: I64 = np.arange(self.counts.sum()) + np.repeat(skips, self.counts)
        return places


class Quoter:
    def __init__(self, aligner: Aligner, controls: Controls) -> None:
        self._aligner, self.controls = aligner, controls
        self._quoted = lru_cache(maxsize=1024)(self._quote)

    def encode(self, text: str) -> NDArray[np.uint32]:
        segments = self._segments(text)
        return segments.tokens.ids[segments.places()]

    def encode_with_offsets(self, text: str) -> Tokens:
        return self._segments(text).laid_out()

    def _segments(self, text: str) -> _Segments:
        """Cut out and quote forged tokens until none is left, since a cut can create a new one."""
        ordinary = str.__str__(text)
        quoted = np.zeros((0, 2), np.int64)
        while True:
            between = np.concatenate([[0], quoted.ravel(), [len(text)]]).reshape(-1, 2)
            live = self._encode_live(ordinary, between)
            forged = self.controls.forged(*live.laid_out(), text)
            if not len(forged):
                break
            quoted = _disjoint(np.concatenate([quoted, forged]))
        if not len(quoted):
            return live
        return _interleaved(live, self._encode_quoted(ordinary, quoted))

    @cached_property
    def _leads(self) -> list[tuple[str, NDArray[np.uint32]]]:
        """Texts to put before a segment so that it gets no prefix space, each with its ids.

        A newline may merge with the segment, and then the next lead is tried. Further leads are
        only needed if the tokenizer adds a prefix space, which shows in a letter being encoded
        differently at the start and after a newline.
        """
        newline, letter, both = (self._aligner.one(text, False).ids for text in ("\n", "a", "\na"))
        adds_space = not np.array_equal(both, np.concatenate([newline, letter]))
        leads = ("\n", "0", "\ue000", "") if adds_space else ("\n", "")
        return [(lead, self._aligner.one(lead, False).ids) for lead in leads]

    def _encode_live(self, text: str, spans: I64) -> _Segments:
        """Encode the segments between the quoted ones, finding added tokens as usual."""
        first = self._aligner.one(text[: spans[0, 1]], True)
        found = [Tokens(first.ids, first.offsets)]
        firsts, counts = np.zeros((2, len(spans)), np.int64)
        counts[0] = size = len(first.ids)
        waiting = 1 + np.flatnonzero(spans[1:, 0] < spans[1:, 1])
        for lead, lead_ids in self._leads if len(waiting) else ():
            segments = tuple(lead + text[begin:end] for begin, end in spans[waiting].tolist())
            ids, offsets, _, ends = self._aligner.many(segments, True, 1)
            starts = np.concatenate([[0], ends])[:-1].astype(np.int64)
            fits = ends - starts >= len(lead_ids)
            for at, number in enumerate(lead_ids):
                fits[fits] = ids[starts[fits] + at] == number
            done, starts, waiting = waiting[fits], starts[fits] + len(lead_ids), waiting[~fits]
            firsts[done], counts[done] = size + starts, ends[fits] - starts
            found.append(Tokens(ids, np.maximum(offsets - len(lead), 0)))
            size += len(ids)
        return _Segments(_concatenated(found), firsts, counts, spans[:, 0])

    def _encode_quoted(self, text: str, spans: I64) -> _Segments:
        """Encode the quoted segments, each distinct one only once."""
        begins, ends = spans.T.tolist()
        segments = list(map(text.__getitem__, map(slice, begins, ends)))
        numbers = {segment: number for number, segment in enumerate(dict.fromkeys(segments))}
        found = [self._quoted(segment, False) for segment in numbers]
        chosen = np.fromiter(map(numbers.__getitem__, segments), np.int64, len(segments))
        if begins[0] == 0:
            chosen[0] = len(found)
            found.append(self._quoted(segments[0], True))
        counts = np.array([len(tokens.ids) for tokens in found])
        firsts = np.cumsum(counts) - counts
        return _Segments(_concatenated(found), firsts[chosen], counts[chosen], spans[:, 0])

    def _quote(self, segment: str, begins_text: bool) -> Tokens:
        """Encode a segment as text, in halves if the control token is also a vocabulary entry."""
        for lead, lead_ids in self._leads[-1:] if begins_text else self._leads:
            ids, offsets, *_ = self._aligner.one(lead + segment, True, finds_added_tokens=False)
            if np.array_equal(ids[: len(lead_ids)], lead_ids):
                break
        ids, offsets = ids[len(lead_ids) :], np.maximum(offsets[len(lead_ids) :] - len(lead), 0)
        if not (self.controls.is_control[ids] & (ids != self.controls.unknown_id)).any():
            return Tokens(ids, offsets)
        if (half := len(segment) // 2) == 0:
            raise InputError(f"{segment!r} is a control token, and cannot be encoded as text")
        left, right = self._quoted(segment[:half], begins_text), self._quoted(segment[half:], False)
        return _concatenated([left, Tokens(right.ids, right.offsets + half)])


def _concatenated(parts: Sequence[Tokens]) -> Tokens:
    return Tokens(*map(np.concatenate, zip(*parts, strict=True)))


def _disjoint(spans: I64) -> I64:
    """Sort spans and trim overlaps, which arise if one character normalizes to several tokens."""
    spans = spans[np.argsort(spans[:, 0], kind="stable")]
    spans[1:, 0] = np.maximum(spans[1:, 0], np.maximum.accumulate(spans[:-1, 1]))
    kept: I64 = spans[spans[:, 0] < spans[:, 1]]
    return kept


def _interleaved(live: _Segments, quoted: _Segments) -> _Segments:
    """Alternate live and quoted segments, beginning and ending with a live one."""
    columns = np.zeros((3, len(live.counts) + len(quoted.counts)), np.int64)
    columns[:, 0::2] = live.firsts, live.counts, live.shifts
    columns[:, 1::2] = quoted.firsts + len(live.tokens.ids), quoted.counts, quoted.shifts
    return _Segments(_concatenated([live.tokens, quoted.tokens]), *columns)
