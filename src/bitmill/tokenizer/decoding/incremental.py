"""The decoders of rules.py, run on tokens that arrive one at a time.

Some decoders join tokens: `Fuse` makes one of the whole text. So that such a token need not be
complete before any of it is shown, each stage hands its tokens to the next in parts.
"""

from __future__ import annotations

import codecs
from collections.abc import Callable, Iterator, Sequence
from copy import copy, deepcopy
from typing import Any, ClassVar

from bitmill.tokenizer import alphabet
from bitmill.tokenizer.decoding.rules import (
    Tokenwise,
    as_first,
    as_later,
    byte_of,
    growth_by,
    leaves_at_start,
    may_multiply,
    run_decoders,
)
from bitmill.tokenizer.growth import Allowance
from bitmill.tokenizer.spec import (
    ByteFallback,
    ByteLevel,
    Ctc,
    Decoder,
    Dialect,
    EndWords,
    Fuse,
    Metaspace,
    Pattern,
    Pieces,
    Replace,
    Trim,
)

_Part = tuple[str, bool]  # more of a token, and whether the token ends there
_Parts = Iterator[_Part]


class DecoderChain:
    def __init__(
        self, decoders: Sequence[Decoder], denormalize: Callable[[str], str] | None
    ) -> None:
        self._allowance = Allowance("decoders")
        self._may_multiply = any(map(may_multiply, decoders))
        self._stages: list[_Stage] = []
        for decoder in decoders:
            stage = _stage_of(decoder, self._allowance)
            if may_multiply(decoder) and isinstance(stage, _Gathering):
                self._stages.append(_Metering(decoder, self._allowance))
            self._stages.append(stage)
        if denormalize:
            self._stages += [_Fusing(), _Denormalizing(denormalize)]

    @property
    def held(self) -> int:
        """The number of characters, or bytes of an unfinished one, that are being held back."""
        return sum(stage.held for stage in self._stages)

    def push(self, tokens: list[str]) -> str:
        """Take more tokens, and return the text that is now certain."""
        if self._may_multiply:
            self._allowance.earn(tokens)
        return self._run([(token, True) for token in tokens], is_last=False)

    def finish(self) -> str:
        self._allowance.check()
        return self._run([], is_last=True)

    def peek(self) -> str:
        """Return what `finish` would, without any unfinished character, and change nothing."""
        twin = deepcopy(self)
        for stage in twin._stages:
            if isinstance(stage, _ReadingBytes):
                stage.unfinished = b""
        return twin.finish()

    def state(self) -> list[Any]:
        """What the tokens so far have changed, as plain data. Users' pickles hold it."""
        stages = [[copy(getattr(stage, name)) for name in stage.STATE] for stage in self._stages]
        return [self._allowance.left, stages]

    def resume(self, state: list[Any]) -> None:
        self._allowance.left, stages = state
        for stage, values in zip(self._stages, stages, strict=True):
            vars(stage).update(zip(stage.STATE, values, strict=True))

    def _run(self, parts: list[_Part], is_last: bool) -> str:
        for stage in self._stages:
            parts = [made for part in parts for made in stage.take(*part)]
            if is_last:
                parts += stage.finish()
        return "".join([text for text, _ in parts])


def _stage_of(decoder: Decoder, allowance: Allowance) -> _Stage:
    match decoder:
        case Fuse():
            return _Fusing()
        case Trim():
            return _Trimming(decoder)
        case Replace(Pattern(old, Dialect.LITERAL), new) if old:
            return _Replacing(old, new, new, allowance)
        case Metaspace(marker):
            return _Replacing(marker, as_first(decoder, [marker])[0], " ", allowance)
        case ByteLevel():
            return _ReadingAlphabet()
        case ByteFallback():
            return _ReadingByteTokens()
        case EndWords(suffix):
            return _EndingWords(suffix)
        case Ctc():
            return _Collapsing(decoder)
        case _:
            return _Rewriting(decoder)


class _Stage:
    STATE: ClassVar[tuple[str, ...]] = ()  # the attributes that change, in a pickle's order

    @property
    def held(self) -> int:
        return 0

    def take(self, text: str, ends: bool) -> _Parts:
        raise NotImplementedError

    def finish(self) -> _Parts:
        """Yield what is still held. It is called after the last token has ended."""
        yield from ()


class _Fusing(_Stage):
    def take(self, text: str, ends: bool) -> _Parts:
        yield text, False

    def finish(self) -> _Parts:
        yield "", True


class _Trimming(_Stage):
    STATE = ("_to_drop", "_tail")

    def __init__(self, trim: Trim) -> None:
        self._trim = trim
        self._to_drop = trim.start
        self._tail = ""  # what would be trimmed if the token ended here

    @property
    def held(self) -> int:
        return len(self._tail)

    def take(self, text: str, ends: bool) -> _Parts:
        char = self._trim.char
        dropped = min(self._to_drop, len(text) - len(text.lstrip(char)))
        self._to_drop = self._to_drop - dropped if dropped == len(text) else 0
        text = self._tail + text[dropped:]
        cut = max(len(text) - self._trim.stop, len(text.rstrip(char)))
        self._tail = text[cut:]
        if ends:
            self._to_drop, self._tail = self._trim.start, ""
        yield text[:cut], ends


class _Replacing(_Stage):
    """Replaces a literal, for which the first token may have a replacement of its own."""

    STATE = ("_new", "_tail")

    def __init__(self, old: str, in_first: str, in_later: str, allowance: Allowance) -> None:
        self._allowance = allowance
        self._old, self._new, self._in_later = old, in_first, in_later
        self._tail = ""  # what may be the start of a match

    @property
    def held(self) -> int:
        return len(self._tail)

    def take(self, text: str, ends: bool) -> _Parts:
        *gaps, last = (self._tail + text).split(self._old)
        if len(self._new) > len(self._old):
            self._allowance.spend(len(gaps) * (len(self._new) - len(self._old)))
        cut = len(last) if ends else max(0, len(last) - len(self._old))
        while not self._old.startswith(last[cut:]):
            cut += 1
        self._tail = last[cut:]
        yield self._new.join([*gaps, last[:cut]]), ends
        if ends:
            self._new = self._in_later


class _Gathering(_Stage):
    """A stage that collects a token's parts, since it needs the whole token."""

    STATE: ClassVar[tuple[str, ...]] = ("_parts", "_size")

    def __init__(self) -> None:
        self._parts: list[str] = []
        self._size = 0

    @property
    def held(self) -> int:
        return self._size

    def take(self, text: str, ends: bool) -> _Parts:
        if ends:
            token = "".join(self._parts) + text
            self._parts, self._size = [], 0
            yield from self.take_token(token)
        elif text:
            self._parts.append(text)
            self._size += len(text)

    def take_token(self, token: str) -> _Parts:
        raise NotImplementedError


class _Metering(_Gathering):
    """Precedes a decoder of whole tokens, and charges the allowance for what that will add."""

    def __init__(self, decoder: Decoder, allowance: Allowance) -> None:
        super().__init__()
        self._decoder, self._allowance = decoder, allowance

    def take_token(self, token: str) -> _Parts:
        self._allowance.spend(growth_by(self._decoder, [token]))
        yield token, True


class _Rewriting(_Gathering):
    STATE = (*_Gathering.STATE, "_is_first")

    def __init__(self, decoder: Tokenwise) -> None:
        super().__init__()
        self._decoder = decoder
        self._is_first = True

    def take_token(self, token: str) -> _Parts:
        yield (as_first if self._is_first else as_later)(self._decoder, [token])[0], True
        if not (isinstance(self._decoder, Pieces) and leaves_at_start(self._decoder, token)):
            self._is_first = False


class _Denormalizing(_Gathering):
    def __init__(self, denormalize: Callable[[str], str]) -> None:
        super().__init__()
        self._denormalize = denormalize

    def take_token(self, token: str) -> _Parts:
        yield self._denormalize(token), True


class _Collapsing(_Gathering):
    STATE = (*_Gathering.STATE, "_previous")

    def __init__(self, ctc: Ctc) -> None:
        super().__init__()
        self._ctc = ctc
        self._previous: str | None = None

    def take_token(self, token: str) -> _Parts:
        if token != self._previous:
            self._previous = token
            yield from ((text, True) for text in run_decoders([self._ctc], [token]))


class _EndingWords(_Gathering):
    """A suffix is a space only if another token follows."""

    STATE = (*_Gathering.STATE, "_tail")

    def __init__(self, suffix: str) -> None:
        super().__init__()
        self._suffix = suffix
        self._tail: str | None = None  # the last token, from its suffix on

    @property
    def held(self) -> int:
        return super().held + len(self._tail or "")

    def take_token(self, token: str) -> _Parts:
        yield from self._release(" ")
        if (cut := token.find(self._suffix)) < 0:
            yield token, True
        else:
            self._tail = token[cut:]
            yield token[:cut], False

    def finish(self) -> _Parts:
        return self._release("")

    def _release(self, space: str) -> _Parts:
        if self._tail is not None:
            yield self._tail.replace(self._suffix, space), True
            self._tail = None


class _ReadingBytes(_Gathering):
    STATE: ClassVar[tuple[str, ...]] = (*_Gathering.STATE, "unfinished")

    unfinished = b""  # the first bytes of a character

    @property
    def held(self) -> int:
        return super().held + len(self.unfinished)

    def _read(self, data: bytes, *, is_last: bool = False) -> str:
        data = self.unfinished + data
        text, used = codecs.utf_8_decode(data, "replace", is_last)
        self.unfinished = data[used:]
        return text


class _ReadingAlphabet(_ReadingBytes):
    def take_token(self, token: str) -> _Parts:
        yield self._read(alphabet.read(token) or token.encode()), False

    def finish(self) -> _Parts:
        yield self._read(b"", is_last=True), True


class _ReadingByteTokens(_ReadingBytes):
    """A run of `<0x..>` tokens becomes one token."""

    STATE = (*_ReadingBytes.STATE, "_is_in_run")

    _is_in_run = False

    def take_token(self, token: str) -> _Parts:
        if (byte := byte_of(token)) is None:
            yield from self.finish()
            yield token, True
        else:
            self._is_in_run = True
            yield self._read(bytes([byte])), False

    def finish(self) -> _Parts:
        if self._is_in_run:
            self._is_in_run = False
            yield self._read(b"", is_last=True), True
