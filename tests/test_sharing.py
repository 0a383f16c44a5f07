"""Python threads share tokenizers and forests. `make free-threads` runs this without a GIL.

It needs no fixture of conftest.py, and no package but bitmill's own dependencies.
"""

import gc
import json
import lzma
import subprocess
import sys
import sysconfig
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from copy import copy
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import bitmill

STORED = Path(__file__).with_name("stored")
EXPECTED = json.loads((STORED / "expected.json").read_bytes())
THREADS = 4
TEXTS = [f"The café's millers ground {n * 7919} grains</s> in 日本, mill{n}.\n" for n in range(40)]
TEMPLATE = "{% for m in messages %}{{ m.role }}: {{ m.content | trim }}</s>{% endfor %}"


def unpacked(name, folder):
    (folder / "image").write_bytes(lzma.decompress((STORED / name).read_bytes()))
    return folder / "image"


@pytest.fixture(scope="module", params=[name for name in EXPECTED if name.startswith("tokenizer")])
def tok(request, tmp_path_factory):
    # With so small a cache, the threads fill it and replace it.
    path = unpacked(request.param, tmp_path_factory.mktemp("tokenizer"))
    return bitmill.load(path, word_cache_bytes=2048)


@pytest.fixture(autouse=True)
def _frequent_switches():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    yield
    sys.setswitchinterval(usual)


def at_once(*calls):
    """Start each call on a thread of its own at the same moment, and return the results."""
    start = threading.Barrier(len(calls))

    def run(call):
        start.wait()
        return call()

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(run, calls))


def while_changing(change, call):
    """Return the results of many calls, during which another thread keeps making a change."""
    done = threading.Event()

    def keep_changing():
        while not done.is_set():
            change()

    def keep_calling():
        try:
            return [call() for _ in range(200)]
        finally:
            done.set()

    return at_once(keep_calling, keep_changing)[0]


def streamed(tok, text):
    stream = tok.decode_stream(stop="mill7")
    return [*map(stream.push, tok.encode(text)), stream.flush()]


def encoded_in_parts(tok, text):
    stream = tok.encode_stream()
    return [*stream.push(text[:20]), *stream.push(text[20:]), *stream.flush()]


def chat(tok, text):
    messages = [{"role": "user", "content": text}, {"role": "assistant", "content": "the mill"}]
    return tok.encode_chat(messages, chat_template=TEMPLATE, return_assistant_mask=len(text) % 2)


def refusal(tok, text):
    with pytest.raises(bitmill.InputError) as raised:
        tok.encode(text.encode() + b"\xff")
    return str(raised.value)


CALLS = {
    "encode": lambda tok, text: tok.encode(text, add_special_tokens=False),
    "encode_array": lambda tok, text: tok.encode_array(text).tolist(),
    "encode_batch": lambda tok, text: tok.encode_batch([text] * 3, threads=2).tolist(),
    "count": lambda tok, text: (tok.count(text), tok.count(text, 5)),
    "decode": lambda tok, text: (tok.decode(tok.encode(text)), tok.decode(tok.encode_array(text))),
    "decode_stream": streamed,
    "encode_stream": encoded_in_parts,
    "offsets": lambda tok, text: tok.encode_with_offsets(text).offsets.tolist(),
    "truncate": lambda tok, text: tok.truncate(text, 9),
    "chat": chat,
    "refusal": refusal,
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_threads_get_the_results_of_one_from_the_first_use_on(tok, call):
    def results(tok):
        return [call(tok, text) for text in TEXTS[:12]]

    found = at_once(*[partial(results, copy(tok))] * THREADS)
    assert found == [results(tok)] * THREADS


def test_long_texts_at_once(tok):
    text, fresh = "".join(TEXTS) * 70, copy(tok)
    encode, count = partial(fresh.encode, text), partial(fresh.count, text)
    assert at_once(encode, encode, count) == [ids := tok.encode(text), ids, len(ids)]


def test_threads_make_the_same_ints_at_once():
    ids = np.arange(2**20 - 20_000, 2**20 + 100, dtype=np.uint32)
    batch = bitmill.Batch(ids, np.array([0, len(ids)]))
    assert at_once(*[batch.tolist] * THREADS) == [[ids.tolist()]] * THREADS
    assert gc.isenabled()


def test_a_list_of_ids_that_another_thread_changes(tok):
    ids = [30] * 2000

    def change():
        ids.clear()
        ids.extend([np.int64(30), 30] * 1000)

    piece = tok.decode_bytes([30])
    found = while_changing(change, lambda: tok.decode_bytes(ids))
    assert piece
    assert all(data == piece * (len(data) // len(piece)) for data in found)


def test_a_list_of_texts_that_another_thread_changes(tok):
    texts, right = ["mill 7"] * 20, tok.encode("mill 7")

    def change():
        texts[:] = [f"mill {seven}" for seven in [7] * (50 - len(texts))]

    found = while_changing(change, lambda: tok.encode_batch(texts, threads=1).tolist())
    assert all(rows in ([right] * 20, [right] * 30) for rows in found)


def test_a_stream_that_threads_misuse_works_again_after_a_flush(tok):
    stream, ids = tok.decode_stream(stop="never"), tok.encode(TEXTS[0])

    def misuse():
        for number in ids * 5:
            with suppress(Exception):  # any text or error will do, but no crash
                stream.push(number)
                stream.push(ids[:9])
                copy(stream)
                stream.flush()

    at_once(*[misuse] * THREADS)
    stream.flush()
    assert stream.push(ids) + stream.flush() == tok.decode(ids)


@pytest.mark.parametrize("name", [name for name in EXPECTED if name.startswith("forest")])
def test_forests(name, tmp_path):
    model, right = bitmill.forest.load(unpacked(name, tmp_path)), EXPECTED[name]
    rows = np.array(right["rows"], right.get("dtype", float))

    def results():
        one_by_one = [model.predict(row[None], raw=True)[0].tolist() for row in rows]
        leaves = model.predict_leaves(rows).tolist() if "leaves" in right else None
        return one_by_one, model.predict(rows, raw=True, threads=2).tolist(), leaves

    found = at_once(*[results] * THREADS)
    assert found == [(right["raw"], right["raw"], right.get("leaves"))] * THREADS


def test_a_dropped_tokenizer_is_freed(tok):
    dropped = copy(tok)
    assert dropped.decode(dropped.encode("mill")) == tok.decode(tok.encode("mill"))
    parts = [weakref.ref(part) for part in (dropped, dropped._core, dropped._core.detokenizer)]
    del dropped
    gc.collect()
    assert [part() for part in parts] == [None] * 3


FIRST_USE = """
import importlib, pkgutil, sys, threading
from concurrent.futures import ThreadPoolExecutor
import bitmill

start = threading.Barrier(4)
def use(text):
    start.wait()
    tok = bitmill.train_bpe([text], vocab_size=260)
    messages = [{"role": "user", "content": text}]
    ids = tok.encode_chat(messages, chat_template="{{ messages[0].content }}")
    return tok.decode(ids) == text and len(bitmill.load(sys.argv[1]).chunk(text, 99)) == 1
with ThreadPoolExecutor(4) as pool:
    assert all(pool.map(use, ["the mill"] * 4))

for module in pkgutil.walk_packages(bitmill.__path__, "bitmill."):
    try:
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
    except ImportError:
        assert module.name.split(".")[1] in ("compat", "plugins"), module.name
assert not sys._is_gil_enabled()
"""


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="this Python has a GIL")
def test_threads_import_everything_and_the_gil_stays_off(tmp_path):
    image = unpacked("tokenizer-1-bytes.bitmill.xz", tmp_path)
    subprocess.run([sys.executable, "-W", "error", "-c", FIRST_USE, image], check=True)
    assert not sys._is_gil_enabled()
