"""`Tokenizer.encode_stream`: a text that arrives in parts."""

from __future__ import annotations

import codecs
from copy import copy
from operator import methodcaller
from typing import Any

from bitmill.errors import InputError
from bitmill.tokenizer.core import Core
from bitmill.tokenizer.cutting.cutter import Cutter, Part
from bitmill.tokenizer.spec import LongestMatch


class EncodeStream:
    """Encodes a text that arrives in parts. `Tokenizer.encode_stream` makes one.

    However the text was cut, the ids from `push` and `flush` join to those of the whole text. The
    stream holds back only the end of the text, whose ids may still change. A copy, shallow or
    deep, goes on independently and shares the tokenizer. A pickle holds the tokenizer too.

    >>> stream = tok.encode_stream()
    >>> [*stream.push("Hello, wor"), *stream.push("ld"), *stream.flush()]
    [15496, 11, 995]
    """

    _cutter: Cutter
    _partial: bytes  # the start of a character
    _bytes_seen: int

    def __init__(
        self, tokenizer: object, core: Core, add_special_tokens: bool, parse: bool | None
    ) -> None:
        spec = core.lexicon.spec
        has_template = core.encoder.encode(
            "", add_special_tokens=add_special_tokens, parse_special_tokens=parse
        )
        self._prefix, self._suffix = (spec.prefix, spec.suffix) if has_template else ((), ())
        self._tokenizer = tokenizer  # a copy or pickle asks it for a new stream
        self._core, self._adds, self._parse = core, add_special_tokens, parse
        self._empty: Any = b"" if isinstance(spec.model, LongestMatch) else ""
        self._restart()

    def __reduce__(self) -> tuple[Any, ...]:
        start = methodcaller(
            "encode_stream", add_special_tokens=self._adds, parse_special_tokens=self._parse
        )
        rest = self._cutter.rest()
        state = {
            "text": rest.text,
            "begin": rest.begin,
            "recent": self._cutter.recent,
            "partial": self._partial,
            "bytes_seen": self._bytes_seen,
        }
        return start, (self._tokenizer,), state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._cutter.resume(state["text"], state["begin"], state["recent"])
        self._partial, self._bytes_seen = state["partial"], state["bytes_seen"]

    def __deepcopy__(self, memo: dict[int, Any]) -> EncodeStream:
        return copy(self)

    def push(self, text: str | bytes) -> list[int]:
        """Take more text, and return the ids that are now certain.

        Bytes may end inside a character.

        >>> tok.encode_stream().push("Hello, wor")
        [15496, 11]

        Raises:
            InputError: The bytes are not valid UTF-8.
            LimitError: The text has run for too long with no place to cut it.
        """
        new, partial = self._decoded(text)
        part = self._cutter.ready(new)
        ids = self._encoded(part) if part else []
        self._cutter.take(new, part)
        self._partial = partial
        if isinstance(text, bytes):
            self._bytes_seen += len(text)
        return ids

    def flush(self) -> list[int]:
        """End the text, return the remaining ids, and get ready for a new text.

        >>> stream = tok.encode_stream()
        >>> stream.push("Hello"), stream.flush()
        ([], [15496])

        Raises:
            InputError: The bytes ended inside a character.
        """
        if self._partial:
            raise self._invalid(0)
        ids = [*self._encoded(self._cutter.rest()), *self._suffix]
        self._restart()
        return ids

    def _restart(self) -> None:
        self._cutter = Cutter(self._core.splitter, self._empty)
        self._partial, self._bytes_seen = b"", 0

    def _encoded(self, part: Part) -> list[int]:
        ids: list[int] = self._core.encoder.encode_part(*part, self._parse).tolist()
        return ids if part.begin else [*self._prefix, *ids]

    def _decoded(self, text: str | bytes) -> tuple[Any, bytes]:
        """Return the complete characters, and the bytes of an unfinished one."""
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
