"""vLLM's own tokenizer, renderer and detokenizer give the same results in the mode `bitmill`."""

import copy
import logging
import pickle
import shutil
import subprocess
import sys

import pytest
from support.generations import damaged, in_steps

from bitmill.compat.transformers import compiled_tokenizer
from bitmill.errors import UnsupportedError
from bitmill.plugins.streams import Stream
from tools import vocabularies
from tools.front_ends import Vllm, write_model


@pytest.fixture(scope="module")
def pair(model):
    return Vllm(model, "auto"), Vllm(model, "bitmill")


@pytest.fixture
def log(caplog, monkeypatch):
    """Gives bitmill's lines in vLLM's log."""
    import vllm.logger

    vllm.logger._print_info_once.cache_clear()
    logger = logging.getLogger("vllm.plugins.bitmill")
    monkeypatch.setattr(logger, "handlers", [caplog.handler])
    monkeypatch.setattr(logger, "propagate", False)
    caplog.set_level(logging.INFO, logger.name)
    return lambda: [each.getMessage() for each in caplog.records if each.name == logger.name]


def is_accelerated(tokenizer):
    return compiled_tokenizer(tokenizer) is not None


def test_chats_have_the_same_ids(pair, chats):
    plain, fast = pair
    assert len(plain.encode(chats[0])) > 20_000
    for chat in chats:
        assert fast.encode(chat) == plain.encode(chat)


def test_prompts_are_truncated_alike(pair, passages):
    from vllm.renderers import TokenizeParams

    limits = TokenizeParams(max_total_tokens=4000, truncate_prompt_tokens=100)
    plain, fast = (
        each.renderer.render_cmpl([{"prompt": passages[1]}], limits)[0]["prompt_token_ids"]
        for each in pair
    )
    assert len(plain) == 100
    assert list(fast) == list(plain)


def test_only_the_chosen_tokenizer_and_all_its_copies_are_accelerated(pair, passages):
    plain, fast = (each.tokenizer for each in pair)
    assert not is_accelerated(plain)
    assert (type(fast).__name__, fast.name_or_path) == (type(plain).__name__, plain.name_or_path)
    assert fast.max_token_id == plain.max_token_id
    for each in (fast, copy.deepcopy(fast), pickle.loads(pickle.dumps(fast))):
        assert is_accelerated(each)
        assert type(each(passages[0]).encodings[0]).__module__.startswith("bitmill")  # the pool's
    assert not isinstance(pair[0].detokenizer([1]).stream, Stream)


@pytest.mark.parametrize("skips", [True, False])
@pytest.mark.parametrize("size", [1, 3])
def test_replies_stream_alike(pair, passages, chats, skips, size):
    plain, fast = pair
    prompt = plain.encode(chats[-1])
    for passage in passages:
        ids = plain.tokenizer.encode(passage, add_special_tokens=False)
        options = {"skip_special_tokens": skips, "spaces_between_special_tokens": size == 1}
        steps = in_steps(ids, size)
        assert fast.stream(prompt, steps, **options) == plain.stream(prompt, steps, **options)
        detokenizer = fast.detokenizer(prompt, **options)
        detokenizer.update(ids, stop_terminated=False)
        assert not detokenizer.stream.has_handed_over


@pytest.mark.parametrize("includes", [True, False])
def test_stop_strings_end_replies_alike(pair, passages, includes):
    plain, fast = pair
    for passage in passages:
        steps = in_steps(plain.tokenizer.encode(passage, add_special_tokens=False), 1)
        for stop in (passage[200:205], "\u200d👧", "🦜"):
            options = {"stop": [stop], "include_stop_str_in_output": includes}
            expected = plain.stream([100], steps, **options, skip_special_tokens=False)
            assert (len(expected) < len(steps)) == (stop in passage[:-2])
            assert fast.stream([100], steps, **options, skip_special_tokens=False) == expected


@pytest.mark.parametrize("skips", [True, False])
def test_damaged_replies_stream_alike(pair, skips):
    for prompt, reply in damaged(pair[0].tokenizer, 1500):
        plain, fast = (
            each.stream(prompt, in_steps(reply, 1), skip_special_tokens=skips) for each in pair
        )
        assert fast == plain, (prompt, reply)


def test_the_engine_can_build_its_grammars(model):
    import llguidance.hf
    import xgrammar
    from vllm.tokenizers import get_tokenizer

    plain, fast = (get_tokenizer(model, tokenizer_mode=mode) for mode in ("auto", "bitmill"))
    assert is_accelerated(fast)
    vocabs = [xgrammar.TokenizerInfo.from_huggingface(t).decoded_vocab for t in (plain, fast)]
    assert vocabs[0] == vocabs[1]
    ids = [llguidance.hf.from_tokenizer(t).tokenize_str("a 🦜") for t in (plain, fast)]
    assert ids[0] == ids[1]


def test_a_pipeline_that_bitmill_cannot_run_falls_back(model_with_dropout, chats, log):
    fast = Vllm(model_with_dropout, "bitmill")
    (line,) = log()
    assert "leaves the tokenizer" in line
    assert not is_accelerated(fast.tokenizer)
    assert fast.encode(chats[-1]) == Vllm(model_with_dropout, "auto").encode(chats[-1])
    assert not isinstance(fast.detokenizer([1]).stream, Stream)


def test_a_mistral_model_keeps_its_own_tokenizer(tmp_path, chats, log):
    folder = write_model("mistral-v1", tmp_path)
    shutil.copy(vocabularies.original("mistral-v3"), folder / "tokenizer.model.v3")
    (folder / "consolidated.safetensors").touch()
    plain, fast = (Vllm(folder, mode, config_format="hf") for mode in ("auto", "bitmill"))
    assert type(fast.renderer).__name__ == "MistralRenderer"
    assert fast.encode(chats[1]) == plain.encode(chats[1])
    (line,) = log()
    assert "leaves the tokenizer (MistralTokenizer)" in line


def posing_as(architecture, folder, monkeypatch):
    """Write a model of an architecture, for which vLLM inspects Llama's class. Others need CUDA."""
    from vllm import ModelRegistry

    monkeypatch.setitem(
        ModelRegistry.models, architecture, ModelRegistry.models["LlamaForCausalLM"]
    )
    return write_model("smollm2", folder, architectures=[architecture], index_topk=64)


@pytest.mark.parametrize("has_own_folder", [True, False])
def test_a_deepseek_model_keeps_its_own_chat_format(tmp_path, monkeypatch, chats, has_own_folder):
    folder = posing_as("DeepseekV32ForCausalLM", tmp_path / "model", monkeypatch)
    words = write_model("smollm2", tmp_path / "tokenizer") if has_own_folder else folder
    plain, fast = (Vllm(folder, mode, tokenizer=str(words)) for mode in ("auto", "bitmill"))
    assert type(fast.renderer).__name__ == "DeepseekV32Renderer"
    assert is_accelerated(fast.tokenizer)
    ids = fast.encode(chats[0])
    assert ids == plain.encode(chats[0])
    assert "<｜User｜>" in fast.tokenizer.decode(ids)


def test_an_engine_gets_the_tokenizer_of_the_architecture(tmp_path, monkeypatch):
    from vllm.tokenizers import get_tokenizer

    folder = posing_as("DeepseekV32ForCausalLM", tmp_path, monkeypatch)
    assert "DSV32" in type(get_tokenizer(folder, tokenizer_mode="bitmill")).__name__


def test_a_mode_that_changes_the_sampling_is_refused(tmp_path, monkeypatch):
    folder = posing_as("ErgoForCausalLM", tmp_path / "model", monkeypatch)
    words = write_model("smollm2", tmp_path / "tokenizer")
    with pytest.raises(UnsupportedError, match="leave out --tokenizer-mode bitmill"):
        Vllm(folder, "bitmill", tokenizer=str(words))


UNCHOSEN = """
import sys
import vllm.v1.worker.worker_base
from vllm.plugins import load_general_plugins
from vllm.tokenizers import TokenizerRegistry

before = set(sys.modules)
load_general_plugins()
assert "bitmill" in TokenizerRegistry.tokenizers
assert not [name for name in sys.modules.keys() - before if name.startswith("vllm.renderers")]

from tools.front_ends import Vllm

assert type(Vllm(sys.argv[1], "auto").detokenizer([1])).__module__ == "vllm.v1.engine.detokenizer"
loaded = [name for name in sys.modules if name.startswith("bitmill.plugins.")]
assert loaded == ["bitmill.plugins.vllm"], loaded
"""


def test_nothing_is_loaded_or_replaced_unless_chosen(model_with_dropout, pytestconfig):
    command = [sys.executable, "-c", UNCHOSEN, model_with_dropout]
    subprocess.run(command, check=True, cwd=pytestconfig.rootpath)
