"""vLLM's tokenizer mode `bitmill`. Importing this module also replaces vLLM's detokenizer.

The mode lets vLLM build the tokenizer and the renderer that `auto` would have chosen for the model,
and then accelerates the transformers tokenizer inside them.
"""

from contextlib import suppress
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

from vllm.config import ModelConfig
from vllm.logger import init_logger
from vllm.renderers.registry import renderer_from_config
from vllm.tokenizers import get_tokenizer
from vllm.v1.engine import detokenizer

from bitmill.errors import UnsupportedError
from bitmill.plugins.accelerating import accelerated, summary
from bitmill.plugins.streams import Streams
from bitmill.plugins.vllm import MODE, register

_logger = init_logger("vllm.plugins.bitmill")  # vLLM shows only the loggers below its own

# The settings from which a `ModelConfig` finds the architecture, or without which it may refuse it.
_MODEL_SETTINGS = (
    *("model", "revision", "code_revision", "trust_remote_code", "hf_token", "tokenizer"),
    *("hf_config_path", "hf_overrides", "config_format", "model_impl", "runner", "convert"),
    *("tokenizer_revision", "dtype", "quantization", "logits_processors"),
)


class TokenizerLoader:
    @staticmethod
    def from_pretrained(name: str, *args: Any, **options: Any) -> Any:
        mode = _automatic_mode(str(name), options.get("revision"), options.get("trust_remote_code"))
        return _within_wrappers(get_tokenizer(name, *args, tokenizer_mode=mode, **options))


def make_renderer(config: Any, tokenizer: Any) -> Any:
    """Ignores `tokenizer`, which was loaded by its name alone and may belong to another mode."""
    model = config.model_config
    settings = {name: getattr(model, name) for name in _MODEL_SETTINGS}
    automatic = ModelConfig(**settings, tokenizer_mode="auto")
    if automatic.logits_processors != model.logits_processors:
        raise UnsupportedError(
            f"vLLM samples differently for {model.model} in the tokenizer mode "
            f"{automatic.tokenizer_mode!r}, which it needs; leave out --tokenizer-mode {MODE}"
        )

    model.tokenizer_mode = automatic.tokenizer_mode
    try:
        renderer = renderer_from_config(config)
    finally:
        if model.tokenizer_mode == "auto":  # an architecture's own mode stays, for the engine
            model.tokenizer_mode = MODE
    if renderer.tokenizer is not None:
        renderer.tokenizer = _within_wrappers(renderer.tokenizer)
        _streams_of(renderer.tokenizer)  # so that the first request need not wait for it
    return renderer


@cache
def _automatic_mode(name: str, revision: str | None, trust_remote_code: bool | None) -> str:
    """The mode that `auto` becomes for a model's architecture. For most, it stays `auto`."""
    with suppress(ValueError, OSError):  # a tokenizer may come without a model
        model = ModelConfig(name, revision=revision, trust_remote_code=bool(trust_remote_code))
        return str(model.tokenizer_mode)
    return "auto"


def _within_wrappers(tokenizer: Any) -> Any:
    """Accelerate the tokenizer inside vLLM's wrappers, from which every copy is made anew.

    A wrapper is a local subclass, whose `__reduce__` gives the wrapping function and its arguments.
    """
    kind = type(tokenizer)
    if not (kind.__module__.startswith("vllm.") and "__reduce__" in vars(kind)):
        fast = accelerated(tokenizer)
        _logger.info_once("%s", summary(fast))
        return fast

    wrap, (inner, *arguments) = tokenizer.__reduce__()
    own = {name: v for name, v in vars(tokenizer).items() if v is not vars(inner).get(name)}
    if (fast := _within_wrappers(inner)) is inner:
        return tokenizer
    wrapped = wrap(fast, *arguments)
    vars(wrapped).update(own)
    return wrapped


_streams: WeakKeyDictionary[Any, Streams | None] = WeakKeyDictionary()


def _streams_of(tokenizer: Any) -> Streams | None:
    if tokenizer not in _streams:
        _streams[tokenizer] = Streams.of(tokenizer)
    return _streams[tokenizer]


class _Detokenizer(detokenizer.FastIncrementalDetokenizer):  # type: ignore[misc]
    """Differs from vLLM's own only in its stream, and only for an accelerated tokenizer."""

    stream: Any

    def __init__(self, tokenizer: Any, request: Any) -> None:
        super().__init__(tokenizer, request)
        if streams := _streams_of(tokenizer):
            skips = self.skip_special_tokens
            seed = detokenizer.get_decode_stream_seed(
                self.tokenizer, request.prompt_token_ids, skips
            )
            self.stream = streams.in_place_of(self.stream, seed or [], skips)


detokenizer.FastIncrementalDetokenizer = _Detokenizer
register()
