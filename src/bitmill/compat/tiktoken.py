"""tiktoken 0.14's interface, on bitmill: `import bitmill.compat.tiktoken as tiktoken`.

Names, defaults and the types of errors are tiktoken's. The library itself is not needed.
"""

from __future__ import annotations

import threading
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, SupportsIndex

import numpy as np

from bitmill import runtime
from bitmill.arguments import whole_number
from bitmill.compat._completions import Completer
from bitmill.compat._special_tokens import Allowed, Disallowed, Rules, not_text, rules_for
from bitmill.errors import FormatError, InputError
from bitmill.tokenizer.loading import load
from bitmill.tokenizer.sources.encodings import TIKTOKEN_ENCODINGS
from bitmill.tokenizer.sources.openai_models import encoding_name_for_model
from bitmill.tokenizer.tokenizer import Tokenizer

if TYPE_CHECKING:
    from numpy.typing import NDArray

__all__ = [
    "Encoding",
    "encoding_for_model",
    "encoding_name_for_model",
    "get_encoding",
    "list_encoding_names",
]
__version__ = "0.14.0"  # of the interface, for code that checks it

_NONE: frozenset[str] = frozenset()
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))

_loaded: dict[str, Encoding] = {}
_loading = threading.Lock()


def get_encoding(encoding_name: str) -> Encoding:
    """One of OpenAI's encodings. Each is loaded once."""
    if not isinstance(encoding_name, str) or encoding_name not in TIKTOKEN_ENCODINGS:
        known = ", ".join(list_encoding_names())
        raise ValueError(f"there is no encoding {encoding_name!r}; there are {known}")
    if encoding_name not in _loaded:
        with _loading:
            if encoding_name not in _loaded:
                _loaded[encoding_name] = Encoding._well_known(encoding_name)
    return _loaded[encoding_name]


def encoding_for_model(model_name: str) -> Encoding:
    """A model's encoding. An unknown model is a KeyError."""
    return get_encoding(encoding_name_for_model(model_name))


def list_encoding_names() -> list[str]:
    return sorted(TIKTOKEN_ENCODINGS, key=lambda name: name != "gpt2")  # in tiktoken's order


class Encoding:
    """A byte-pair encoding: a split pattern, ranks and special tokens.

    A special token's string in a text is a ValueError if it is in `disallowed_special`, becomes
    its id if it is in `allowed_special`, and is otherwise text. By default all are disallowed that
    are not allowed. `num_threads` is the most threads that a call may use.
    """

    def __init__(
        self,
        name: str,
        *,
        pat_str: str,
        mergeable_ranks: dict[bytes, int],
        special_tokens: dict[str, int],
        explicit_n_vocab: int | None = None,
    ) -> None:
        from bitmill.tokenizer.sources.live import from_ranks

        if not isinstance(pat_str, str):
            raise TypeError(f"pat_str must be a str, not {type(pat_str).__name__}")
        if not mergeable_ranks:
            raise ValueError("mergeable_ranks is empty")
        source = from_ranks(f"the encoding {name!r}", mergeable_ranks)
        try:
            tokenizer = load(source, pattern=pat_str, special_tokens=special_tokens)
        except FormatError as error:
            raise ValueError(str(error)) from None
        self._set_up(name, tokenizer, pat_str, special_tokens)
        self._mergeable_ranks = mergeable_ranks

        count = len(mergeable_ranks) + len(special_tokens)
        if explicit_n_vocab and not explicit_n_vocab == count == self.n_vocab:
            raise AssertionError(
                f"explicit_n_vocab is {explicit_n_vocab}, but there are {count} tokens, "
                f"with ids up to {self.max_token_value}"
            )

    @classmethod
    def _well_known(cls, name: str) -> Encoding:
        """From the compiled image if there is one, so that no ranks are parsed."""
        encoding, known = cls.__new__(cls), TIKTOKEN_ENCODINGS[name]
        encoding._set_up(name, load(f"tiktoken:{name}"), known.pattern, known.special_tokens())
        return encoding

    def _set_up(
        self, name: str, tokenizer: Tokenizer, pattern: str, special_tokens: dict[str, int]
    ) -> None:
        self.name = name
        self.max_token_value = tokenizer.vocab_size - 1
        self._tokenizer = tokenizer
        self._pat_str = pattern
        self._special_tokens = special_tokens
        self._special_texts = frozenset(special_tokens)
        self._special_ids = frozenset(special_tokens.values())

    def __repr__(self) -> str:
        return f"<Encoding {self.name!r}>"

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        if _loaded.get(self.name) is self:
            return get_encoding, (self.name,)
        return super().__reduce_ex__(protocol)

    # Encoding

    def encode_ordinary(self, text: str) -> list[int]:
        """The ids of a text in which special tokens are text like any other."""
        if not isinstance(text, str):
            raise not_text(text)
        return self._tokenizer.encode(text)

    def encode(
        self, text: str, *, allowed_special: Allowed = _NONE, disallowed_special: Disallowed = "all"
    ) -> list[int]:
        return self._encode(text, self._rules(allowed_special, disallowed_special))

    def encode_to_numpy(
        self, text: str, *, allowed_special: Allowed = _NONE, disallowed_special: Disallowed = "all"
    ) -> NDArray[np.uint32]:
        rules = self._rules(allowed_special, disallowed_special)
        if rules.admit(text):
            return self._tokenizer.encode_array(text, parse_special_tokens=rules.parses)
        return np.array(self._encode_in_parts(text, rules), np.uint32)

    def encode_ordinary_batch(
        self, text: Iterable[str], *, num_threads: int | None = 8
    ) -> list[list[int]]:
        return self.encode_batch(text, num_threads=num_threads, disallowed_special=())

    def encode_batch(
        self,
        text: Iterable[str],
        *,
        num_threads: int | None = 8,
        allowed_special: Allowed = _NONE,
        disallowed_special: Disallowed = "all",
    ) -> list[list[int]]:
        threads, rules = _threads(num_threads), self._rules(allowed_special, disallowed_special)
        texts = list(text)
        mixed = [at for at, each in enumerate(texts) if not rules.admit(each)]
        rows = self._tokenizer.encode_batch(
            texts, threads=threads, parse_special_tokens=rules.parses
        ).tolist()
        for at in mixed:
            rows[at] = self._encode_in_parts(texts[at], rules)
        return rows

    def encode_with_unstable(
        self, text: str, *, allowed_special: Allowed = _NONE, disallowed_special: Disallowed = "all"
    ) -> tuple[list[int], list[list[int]]]:
        """The ids that more text would not change, and the ids that could then follow them."""
        rules = self._rules(allowed_special, disallowed_special)
        ids = self._encode(text, rules)
        if not (words := self._tokenizer.split(rules.split(text)[-1])):
            return ids, []
        count = self._completer.stable_count(ids, words[-1])
        return ids[:count], self._completer.completions(self.decode(ids[count:]))

    def encode_single_token(self, text_or_bytes: str | bytes) -> int:
        """The id of a token, special or not. Anything else is a KeyError."""
        token = text_or_bytes.encode() if isinstance(text_or_bytes, str) else text_or_bytes
        if not isinstance(token, bytes):
            raise TypeError(f"a token must be a str or bytes, not {type(token).__name__}")
        if token in self._mergeable_ranks:
            return self._mergeable_ranks[token]
        if (text := token.decode(errors="surrogateescape")) in self._special_tokens:
            return self._special_tokens[text]
        raise KeyError(token)

    def _rules(self, allowed: Allowed, disallowed: Disallowed) -> Rules:
        if allowed is _NONE and disallowed == "all":
            return self._default_rules
        return rules_for(self._special_texts, allowed, disallowed)

    def _encode(self, text: str, rules: Rules) -> list[int]:
        if rules.admit(text):
            return self._tokenizer.encode(text, parse_special_tokens=rules.parses)
        return self._encode_in_parts(text, rules)

    def _encode_in_parts(self, text: str, rules: Rules) -> list[int]:
        """For a text in which only some special tokens count: a Tokenizer parses all or none."""
        parts = rules.split(text)
        ids = self._tokenizer.encode(parts[0])
        for special, ordinary in zip(parts[1::2], parts[2::2], strict=True):
            ids.append(self._special_tokens[special])
            ids += self._tokenizer.encode(ordinary)
        return ids

    # Decoding

    def decode(self, tokens: Sequence[int], errors: str = "replace") -> str:
        """`errors` is as for `bytes.decode`."""
        if errors != "replace":
            return self.decode_bytes(tokens).decode(errors=errors)
        try:
            return self._tokenizer.decode(tokens)
        except InputError as error:
            raise _unknown_id(tokens, error) from None

    def decode_bytes(self, tokens: Sequence[int]) -> bytes:
        try:
            return self._tokenizer.decode_bytes(tokens)
        except InputError as error:
            raise _unknown_id(tokens, error) from None

    def decode_single_token_bytes(self, token: int) -> bytes:
        return self.decode_bytes([token])

    def decode_tokens_bytes(self, tokens: Sequence[int]) -> list[bytes]:
        return [self.decode_bytes([token]) for token in tokens]

    def decode_with_offsets(self, tokens: Sequence[int]) -> tuple[str, list[int]]:
        """The text, which must be UTF-8, and the first character that each token has a byte of."""
        parts = self.decode_tokens_bytes(tokens)
        text, offsets, begun = b"".join(parts).decode(), [], 0
        for part in parts:
            starts_inside = b"\x80" <= part[:1] < b"\xc0"
            offsets.append(begun - starts_inside)
            begun += len(part.translate(None, _CONTINUATION_BYTES))
        return text, offsets

    def decode_batch(
        self,
        batch: Iterable[Sequence[int]],
        *,
        errors: str = "replace",
        num_threads: int | None = 8,
    ) -> list[str]:
        _threads(num_threads)  # decoding holds the GIL, so one thread is fastest
        return [self.decode(tokens, errors) for tokens in batch]

    def decode_bytes_batch(
        self, batch: Iterable[Sequence[int]], *, num_threads: int | None = 8
    ) -> list[bytes]:
        _threads(num_threads)
        return [self.decode_bytes(tokens) for tokens in batch]

    # Look-ups

    def token_byte_values(self) -> list[bytes]:
        """The ordinary tokens, sorted."""
        return sorted(self._mergeable_ranks)

    def is_special_token(self, token: int) -> bool:
        if not isinstance(token, int):
            raise AssertionError(f"a token must be an int, not {type(token).__name__}")
        return token in self._special_ids

    @property
    def eot_token(self) -> int:
        return self._special_tokens["<|endoftext|>"]

    @property
    def n_vocab(self) -> int:
        return self.max_token_value + 1

    @cached_property
    def special_tokens_set(self) -> set[str]:
        return set(self._special_tokens)

    @cached_property
    def _mergeable_ranks(self) -> dict[bytes, int]:
        ordinary = (n for n in range(self.n_vocab) if n not in self._special_ids)
        return {token: n for n in ordinary if (token := self._tokenizer.token_bytes(n)) is not None}

    @cached_property
    def _default_rules(self) -> Rules:
        return rules_for(self._special_texts, _NONE, "all")

    @cached_property
    def _completer(self) -> Completer:
        return Completer(self._tokenizer, self._mergeable_ranks)


def _threads(most: int | None) -> int:
    available = runtime.thread_count()
    if most is None:
        return available
    return min(whole_number("num_threads", most, least=1), available)


def _unknown_id(ids: Iterable[int], error: InputError) -> Exception:
    """tiktoken takes ids as unsigned 32-bit integers before it looks them up."""
    cause = str(error).partition(";")[0]  # its remedy is an option that tiktoken lacks
    return KeyError(cause) if all(0 <= number < 2**32 for number in ids) else OverflowError(cause)
