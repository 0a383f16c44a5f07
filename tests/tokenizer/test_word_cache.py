"""The word cache forgets, stays right, keeps what is in use, and stays within its memory."""

import json
import random
import string
import subprocess
import sys

import pytest
from support import config, counters, real, retuned, right_ids

from tools import texts


def new_words(rng, count):
    return "".join(" " + "".join(rng.choices(string.ascii_lowercase, k=9)) for _ in range(count))


def merged(tok, text):
    """How many of the text's words the cache did not have."""
    before = counters(tok)["lockstep_words"]
    tok.encode(text)
    return counters(tok)["lockstep_words"] - before


@pytest.mark.parametrize("size", [0, 100, 5000, 1 << 20])
def test_a_small_cache_forgets_and_stays_right(size):
    text = "".join(texts.translations()[language] for language in ("ru", "hi", "de", "ja"))
    tok, roomy = retuned(real("gpt2"), word_cache_bytes=size), retuned(real("gpt2"))
    assert tok.encode_batch([text], threads=1).tolist() == [right_ids("gpt2", False, text)]
    roomy.encode_batch([text], threads=1)
    assert counters(tok)["lockstep_words"] > counters(roomy)["lockstep_words"]


def test_a_full_cache_keeps_the_words_in_use():
    rng, tok = random.Random(0), retuned(real("gpt2"), word_cache_bytes=1 << 20)
    in_use, seen_once = new_words(rng, 300), new_words(rng, 300)
    assert merged(tok, in_use + seen_once) == 600
    lost = []
    for _ in range(100):  # this fills the cache about five times
        tok.encode(new_words(rng, 500))
        lost.append(merged(tok, in_use))
    assert max(lost) < 100  # a few give way in the index
    assert merged(tok, seen_once) == 300


def test_threads_share_their_words():
    tok, text = retuned(real("gpt2")), new_words(random.Random(0), 300)
    tok.encode(text)
    tok.encode_batch([text] * 3000, threads=4)
    assert counters(tok)["lockstep_words"] < 2 * 300


@pytest.mark.parametrize("size", [3000, 100_000])
def test_threads_fill_and_replace_the_table_at_once(size, instruction_set):
    rng = random.Random(0)
    words = new_words(rng, 5000).split()
    lines = [" ".join(rng.choices(words, k=50)) for _ in range(200)]
    tok = retuned(real("gpt2"), word_cache_bytes=size, task_size=300)
    right = [right_ids("gpt2", False, line) for line in lines]
    same = tok.encode_batch(lines * 20, threads=8).tolist() == right * 20
    assert same


def test_short_words_become_hot():
    tok, text = retuned(real("llama3")), "a\0 a\0\0 the cat sat internationally." * 20
    long_or_split = [w for w in tok.split(text) if len(w) > 12 or tok.count(w) > tok.count("a")]
    for _ in range(10):  # after a batch of cold words, a few go straight to the table
        before = counters(tok)["cold_pieces"]
        assert tok.encode(text) == right_ids("llama3", False, text)
    assert counters(tok)["cold_pieces"] - before == len(long_or_split) >= 40


MEMORY_SCRIPT = """
import sys, numpy, bitmill
tok = bitmill.load(sys.argv[1], word_cache_bytes=1 << 20)
rng, letters = numpy.random.default_rng(0), numpy.frombuffer(b"abcdefghijklmnopqrstuvwxyz   ", "u1")
for megabytes in (4, 60):
    for _ in range(megabytes * 10):
        tok.encode_array(rng.choice(letters, 100_000).tobytes())
    print(open("/proc/self/statm").read().split()[1])
"""


@pytest.mark.measures_memory
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_stays_flat_over_new_words(tmp_path):
    (tmp_path / "tokenizer.json").write_text(json.dumps(config()))
    printed = subprocess.check_output([sys.executable, "-c", MEMORY_SCRIPT, tmp_path])
    early, late = map(int, printed.split())
    assert late - early < 256  # pages
