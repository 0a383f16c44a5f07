"""Where chunks and prefixes may end: between grapheme clusters, and after any full stop."""

import random
from itertools import pairwise

import pytest
import regex
from support import real, real_file, seeded

from bitmill.tokenizer.cutting.graphemes import cluster_start

CLUSTERS = [
    *[
        "น้ำ",
        "ที่",
        "क्षि",
        "स्त्री",
        "e\u0301\u0323",
        "\u1100\u1161\u11a8",
        "\u0600١",
        "\r\n",
        " \u0301",
    ],
    *["🇩🇪", "🇫🇷", "👩🏽\u200d🚀", "1\ufe0f\u20e3", "。\ufe00", ".", " ", "a", "\n"],
]


def edges(text):
    return {0, *(found.end() for found in regex.finditer(r"\X", text))}


@seeded
def test_the_start_of_a_cluster_is_found_from_nearby_text(rng):
    text = "".join(rng.choices(rng.sample(sorted(set("".join(CLUSTERS))), 5), k=30))
    right = edges(text)
    for place in range(len(text) + 1):
        assert cluster_start(text, 0, place) == max(edge for edge in right if edge <= place)


@pytest.mark.parametrize("name", ["gpt2", "bert-base-uncased", "t5-small", "mistral-v1"])
def test_clusters_stay_whole(name):
    tok, rng = real(name), random.Random(0)
    for _ in range(25):
        text = "".join(rng.choices(rng.sample(CLUSTERS, rng.randint(1, 4)), k=60))
        right = edges(text)
        budget = max(tok.count(text[a:b]) for a, b in pairwise(sorted(right))) + rng.randint(1, 9)
        for chunk in tok.chunk(text, budget, rng.choice([0, max(budget - 4, 0)])):
            assert {chunk.start, chunk.end} <= right
            assert tok.count(chunk.text) <= budget
        prefix = tok.truncate(text, budget)
        assert len(prefix) in right
        assert tok.truncate(text.encode(), budget) == prefix.encode()


def test_a_cluster_that_no_chunk_can_hold_is_divided():
    tok, text = real("gpt2"), "ab z" + "\u0301" * 100 + " cd"
    chunks = tok.chunk(text, 20)
    assert "".join(chunk.text for chunk in chunks) == text
    assert max(tok.count(chunk.text) for chunk in chunks) == 20
    assert tok.truncate(text, 20) == "ab "


def test_truncating_bytes_that_are_no_utf8():
    tok = real_file("rwkv", None)
    assert tok.truncate(b"\xff\xfe" + "น้ำ".encode() * 9, 3) == b"\xff\xfe"


@pytest.mark.parametrize(
    "sentence",
    [
        "آج موسم بہت اچھا ہے۔ ",
        "هل أنت بخير اليوم؟\u200f ",
        "Այսօր լավ օր է։ ",
        "ዛሬ ጥሩ ቀን ነው።",
        "आज मौसम अच्छा है॥ ",
        "ဒီနေ့ ရာသီဥတု ကောင်းတယ်။",
        "ថ្ងៃនេះ អាកាសធាតុ ល្អ។",
        "དེ་རིང་གནམ་གཤིས་ཡག་པོ་འདུག། ",
        "Τι κάνεις σήμερα εδώ; ",
        "Er sagte: „Es ist gut.“ ",
        "値は３．１４です、たぶん．",
        "彼は、「本当ですか？！」",
        "ｺﾚﾊ､ﾍﾟﾝﾃﾞｽ｡",
    ],
)
def test_chunks_end_with_a_sentence(sentence):
    tok = real("gpt2")
    for share in (2.3, 3.6, 3.95):
        chunks = tok.chunk(sentence * 20, int(tok.count(sentence) * share))
        assert all(chunk.text.rstrip().endswith(sentence.strip()) for chunk in chunks)
