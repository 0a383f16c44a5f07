"""Decides which tokens are control tokens, and finds the forged ones among a chat's ids."""

import sys
from bisect import bisect_left
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from bitmill.errors import InputError
from bitmill.tokenizer.alignment import I64
from bitmill.tokenizer.chat.conversation import named_tokens
from bitmill.tokenizer.chat.inputs import ROLES
from bitmill.tokenizer.chat.labels import (
    GENERATED,
    SOURCES,
    TRUSTED,
    Source,
    code_points,
    label_of,
    labels_of,
)
from bitmill.tokenizer.chat.template import Template
from bitmill.tokenizer.compiler.aligner import unknown_kind
from bitmill.tokenizer.lexicon import Lexicon
from bitmill.tokenizer.spec import AddedToken, Spec

_TRUSTED_LABELS = TRUSTED + label_of(Source.TRUSTED, GENERATED)
_LAST_CHARACTER = chr(sys.maxunicode)
_WHITESPACE = np.array([code for code in range(0x3001) if chr(code).isspace()])


class Controls:
    """A template's control tokens: the special tokens, and the added tokens that it can write."""

    def __init__(self, lexicon: Lexicon, template: Template) -> None:
        spec = lexicon.spec
        variables = named_tokens(lexicon)
        named = [str(variables[name]) for name in template.names & variables.keys()]
        written = "\0" + "\0".join([*template.literals, *named]) + "\0"
        tokens = [t for t in spec.added_tokens if t.special or _can_write(written, t.text)]
        self.texts = {token.id: token.text for token in tokens}
        self.is_control = _flags(self.texts, spec.vocab_size)
        stripping = [t.id for t in tokens if (t.lstrip or t.rstrip) and not t.text.isspace()]
        self._strips = _flags(stripping, spec.vocab_size)
        hideable = _hideable(tokens, spec)
        self._sure_texts = {n: text for n, text in self.texts.items() if text not in hideable}
        # The unknown token also stands for text other than its own string.
        self.unknown_id = spec.model.unknown_id if unknown_kind(spec.model) else None

    def are_all_trusted(self, ids: NDArray[np.uint32], text: str) -> bool:
        """Try to prove, without offsets, that nothing is forged. False means that it is unproved.

        Each control token among the ids must match the next occurrence of its string, in trusted
        text. The proof is not valid for a token whose string can occur without becoming that token,
        since a forged one could be matched in its place.
        """
        labels, texts, find, end = labels_of(text), self._sure_texts, text.find, 0
        for number in ids[self.is_control[ids]].tolist():
            if number not in texts:
                return False
            begin = find(token := texts[number], end)
            end = begin + len(token)
            if begin < 0 or labels[begin:end].strip(_TRUSTED_LABELS):
                return False
        return True

    def forged(self, ids: NDArray[np.uint32], offsets: I64, text: str) -> I64:
        """Return the span of the untrusted characters in each control token that has any."""
        places = np.flatnonzero(self.is_control[ids])
        ids, spans = ids[places], offsets[places]
        if self.unknown_id in self.texts:
            unknown = np.flatnonzero(ids == self.unknown_id)
            token = self.texts[self.unknown_id]
            others = [text.find(token, *span) < 0 for span in spans[unknown].tolist()]
            ids, spans = np.delete(ids, unknown[others]), np.delete(spans, unknown[others], axis=0)

        sources = code_points(labels_of(text)) % SOURCES
        untrusted = self._narrowed(ids, spans, text, sources == Source.UNTRUSTED)
        is_forged = untrusted[:, 0] < untrusted[:, 1]
        unclear = self._narrowed(ids, spans, text, sources == Source.UNCLEAR)
        for number in ids[(unclear[:, 0] < unclear[:, 1]) & ~is_forged][:1].tolist():
            raise InputError(
                f"cannot tell whether the control token {self.texts[number]!r} comes from the chat "
                "template or from a message; if it is made from a role, add that role to trust"
            )
        forged: I64 = untrusted[is_forged]
        return forged

    def _narrowed(
        self, ids: NDArray[np.uint32], spans: I64, text: str, is_wanted: NDArray[np.bool_]
    ) -> I64:
        """Narrow each span to its wanted characters, ignoring whitespace that the token strips."""
        narrowed = _narrow(spans, is_wanted)
        if (strips := self._strips[ids]).any():
            is_space = np.isin(code_points(text), _WHITESPACE)
            narrowed[strips] = _narrow(spans[strips], is_wanted & ~is_space)
        return narrowed


def _can_write(written: str, token: str) -> bool:
    """Whether a template can write a token, given its strings joined by NULs in `written`.

    A token that is all whitespace always counts as ordinary text.
    """
    if token.isspace():
        return False
    around_a_role = (token.partition(role) for role in ROLES if role in token)
    return token in written or any(
        before and after and f"{before}\0" in written and f"\0{after}" in written
        for before, _, after in around_a_role
    )


def _hideable(controls: Sequence[AddedToken], spec: Spec) -> set[str]:
    """Return the control tokens that neighbouring text can prevent from being matched."""
    texts = {token.text for token in controls}
    hideable = {
        token.text
        for token in controls
        if token.single_word or token.text[0].isspace() or (token.normalized and spec.normalizers)
    }
    # Another added token that begins earlier, or is longer, wins where the two overlap.
    ordered, firsts = sorted(texts), {text[0] for text in texts}
    others = {token.text for token in spec.added_tokens}
    ends = {text[at:] for text in others for at in range(1, len(text)) if text[at] in firsts}
    for end in ends:
        hideable.update(
            ordered[bisect_left(ordered, end) : bisect_left(ordered, end + _LAST_CHARACTER)]
        )
    lengths = set(map(len, texts))
    starts = (text[:size] for text in ends | others for size in lengths if size < len(text))
    return hideable | texts.intersection(starts)


def _flags(ids: Iterable[int], size: int) -> NDArray[np.bool_]:
    flags = np.zeros(size, bool)
    flags[list(ids)] = True
    return flags


def _narrow(spans: I64, is_wanted: NDArray[np.bool_]) -> I64:
    """Narrow each span to its first and last wanted characters, or empty it if it has none."""
    wanted = np.flatnonzero(is_wanted)
    first, stop = np.searchsorted(wanted, spans.T)
    narrowed, has_any = np.zeros_like(spans), first < stop
    narrowed[has_any, 0] = wanted[first[has_any]]
    narrowed[has_any, 1] = wanted[stop[has_any] - 1] + 1
    return narrowed
