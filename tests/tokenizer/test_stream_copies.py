"""A copy of a stream is independent of the original, but shares the tokenizer's tables."""

from copy import copy, deepcopy

import pytest
from support import real_file
from support.decoders import FALLBACK, FUSE, STRIP, replacing, with_decoders

FILES = [("gpt2", "tokenizer.json"), ("mistral-v1", "tokenizer.json"), ("t5-small", "spiece.model")]
TEXT = "in 𐐀日本 unbelievable words"

pytestmark = pytest.mark.parametrize("copied", [copy, deepcopy])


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


def test_decoders_that_hold_text(copied):
    tok = with_decoders(["a", " ", "<0xC3>", "<0xA9>"], FALLBACK, FUSE, replacing("a ", "_"), STRIP)
    ids = [1, 0, 1, 2, 3, 0, 0, 1, 1, 1]
    check_forks(tok.decode_stream(), copied, ids, tok.decode(ids))
