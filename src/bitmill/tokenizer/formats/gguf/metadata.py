"""The values of a GGUF header, each checked for its type as it is asked for."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bitmill.errors import FormatError
from bitmill.tokenizer.formats.sentencepiece import PieceType
from bitmill.tokenizer.sources.gguf_header import read_values
from bitmill.tokenizer.vocabulary import check_count

_PREFIX = "tokenizer.ggml."


class Metadata:
    """A GGUF header. Keys under `tokenizer.ggml.` are given without that prefix."""

    def __init__(self, data: bytes) -> None:
        self.values = read_values(data)
        self.model = self.text("model")
        tokens = self.strings("tokens")
        if self.model in ("", "none", "no_vocab") or not tokens:
            raise FormatError(
                "this GGUF file holds no tokenizer; if the model has several parts, load the first"
            )
        check_count(len(tokens))
        self.tokens = [token or b"[EMPTY_%d]" % number for number, token in enumerate(tokens)]
        self.types = self._by_token("token_type", PieceType.NORMAL).astype(np.int64)
        self.scores = self._by_token("scores", 0).astype(np.float32)

    def text(self, key: str) -> str:
        return str(self._get(key, bytes, b"").decode(errors="replace"))

    def flag(self, key: str, default: bool) -> bool:
        return bool(self._get(key, bool, default))

    def strings(self, key: str) -> list[bytes]:
        return list(self._get(key, list, []))

    def numbers(self, key: str) -> NDArray[Any] | None:
        found: NDArray[Any] | None = self._get(key, np.ndarray, None)
        return found

    def token_id(self, role: str, default: int | None = None) -> int | None:
        """Return a role's id, or else the default. Like llama.cpp, ignore ids out of range."""
        options = (self._get(f"{role}_token_id", int, None), default)
        return next((n for n in options if n is not None and 0 <= n < len(self.tokens)), None)

    def _by_token(self, key: str, default: int) -> NDArray[Any]:
        found = self.numbers(key)
        if found is None:
            return np.full(len(self.tokens), default)
        if len(found) < len(self.tokens) or found.dtype.itemsize > 4 or np.isnan(found).any():
            raise FormatError(f"{_PREFIX}{key} does not hold a number for each token")
        return found[: len(self.tokens)]

    def _get(self, key: str, kind: type, default: Any) -> Any:
        key = key if key.startswith(("general.", "tokenizer.")) else _PREFIX + key
        if key in self.values and not isinstance(self.values[key], kind):
            raise FormatError(f"the GGUF header is damaged: {key} has the wrong type")
        return self.values.get(key, default)
