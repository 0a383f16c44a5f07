"""Shortcuts for the usual calls to encode, on which transformers' own layers take most time."""

import math
from functools import wraps
from operator import attrgetter
from typing import Any

from transformers import BatchEncoding, PreTrainedTokenizerFast

from bitmill.compat._backend import Watcher
from bitmill.compat._result import LazyEncoding, ShortResult
from bitmill.compat._samples import size_of
from bitmill.compat._snapshot import Request
from bitmill.errors import BitmillError

# A larger call is worth a `Result`, which also has offsets and word ids without the backend.
_MOST_CHARACTERS = 400
_MOST_TEXTS = 32
# Any call takes the backend as long as this many more characters would.
_OVERHEAD_CHARACTERS = 50

_ENCODE_OPTIONS = frozenset(
    {"add_special_tokens", "split_special_tokens", "padding", "truncation", "max_length", "verbose"}
)
_CALL_OPTIONS = _ENCODE_OPTIONS | {
    "return_token_type_ids",
    "return_attention_mask",
    "return_special_tokens_mask",
    "return_tensors",
}
# The methods that a shortcut skips, as far as this version of transformers has them.
_SKIPPED = frozenset(
    name
    for name in (
        *("_call_one", "encode_plus", "batch_encode_plus", "_encode_plus", "_batch_encode_plus"),
        *("_convert_encoding", "_switch_to_input_mode"),
    )
    if hasattr(PreTrainedTokenizerFast, name)
)
skipped_methods = attrgetter(*_SKIPPED)


class EncodeMethods(PreTrainedTokenizerFast):  # type: ignore[misc]
    """Takes texts that need no cutting or padding, and passes on all other calls."""

    _watcher: Watcher
    _usual_methods: tuple[Any, ...]  # the `skipped_methods` of a class that overrides none

    @wraps(PreTrainedTokenizerFast.__call__)
    def __call__(self, text: Any = None, *args: Any, **options: Any) -> Any:
        is_batch = type(text) is list
        if not args and _CALL_OPTIONS.issuperset(options):
            result = self._encode_whole(text if is_batch else [text], options, _MOST_CHARACTERS)
            if result is not None:
                tensors, names = options.get("return_tensors"), self._column_names(options)
                if is_batch or tensors is not None:
                    data = {name: result.lists(name) for name in names}
                else:
                    data = {name: result.row(name, 0) for name in names}
                encodings = [LazyEncoding(result, n) for n in range(len(result.lengths))]
                return BatchEncoding(data, encodings, tensors, n_sequences=1)
        return super().__call__(text, *args, **options)

    @wraps(PreTrainedTokenizerFast.encode)
    def encode(self, text: Any, *args: Any, **options: Any) -> Any:
        if not args and _ENCODE_OPTIONS.issuperset(options):
            may_cut = options.get("truncation") or options.get("max_length") is not None
            result = self._encode_whole([text], options, _MOST_CHARACTERS if may_cut else math.inf)
            if result is not None:
                return result.row("input_ids", 0)
        return super().encode(text, *args, **options)

    def _encode_whole(
        self, texts: list[Any], options: dict[str, Any], most_characters: float
    ) -> ShortResult | None:
        """Encode a few texts, or return None if the call needs more than that."""
        if len(texts) > _MOST_TEXTS:
            return None
        watcher, size = self._watcher, size_of(texts, None, False)
        adds = options.get("add_special_tokens", True)
        splits = options.get("split_special_tokens", self.split_special_tokens)
        padding, verbose = options.get("padding", False), options.get("verbose", True)
        if (
            size is None
            or not -_OVERHEAD_CHARACTERS <= size - watcher.cost < most_characters
            or not (type(adds) is type(splits) is bool)
            or not (padding is False or (padding is True and len(texts) == 1))
            or not self._has_usual_methods()
        ):
            return None
        padding, truncation, max_length, _ = self._get_padding_truncation_strategies(
            padding, options.get("truncation"), options.get("max_length"), verbose=verbose
        )
        with watcher.lock:
            backend = self._tokenizer
            if (snapshot := watcher.snapshot(backend, can_wait=True)) is None:
                return None
            self.set_truncation_and_padding(padding, truncation, max_length, 0, None, None)
            backend.encode_special_tokens = splits
            settings = backend.truncation, backend.padding
        try:
            result = ShortResult(
                snapshot, Request(texts.copy(), None, False, adds, splits, False, *settings)
            )
        except BitmillError:
            return None
        # transformers warns of a row that is too long for the model.
        return result if result.is_whole and max(result.lengths) <= self.model_max_length else None

    def _has_usual_methods(self) -> bool:
        kind = type(self)
        return (
            skipped_methods(kind) == self._usual_methods
            and vars(self).keys().isdisjoint(_SKIPPED)
            and ("_switch_to_input_mode" in _SKIPPED or not hasattr(kind, "_switch_to_input_mode"))
        )

    def _column_names(self, options: dict[str, Any]) -> list[str]:
        names = ["input_ids"]
        for name in ("token_type_ids", "attention_mask"):
            wish = options.get(f"return_{name}")
            if name in self.model_input_names if wish is None else wish:
                names.append(name)
        if options.get("return_special_tokens_mask"):
            names.append("special_tokens_mask")
        if options.get("return_offsets_mapping"):
            names.append("offset_mapping")
        return names
