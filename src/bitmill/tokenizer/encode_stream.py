"""`Tokenizer.encode_stream`: a text that arrives in parts."""

from __future__ import annotations

import codecs
from typing import TYPE_CHECKING, Any

from bitmill.errors import InputError, LimitError
from bitmill.tokenizer.spec import LongestMatch

if TYPE_CHECKING:
    from bitmill.tokenizer.tokenizer import Tokenizer

MAX_HELD = 2**26  # in characters

_CONTEXT = 12  # a seam is told by three characters, which take at most so many bytes


class EncodeStream:
    """Joined, the ids of `push` and `flush` are those of the whole text, however it was cut.

    It holds only the text since the last seam. After `flush` it starts afresh.
    """

    _held: list[Any]
    _size: int  # of all that is held
    _begin: int  # where in that the text to encode begins
    _recent: Any  # the end of it
    _partial: bytes  # the start of a character
    _bytes_seen: int

    def __init__(self, tok: Tokenizer, add_special_tokens: bool, parse: bool | None) -> None:
        spec = tok._lexicon.spec
        has_template = tok.encode(
            "", add_special_tokens=add_special_tokens, parse_special_tokens=parse
        )
        self._prefix, self._suffix = (spec.prefix, spec.suffix) if has_template else ((), ())
        self._tok, self._parse = tok, parse
        self._empty: Any = b"" if isinstance(spec.model, LongestMatch) else ""
        self._restart()

    def push(self, text: str | bytes) -> list[int]:
        """The ids that this text decides. Bytes may end inside a character."""
        new, partial = self._decoded(text)
        probe = self._recent + new
        seam = self._last_seam(probe) - len(self._recent)  # in `new`; it may lie a little before
        has_seam = seam > -len(self._recent) and self._size + seam > self._begin
        if not has_seam and self._size + len(new) > MAX_HELD:
            raise LimitError(
                f"the text runs for over {MAX_HELD:,} characters with no place to cut it; flush "
                "the stream, or encode the text whole"
            )
        ids = []
        if has_seam:
            whole, end = self._empty.join([*self._held, new]), self._size + seam
            ids = self._encoded(whole, end)
            # One unit stays before the seam, to say that the text began earlier.
            self._held, self._size, self._begin = [whole[end - 1 :]], len(whole) - end + 1, 1
        elif new:
            self._held.append(new)
            self._size += len(new)
        self._recent, self._partial = probe[-_CONTEXT:], partial
        self._bytes_seen += len(text) * isinstance(text, bytes)
        return ids

    def flush(self) -> list[int]:
        """The ids of all that is held, as the end of the text."""
        if self._partial:
            raise self._invalid(0)
        ids = [*self._encoded(self._empty.join(self._held), self._size), *self._suffix]
        self._restart()
        return ids

    def _restart(self) -> None:
        self._held = []
        self._recent, self._partial = self._empty, b""
        self._size = self._begin = self._bytes_seen = 0

    def _encoded(self, text: str | bytes, end: int) -> list[int]:
        ids: list[int] = self._tok._encode_part(text, self._begin, end, self._parse).tolist()
        return ids if self._begin else [*self._prefix, *ids]

    def _last_seam(self, text: str | bytes) -> int:
        """Or 0."""
        last, reach, next_seam = 0, _CONTEXT, self._tok._splitter.next_seam
        while not last and reach < 16 * len(text) + _CONTEXT:
            at = max(len(text) - reach, 0)
            while (at := next_seam(text, at + 1)) < len(text):
                last = at
            reach *= 16
        return last

    def _decoded(self, text: str | bytes) -> tuple[Any, bytes]:
        """What can be held, and the start of a character that cannot yet."""
        if not isinstance(text, str | bytes):
            raise TypeError(f"a text must be str or bytes, not {type(text).__name__}")
        if isinstance(self._empty, bytes):
            return (text if isinstance(text, bytes) else _to_utf8(text)), b""
        if isinstance(text, str):
            if self._partial and text:
                raise self._invalid(0)
            return text, self._partial
        data = self._partial + text
        try:
            decoded, used = codecs.utf_8_decode(data, "strict", False)
        except UnicodeDecodeError as error:
            raise self._invalid(error.start) from None
        return decoded, data[used:]

    def _invalid(self, past_partial: int) -> InputError:
        at = self._bytes_seen - len(self._partial) + past_partial
        return InputError(f"invalid UTF-8 at byte {at}; convert the text from its real encoding")


def _to_utf8(text: str) -> bytes:
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()
