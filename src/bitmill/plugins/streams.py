"""Streams that release the same text at the same steps as the `DecodeStream` of tokenizers.

That stream holds back all of its text while the text ends in U+FFFD, whereas bitmill's holds back
only an unfinished character. So here ids wait until they spell whole characters. Where a U+FFFD
would stay in the text, the result depends on how many ids tokenizers happens to keep, and its own
stream takes over.
"""

from __future__ import annotations

import codecs
from typing import Any

from bitmill.compat.transformers import compiled_tokenizer, decodes_alike
from bitmill.errors import InputError
from bitmill.tokenizer.compiled import Decoding
from bitmill.tokenizer.tokenizer import Tokenizer, core_of

_REPLACEMENT = "\ufffd"


class Streams:
    """Makes the streams of one tokenizer."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        ids = range(tokenizer.vocab_size)
        spelled = (tokenizer.decode_bytes([id], unknown_ids="skip") for id in ids)
        texts = (data.decode(errors="replace") for data in spelled)
        # The ids whose own text has a U+FFFD, mostly because they hold a part of a character.
        self._fragments = frozenset(id for id, text in enumerate(texts) if _REPLACEMENT in text)

    @classmethod
    def of(cls, tokenizer: Any) -> Streams | None:
        """Return None unless a transformers tokenizer is accelerated, and decodes from a table."""
        compiled = compiled_tokenizer(tokenizer)
        if compiled is None or core_of(compiled).compiled.decoding is Decoding.TOKENS:
            return None
        return cls(compiled) if decodes_alike(tokenizer) else None

    def in_place_of(self, original: Any, prompt: list[int], skip_special: bool) -> Any:
        """Return a stream to use instead of `original`, a new one with these same arguments."""
        try:
            text = self._tokenizer.decode(prompt, skip_special_tokens=skip_special)
        except InputError:
            return original
        if text.endswith(_REPLACEMENT):
            return original
        return Stream(self._tokenizer, original, prompt, skip_special, self._fragments)


class Stream:
    def __init__(
        self,
        tokenizer: Tokenizer,
        original: Any,
        prompt: list[int],
        skip_special: bool,
        fragments: frozenset[int],
    ) -> None:
        self._tokenizer = tokenizer
        self._original = original
        self._skip_special = skip_special
        self._fragments = fragments
        self._push = tokenizer.decode_stream(prompt, skip_special_tokens=skip_special).push
        self._waiting: list[int] = []
        self._history: list[int] = []  # what `original` must see before it can take over
        self.has_handed_over = False

    def step(self, backend: Any, id: int) -> str | None:
        """Take one id, and return the new text. If there is none, the result is None or empty."""
        if not self.has_handed_over:
            try:
                is_whole = not self._waiting and id not in self._fragments
                text = self._push(id) if is_whole else self._wait_or_push(id)
            except (InputError, TypeError):
                text = None
            if text is not None:
                self._history.append(id)
                return text
            self.has_handed_over = True
            for earlier in self._history:
                self._original.step(backend, earlier)
        return self._original.step(backend, id)  # type: ignore[no-any-return]

    def _wait_or_push(self, id: int) -> str | None:
        """Return the new text, or None if only the original stream can tell."""
        self._waiting.append(id)
        data = self._tokenizer.decode_bytes(self._waiting, skip_special_tokens=self._skip_special)
        text, size = codecs.utf_8_decode(data, "replace", False)
        if _REPLACEMENT in text:
            return None
        if size < len(data):
            return ""
        ids, self._waiting = self._waiting, []
        return self._push(ids)
