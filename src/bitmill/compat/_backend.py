"""Copies the `tokenizers.Tokenizer` behind a transformers tokenizer, and detects changes to it."""

import json
import threading
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import tokenizers

import bitmill
from bitmill.tokenizer.tokenizer import core_of

_MODEL_SETTINGS = (
    "alpha",
    "byte_fallback",
    "continuing_subword_prefix",
    "dropout",
    "end_of_word_suffix",
    "fuse_unk",
    "ignore_merges",
    "max_input_chars_per_word",
    "nbest_size",
    "unk_token",
)
_SAMPLED_TOKENS = 16
_SNAPSHOTS_KEPT = 4  # a translation model switches between a template for each language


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


class Fingerprint(NamedTuple):
    """The state of a backend that can be read in microseconds. Serializing it takes far longer."""

    stages: list[bytes | None]
    added_tokens: dict[int, Any]
    model: list[object]

    @classmethod
    def of(cls, backend: Any) -> "Fingerprint":
        stages = (backend.normalizer, backend.pre_tokenizer, backend.post_processor)
        model, size = backend.model, backend.get_vocab_size(with_added_tokens=False)
        settings = [getattr(model, name, None) for name in _MODEL_SETTINGS]
        sample = map(model.id_to_token, range(size - 1, -1, -1 - size // _SAMPLED_TOKENS))
        return cls(
            [None if stage is None else stage.__getstate__() for stage in stages],
            backend.get_added_tokens_decoder(),
            [backend, type(model), size, *settings, *sample],
        )

    @property
    def cost(self) -> int:
        """Roughly how many characters the backend could encode while a fingerprint is taken."""
        return 2 * len(self.added_tokens) + sum(len(stage or b"") for stage in self.stages) // 200


class Snapshot:
    """A frozen copy of a backend, so that later changes do not affect a lazy result."""

    def __init__(self, backend: Any) -> None:
        if getattr(backend.model, "alpha", None):  # this setting is not in the JSON
            raise bitmill.UnsupportedError("the model samples its tokens at random")
        self.core = core_of(bitmill.load(backend))
        self.has_processor = backend.post_processor is not None
        self._json = backend.to_str()
        self._lock = threading.Lock()

    def encodings(self, request: Request) -> list[Any]:
        """Run tokenizers itself, and return the `tokenizers.Encoding` of each row."""
        texts, pairs = request.texts, request.pairs
        samples = texts if pairs is None else list(zip(texts, pairs, strict=True))
        with self._lock:
            backend = self._backend
            backend.encode_special_tokens = request.split_special_tokens
            backend.no_truncation()
            backend.no_padding()
            if request.truncation:
                backend.enable_truncation(**request.truncation)
            if request.padding:
                backend.enable_padding(**request.padding)
            firsts = backend.encode_batch(
                samples, request.is_split_into_words, request.add_special_tokens
            )
        if not request.overflows:
            return list(firsts)
        return [row for first in firsts for row in (first, *first.overflowing)]

    @cached_property
    def _backend(self) -> Any:
        return _from_json(self._json)


class Watcher:
    """Keeps a snapshot that matches a changing backend. Hold `lock` while using either."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.cost = 0  # the `cost` of the newest fingerprint
        self._known: list[tuple[Fingerprint, Snapshot | None]] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return Watcher, ()

    def snapshot(self, backend: Any) -> Snapshot | None:
        """Return a snapshot of the backend's current state, or None if bitmill cannot load it."""
        try:
            fingerprint = Fingerprint.of(backend)
        except Exception:  # a stage is written in Python; tokenizers raises nothing narrower
            return None
        for known, snapshot in self._known:
            if known == fingerprint:
                return snapshot
        try:
            snapshot = Snapshot(backend)
        except bitmill.BitmillError:
            snapshot = None
        self.cost = fingerprint.cost
        self._known = [(fingerprint, snapshot), *self._known][:_SNAPSHOTS_KEPT]
        return snapshot


def exact_copy(backend: Any) -> Any:
    """Copy a backend, including the settings that `copy.deepcopy` loses."""
    copied = _from_json(backend.to_str())
    copied.encode_special_tokens = backend.encode_special_tokens
    if getattr(backend.model, "alpha", None):
        copied.model.alpha = backend.model.alpha
        copied.model.nbest_size = backend.model.nbest_size
    return copied


def _from_json(text: str) -> Any:
    backend = tokenizers.Tokenizer.from_str(text)
    if isinstance(backend.model, tokenizers.models.Unigram):
        # tokenizers reads some scores with a wrong last bit, which is enough to decide a tie.
        model = json.loads(text)["model"]
        entries = list(map(tuple, model["vocab"]))
        backend.model = tokenizers.models.Unigram(entries, model["unk_id"], model["byte_fallback"])
    return backend
