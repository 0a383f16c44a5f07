"""`Tokenizer.prepare`, against calling a tokenizer of transformers."""

import copy
import random
from functools import cache

import numpy as np
import pytest
from support import config, load
from support.transformers import MODELS, outcome, pretrained, random_call

import bitmill

# What transformers lets pass, with rows beyond max_length or with nothing of the text in them.
STRICTER = ("leaves no room", "turn truncation on")


@cache
def loaded(name):
    return bitmill.load(pretrained(name))


def expected_inputs(name, inputs, options, truncation_side):
    reference = copy.copy(pretrained(name))
    reference.truncation_side = truncation_side
    output = reference(*inputs, **options, return_tensors="np")
    for column in ("word_ids", "sequence_ids"):
        rows = [getattr(row, column) for row in output.encodings]
        output[column] = np.array([[-1 if n is None else n for n in row] for row in rows], np.int64)
    return dict(output)


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_random_options(name, comparisons):
    rng, compared = random.Random(name), 0
    for _ in range(250):
        inputs, options = random_call(rng)
        side = rng.choice(["left", "right"])
        expected = outcome(expected_inputs, name, inputs, options, side)
        options |= {
            "parse_special_tokens": not options.pop("split_special_tokens"),
            "truncation": options.get("truncation", False),
            "truncation_side": side,
            "return_word_ids": rng.random() < 0.5,
            "return_sequence_ids": True,
        }
        found = outcome(loaded(name).prepare, *inputs, **options)
        if isinstance(found, bitmill.InputError):
            is_stricter = any(words in str(found) for words in STRICTER)
            assert is_stricter or isinstance(expected, BaseException), (found, inputs, options)
            if isinstance(expected, BaseException):
                comparisons.count("calls")  # both refuse the call
            else:
                comparisons.leave_out("calls", "bitmill is stricter by design")
            continue
        if "stride set to" in str(expected):
            comparisons.leave_out("calls", "the reference refuses a stride that no row needs")
            continue
        comparisons.count("calls")
        assert isinstance(expected, dict), (expected, inputs, options)

        if not options["return_word_ids"]:
            del expected["word_ids"]
        overflows = options.get("return_overflowing_tokens")
        if name in ("t5", "xlm-r", "roberta") and overflows and "token_type_ids" in expected:
            # Their templates have one type, and tokenizers forgets that in overflowing rows.
            expected["token_type_ids"][:] = 0
        assert found.keys() == expected.keys(), options
        for column, matrix in found.items():
            assert matrix.dtype == np.int64
            assert matrix.tolist() == expected[column].tolist(), (column, inputs, options)
        compared += 1
    assert compared > 125


def test_the_config_gives_the_defaults():
    texts = ["word " * 600, "word"]
    expected = pretrained("bert")(texts, truncation=True, padding=True, return_tensors="np")
    np.testing.assert_equal(loaded("bert").prepare(texts, truncation=True), dict(expected))


def test_shapes():
    prepare = loaded("bert").prepare
    assert prepare("a", b"b")["input_ids"].shape == (1, 5)
    assert prepare(iter(["a", "b c"]))["input_ids"].shape == (2, 4)
    assert prepare(["a", "b"], is_split_into_words=True)["input_ids"].shape == (1, 4)
    assert prepare([], return_offsets_mapping=True)["offset_mapping"].shape == (0, 0, 2)
    assert prepare([], max_length=8, padding="max_length")["input_ids"].shape == (0, 8)
    words = [iter(["a", "b"]), iter(["c"])]
    assert prepare(words, is_split_into_words=True)["input_ids"].shape == (2, 4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pairs": ["a"]}, "there are 2 texts and 1 pairs"),
        ({"padding": False}, "the rows differ in length, and padding is off"),
        ({"padding": False, "pad_to_multiple_of": 8}, "pad_to_multiple_of is set"),
        ({"padding": "most"}, "padding must be True, False, 'longest', .* not 'most'"),
        ({"padding_side": "top"}, 'padding_side must be "left" or "right"'),
        ({"truncation": "some"}, "truncation must be True, False, 'longest_first'"),
        ({"truncation_side": "top"}, 'truncation_side must be "left" or "right"'),
        ({"truncation": "only_second"}, "there are no pairs"),
        ({"truncation": False, "max_length": 8}, "max_length does nothing"),
        ({"truncation": False, "max_length": 4, "padding": "max_length"}, "a row has 8 tokens"),
        ({"max_length": 2}, "leaves no room beside 2 special tokens"),
        ({"max_length": 6, "pad_to_multiple_of": 4}, "not a multiple of pad_to_multiple_of"),
        ({"pad_to_multiple_of": 0}, "pad_to_multiple_of must be at least 1"),
        ({"pad_id": -1}, "pad_id must be at least 0"),
        ({"pad_id": 2**32}, "pad_id must be below"),
        ({"stride": 1}, "set return_overflowing_tokens"),
        ({"max_length": 4, "stride": 2, "return_overflowing_tokens": True}, "text 1: stride is 2"),
        (
            {"pairs": ["a", "b"], "max_length": 6, "truncation": "only_second"},
            "text 1: the first text alone fills max_length",
        ),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(bitmill.InputError, match=message):
        loaded("bert").prepare(["a", "a b c d e f"], **options)


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        ([["a"], "b"], {"is_split_into_words": True}, "must be a list of words"),
        ("a b", {"is_split_into_words": True}, "must be a list of words"),
        ({"text": "a"}, {"return_offsets_mapping": True}, "not a dict"),
        (["a"], {"max_length": 8.0}, "max_length must be an int"),
        (["a"], {"max_length": 8, "pad_to_multiple_of": "4"}, "pad_to_multiple_of must be an int"),
        (["a"], {"return_tensors": "pt"}, "return_tensors"),
    ],
)
def test_wrong_types(texts, options, message):
    with pytest.raises(TypeError, match=message):
        loaded("bert").prepare(texts, **options)


def test_a_model_with_no_config():
    tok = load(config())
    with pytest.raises(bitmill.InputError, match="no padding token; pass pad_id"):
        tok.prepare(["ab", "abab"])
    with pytest.raises(bitmill.InputError, match="no maximum length; pass max_length"):
        tok.prepare(["ab"], padding="max_length")
    assert tok.prepare(["ab"], truncation=True)["input_ids"].tolist() == [[256]]
    assert tok.prepare(["ab", "abab"], pad_id=7)["input_ids"].tolist() == [[256, 7], [256, 256]]
