"""Copies and compiles the `tokenizers.Tokenizer` behind a transformers tokenizer."""

import hashlib
import json
import threading
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import tokenizers

import bitmill
from bitmill.tokenizer.tokenizer import core_of


class Request(NamedTuple):
    """Everything that a backend's result depends on, apart from its pipeline."""

    texts: Sequence[Any]
    pairs: Sequence[Any] | None
    is_split_into_words: bool
    add_special_tokens: bool
    split_special_tokens: bool
    overflows: bool
    truncation: dict[str, Any] | None  # this and `padding` are in the backend's own format
    padding: dict[str, Any] | None


class Snapshot:
    """A frozen copy of a backend, so that later changes do not affect a lazy result."""

    def __init__(self, backend: Any, text: str) -> None:
        self.tokenizer = bitmill.load(backend)
        self.core = core_of(self.tokenizer)
        self.has_processor = backend.post_processor is not None
        self._json = text
        self._lock = threading.Lock()

    def encodings(self, request: Request) -> list[Any]:
        """Run tokenizers itself, and return the `tokenizers.Encoding` of each row."""
        texts, pairs = request.texts, request.pairs
        samples = texts if pairs is None else list(zip(texts, pairs, strict=True))
        with self._lock:
            backend = self._backend
            backend.encode_special_tokens = request.split_special_tokens
            _configure(backend, request.truncation, request.padding)
            firsts = backend.encode_batch(
                samples, request.is_split_into_words, request.add_special_tokens
            )
        if not request.overflows:
            return list(firsts)
        return [row for first in firsts for row in (first, *first.overflowing)]

    def finds_added_tokens_like(self, backend: Any) -> bool:
        """Whether a backend treats its added tokens as its JSON says.

        They keep their ids if the model changes, and may keep their forms if the normalizer does.
        """
        added = backend.get_added_tokens_decoder()
        own_texts = {token.id: token.text for token in self.core.lexicon.spec.added_tokens}
        if own_texts != {number: token.content for number, token in added.items()}:
            return False
        texts = [token.content for token in added.values() if token.normalized]
        if not texts:
            return True
        truncation, padding = backend.truncation, backend.padding
        parses = not backend.encode_special_tokens
        _configure(backend, None, None)
        try:
            own = self.core.encode_batch(texts, False, parses, 1)
            expected = (backend.encode(text, add_special_tokens=False).ids for text in texts)
            return list(map(list, own)) == list(expected)
        except Exception:  # the model lacks its unknown token; tokenizers raises nothing narrower
            return False
        finally:
            _configure(backend, truncation, padding)

    @cached_property
    def respelled_ids(self) -> set[int | None]:
        """The ids of the tokens that tokenizers spells as they are in the text."""
        spec = self.core.lexicon.spec
        ids = {t.id for t in spec.added_tokens if t.lstrip or t.rstrip or t.normalized}
        return {*ids, spec.model.unknown_id}

    @cached_property
    def _backend(self) -> Any:
        return _from_json(self._json)


_snapshots: WeakValueDictionary[bytes, Snapshot] = WeakValueDictionary()


def snapshot_of(backend: Any) -> Snapshot | None:
    """Return a snapshot, which equal backends share, or None if bitmill cannot load the backend."""
    if getattr(backend.model, "alpha", None):  # it samples at random, which the JSON does not say
        return None
    text = backend.to_str()
    # Truncation and padding come before the added tokens, and each call sets them anew.
    key = hashlib.sha256(text[text.index('"added_tokens":') :].encode()).digest()
    try:
        return _snapshots.get(key) or _snapshots.setdefault(key, Snapshot(backend, text))
    except bitmill.BitmillError:
        return None


def exact_copy(backend: Any) -> Any:
    """Copy a backend, including the settings that `copy.deepcopy` loses."""
    copied = _from_json(backend.to_str())
    copied.encode_special_tokens = backend.encode_special_tokens
    if getattr(backend.model, "alpha", None):
        copied.model.alpha = backend.model.alpha
        copied.model.nbest_size = backend.model.nbest_size
    return copied


def _configure(
    backend: Any, truncation: dict[str, Any] | None, padding: dict[str, Any] | None
) -> None:
    backend.no_truncation()
    backend.no_padding()
    if truncation:
        backend.enable_truncation(**truncation)
    if padding:
        backend.enable_padding(**padding)


def _from_json(text: str) -> Any:
    backend = tokenizers.Tokenizer.from_str(text)
    if isinstance(backend.model, tokenizers.models.Unigram):
        # tokenizers reads some scores with a wrong last bit, which is enough to decide a tie.
        model = json.loads(text)["model"]
        entries = list(map(tuple, model["vocab"]))
        backend.model = tokenizers.models.Unigram(entries, model["unk_id"], model["byte_fallback"])
    return backend
