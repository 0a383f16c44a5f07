"""Puts SGLang's tokenizers on bitmill if `BITMILL_SGLANG=1`. See docs/serving.md.

SGLang calls `register` in each of its processes. It encodes and detokenizes through the methods of
a transformers tokenizer, so it is enough to accelerate the ones that it loads.
"""

import logging
import os
from typing import Any

_VARIABLE = "BITMILL_SGLANG"
_LOADERS = "sglang.srt.hf_transformers"

_logger = logging.getLogger(__name__)


def register() -> None:
    if not _is_chosen():
        return
    from sglang.srt.plugins.hook_registry import HookRegistry, HookType

    HookRegistry.register(f"{_LOADERS}.tokenizer.get_tokenizer", _after_tokenizer, HookType.AFTER)
    HookRegistry.register(f"{_LOADERS}.processor.get_processor", _after_processor, HookType.AFTER)


def _is_chosen() -> bool:
    value = os.environ.get(_VARIABLE, "")
    if value.lower() not in ("", "0", "false", "1", "true"):
        raise ValueError(f"{_VARIABLE} must be 1 or 0, not {value!r}")
    return value.lower() in ("1", "true")


def _after_tokenizer(tokenizer: Any, /, *args: Any, **options: Any) -> Any:
    from bitmill.plugins.accelerating import accelerated, summary

    fast = accelerated(tokenizer)
    _logger.info("%s", summary(fast))
    return fast


def _after_processor(processor: Any, /, *args: Any, **options: Any) -> Any:
    """A multimodal model's tokenizer is a part of its processor, or stands in for a missing one."""
    if not hasattr(processor, "tokenizer"):
        return _after_tokenizer(processor)
    processor.tokenizer = _after_tokenizer(processor.tokenizer)
    return processor
