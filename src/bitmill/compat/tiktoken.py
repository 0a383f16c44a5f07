"""tiktoken 0.14's interface, on bitmill: `import bitmill.compat.tiktoken as tiktoken`.

Names, defaults and exception types match tiktoken's. tiktoken itself need not be installed.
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
__version__ = "0.14.0"  # the version of tiktoken's interface, for code that checks it

_NONE: frozenset[str] = frozenset()
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))

_loaded: dict[str, Encoding] = {}
_loading = threading.Lock()


def get_encoding(encoding_name: str) -> Encoding:
    """Return one of OpenAI's encodings by name. Each is loaded only once in a process.

    The rank file is read from tiktoken's cache, or downloaded into it.

    >>> import bitmill.compat.tiktoken as tiktoken
    >>> tiktoken.get_encoding("gpt2").encode("Hello, world")
    [15496, 11, 995]

    Raises:
        ValueError: No encoding has this name.
        FileNotFoundError: The rank file is not cached, and cannot be downloaded.
        FormatError: The download has the wrong checksum.
    """
    if not isinstance(encoding_name, str) or encoding_name not in TIKTOKEN_ENCODINGS:
        known = ", ".join(list_encoding_names())
        raise ValueError(f"there is no encoding {encoding_name!r}; there are {known}")
    if encoding_name not in _loaded:
        with _loading:
            if encoding_name not in _loaded:
                _loaded[encoding_name] = Encoding._well_known(encoding_name)
    return _loaded[encoding_name]


def encoding_for_model(model_name: str) -> Encoding:
    """Return the encoding that one of OpenAI's models uses.

    >>> import bitmill.compat.tiktoken as tiktoken
    >>> tiktoken.encoding_for_model("davinci")
    <Encoding 'r50k_base'>

    Raises:
        KeyError: The model is unknown.
        FileNotFoundError: The rank file is not cached, and cannot be downloaded.
        FormatError: The download has the wrong checksum.
    """
    return get_encoding(encoding_name_for_model(model_name))


def list_encoding_names() -> list[str]:
    """Return the names that `get_encoding` accepts.

    >>> import bitmill.compat.tiktoken as tiktoken
    >>> "o200k_base" in tiktoken.list_encoding_names()
    True
    """
    return sorted(TIKTOKEN_ENCODINGS, key=lambda name: name != "gpt2")  # in tiktoken's order


class Encoding:
    """A byte-pair encoding: a split pattern, ranks and special tokens.

    A special token's string in a text raises a `ValueError` if it is in `disallowed_special`,
    becomes its id if it is in `allowed_special`, and is otherwise encoded as ordinary text. By
    default, every special token that is not allowed is disallowed. `num_threads` is the largest
    number of threads that a call may use.

    The methods' examples use `enc = get_encoding("gpt2")`. You can also build your own:

    >>> from bitmill.compat.tiktoken import Encoding
    >>> ranks = {b"a": 0, b"b": 1, b"ab": 2}
    >>> tiny = Encoding("tiny", pat_str="[ab]+", mergeable_ranks=ranks, special_tokens={})
    >>> tiny.encode("abba")
    [2, 1, 0]

    Raises:
        TypeError: `pat_str` is not a str.
        ValueError: The ranks are empty, or the ranks, pattern or special tokens are invalid.
        UnsupportedError: The pattern uses a feature that bitmill does not support.
        AssertionError: `explicit_n_vocab` differs from the number of tokens, or from `n_vocab`.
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
        """Load a named encoding. If its image is cached, no ranks are parsed."""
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
        """Encode a text, treating the strings of special tokens as ordinary text.

        >>> enc.encode_ordinary("<|endoftext|>")
        [27, 91, 437, 1659, 5239, 91, 29]

        Raises:
            TypeError: The text is not a str.
        """
        if not isinstance(text, str):
            raise not_text(text)
        return self._tokenizer.encode(text)

    def encode(
        self, text: str, *, allowed_special: Allowed = _NONE, disallowed_special: Disallowed = "all"
    ) -> list[int]:
        """Encode a text to a list of ids.

        By default, a text that contains a special token is refused. Put the token in
        `allowed_special` to get its id, or pass `disallowed_special=()` to encode it as text.

        >>> enc.encode("Hello, world")
        [15496, 11, 995]
        >>> enc.encode("Hello<|endoftext|>", allowed_special="all")
        [15496, 50256]

        Raises:
            ValueError: The text contains a disallowed special token.
            TypeError: The text is not a str, or `allowed_special` is neither `"all"` nor a set.
        """
        return self._encode(text, self._rules(allowed_special, disallowed_special))

    def encode_to_numpy(
        self, text: str, *, allowed_special: Allowed = _NONE, disallowed_special: Disallowed = "all"
    ) -> NDArray[np.uint32]:
        """Encode a text as `encode` does, but return a NumPy array.

        >>> enc.encode_to_numpy("Hello, world").dtype
        dtype('uint32')

        Raises:
            ValueError: The text contains a disallowed special token.
            TypeError: The text is not a str, or `allowed_special` is neither `"all"` nor a set.
        """
        rules = self._rules(allowed_special, disallowed_special)
        if rules.admit(text):
            return self._tokenizer.encode_array(text, parse_special_tokens=rules.parses)
        return np.array(self._encode_in_parts(text, rules), np.uint32)

    def encode_ordinary_batch(
        self, text: Iterable[str], *, num_threads: int | None = 8
    ) -> list[list[int]]:
        """Encode several texts in parallel, each as `encode_ordinary` does.

        >>> enc.encode_ordinary_batch(["Hello", "Hello, world"])
        [[15496], [15496, 11, 995]]

        Raises:
            TypeError: A text is not a str.
            ValueError: `num_threads` is less than 1.
        """
        return self.encode_batch(text, num_threads=num_threads, disallowed_special=())

    def encode_batch(
        self,
        text: Iterable[str],
        *,
        num_threads: int | None = 8,
        allowed_special: Allowed = _NONE,
        disallowed_special: Disallowed = "all",
    ) -> list[list[int]]:
        """Encode several texts in parallel, each as `encode` does.

        >>> enc.encode_batch(["Hello, world", "<|endoftext|>"], allowed_special="all")
        [[15496, 11, 995], [50256]]

        Raises:
            ValueError: A text contains a disallowed special token, or `num_threads` is less than 1.
            TypeError: A text is not a str, or `allowed_special` is neither `"all"` nor a set.
        """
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
        """Encode a text that may be continued, and return its stable ids and possible endings.

        The stable ids are those that more text would not change. Each ending is a list of ids that
        covers the rest of the text, and whose last token may extend past it.

        >>> stable, endings = enc.encode_with_unstable("Hello, wor")
        >>> stable, [995] in endings  # 995 is " world"
        ([15496, 11], True)

        Raises:
            ValueError: The text contains a disallowed special token.
            TypeError: The text is not a str, or `allowed_special` is neither `"all"` nor a set.
        """
        rules = self._rules(allowed_special, disallowed_special)
        ids = self._encode(text, rules)
        if not (words := self._tokenizer.split(rules.split(text)[-1])):
            return ids, []
        count = self._completer.stable_count(ids, words[-1])
        return ids[:count], self._completer.completions(self.decode(ids[count:]))

    def encode_single_token(self, text_or_bytes: str | bytes) -> int:
        """Return the id of a single token, ordinary or special.

        >>> enc.encode_single_token("Hello"), enc.encode_single_token(b"<|endoftext|>")
        (15496, 50256)

        Raises:
            KeyError: The argument is not exactly one token.
            TypeError: The argument is neither a str nor bytes.
        """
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
        """Encode a text in which only some special tokens count. A Tokenizer parses all or none."""
        parts = rules.split(text)
        ids = self._tokenizer.encode(parts[0])
        for special, ordinary in zip(parts[1::2], parts[2::2], strict=True):
            ids.append(self._special_tokens[special])
            ids += self._tokenizer.encode(ordinary)
        return ids

    # Decoding

    def decode(self, tokens: Sequence[int], errors: str = "replace") -> str:
        """Decode ids to text.

        `errors` has the same meaning as in `bytes.decode`. By default, bytes that are not UTF-8
        become U+FFFD.

        >>> enc.decode([15496, 11, 995])
        'Hello, world'

        Raises:
            KeyError: An id is not in the vocabulary.
            OverflowError: An id is negative, or does not fit in 32 bits.
            TypeError: The ids are not a sequence of ints.
            UnicodeDecodeError: The bytes are not UTF-8, and `errors` is `"strict"`.
        """
        if errors != "replace":
            return self.decode_bytes(tokens).decode(errors=errors)
        try:
            return self._tokenizer.decode(tokens)
        except InputError as error:
            raise _unknown_id(tokens, error) from None

    def decode_bytes(self, tokens: Sequence[int]) -> bytes:
        """Decode ids to bytes, which may begin or end inside a character.

        >>> enc.decode_bytes([15496, 11, 995])
        b'Hello, world'

        Raises:
            KeyError: An id is not in the vocabulary.
            OverflowError: An id is negative, or does not fit in 32 bits.
            TypeError: The ids are not a sequence of ints.
        """
        try:
            return self._tokenizer.decode_bytes(tokens)
        except InputError as error:
            raise _unknown_id(tokens, error) from None

    def decode_single_token_bytes(self, token: int) -> bytes:
        """Return the bytes of a single token, ordinary or special.

        >>> enc.decode_single_token_bytes(995)
        b' world'

        Raises:
            KeyError: The id is not in the vocabulary.
            OverflowError: The id is negative, or does not fit in 32 bits.
            TypeError: The id is not an int.
        """
        return self.decode_bytes([token])

    def decode_tokens_bytes(self, tokens: Sequence[int]) -> list[bytes]:
        """Return the bytes of each token separately.

        >>> enc.decode_tokens_bytes([15496, 11, 995])
        [b'Hello', b',', b' world']

        Raises:
            KeyError: An id is not in the vocabulary.
            OverflowError: An id is negative, or does not fit in 32 bits.
            TypeError: The ids are not a sequence of ints.
        """
        return [self.decode_bytes([token]) for token in tokens]

    def decode_with_offsets(self, tokens: Sequence[int]) -> tuple[str, list[int]]:
        """Decode ids to text, and return it with each token's offset in characters.

        A token that begins inside a character gets the offset of that character.

        >>> enc.decode_with_offsets([15496, 11, 995])
        ('Hello, world', [0, 5, 6])

        Raises:
            KeyError: An id is not in the vocabulary.
            OverflowError: An id is negative, or does not fit in 32 bits.
            TypeError: The ids are not a sequence of ints.
            UnicodeDecodeError: The bytes are not UTF-8.
        """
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
        """Decode several lists of ids, each as `decode` does. This runs on one thread.

        >>> enc.decode_batch([[15496], [11, 995]])
        ['Hello', ', world']

        Raises:
            KeyError: An id is not in the vocabulary.
            OverflowError: An id is negative, or does not fit in 32 bits.
            TypeError: The ids are not a sequence of ints.
            UnicodeDecodeError: The bytes are not UTF-8, and `errors` is `"strict"`.
            ValueError: `num_threads` is less than 1.
        """
        _threads(num_threads)  # decoding holds the GIL, so one thread is fastest
        return [self.decode(tokens, errors) for tokens in batch]

    def decode_bytes_batch(
        self, batch: Iterable[Sequence[int]], *, num_threads: int | None = 8
    ) -> list[bytes]:
        """Decode several lists of ids, each as `decode_bytes` does. This runs on one thread.

        >>> enc.decode_bytes_batch([[15496], [11, 995]])
        [b'Hello', b', world']

        Raises:
            KeyError: An id is not in the vocabulary.
            OverflowError: An id is negative, or does not fit in 32 bits.
            TypeError: The ids are not a sequence of ints.
            ValueError: `num_threads` is less than 1.
        """
        _threads(num_threads)
        return [self.decode_bytes(tokens) for tokens in batch]

    # Look-ups

    def token_byte_values(self) -> list[bytes]:
        r"""Return the bytes of all ordinary tokens, sorted by their bytes and not by id.

        >>> enc.token_byte_values()[:2]
        [b'\x00', b'\x01']
        """
        return sorted(self._mergeable_ranks)

    def is_special_token(self, token: int) -> bool:
        """Return whether an id belongs to a special token.

        >>> enc.is_special_token(50256), enc.is_special_token(995)
        (True, False)

        Raises:
            AssertionError: The id is not an int.
        """
        if not isinstance(token, int):
            raise AssertionError(f"a token must be an int, not {type(token).__name__}")
        return token in self._special_ids

    @property
    def eot_token(self) -> int:
        """The id of `<|endoftext|>`.

        >>> enc.eot_token
        50256

        Raises:
            KeyError: The encoding has no such special token.
        """
        return self._special_tokens["<|endoftext|>"]

    @property
    def n_vocab(self) -> int:
        """The highest id plus one. Some ids below it may be unused.

        >>> enc.n_vocab
        50257
        """
        return self.max_token_value + 1

    @cached_property
    def special_tokens_set(self) -> set[str]:
        """The strings of the special tokens.

        >>> enc.special_tokens_set
        {'<|endoftext|>'}
        """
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
    """Choose tiktoken's exception. It converts ids to uint32 before it looks them up."""
    cause = str(error).partition(";")[0]  # the rest suggests an option that tiktoken lacks
    return KeyError(cause) if all(0 <= number < 2**32 for number in ids) else OverflowError(cause)
