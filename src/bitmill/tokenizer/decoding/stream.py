"""Decodes ids as they arrive."""

from __future__ import annotations

from collections.abc import Iterable
from copy import copy
from operator import methodcaller
from typing import TYPE_CHECKING, Any, SupportsIndex

from bitmill import _native
from bitmill.errors import InputError, LimitError, blaming
from bitmill.tokenizer.decoding.detokenizer import Detokenizer, as_ids

if TYPE_CHECKING:
    from bitmill.tokenizer.decoding.incremental import DecoderChain

MAX_HELD_CHARACTERS = 2**20


class DecodeStream(_native.StreamMethods):
    """Decodes ids as they arrive. `Tokenizer.decode_stream` makes one.

    Text comes out as soon as no later id can change it, and never as half a character. For ids
    that spell valid UTF-8, it joins to what `decode` gives. A stream is for one thread at a time.
    A copy, shallow or deep, goes on independently and shares the tokenizer, as beam search needs.
    A pickle holds the tokenizer too.

    >>> stream = tok.decode_stream()
    >>> stream.push([15496, 11]) + stream.push(995) + stream.flush()
    'Hello, world'
    """

    _chain: DecoderChain | None = None  # the decoding rules, while the table will not do
    _held_prompt = ""  # text of the prompt that has yet to leave the chain

    def __init__(
        self,
        tokenizer: object,
        detokenizer: Detokenizer,
        prompt: Iterable[SupportsIndex],
        skip_special: bool,
        skip_unknown: bool,
        stop: str | Iterable[str] | None,
    ) -> None:
        self._tokenizer = tokenizer  # a copy or pickle asks it for a new stream
        self._detokenizer = detokenizer
        self._skip_special = skip_special
        self._skip_unknown = skip_unknown
        self._stops = (stop,) if isinstance(stop, str) else tuple(() if stop is None else stop)
        super().__init__(
            detokenizer.decoder, skip_special, skip_unknown, list(map(_stop_bytes, self._stops))
        )
        self._restart()
        if len(prompt_ids := as_ids(prompt)):
            with blaming("the prompt"):
                self._skip(self._decode(prompt_ids))
        if self._chain and self._chain.held:
            self._held_prompt = self._chain.peek()

    def __reduce__(self) -> tuple[Any, ...]:
        start = methodcaller(
            "decode_stream",
            skip_special_tokens=self._skip_special,
            unknown_ids="skip" if self._skip_unknown else "error",
            stop=self._stops,
        )
        state = {
            "at_start": self._is_at_start,
            "held": self.stopped.encode() if self.stopped else self._held,
            "flushed": self._is_flushed,
            "chain": self._chain and self._chain.state(),
            "held_prompt": self._held_prompt,
        }
        return start, (self._tokenizer,), state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._is_at_start, self._held_prompt = state["at_start"], state["held_prompt"]
        self._release(state["held"])
        if state["flushed"]:
            self._release_all()
        if state["chain"]:
            self._start_rules().resume(state["chain"])

    def __deepcopy__(self, memo: dict[int, Any]) -> DecodeStream:
        return copy(self)

    @property
    def stopped(self) -> str | None:
        """The stop string that ended the text, or None. Later ids give no text until `flush`.

        It keeps its value after `flush`, until the next `push`.

        >>> stream = tok.decode_stream(stop=[",", "!"])
        >>> stream.push([15496, 11, 995]), stream.stopped
        ('Hello', ',')
        """
        return None if (index := self._stop_index) is None else self._stops[index]

    def flush(self) -> str:
        """Return the rest of the text, and get ready for a new one.

        An unfinished character becomes U+FFFD, and a stop string that was only begun is text.

        >>> stream = tok.decode_stream()
        >>> stream.push(tok.encode("🦜")[0]), stream.flush()
        ('', '�')
        """
        rest = self._without_prompt(self._chain.finish()) if self._chain else ""
        text = self._release(rest.encode()) if rest else ""
        self._restart()
        return text + self._release_all()

    def _push(self, ids: SupportsIndex | Iterable[SupportsIndex]) -> str:
        is_one = not isinstance(ids, Iterable) or getattr(ids, "ndim", None) == 0
        return self._release(self._decode(as_ids([ids] if is_one else ids)))

    def _restart(self) -> None:
        self._is_at_start, self._held_prompt = True, ""
        self._chain, self._runs_rules = None, False
        if not self._detokenizer.is_tabulated:
            self._start_rules()

    def _start_rules(self) -> DecoderChain:
        self._chain, self._runs_rules = self._detokenizer.new_chain(), True
        return self._chain

    def _decode(self, ids: Any) -> bytes:
        if not self._chain and (data := self._from_table(ids)) is not None:
            return data
        self._to_bytes(ids)  # it checks the ids before anything changes
        chain = self._chain or self._start_rules()
        if chain.held > MAX_HELD_CHARACTERS:
            raise LimitError(
                f"the stream holds more than {MAX_HELD_CHARACTERS:,} characters, since this "
                "model's decoder must see all of them first; flush it, or use decode"
            )
        if self._detokenizer.is_tabulated:
            return self._begin_text(chain, ids)
        return self._without_prompt(chain.push(self._to_tokens(ids))).encode()

    def _begin_text(self, chain: DecoderChain, ids: Any) -> bytes:
        """Run the decoders up to the first whole character, and leave the rest to the table."""
        text = ""
        for at in range(len(ids)):
            text += chain.push(self._to_tokens(ids[at : at + 1]))
            if text and not chain.held:
                self._chain, self._runs_rules, self._is_at_start = None, False, False
                return text.encode() + self._to_bytes(ids[at + 1 :])
        return text.encode()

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


def _stop_bytes(stop: str) -> bytes:
    if not isinstance(stop, str):
        raise TypeError(f"a stop string must be a str, not {type(stop).__name__}")
    try:
        return stop.encode()
    except UnicodeEncodeError:
        raise InputError(f"the stop string {stop!r} has a lone surrogate") from None
