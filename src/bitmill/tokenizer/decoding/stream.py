"""Decodes ids as they arrive."""

from __future__ import annotations

import codecs
from collections.abc import Iterable
from copy import copy, deepcopy
from typing import TYPE_CHECKING, Any, SupportsIndex

from bitmill.errors import LimitError, blaming
from bitmill.tokenizer.decoding.detokenizer import Detokenizer, as_ids

if TYPE_CHECKING:
    from bitmill.tokenizer.decoding.incremental import DecoderChain

MAX_HELD_CHARACTERS = 2**20


class DecodeStream:
    """Decodes ids as they arrive. `Tokenizer.decode_stream` makes one.

    Text comes out as soon as no later id can change it, and never as half a character. For ids
    that spell valid UTF-8, it joins to what `decode` gives. A stream is for one thread at a time.
    A copy, shallow or deep, goes on independently and shares the tokenizer, as beam search needs.

    >>> stream = tok.decode_stream()
    >>> stream.push([15496, 11]) + stream.push(995) + stream.flush()
    'Hello, world'
    """

    def __init__(
        self,
        detokenizer: Detokenizer,
        prompt: Iterable[SupportsIndex],
        skip_special: bool,
        skip_unknown: bool,
    ) -> None:
        self._detokenizer = detokenizer
        self._skip_special = skip_special
        self._skip_unknown = skip_unknown
        self._utf8 = codecs.getincrementaldecoder("utf-8")("replace")
        self._chain = detokenizer.new_chain()  # None once the table's bytes are the text
        self._held_prompt = ""  # text of the prompt that has yet to leave the chain
        with blaming("the prompt"):
            self.push(as_ids(prompt))
        if self._chain and self._chain.held:
            self._held_prompt = self._chain.peek()

    def __copy__(self) -> DecodeStream:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _utf8=copy(self._utf8), _chain=deepcopy(self._chain))
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> DecodeStream:
        return self.__copy__()

    def push(self, ids: SupportsIndex | Iterable[SupportsIndex]) -> str:
        """Take one more id, or several, and return the new text.

        >>> tok.decode_stream().push(15496)
        'Hello'

        Raises:
            InputError: An id is not in the vocabulary. The stream then takes none of the ids.
            LimitError: The model's decoder has had to hold back too much text.
        """
        is_one = not isinstance(ids, Iterable) or getattr(ids, "ndim", None) == 0
        several = as_ids([ids] if is_one else ids)
        data = self._to_bytes(several)  # it checks the ids before anything changes
        if self._chain is None:
            return self._utf8.decode(data)
        if self._chain.held > MAX_HELD_CHARACTERS:
            raise LimitError(
                f"the stream holds more than {MAX_HELD_CHARACTERS:,} characters, since this "
                "model's decoder must see all of them first; flush it, or use decode"
            )
        if self._detokenizer.is_tabulated:
            return self._begin_text(self._chain, several)
        return self._without_prompt(self._chain.push(self._to_tokens(several)))

    def flush(self) -> str:
        """Return the rest of the text, and get ready for a new one.

        An unfinished character becomes U+FFFD.

        >>> stream = tok.decode_stream()
        >>> stream.push(tok.encode("🦜")[0]), stream.flush()
        ('', '�')
        """
        text = self._chain.finish() if self._chain else self._utf8.decode(b"", final=True)
        text = self._without_prompt(text)
        self._chain, self._held_prompt = self._detokenizer.new_chain(), ""
        return text

    def _begin_text(self, chain: DecoderChain, ids: Any) -> str:
        """Run the decoders up to the first whole character, and leave the rest to the table."""
        text = ""
        for at in range(len(ids)):
            text += chain.push(self._to_tokens(ids[at : at + 1]))
            if text and not chain.held:
                self._chain = None
                return text + self._utf8.decode(self._to_bytes(ids[at + 1 :]))
        return text

    def _without_prompt(self, text: str) -> str:
        """Remove the prompt's held text. Any of it that later ids have changed counts as new."""
        prompt, shared = self._held_prompt, 0
        while shared < min(len(text), len(prompt)) and text[shared] == prompt[shared]:
            shared += 1
        self._held_prompt = prompt[shared:] if shared == len(text) else ""
        return text[shared:]

    def _to_bytes(self, ids: Any) -> bytes:
        return self._detokenizer.to_bytes(ids, self._skip_special, self._skip_unknown)

    def _to_tokens(self, ids: Any) -> list[str]:
        return self._detokenizer.to_tokens(ids, self._skip_special)
