"""A model whose own rules multiply a text is stopped, and real models never are."""

import base64
import tracemalloc

import pytest
from support import added, char_map, config, load, real_file, reference, variants
from support.decoders import FUSE, replacing, with_decoders

from bitmill import LimitError

LIMIT = "past the limit of 64 times its size plus 65,536"


def with_normalizers(*normalizers, **stages):
    return config(normalizer={"type": "Sequence", "normalizers": normalizers}, **stages)


def precompiled(rules):
    return {
        "type": "Precompiled",
        "precompiled_charsmap": base64.b64encode(char_map(rules)).decode(),
    }


NORMALIZERS = {
    "a character": lambda: [replacing("a", "aa")] * 40,
    "a string": lambda: [replacing("ab", "ab" * 99)] * 6,
    "an empty match": lambda: [replacing("", "x" * 99, "Regex")] * 6,
    "a backtracking pattern": lambda: [replacing(r"(a)\1?", "a" * 1000, "Regex")] * 9,
    "one long replacement": lambda: [replacing("a", "x" * 100_000)],
    "a character map": lambda: [precompiled({"a": "a" * 100})] * 9,
    "NFKC": lambda: [replacing(r"[a ]", "\ufdfa", "Regex"), {"type": "NFKC"}] * 9,
    "the byte-level alphabet": lambda: [{"type": "ByteLevel"}] * 16,
    "a prefix": lambda: [{"type": "Prepend", "prepend": "x" * 10_000}] * 9,
}


@pytest.mark.parametrize("kind", NORMALIZERS)
def test_normalizers_that_multiply(kind):
    tok = load(with_normalizers(*NORMALIZERS[kind]()))
    for call in (tok.encode, tok.encode_with_offsets, lambda text: tok.encode_batch([text])):
        with pytest.raises(LimitError, match=LIMIT):
            call("ab é")
    assert tok.encode("") == []


def test_growth_up_to_the_limit_is_exact():
    content = with_normalizers(*[replacing("a", "aa")] * 6)
    tok, text = load(content), "a" * 2000
    assert tok.encode(text) == reference(content).encode(text).ids
    assert tok.count(text * 20) == 64 * 20 * len(text)
    at_the_limit = load(with_normalizers(replacing("a", "x" * 65_600)))
    assert at_the_limit.count("a") == 65_600
    with pytest.raises(LimitError, match=LIMIT):
        load(with_normalizers(replacing("a", "x" * 65_601))).count("a")


def test_added_tokens_share_one_allowance():
    tokens = [added(f"a{number}", normalized=True) for number in range(100)]
    with pytest.raises(LimitError, match=LIMIT):
        load(with_normalizers(replacing("a", "x" * 10_000), added_tokens=tokens))


@pytest.mark.parametrize("file", ["tokenizer.json", "spiece.model"])
def test_the_character_that_grows_most_is_no_trouble(file):
    tok = real_file("t5-small", file)
    count = tok.count("\ufdfa" * 20_000)
    assert count > 20_000
    assert variants(tok)[1].count("\ufdfa" * 20_000) == count


DECODERS = {
    "a string": [replacing("a", "aa")] * 60,
    "a pattern": [replacing("a+?", "a" * 1000, "Regex")] * 9,
    "across tokens": [replacing("aa", "x" * 10**6)],
    "an empty suffix": [{"type": "BPEDecoder", "suffix": ""}] * 60,
    "an empty delimiter": [
        {"type": "CTC", "pad_token": "_", "word_delimiter_token": "", "cleanup": True}
    ]
    * 60,
}


@pytest.mark.parametrize("kind", DECODERS)
def test_decoders_that_multiply(kind):
    """The suffix is a space only before another token, so there the tokens are not fused."""
    first = {"type": "ByteFallback"} if kind == "an empty suffix" else FUSE
    tok, ids = with_decoders(["a"], first, *DECODERS[kind]), [0] * 1000
    stream = tok.decode_stream()
    tracemalloc.start()
    try:
        for call in (lambda: tok.decode(ids), lambda: stream.push(ids) + stream.flush()):
            with pytest.raises(LimitError, match=LIMIT):
                call()
        assert tracemalloc.get_traced_memory()[1] < 2**25
    finally:
        tracemalloc.stop()
    with pytest.raises(LimitError, match=LIMIT):
        stream.flush()  # what it held is incomplete


def test_decoders_that_multiply_the_vocabulary_are_refused_at_load():
    with pytest.raises(LimitError, match=LIMIT):
        with_decoders(["a"], *DECODERS["a string"])


def test_a_long_stream_may_grow_in_proportion():
    tok = with_decoders(["a"], FUSE, replacing("a", "x" * 64))
    stream = tok.decode_stream()
    assert "".join(stream.push([0] * 100) for _ in range(50)) == tok.decode([0] * 5000)
