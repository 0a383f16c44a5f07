"""What the integrations refuse. The tests that need their libraries are in tests/integrations."""

import sys

import pytest
from support import added, config, load, reference

from bitmill import InputError, UnsupportedError
from bitmill.compat import chonkie, datatrove, llguidance, outlines, xgrammar

FOR_GRAMMARS = [llguidance.tokenizer, xgrammar.tokenizer_info, outlines.vocabulary]
each_library = pytest.mark.parametrize("make", FOR_GRAMMARS)


@pytest.fixture(scope="module")
def tok():
    return load(config(added_tokens=[added("<|endoftext|>", special=True)]))


@each_library
def test_no_eos(make):
    with pytest.raises(UnsupportedError, match=r"has no EOS.*pass stop_ids"):
        make(load(config()))


@each_library
@pytest.mark.parametrize(
    "decoder",
    [
        {"type": "WordPiece", "prefix": "##", "cleanup": True},
        {"type": "Metaspace", "replacement": "▁"},
        {"type": "ByteFallback"},
    ],
)
def test_an_unfit_family(make, decoder):
    with pytest.raises(UnsupportedError, match="needs a byte-level tokenizer, or a SentencePiece"):
        make(load(config(decoder=decoder)), stop_ids=0)


@each_library
@pytest.mark.parametrize(
    ("stop_ids", "error", "message"),
    [
        ([], InputError, "stop_ids is empty"),
        (-1, InputError, "stop_ids must be at least 0"),
        ([1, 259], InputError, "stop id 259 is outside the vocabulary of 259 ids"),
        ("</s>", TypeError, "stop_ids must be an int, not str"),
    ],
)
def test_wrong_stop_ids(make, tok, stop_ids, error, message):
    with pytest.raises(error, match=message):
        make(tok, stop_ids=stop_ids)


def test_what_only_one_library_refuses(tok):
    with pytest.raises(InputError, match="vocab_size must be at least 259, not 258"):
        llguidance.tokenizer(tok, vocab_size=258)
    with pytest.raises(InputError, match="stop id 258 is outside the vocabulary of 258 ids"):
        xgrammar.tokenizer_info(tok, vocab_size=258)
    with pytest.raises(InputError, match="outlines-core stops at only one id"):
        outlines.vocabulary(tok, stop_ids=[1, 2])


@pytest.mark.parametrize("make", [*FOR_GRAMMARS, chonkie.tokenizer])
def test_the_tokenizer_of_another_library(make):
    with pytest.raises(TypeError, match=r"not tokenizers\.Tokenizer; bitmill\.load makes one"):
        make(reference(config()))


@pytest.mark.parametrize(
    ("make", "package", "extra"),
    [
        (llguidance.tokenizer, "llguidance", "llguidance"),
        (xgrammar.tokenizer_info, "xgrammar", "xgrammar"),
        (outlines.vocabulary, "outlines_core", "outlines"),
        (chonkie.tokenizer, "chonkie", "chonkie"),
        (datatrove.accelerate, "datatrove", "datatrove"),
    ],
)
def test_a_missing_package(make, package, extra, tok, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(ImportError, match=rf"needs {package}, which is not.*bitmill\[{extra}\]"):
        make(tok)
