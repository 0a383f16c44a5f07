"""`accelerate` makes a transformers tokenizer run on bitmill. See docs/adapters.md."""

import copy
import inspect
from collections.abc import Callable
from functools import cache, partial, wraps
from types import SimpleNamespace
from typing import Any, TypeVar, cast

from transformers import BatchEncoding, PreTrainedTokenizerBase, PreTrainedTokenizerFast

import bitmill
from bitmill.compat._backend import Watcher
from bitmill.compat._decode_methods import VERSION, DecodeMethods
from bitmill.compat._decoding import departures
from bitmill.compat._encode_methods import EncodeMethods, skipped_methods
from bitmill.compat._result import LazyEncoding, Result
from bitmill.compat._samples import as_batch, frozen, is_list, size_of, unzipped
from bitmill.compat._snapshot import Request, Snapshot, exact_copy
from bitmill.errors import BitmillError

__all__ = ["accelerate"]

T = TypeVar("T")

# With fewer characters than this, setting up a `Result` takes longer than bitmill saves.
_LEAST_CHARACTERS = 400

# All of transformers' encoding methods end up calling the one that `_ENCODE` names.
_IS_VERSION_4 = VERSION < (5, 0)
_ENCODE = "_batch_encode_plus" if _IS_VERSION_4 else "_encode_plus"
_DEFAULTS = {
    name: parameter.default
    for name, parameter in inspect.signature(
        getattr(PreTrainedTokenizerFast, _ENCODE)
    ).parameters.items()
    if name not in ("self", "kwargs")
}

# A call with any other option, such as one added in a later release, goes to transformers.
_KNOWN_OPTIONS = frozenset(
    {"text", "text_pair", "is_split_into_words", "add_special_tokens", "split_special_tokens"}
    | {"truncation_strategy", "max_length", "stride", "return_overflowing_tokens"}
    | {"padding_strategy", "padding_side", "pad_to_multiple_of"}
    | {"return_token_type_ids", "return_attention_mask", "return_special_tokens_mask"}
    | {"return_offsets_mapping", "return_length", "return_tensors", "verbose"}
)


def accelerate(tokenizer: T) -> T:
    """Return a copy of a transformers tokenizer that gives the same results faster.

    It encodes and decodes with bitmill, and leaves to transformers what it cannot do exactly.
    A tokenizer that is written wholly or partly in Python is returned unchanged.

    >>> from transformers import AutoTokenizer
    >>> from bitmill.compat.transformers import accelerate
    >>> fast = accelerate(AutoTokenizer.from_pretrained("openai-community/gpt2"))
    >>> fast("Hello, world")["input_ids"]
    [15496, 11, 995]

    Raises:
        TypeError: The argument is not a transformers tokenizer.
    """
    if not isinstance(tokenizer, PreTrainedTokenizerBase):
        raise TypeError(
            f"accelerate takes a transformers tokenizer, not {type(tokenizer).__name__}"
        )
    if not isinstance(tokenizer, PreTrainedTokenizerFast):
        return tokenizer
    try:
        backend = exact_copy(tokenizer._tokenizer)
    except Exception:  # a stage is written in Python; tokenizers raises nothing narrower
        return cast(T, tokenizer)

    fast = _blank(type(tokenizer))
    # These are what the backend was built from. They are large, and nothing changes them.
    tables = (vars(tokenizer).get(name) for name in ("_vocab", "_vocab_scores", "_merges"))
    copies = {id(table): table for table in tables}
    copies |= {id(tokenizer._tokenizer): backend, id(tokenizer): fast}
    if isinstance(tokenizer, _Accelerated):
        copies[id(tokenizer._watcher)] = tokenizer._watcher.for_copy(tokenizer._tokenizer, backend)
    vars(fast).update(copy.deepcopy(vars(tokenizer), copies))
    fast._watcher.snapshot(backend)
    return cast(T, fast)


def compiled_tokenizer(tokenizer: object) -> bitmill.Tokenizer | None:
    """Return the Tokenizer that is now behind an accelerated tokenizer, or None if there is none.

    It does not follow later changes. Pass `parse_special_tokens` when you encode with it.
    """
    snapshot = _snapshot(tokenizer)
    return None if snapshot is None else snapshot.tokenizer


def decodes_alike(tokenizer: Any) -> bool:
    """Whether `compiled_tokenizer` decodes all ids as the backend does, if it skips unknown ones.

    This tries each added token, so keep the answer.
    """
    snapshot = _snapshot(tokenizer)
    return snapshot is not None and not departures(tokenizer._tokenizer, snapshot.core)


def _snapshot(tokenizer: object) -> Snapshot | None:
    if not isinstance(tokenizer, _Accelerated):
        return None
    with tokenizer._watcher.lock:
        return tokenizer._watcher.snapshot(tokenizer._tokenizer)


class _Accelerated(EncodeMethods, DecodeMethods):
    """Follows the model's own class in the MRO, so that the overrides of that class still run."""

    _original_class: Any

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        self = super().__new__(cls)
        vars(self)["_watcher"] = Watcher()  # first, so that `deepcopy` meets it before the backend
        return self

    def __reduce_ex__(self, protocol: Any) -> Any:
        if "_original_class" not in vars(type(self)):  # a subclass has its own name or `__reduce__`
            return super().__reduce_ex__(protocol)
        original = self._original_class
        if "<locals>" in original.__qualname__ and original.__reduce__ is not object.__reduce__:
            return _LocalBlank(self), (), self.__getstate__()
        return _blank, (original,), self.__getstate__()

    def _add_tokens(self, *args: Any, **kwargs: Any) -> Any:
        with self._watcher.lock:
            self._watcher.forget_decoder()
            return super()._add_tokens(*args, **kwargs)

    def _encode_either_way(self, *args: Any, **kwargs: Any) -> Any:
        given = dict(zip(_DEFAULTS, args, strict=False)) | kwargs
        if _IS_VERSION_4 and is_list(given.get("batch_text_or_text_pairs")):
            given["text"], given["text_pair"] = unzipped(given.pop("batch_text_or_text_pairs"))
        # With this option, transformers cuts the text and comes back here with each part.
        if not given.pop("sanitize_control_tokens", False) and given.keys() <= _KNOWN_OPTIONS:
            output = self._encode_fast(given)
            if output is not None:
                return output
        with self._watcher.lock:
            return getattr(super(), _ENCODE)(*args, **kwargs)

    if _IS_VERSION_4:
        _batch_encode_plus = _encode_either_way
    else:
        _encode_plus = _encode_either_way

    def _encode_fast(self, given: dict[str, Any]) -> Any:
        """Encode with bitmill, or return None to let transformers encode or raise its own error."""
        call = SimpleNamespace(**_DEFAULTS | given)
        if call.split_special_tokens is None:
            call.split_special_tokens = self.split_special_tokens
        flags = (call.is_split_into_words, call.add_special_tokens, call.split_special_tokens)
        if any(type(flag) is not bool for flag in flags):
            return None
        is_batch, texts, pairs = as_batch(call.text, call.text_pair, call.is_split_into_words)
        if _IS_VERSION_4 and not is_batch:  # there, a list of words in place of a batch is an error
            return None
        size = size_of(texts, pairs, call.is_split_into_words)
        if size is None or size < _LEAST_CHARACTERS + self._watcher.cost:
            return None
        if type(self)._convert_encoding is not PreTrainedTokenizerFast._convert_encoding:
            return None

        with self._watcher.lock:
            backend = self._tokenizer
            if (snapshot := self._watcher.snapshot(backend)) is None:
                return None
            # This checks the options, and leaves the backend as `save_pretrained` would find it.
            self.set_truncation_and_padding(
                padding_strategy=call.padding_strategy,
                truncation_strategy=call.truncation_strategy,
                max_length=call.max_length,
                stride=call.stride,
                pad_to_multiple_of=call.pad_to_multiple_of,
                padding_side=call.padding_side,
            )
            backend.encode_special_tokens = call.split_special_tokens
            truncation, padding = backend.truncation, backend.padding

        texts, pairs = frozen(texts), None if pairs is None else frozen(pairs)
        request = Request(texts, pairs, *flags, call.return_overflowing_tokens, truncation, padding)
        try:
            result = Result(snapshot, request, with_offsets=call.return_offsets_mapping)
        except BitmillError:
            return None
        names = self._column_names(vars(call))
        return self._output(result, names, call, is_batch) if all(map(result.has, names)) else None

    def _output(
        self, result: Result, names: list[str], call: SimpleNamespace, is_batch: bool
    ) -> Any:
        lengths = result.lengths
        is_matrix = call.return_tensors in ("np", "pt") and min(lengths) == max(lengths) > 0
        data: dict[str, Any] = {n: (result.matrix if is_matrix else result.lists)(n) for n in names}

        if max(lengths) > (limit := self.model_max_length):
            ids = next(row for row in data["input_ids"] if len(row) > limit)
            self._eventual_warn_about_too_long_sequence(ids, call.max_length, call.verbose)

        if not is_batch and call.return_tensors is None and not call.return_overflowing_tokens:
            data = {name: rows[0] for name, rows in data.items()}
        if call.return_length:
            data["length"] = list(lengths)
        if call.return_overflowing_tokens:
            data["overflow_to_sample_mapping"] = result.samples.tolist()
        encodings = [LazyEncoding(result, number) for number in range(len(lengths))]
        return BatchEncoding(data, encodings, call.return_tensors, n_sequences=result.sequences)


_Accelerated._usual_methods = skipped_methods(_Accelerated)


class _LocalBlank:
    """`_blank` for a class that pickle cannot name, but that its own `__reduce__` makes again."""

    def __init__(self, tokenizer: _Accelerated) -> None:
        self._tokenizer = tokenizer

    def __call__(self) -> Any:
        return _blank(self._tokenizer._original_class)

    def __reduce__(self) -> tuple[Any, ...]:
        return _blank_like, self._tokenizer.__reduce__()[:2]


def _blank_like(make: Callable[..., Any], arguments: tuple[Any, ...]) -> Callable[[], Any]:
    return partial(_blank, type(make(*arguments)))


def _blank(original: Any) -> Any:
    kind = original if _Accelerated in original.__mro__ else _accelerated_class(original)
    return kind.__new__(kind)


@cache
def _accelerated_class(original: Any) -> Any:
    """Make a subclass with the original's name and module, which `save_pretrained` records."""
    members = {name: getattr(original, name) for name in ("__module__", "__qualname__", "__doc__")}
    members["_original_class"] = original
    steps = (_ENCODE, "_switch_to_input_mode")
    if any(getattr(original, n, 0) is not getattr(PreTrainedTokenizerFast, n, 0) for n in steps):
        # Such a class sets the backend up for a call in several steps.
        members |= {n: _locked(getattr(original, n)) for n in ("__call__", "encode", "tokenize")}
    bases = (_Accelerated,) if original is PreTrainedTokenizerFast else (original, _Accelerated)
    return type(original.__name__, bases, members)


def _locked(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def locked(self: _Accelerated, *args: Any, **kwargs: Any) -> Any:
        with self._watcher.lock:
            return method(self, *args, **kwargs)

    return locked
