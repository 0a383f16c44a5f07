"""The public calls reach each fast path. Counters show that; nothing here is timed."""

import sys
from pathlib import Path

import pyarrow
import pytest
from support import HAS_VECTORS, INSTRUCTION_SETS, config, counters, load, real, real_file, retuned

from tools import texts

PROSE = "The quick brown fox jumps over the lazy dog. "

CALLS = {
    "encode": lambda tok, text: tok.encode(text),
    "encode_array": lambda tok, text: tok.encode_array(text.encode()),
    "encode_batch": lambda tok, text: tok.encode_batch([text], threads=1),
    "arrow": lambda tok, text: tok.encode_batch(pyarrow.array([text]), threads=1),
}
every_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


def counts(tok, text, call=CALLS["encode"]):
    """What one call adds to the counters."""
    before = counters(tok)
    call(tok, text)
    return {name: count - before[name] for name, count in counters(tok).items()}


@every_call
@pytest.mark.parametrize(
    ("name", "ranks"),
    [(name, False) for name in ("gpt2", "llama3", "qwen", "o200k", "deepseek-v3")]
    + [(name, True) for name in ("cl100k", "o200k", "qwen")],
)
def test_the_popular_patterns_split_by_bitstream(name, ranks, call, instruction_set):
    tok, text = retuned(real(name, ranks)), PROSE * 1000
    seen = counts(tok, text, call)
    assert seen["windows"] == 3
    assert instruction_set in tok.describe()
    if instruction_set == "portable":
        assert seen["automaton_bytes"] >= len(text)
    else:
        assert (seen["bitstream_bytes"], seen["automaton_bytes"]) == (len(text), 0)


def test_vectors_are_the_default():
    assert ("portable" not in load(config()).describe()) == HAS_VECTORS


@pytest.mark.skipif(sys.platform != "linux", reason="asks Linux what the CPU has")
def test_avx512_is_offered_where_the_system_has_it():
    flags = set(Path("/proc/cpuinfo").read_text().split())
    needed = {"avx512f", "avx512bw", "avx512dq", "avx512vl"}
    assert ("avx512" in INSTRUCTION_SETS) == (needed <= flags)


@every_call
@pytest.mark.parametrize("name", ["gpt2", "llama3"])
def test_entries_are_folded_on_first_sight(name, call):
    seen = counts(retuned(real(name)), PROSE, call)
    assert (seen["pieces"], seen["misses"]) == (11, 0)


@every_call
def test_other_words_merge_once_in_lockstep(call):
    tok, text = retuned(real("llama3")), " bitmillers переосмысливающимися bitmillers"
    seen = counts(tok, text, call)
    assert (seen["misses"], seen["lockstep_words"], seen["long_words"]) == (3, 2, 0)
    seen = counts(tok, text, call)  # the long word is cached, but too large for the probe loop
    assert (seen["misses"], seen["lockstep_words"]) == (1, 0)


def test_only_words_up_to_a_length_are_cached():
    tok = retuned(real("gpt2"))
    assert [counts(tok, "qz" * 128)["long_words"] for _ in range(2)] == [1, 0]
    assert [counts(tok, "qz" * 129)["long_words"] for _ in range(2)] == [1, 1]


@every_call
@pytest.mark.parametrize("name", ["gpt2", "llama3", "deepseek-v3"])
def test_chinese_is_cut_into_short_pieces(name, call):
    text = texts.translations()["zh_Hans"]
    seen = counts(retuned(real(name)), text, call)
    assert seen["cuts"] > len(text) / 8
    assert len(text.encode()) / seen["pieces"] < 8


def test_nfc_leaves_normal_text_alone():
    tok = retuned(real("qwen"))
    assert counts(tok, "café, ещё, 世界。हिन्दी")["rewritten_windows"] == 0
    assert counts(tok, "cafe\u0301")["rewritten_windows"] == 1


@pytest.mark.parametrize("name", ["llama3", "mistral-v1", "bert-base-uncased", "t5-small"])
def test_short_texts_share_windows(name):
    tok = retuned(real(name))
    seen = counts(tok, PROSE, lambda tok, text: tok.encode_batch([text] * 1000, threads=1))
    assert seen["windows"] == 3


FAMILIES = [
    ("mistral-v1", "tokenizer.json"),
    ("mistral-v1", "tokenizer.model"),
    ("bert-base-uncased", "tokenizer.json"),
    ("t5-small", "tokenizer.json"),
    ("rwkv", "rwkv_vocab_v20230424.txt"),
]


@every_call
@pytest.mark.parametrize(("name", "file"), FAMILIES)
def test_every_family_shares_the_windows_and_the_cache(name, file, call):
    tok = retuned(real_file(name, file))
    seen = counts(tok, PROSE * 1000, call)
    assert (seen["windows"], seen["automaton_bytes"], seen["backtracking_bytes"]) == (3, 0, 0)
    assert 10_000 <= seen["pieces"] <= 10_001
    assert counts(tok, PROSE * 1000, call)["misses"] == 0
    assert counts(retuned(tok), "The dog", call)["misses"] == 0
