"""Accelerates whatever tokenizer a server has loaded, or leaves it alone."""

from typing import Any

import tokenizers
from transformers import PreTrainedTokenizerFast

from bitmill.compat.transformers import accelerate, compiled_tokenizer


def accelerated(tokenizer: Any) -> Any:
    """Return an accelerated copy, or the tokenizer itself if there is nothing to gain."""
    if not _has_backend(tokenizer) or compiled_tokenizer(tokenizer) is not None:
        return tokenizer
    fast = accelerate(tokenizer)
    return tokenizer if compiled_tokenizer(fast) is None else fast


def summary(tokenizer: Any) -> str:
    """The log's line about a tokenizer that `accelerated` has returned."""
    name = type(tokenizer).__name__
    if compiled_tokenizer(tokenizer) is not None:
        return f"bitmill runs the tokenizer ({name})"
    if _has_backend(tokenizer):
        reason = "its pipeline cannot be reproduced exactly"
    else:
        reason = "it is not built on the tokenizers library"
    return f"bitmill leaves the tokenizer ({name}) to the server, since {reason}"


def _has_backend(tokenizer: Any) -> bool:
    is_fast = isinstance(tokenizer, PreTrainedTokenizerFast)
    return is_fast and type(tokenizer._tokenizer) is tokenizers.Tokenizer
