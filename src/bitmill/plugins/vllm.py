"""Adds `--tokenizer-mode bitmill` to vLLM. See docs/serving.md.

vLLM calls `register` in each of its processes, whichever mode is chosen. So this module only gives
it the names of what to import for this mode.
"""

import sys

MODE = "bitmill"
_IMPLEMENTATION = "bitmill.plugins.vllm_mode"


def register() -> None:
    from vllm.tokenizers.registry import TokenizerRegistry

    if MODE not in TokenizerRegistry.tokenizers:
        TokenizerRegistry.register(MODE, _IMPLEMENTATION, "TokenizerLoader")
    # A worker has no use for the renderers. The implementation imports them, and calls this again.
    module = sys.modules.get("vllm.renderers.registry")
    if module and MODE not in module.RENDERER_REGISTRY.renderers:
        module.RENDERER_REGISTRY.register(MODE, _IMPLEMENTATION, "make_renderer")
