"""Puts the pieces that the Unigram trainer chose into a blank tokenizer."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from bitmill.tokenizer.formats.sentencepiece import UNKNOWN_PENALTY
from bitmill.tokenizer.spec import Spec, Unigram
from bitmill.tokenizer.vocabulary import Vocabulary
from bitmill.training.blanks import byte_tokens


def needed_characters(blank: Spec) -> set[str]:
    """tokenizers matches "<0x41>" in a text like any piece, unless its characters score higher."""
    return set("".join(byte_tokens(blank.model)))


def with_pieces(blank: Spec, pieces: Sequence[tuple[str, float]], unseen: Sequence[str]) -> Spec:
    model = blank.model
    assert isinstance(model, Unigram)
    # tokenizers reads a number exactly only if it has few digits.
    learned = {text: round(score, 9) for text, score in pieces}
    rarest = min(learned.values(), default=0.0)
    learned |= dict.fromkeys(unseen, rarest)
    lowest = float(np.floor(6 * rarest - 1))
    scores = dict.fromkeys(model.vocabulary.tokens(), 0.0)
    scores |= dict.fromkeys(byte_tokens(model), lowest) | learned
    trained = replace(
        model,
        vocabulary=Vocabulary.of_texts(list(scores)),
        scores=np.array(list(scores.values())),
        usable=np.ones(len(scores), bool),
        unknown_score=min(scores.values()) - UNKNOWN_PENALTY,
    )
    return replace(blank, model=trained)
