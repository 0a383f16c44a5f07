"""Streams that release the same text at the same steps as the `DecodeStream` of tokenizers.

That stream holds back all of its text while the text ends in U+FFFD, whereas bitmill's holds back
only an unfinished character. So here ids wait until they spell whole characters. Where a U+FFFD
would stay in the text, the result depends on how many ids tokenizers happens to keep, and its own
stream takes over.
"""

from __future__ import annotations

import codecs
from collections.abc import Container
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
        # The ids so far seen to spell whole characters, with special tokens kept and skipped.
        self._whole: tuple[set[int], set[int]] = (set(), set())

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
        whole = self._whole[bool(skip_special)]
        return Stream(self._tokenizer, original, prompt, skip_special, whole)


class Stream:
    def __init__(
        self,
        tokenizer: Tokenizer,
        original: Any,
        prompt: list[int],
        skip_special: bool,
        whole: set[int],
    ) -> None:
        self._tokenizer = tokenizer
        self._original = original
        self._skip_special = skip_special
        self._whole = whole
        self._push = tokenizer.decode_stream(prompt, skip_special_tokens=skip_special).push
        self._ready: Container[int] = whole  # the ids that could be pushed now
        self._waiting: list[int] = []
        self._history: list[int] = []  # what `original` must see before it can take over
        self.has_handed_over = False

    def step(self, backend: Any, id: int) -> str | None:
        """Take one id, and return the new text. If there is none, the result is None or empty."""
        if id in self._ready:
            self._history.append(id)
            return self._push(id)
        if not self.has_handed_over:
            if (text := self._wait_or_push(id)) is not None:
                self._history.append(id)
                return text
            self.has_handed_over = True
            for earlier in self._history:
                self._original.step(backend, earlier)
        return self._original.step(backend, id)  # type: ignore[no-any-return]

    def _wait_or_push(self, id: int) -> str | None:
        """Return the new text, or None if only the original stream can tell."""
        self._ready = ()
        self._waiting.append(id)
        try:
            data = self._tokenizer.decode_bytes(
                self._waiting, skip_special_tokens=self._skip_special
            )
        except (InputError, TypeError):
            return None
        text, size = codecs.utf_8_decode(data, "replace", False)
        if _REPLACEMENT in text:
            return None
        if size < len(data):
            return ""
        ids, self._waiting, self._ready = self._waiting, [], self._whole
        if len(ids) == 1:
            self._whole.add(id)
        return self._push(ids)
