"""SGLang's own loaders and detokenizer give the same results with `BITMILL_SGLANG=1`."""

import logging
import sys
from contextlib import contextmanager

import pytest
from support.generations import damaged, in_steps

from bitmill.compat.transformers import compiled_tokenizer
from tools.front_ends import Sglang, do_without_torchvision

do_without_torchvision()


@contextmanager
def plugins_loaded(value):
    """Have SGLang load its plug-ins, as in a new process, and then take their hooks out again."""
    import sglang.srt.hf_transformers
    import sglang.srt.managers.detokenizer_manager  # noqa: F401
    from sglang.srt.plugins.hook_registry import HookRegistry

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BITMILL_SGLANG", value)
        patch.setattr("sglang.srt.plugins._plugins_loaded", False)
        for module in [each for name, each in sys.modules.items() if name.startswith("sglang.")]:
            for name in vars(module).keys() & {"get_tokenizer", "get_processor"}:
                patch.setattr(module, name, getattr(module, name))
        Sglang.load_plugins()
        yield HookRegistry
        HookRegistry.reset()


@pytest.fixture(scope="module")
def pair(model):
    with plugins_loaded("0") as registry:
        assert not registry._hooks
        plain = Sglang(model)
    with plugins_loaded("1"):
        fast = Sglang(model)
    assert compiled_tokenizer(plain.tokenizer) is None
    assert compiled_tokenizer(fast.tokenizer) is not None
    return plain, fast


def test_chats_and_prompts_have_the_same_ids(pair, chats, passages):
    plain, fast = pair
    for chat in chats:
        assert fast.encode(chat) == plain.encode(chat)
    assert fast.tokenizer(passages) == plain.tokenizer(passages)
    assert fast.tokenizer.additional_stop_token_ids == plain.tokenizer.additional_stop_token_ids


def test_long_prompts_are_not_sent_past_bitmill(pair):
    from sglang.srt.entrypoints.openai.parallel_prompt_encode import _plan_for

    assert _plan_for(pair[1].tokenizer) is None


@pytest.mark.parametrize("skips", [True, False])
@pytest.mark.parametrize("size", [1, 3])
def test_replies_stream_alike(pair, passages, chats, skips, size):
    plain, fast = pair
    prompt = plain.encode(chats[-1])
    for passage in passages:
        ids = plain.tokenizer.encode(passage[:600], add_special_tokens=False)
        messages = Sglang.messages(prompt, in_steps(ids, size), skips)
        expected = plain.send(messages)
        assert passage[:10] in "".join(expected)
        assert fast.send(messages) == expected


def test_stop_strings_are_trimmed_alike(pair, passages):
    plain, fast = pair
    for passage in passages:
        ids = plain.tokenizer.encode(passage[:300] + "🛑", add_special_tokens=False)
        messages = Sglang.messages([100], in_steps(ids, 1), stop="🛑")
        expected = plain.send(messages)
        assert "🛑" not in "".join(expected)
        assert fast.send(messages) == expected


@pytest.mark.parametrize("skips", [True, False])
def test_damaged_replies_stream_alike(pair, skips):
    plain, fast = pair
    for prompt, reply in damaged(plain.tokenizer, 500):
        messages = Sglang.messages(prompt, in_steps(reply, 1), skips)
        assert fast.send(messages) == plain.send(messages), (prompt, reply)


def test_a_pipeline_that_bitmill_cannot_run_falls_back(model_with_dropout, caplog):
    with plugins_loaded("1"), caplog.at_level(logging.INFO):
        fast = Sglang(model_with_dropout)
    (line,) = [each.getMessage() for each in caplog.records if each.name.startswith("bitmill")]
    assert "leaves the tokenizer" in line
    assert fast.tokenizer.decode(fast.tokenizer.encode("a 🦜")) == "a 🦜"


def test_the_tokenizer_of_a_processor_is_accelerated(passages):
    from sglang.srt import hf_transformers

    plain = hf_transformers.get_processor("openai/whisper-tiny").tokenizer
    with plugins_loaded("1"):
        fast = hf_transformers.get_processor("openai/whisper-tiny").tokenizer
    assert compiled_tokenizer(fast) is not None
    assert fast(passages) == plain(passages)
