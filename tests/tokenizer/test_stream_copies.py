"""A copy or pickle of a stream goes on independently. A copy shares the tokenizer's tables."""

import io
import pickle
from copy import copy, deepcopy

import pytest
from support import families, real_file, seeded
from support.decoders import FALLBACK, FUSE, STRIP, replacing, with_decoders

FILES = [("gpt2", "tokenizer.json"), ("mistral-v1", "tokenizer.json"), ("t5-small", "spiece.model")]
TEXT = "in 𐐀日本 unbelievable words"


def repickled(stream):
    """Passes the tokenizer by reference, since each pickle of a real one takes megabytes."""
    file = io.BytesIO()

    class Pickler(pickle.Pickler):
        def persistent_id(self, value):
            return "tokenizer" if value is stream._tokenizer else None

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, _):
            return stream._tokenizer

    Pickler(file).dump(stream)
    assert b"bitmill" not in file.getvalue()  # no internal name must be kept for good
    return Unpickler(io.BytesIO(file.getvalue())).load()


pytestmark = pytest.mark.parametrize("copied", [copy, deepcopy, repickled])


def check_forks(stream, copied, items, right):
    """Forks at every item, and runs each fork to its end before the original goes on."""
    done = right[:0]
    for at in range(len(items)):
        twin = copied(stream)
        assert done + twin.push(items[at:]) + twin.flush() == right
        done += stream.push(items[at : at + 1])
    assert done + stream.flush() == right


@pytest.mark.parametrize("file", FILES, ids=str)
def test_real_models(file, copied):
    tok = real_file(*file)
    ids = tok.encode(TEXT)
    check_forks(tok.decode_stream(), copied, ids, tok.decode(ids))
    check_forks(tok.encode_stream(), copied, TEXT.encode(), ids)
    assert copied(tok.decode_stream())._detokenizer is tok._core.detokenizer
    assert copied(tok.encode_stream())._core is tok._core


@pytest.mark.parametrize("file", FILES, ids=str)
def test_stop_strings(file, copied):
    tok = real_file(*file)
    ids = tok.encode(TEXT, add_special_tokens=False)
    stream = tok.decode_stream(stop=["in x", "unbelievable w"])
    check_forks(stream, copied, ids, tok.decode(ids).partition("unbelievable")[0])
    assert copied(stream).stopped == "unbelievable w"
    twin = copied(stream)
    assert (twin.push(ids[0]), twin.stopped, twin.flush()) == ("", None, "in")


@seeded
def test_random_chains_of_decoders(copied, rng):
    words = ["a", "aa", "▁", "▁a", "b▁▁", " ", "##b", "a</w>", "</w>b", "</", "w>", ".", "Ã", "©"]
    decoders = [families.random_decoder(rng) for _ in range(rng.randint(1, 4))]
    tok = with_decoders([*words, "<0xC3>", "<0xA9>"], *decoders)
    prompt, ids = (rng.choices(range(tok.vocab_size), k=rng.randint(0, most)) for most in (2, 9))
    stream = tok.decode_stream(prompt, stop="a a.")
    right = stream.push(ids) + stream.flush()
    check_forks(tok.decode_stream(prompt, stop="a a."), copied, ids, right)


def test_decoders_that_hold_text(copied):
    tok = with_decoders(["a", " ", "<0xC3>", "<0xA9>"], FALLBACK, FUSE, replacing("a ", "_"), STRIP)
    ids = [1, 0, 1, 2, 3, 0, 0, 1, 1, 1]
    check_forks(tok.decode_stream(), copied, ids, tok.decode(ids))
