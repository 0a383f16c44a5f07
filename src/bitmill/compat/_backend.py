"""Detects changes to a backend, quickly enough to do so in every call."""

import gc
import threading
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, NamedTuple, cast

from bitmill.compat._decoding import Decoder
from bitmill.compat._snapshot import Snapshot, exact_copy, snapshot_of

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

# Compiling takes as long as thousands of small calls. So after a change this many go to the
# backend, and a loop that adds a token and tries it out does not compile each time.
_PATIENCE = 1000

_AddedTokens = dict[int, Any]


class _Ledger:
    """Remembers a backend's added tokens, since reading a thousand takes a millisecond.

    It is kept in the backend's own attributes, where it wraps the methods that can add tokens.
    """

    def __init__(self, backend: Any) -> None:
        self.revision = 0
        self._read = backend.get_added_tokens_decoder
        self._tokens: tuple[int, _AddedTokens] = (self.revision, self._read())
        for name in ("add_tokens", "add_special_tokens", "train", "train_from_iterator"):
            setattr(backend, name, self._counted(getattr(backend, name)))

    def tokens(self) -> _AddedTokens:
        if self._tokens[0] != self.revision:
            self._tokens = (self.revision, self._read())
        return self._tokens[1]

    def _counted(self, method: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(method)
        def counted(*args: Any, **kwargs: Any) -> Any:
            try:
                return method(*args, **kwargs)
            finally:
                self.revision += 1

        return counted


class Fingerprint(NamedTuple):
    """The state of a backend that can be read in microseconds. Serializing it takes far longer."""

    backend: Any
    stages: list[bytes | None]
    added_tokens: _AddedTokens
    vocabulary: list[object]
    settings: list[object]

    @classmethod
    def of(cls, backend: Any) -> "Fingerprint":
        model = backend.model
        stages = (backend.normalizer, backend.pre_tokenizer, backend.post_processor)
        return cls(
            backend,
            list(map(_state, (*stages, backend.decoder))),
            _added_tokens(backend),
            _vocabulary(backend),
            [getattr(model, name) for name in _settings_of(model.__class__)],
        )

    @property
    def rereading_cost(self) -> int:
        """Roughly how many ids the backend could decode while its added tokens are read."""
        return 0 if _can_keep_ledger(self.backend) else 2 * len(self.added_tokens)

    @property
    def cost(self) -> int:
        """Roughly how many characters the backend could encode while the large parts are read."""
        return self.rereading_cost + sum(len(stage or b"") for stage in self.stages) // 200


class Watcher:
    """Keeps a snapshot that matches a changing backend. Hold `lock` while using either.

    Pickles name this class, so it must stay in this module.
    """

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.cost = self.rereading_cost = 0  # those of the newest fingerprint
        self._known: list[tuple[Fingerprint, Snapshot | None]] = []
        self._unknown: Fingerprint | None = None
        self._waited = 0  # how many calls in a row have found `_unknown`
        self._decoder: tuple[object, Decoder | None] = (None, None)

    def __reduce__(self) -> tuple[Any, ...]:
        return Watcher, ()

    def __deepcopy__(self, memo: dict[int, Any]) -> "Watcher":
        """Copy the backend ahead of `deepcopy`, whose inexact copy could not share snapshots."""
        with self.lock:
            if not self._known or id(backend := self._known[0][0].backend) in memo:
                return Watcher()
            try:
                memo[id(backend)] = exact_copy(backend)
            except Exception:  # a stage is written in Python; tokenizers raises nothing narrower
                return Watcher()
            return self.for_copy(backend, memo[id(backend)])

    def for_copy(self, backend: Any, copied: Any) -> "Watcher":
        """Make a watcher for an exact copy of a backend, with the same snapshots."""
        watcher = Watcher()
        watcher.cost, watcher.rereading_cost = self.cost, self.rereading_cost
        watcher._known = [
            (known._replace(backend=copied), snapshot)
            for known, snapshot in self._known
            if known.backend is backend
        ]
        return watcher

    def snapshot(self, backend: Any, *, can_wait: bool = False) -> Snapshot | None:
        """Return a snapshot of the backend's current state, or None if bitmill cannot load it.

        With `can_wait`, the result is also None until the state has lasted long enough to compile.
        """
        try:
            fingerprint = Fingerprint.of(backend)
        except Exception:  # a stage is written in Python; tokenizers raises nothing narrower
            return None
        for at, (known, snapshot) in enumerate(self._known):
            if known == fingerprint:
                # The next fingerprint will have the very same added tokens, which compare at once.
                self._known[at] = fingerprint, snapshot
                return snapshot
        self.cost, self.rereading_cost = fingerprint.cost, fingerprint.rereading_cost
        self._waited = self._waited + 1 if fingerprint == self._unknown else 0
        self._unknown = fingerprint
        if can_wait and self._waited < _PATIENCE:
            return None
        snapshot = snapshot_of(backend)
        if snapshot is not None and not snapshot.finds_added_tokens_like(backend):
            snapshot = None
        self._known = [(fingerprint, snapshot), *self._known][:_SNAPSHOTS_KEPT]
        return snapshot

    def decoder(self, backend: Any, *, can_wait: bool) -> Decoder | None:
        """Return a decoder for the backend's current state, or None if the backend is as fast."""
        try:
            tokens, ledger = _added_tokens(backend), vars(backend).get("_bitmill_ledger")
            added = tokens if ledger is None else ledger.revision
            state = (backend, added, _state(backend.decoder), _vocabulary(backend))
        except Exception:  # the decoder is written in Python
            return None
        known, decoder = self._decoder
        if state == known:
            return decoder
        with self.lock:
            if (snapshot := self.snapshot(backend, can_wait=can_wait)) is None:
                return None
            is_fast = snapshot.core.detokenizer.is_tabulated
            decoder = Decoder(backend, snapshot.core) if is_fast else None
            self._decoder = state, decoder
            return decoder

    def forget_decoder(self) -> None:
        """A token that was special is skipped for good, although its flags no longer say so."""
        self._decoder = (None, None)


def _added_tokens(backend: Any) -> _AddedTokens:
    if (ledger := vars(backend).get("_bitmill_ledger")) is not None:
        return cast(_Ledger, ledger).tokens()
    if not _can_keep_ledger(backend):
        return cast(_AddedTokens, backend.get_added_tokens_decoder())
    backend._bitmill_ledger = ledger = _Ledger(backend)
    return ledger.tokens()


def _can_keep_ledger(backend: Any) -> bool:
    """A ledger makes a reference cycle, which would never be freed before tokenizers 0.23."""
    return gc.is_tracked(backend)


def _state(stage: Any) -> bytes | None:
    return None if stage is None else cast(bytes, stage.__getstate__())


@cache
def _settings_of(kind: type) -> list[str]:
    return [name for name in _MODEL_SETTINGS if hasattr(kind, name)]


def _vocabulary(backend: Any) -> list[object]:
    model, size = backend.model, backend.get_vocab_size(False)
    sample = map(model.id_to_token, range(size - 1, -1, -1 - size // _SAMPLED_TOKENS))
    return [type(model), size, *sample]
