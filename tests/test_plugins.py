"""What the plug-ins do without a server. `make servers` tests them inside vLLM and SGLang."""

import subprocess
import sys
import tomllib
from functools import cache

import pytest
import tokenizers
from support import BYTES, config, reference
from support.decoders import FALLBACK, FUSE, replacing
from support.generations import TEXT, damaged
from tokenizers.decoders import DecodeStream
from transformers import ByT5Tokenizer, PreTrainedTokenizerFast

from bitmill.plugins import sglang
from bitmill.plugins.accelerating import accelerated, summary
from bitmill.plugins.streams import Stream, Streams

STRIP = {"type": "Strip", "content": " ", "start": 1, "stop": 0}
METASPACE = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": False}
DECODERS = {
    "llama": [replacing("▁", " "), FALLBACK, FUSE, STRIP],
    "gemma": [replacing("▁", " "), FALLBACK, FUSE],
    "metaspace": [METASPACE],
    "wordpiece": [{"type": "WordPiece", "prefix": "▁", "cleanup": True}],
}


def wrapped(content):
    special = {"bos_token": "<s>", "eos_token": "</s>"}
    return PreTrainedTokenizerFast(tokenizer_object=reference(content), **special)


def with_byte_fallback(decoders):
    tokens = [*(f"<0x{byte:02X}>" for byte in range(256)), *"▁a.,'中\ufffd", "▁a", "▁▁"]
    model = {"type": "BPE", "vocab": {token: id for id, token in enumerate(tokens)}}
    model |= {"merges": [["▁", "a"], ["▁", "▁"]], "byte_fallback": True}
    decoder = {"type": "Sequence", "decoders": decoders}
    return wrapped({"model": model, "pre_tokenizer": METASPACE, "decoder": decoder})


@cache
def tokenizer_of(kind):
    if kind in DECODERS:
        return accelerated(with_byte_fallback(DECODERS[kind]))
    # Some of these tokens end inside a character, and some also begin inside one.
    spelled = {byte: char for char, byte in BYTES.items()}
    pairs = [b" \xf0", b"\xad\xe6", b" \xe4", b"\xa9\xef"]
    return accelerated(wrapped(config([(spelled[left], spelled[right]) for left, right in pairs])))


def released(stream, backend, ids):
    """The text of each step, up to an error."""
    texts = []
    try:
        for id in ids:
            texts.append(stream.step(backend, id) or "")
    except Exception as error:  # tokenizers raises nothing narrower
        texts.append((type(error), str(error)))
    return texts


def both_streams(streams, prompt, skips):
    plain, spare = (DecodeStream(ids=prompt, skip_special_tokens=skips) for _ in range(2))
    return plain, streams.in_place_of(spare, prompt, skips)


@pytest.mark.parametrize("kind", ["byte-level", *DECODERS])
@pytest.mark.parametrize("skips", [True, False])
def test_streams_release_what_tokenizers_does(kind, skips):
    tokenizer = tokenizer_of(kind)
    streams, backend, endings = Streams.of(tokenizer), tokenizer._tokenizer, set()
    for prompt, reply in damaged(tokenizer, 400):
        plain, fast = both_streams(streams, prompt, skips)
        assert released(fast, backend, reply) == released(plain, backend, reply), (prompt, reply)
        endings.add(fast.has_handed_over if isinstance(fast, Stream) else None)
    assert endings == {True, False, None}


@pytest.mark.parametrize("kind", ["byte-level", "llama"])
def test_sound_text_stays_with_bitmill(kind):
    tokenizer, text = tokenizer_of(kind), TEXT.replace("\ufffd", "")
    ids = tokenizer.encode(text)
    _, stream = both_streams(Streams.of(tokenizer), [], False)
    assert "".join(released(stream, None, ids)) == tokenizer._tokenizer.decode(ids, False)


@pytest.mark.parametrize("id", [-1, 2**40, None, 1.5])
def test_a_bad_id_raises_what_vllm_expects(id):
    tokenizer = tokenizer_of("byte-level")
    streams = both_streams(Streams.of(tokenizer), [97], False)
    plain, fast = (released(each, tokenizer._tokenizer, [98, id]) for each in streams)
    assert plain[1][0] in (OverflowError, TypeError)
    assert fast == plain


def test_a_decoder_that_looks_ahead_gets_no_stream():
    tokenizer = accelerated(with_byte_fallback([{"type": "BPEDecoder", "suffix": "a"}]))
    assert summary(tokenizer).startswith("bitmill runs")
    assert Streams.of(tokenizer) is None


def test_a_tokenizer_is_accelerated_only_once():
    assert accelerated(tokenizer_of("llama")) is tokenizer_of("llama")


def test_what_bitmill_cannot_run_is_left_alone():
    random, custom = wrapped(config(model={"dropout": 0.5})), wrapped(config())
    custom._tokenizer.normalizer = tokenizers.normalizers.Normalizer.custom(object())
    reasons = [(random, "pipeline"), (custom, "pipeline"), (ByT5Tokenizer(), "not built on")]
    for tokenizer, reason in [*reasons, (object(), "not built on")]:
        assert accelerated(tokenizer) is tokenizer
        assert reason in summary(tokenizer)


def test_sglang_is_told_of_a_value_that_means_nothing(monkeypatch):
    monkeypatch.setenv("BITMILL_SGLANG", "fast")
    with pytest.raises(ValueError, match="BITMILL_SGLANG must be 1 or 0, not 'fast'"):
        sglang.register()


def test_the_entry_points_import_nothing_but_themselves(pytestconfig, monkeypatch):
    groups = tomllib.loads(pytestconfig.inipath.read_text())["project"]["entry-points"]
    script = f"""
import pkgutil, sys, bitmill
before = set(sys.modules)
pkgutil.resolve_name({groups["vllm.general_plugins"]["bitmill"]!r})
pkgutil.resolve_name({groups["sglang.srt.plugins"]["bitmill"]!r})()
new = sys.modules.keys() - before
print(*sorted(name for name in new if name.split(".")[0] not in sys.stdlib_module_names))
"""
    monkeypatch.delenv("BITMILL_SGLANG", raising=False)
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.split() == ["bitmill.plugins", "bitmill.plugins.sglang", "bitmill.plugins.vllm"]
