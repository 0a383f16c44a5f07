"""Puts the pieces that the Unigram trainer chose into a blank tokenizer."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from bitmill.tokenizer.formats.sentencepiece import UNKNOWN_PENALTY
from bitmill.tokenizer.spec import Spec, Unigram
from bitmill.tokenizer.vocabulary import Vocabulary
from bitmill.training.blanks import byte_tokens, symbols_of


def with_pieces(blank: Spec, pieces: Sequence[tuple[str, float]]) -> Spec:
    model = blank.model
    assert isinstance(model, Unigram)
    scores = dict.fromkeys(model.vocabulary.tokens(), 0.0)
    # tokenizers reads a number exactly only if it has few digits.
    learned = {
        text: float(np.float32(score)) if model.single_precision else round(score, 9)
        for text, score in pieces
    }
    lowest = min(learned.values(), default=0.0)
    if model.single_precision:  # as a SentencePiece file has it
        learned |= {
            text: float(np.float32(0.1 * (len(text.encode()) - 1))) for text in symbols_of(blank)
        }
    else:
        # tokenizers matches "<0x41>" in a text like any piece, so its six characters must win.
        fallback = dict.fromkeys(byte_tokens(model), float(np.floor(6 * lowest - 1)))
        scores |= fallback
        lowest = min([lowest, *fallback.values()])
    scores |= learned
    trained = replace(
        model,
        vocabulary=Vocabulary.of_texts(list(scores)),
        scores=np.array(list(scores.values())),
        usable=np.array([not model.single_precision or text in learned for text in scores]),
        unknown_score=lowest - UNKNOWN_PENALTY,
    )
    return replace(blank, model=trained)
