"""Input past a limit is refused under a cap on memory, and large input below the limits works."""

import json
import subprocess
import sys

import pytest
from support import added, config, load, reference, splits

CAPPED = """
import resource, sys, numpy, bitmill
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
try:
    bitmill.load(sys.argv[1])
except bitmill.LimitError as error:
    print(error)
"""


def with_many(content, item, count):
    return json.dumps(content).replace('"many"', ",".join([item] * count))


TOO_LARGE = {
    "nests too deeply": lambda: '{"model":' + "[" * 10**6,
    "more vocabulary entries": lambda: with_many(
        {"model": {"type": "Unigram", "vocab": ["many"]}}, r'["\"\\",0]', 2_000_001
    ),
    "more merges": lambda: with_many(config(model={"merges": ["many"]}), '["a","b"]', 2**22),
    "more added tokens": lambda: with_many(
        config(added_tokens=["many"]), json.dumps(added("a")), 1_000_001
    ),
    "more entries": lambda: "[UNK]\n[CLS]\n[SEP]\n" + "a\n" * 2_000_000,
    "the id 16777216": lambda: json.dumps(config((), {"vocab": {"a": 2**24}})),
    "more parts": lambda: json.dumps(config(pre_tokenizer=splits(*"a" * 65))),
    "longer than": lambda: json.dumps(config(pre_tokenizer=splits("a" * 100_001))),
    "repeats are too large": lambda: json.dumps(
        config(pre_tokenizer=splits("((a{999}){999}){999}"))
    ),
}


@pytest.mark.slow
@pytest.mark.measures_memory
@pytest.mark.parametrize("cause", TOO_LARGE)
def test_a_file_past_a_limit(cause, tmp_path):
    (tmp_path / "model").write_text(TOO_LARGE[cause]())
    printed = subprocess.check_output([sys.executable, "-c", CAPPED, tmp_path / "model"], text=True)
    assert cause in printed


@pytest.mark.slow
def test_a_hundred_thousand_added_tokens():
    content = config(added_tokens=[added(f"<{n}>", special=True) for n in range(100_000)])
    tok, text = load(content), "".join(f"a <{n}> <{n}" for n in range(0, 100_000, 7))
    ids = tok.encode(text)
    assert ids == reference(content).encode(text).ids
    assert tok.decode(ids) == text
    chat = tok.encode_chat(
        [{"role": "user", "content": text}], chat_template="<0>{{ messages[0].content }}"
    )
    assert [number for number in chat if number >= 258] == [258]


def test_a_million_empty_texts():
    tok, texts = load(config()), [*[""] * 10**6, "ab"]
    assert tok.encode_batch(texts).tolist() == [*[[]] * 10**6, [256]]
    assert tok.prepare(texts, pad_id=0)["attention_mask"].sum() == 1
