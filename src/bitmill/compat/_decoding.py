"""Decodes ids exactly as the `tokenizers.Tokenizer` behind a transformers tokenizer does."""

from typing import Any, cast

import tokenizers

from bitmill.errors import InputError
from bitmill.tokenizer.core import Core


class Decoder:
    """Decodes with bitmill, and leaves to the backend the ids on which the two might differ."""

    def __init__(self, backend: Any, core: Core) -> None:
        self._backend, self._to_text = backend, core.detokenizer.to_text
        # How these are spelled depends on the normalizer, which takes too long to check each time.
        normalized = (token.id for token in core.lexicon.spec.added_tokens if token.normalized)
        self._avoided = departures(backend, core).union(normalized)

    def decode(self, ids: list[int], skip_special: bool) -> str:
        if not self._avoided or self._avoided.isdisjoint(ids):
            try:
                return self._to_text(ids, skip_special, False)
            except InputError:  # the backend skips some unknown ids, and refuses others
                pass
        return cast(str, self._backend.decode(ids, skip_special))


def departures(backend: Any, core: Core) -> set[int]:
    """Find the ids that the backend decodes unlike bitmill.

    Only added tokens and their namesakes can differ. The backend is asked about each, since the
    answer depends on its version, and on whether a token has ever been special.
    """
    added = backend.get_added_tokens_decoder()
    texts = {token.content for token in added.values()}
    suspects = {*added, *(token.id for token in core.lexicon.spec.added_tokens)}
    suspects.update(n for n in map(backend.model.token_to_id, texts) if n is not None)
    if isinstance(backend.model, tokenizers.models.Unigram):  # which may list a token twice
        vocabulary = core.lexicon.spec.model.vocabulary
        entries = zip(vocabulary.tokens(), vocabulary.ids.tolist(), strict=True)
        suspects.update(number for token, number in entries if token in texts)

    def differs(number: int, skip_special: bool) -> bool:
        ids = [number, number]  # the first token of a text has rules of its own
        own = core.detokenizer.to_text(ids, skip_special, skip_unknown=True)
        return bool(own != backend.decode(ids, skip_special))

    return {number for number in suspects if differs(number, False) or differs(number, True)}
