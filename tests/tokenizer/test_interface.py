"""The calls of a Tokenizer, and what they say to bad arguments."""

import array
import gc
import pickle
import subprocess
import sys

import numpy as np
import pyarrow
import pytest
from support import added, config, load, reference, splits

import bitmill

CONTENT = config(added_tokens=[added("<s>", special=True), added("<b>")])
TOK = load(CONTENT)
TEXTS = ["ab ab", "", "é<s>", "中"]
IDS = [[256, 257], [], [195, 169, 258], [228, 184, 173]]


def test_import_is_light():
    script = "import sys, bitmill; print('numpy' in sys.modules, dir(bitmill) == bitmill.__all__)"
    assert subprocess.check_output([sys.executable, "-c", script]) == b"False True\n"


def test_encode_array():
    ids = TOK.encode_array("ab ab")
    assert (ids.dtype, ids.tolist(), ids.flags.writeable) == (np.uint32, [256, 257], True)
    assert TOK.encode_array("").shape == (0,)


def test_shared_ints_are_ordinary_and_outlive_their_tokenizer():
    content = config()
    content["model"]["vocab"] |= {"ab": 70_000, "Ġab": 3_000_000}
    ids = load(content).encode("\0ab ab")
    gc.collect()
    assert ids == pickle.loads(pickle.dumps(ids)) == [0, 70_000, 3_000_000]
    assert [(type(n), hash(n), n + 1, bool(n)) for n in ids[:2]] == [
        (int, 0, 1, False),
        (int, 70_000, 70_001, True),
    ]


def test_batch():
    batch = TOK.encode_batch(iter(TEXTS))
    assert (len(batch), batch.starts.tolist()) == (4, [0, 2, 2, 5, 8])
    assert batch.ids.tolist() == [n for row in IDS for n in row]
    assert batch.tolist() == [row.tolist() for row in batch] == batch.to_arrow().to_pylist() == IDS
    assert (batch[-1].tolist(), [row.tolist() for row in batch[1:3]]) == (IDS[-1], IDS[1:3])
    assert pickle.loads(pickle.dumps(batch)).tolist() == IDS
    assert TOK.decode_batch(batch) == TEXTS
    with pytest.raises(IndexError):
        batch[4]
    empty = TOK.encode_batch([])
    assert (len(empty), empty.tolist(), len(empty.to_arrow())) == (0, [], 0)


@pytest.mark.parametrize(
    "kind", ["string", "large_string", "binary", "large_binary", "string_view"]
)
def test_arrow_input(kind):
    texts = pyarrow.array(TEXTS, getattr(pyarrow, kind)())
    assert TOK.encode_batch(texts).tolist() == IDS
    chunked = pyarrow.chunked_array([texts[2:], texts[:0], texts[1:2], texts[:1]])
    assert TOK.encode_batch(chunked).tolist() == [*IDS[2:], [], IDS[0]]


def test_other_containers_of_texts():
    assert len(TOK.encode_batch(pyarrow.array([]))) == 0
    for texts in (np.array(TEXTS), pyarrow.array(TEXTS).dictionary_encode()):
        assert TOK.encode_batch(texts).tolist() == IDS


@pytest.mark.parametrize(
    "container",
    [
        tuple,
        iter,
        np.array,
        np.uint16,
        np.uint64,
        pyarrow.array,
        lambda ids: array.array("I", ids),
        lambda ids: list(np.array(ids)),
        lambda ids: np.repeat(ids, 2)[::2],
    ],
)
def test_containers_of_ids(container):
    assert TOK.decode(container([256, 257, 258])) == "ab ab<s>"


def test_decoding_options():
    assert TOK.decode([258, 97, 259], skip_special_tokens=True) == "a<b>"
    assert TOK.decode([97, 260, -1, 10**30, 98], unknown_ids="skip") == "ab"
    assert (TOK.decode([228, 184]), TOK.decode_bytes([228, 184])) == ("\ufffd", b"\xe4\xb8")
    assert (TOK.decode([]), TOK.decode(np.array([]))) == ("", "")


def test_without_a_decoder_tokens_are_joined_as_written():
    content = CONTENT | {"decoder": None}
    for skip in (False, True):
        right = reference(content).decode([256, 258, 257], skip_special_tokens=skip)
        assert load(content).decode([256, 258, 257], skip_special_tokens=skip) == right


def test_an_added_token_leaves_the_bytes_of_ordinary_text_alone():
    tok = load(config(added_tokens=[added("é")]))  # which is how the byte E9 is written
    assert tok.decode(tok.encode("銀")) == "銀"


def test_split_shows_added_tokens():
    assert TOK.split("a <s>b") == ["a", " ", "<s>", "b"]
    assert TOK.split(b"a <s>b", parse_special_tokens=False) == ["a", " <", "s", ">", "b"]


def test_look_ups():
    assert (TOK.token_to_id("Ġab"), TOK.id_to_token(257), TOK.token_bytes(257)) == (
        257,
        "Ġab",
        b" ab",
    )
    assert (TOK.token_to_id("nothing"), TOK.id_to_token(260), TOK.id_to_token(-1)) == (None,) * 3
    assert (TOK.vocab_size, TOK.special_tokens) == (260, {"<s>": 258})
    TOK.vocab().clear()
    assert len(TOK.vocab()) == 260


@pytest.mark.parametrize("content", [CONTENT, config(pre_tokenizer=splits(r"(a)\1"))])
def test_pickle(content):
    tok = load(content)
    copy = pickle.loads(pickle.dumps(tok))
    assert (copy.encode("aab <s>"), copy.describe()) == (tok.encode("aab <s>"), tok.describe())


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: TOK.encode(None), TypeError, "str or bytes, not NoneType"),
        (lambda: TOK.encode(["a"]), TypeError, "str or bytes, not list"),
        (lambda: TOK.encode("a", add_special_tokens="no"), TypeError, "add_special_tokens"),
        (
            lambda: TOK.encode_batch(["a"], parse_special_tokens="no"),
            TypeError,
            "parse_special_tokens",
        ),
        (lambda: TOK.encode(b"ab\xff"), bitmill.InputError, "invalid UTF-8 at byte 2"),
        (lambda: TOK.encode_batch("ab"), TypeError, "several texts"),
        (lambda: TOK.encode_batch(["a", None]), TypeError, "text 1 .* NoneType"),
        (
            lambda: TOK.encode_batch(["a"], threads=0),
            bitmill.InputError,
            "threads must be at least 1",
        ),
        (lambda: TOK.encode_batch(["a"], threads=1.5), TypeError, "threads must be an int"),
        (
            lambda: TOK.encode_batch(pyarrow.array(["a", None])),
            bitmill.InputError,
            "text 1 is null",
        ),
        (lambda: TOK.encode_batch(pyarrow.array([1])), TypeError, "not int64"),
        (lambda: TOK.decode([97, 260]), bitmill.InputError, "id 260, at position 1, is not in"),
        (lambda: TOK.decode([97] * 5000 + [-1]), bitmill.InputError, "id -1, at position 5000"),
        (lambda: TOK.decode(np.array([-100])), bitmill.InputError, "id -100, at position 0"),
        (lambda: TOK.decode([2**64 + 97]), bitmill.InputError, f"id {2**64 + 97}"),
        (lambda: TOK.decode_batch([[1], [999]]), bitmill.InputError, "row 1: id 999"),
        (lambda: TOK.decode([1.0]), TypeError, "not float"),
        (lambda: TOK.decode([True]), TypeError, "not bool"),
        (lambda: TOK.decode("97"), TypeError, "not str"),
        (lambda: TOK.encode_batch({"text": ["a"]}), TypeError, "one column"),
        (lambda: TOK.decode(bytearray(b"a")), TypeError, "not bytearray"),
        (lambda: TOK.decode_batch([1, 2]), TypeError, "use decode"),
        (lambda: TOK.decode(97), TypeError, "not int"),
        (lambda: TOK.decode(np.zeros((1, 2), int)), TypeError, "decode_batch"),
        (lambda: TOK.decode([1], unknown_ids="drop"), bitmill.InputError, "unknown_ids"),
        (lambda: TOK.decode([1], skip_special_tokens="no"), TypeError, "skip_special_tokens"),
        (lambda: TOK.token_to_id(b"a"), TypeError, "not bytes"),
        (lambda: bitmill.load(7), TypeError, "not int"),
        (lambda: load(CONTENT, word_cache_bytes=-1), bitmill.InputError, "word_cache_bytes"),
    ],
)
def test_bad_arguments(call, error, cause):
    with pytest.raises(error, match=cause):
        call()
