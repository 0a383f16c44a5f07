"""Decoding with an accelerated tokenizer, against the tokenizer that it was made from."""

import inspect
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import transformers
from support import config, reference
from support.transformers import WORDS, outcome, pretrained, small
from tokenizers import AddedToken, decoders, models, normalizers

from bitmill.compat import _backend, _decode_methods
from bitmill.compat._decoding import Decoder
from bitmill.compat.transformers import accelerate, decodes_alike

TEXT = " ".join(WORDS) + " I do n't , you 're . café Ab <new>"


@pytest.fixture(autouse=True)
def decoded(monkeypatch):
    """Send even a few ids to bitmill at once, and list the rows that arrive there."""
    monkeypatch.setattr(_decode_methods, "_LEAST_IDS", -(10**9))
    monkeypatch.setattr(_backend, "_PATIENCE", 0)
    rows, decode = [], Decoder.decode
    monkeypatch.setattr(
        Decoder, "decode", lambda self, ids, skip: rows.append(ids) or decode(self, ids, skip)
    )
    return rows


@pytest.fixture(scope="module")
def both():
    return small(), accelerate(small())


def check(original, fast, method, *inputs, **options):
    expected, found = (outcome(getattr(t, method), *inputs, **options) for t in (original, fast))
    assert repr(found) == repr(expected), (method, inputs, options)


def check_random_rows(original, fast, count):
    rng, ids = random.Random(0), original.encode(TEXT)
    size = len(original)
    odd = [*original.added_tokens_decoder, size, size + 99]

    def row():
        start = rng.randrange(len(ids))
        window = ids[start : start + rng.choice([0, 1, 2, 6, 40])]
        for extra in (rng.choice(odd), rng.randrange(size)):
            if rng.random() < 0.4:
                window.insert(rng.randint(0, len(window)), extra)
        return window

    for _ in range(count):
        options = {
            "skip_special_tokens": rng.random() < 0.5,
            "spaces_between_special_tokens": rng.random() < 0.5,
            "clean_up_tokenization_spaces": rng.choice([None, False, True]),
        }
        check(original, fast, "decode", row(), **options)
        check(original, fast, "batch_decode", [row(), row(), row()], **options)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["bert", "t5", "roberta", "smollm2"])
def test_real_models(name, decoded):
    fast = accelerate(pretrained(name))
    check_random_rows(pretrained(name), fast, 100)
    assert len(decoded) == 400
    assert decodes_alike(fast)


@pytest.mark.parametrize(
    "ids",
    [
        *[5, [], [[]], [[], [70]], (70, 71), [(70, 71), [72]], [[[70]]], [70, [71]], [[70], 71]],
        *[[-100], [[70, -100]], [2**32], [2**70], [70_000], [True], [70.0], ["a"], [None], None],
        *[np.int64(70), np.array(70), [np.int64(70), np.uint8(71)], np.array([70.0]), "ab", b"ab"],
        *[np.array([70, 71], np.uint16), np.array([[70, 71], [72, 73]]), np.zeros((2, 0), int)],
        *[[np.array([70]), np.array([71, 72])], [np.array(70)], range(70, 73), {"input_ids": [70]}],
    ],
    ids=lambda ids: "".join(repr(ids).split()),
)
def test_forms_of_ids(both, ids):
    for method in ("decode", "batch_decode"):
        check(*both, method, ids)


def test_tensors(both, decoded):
    torch = pytest.importorskip("torch")
    ids = torch.tensor([[70, 71], [72, 73]])
    for each in (ids, ids[0], ids[0, 0], list(ids), list(ids[0]), list(ids[:, :1])):
        check(*both, "decode", each)
        check(*both, "batch_decode", each)
    assert decoded


def test_odd_options(both):
    ids = both[0].encode(TEXT)
    for method, inputs in (("decode", ids), ("batch_decode", [ids])):
        check(*both, method, inputs, True, True)
        check(*both, method, inputs, skip_special_tokens=1)
        check(*both, method, inputs, skip_special_tokens=None)
        check(*both, method, inputs, an_option_of_tomorrow=1)
        first, second = (inspect.signature(getattr(each, method)) for each in both)
        assert first == second


def test_changes_are_followed(decoded):
    def both_ways(token):
        return lambda t: [t.add_tokens([token], special_tokens=each) for each in (True, False)]

    original, fast = small(), accelerate(small())
    other_model = reference(config(merges=[("t", "h"), ("o", "f")])).model
    forced = "clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output"
    changes = [
        lambda t: t.add_tokens(["<new>", "café", "Ab", "é"]),
        lambda t: t.backend_tokenizer.add_special_tokens(["<new>", "a"]),
        lambda t: t.add_tokens([AddedToken("of", normalized=False)]),
        both_ways(AddedToken("of", normalized=False)),
        lambda t: setattr(t.backend_tokenizer, "normalizer", normalizers.Lowercase()),
        lambda t: setattr(t, "clean_up_tokenization_spaces", True),
        lambda t: setattr(t, forced, True),
        lambda t: setattr(t.backend_tokenizer, "decoder", decoders.WordPiece()),
        lambda t: setattr(t.backend_tokenizer.decoder, "prefix", "Ġ"),
        lambda t: setattr(t.backend_tokenizer, "decoder", decoders.BPEDecoder("e")),
        lambda t: setattr(t.backend_tokenizer, "decoder", None),
        lambda t: setattr(t.backend_tokenizer, "model", other_model),
        lambda t: setattr(t, "_tokenizer", reference(config())),
    ]
    for change in changes:
        change(original)
        change(fast)
        for skips in (False, True):
            rows = [[number] * 2 for number in range(len(original) + 9)]
            check(original, fast, "batch_decode", rows, skips)
        check_random_rows(original, fast, 10)
    assert decoded


def test_an_added_token_that_tokenizers_garbles():
    fast = accelerate(small())
    assert decodes_alike(fast)
    fast.add_tokens([AddedToken("café", normalized=False)])
    assert fast.decode(fast.encode("café")) == "caf\ufffd"
    assert not decodes_alike(fast)
    assert not decodes_alike(small())


@pytest.mark.parametrize("name", ["decode", "_decode", "batch_decode", "clean_up_tokenization"])
@pytest.mark.parametrize("place", ["class", "subclass", "object"])
def test_overrides_still_run(name, place):
    def shouting(method):
        return lambda *args, **options: np.char.upper(method(*args, **options)).tolist()

    def overriding(base):
        def method(self, *args, **options):
            return shouting(getattr(super(kind, self), name))(*args, **options)

        kind = type("Shouting", (base,), {name: method})
        return kind

    if place == "class":
        original = small(overriding(transformers.PreTrainedTokenizerFast))
    else:
        original = small()
    original.backend_tokenizer.model = models.WordPiece({"[UNK]": 0, "a": 1, ".": 2})
    fast = accelerate(original)
    for each in (original, fast):
        if place == "subclass":
            each.__class__ = overriding(type(each))
        elif place == "object":
            setattr(each, name, shouting(getattr(each, name)))
    assert fast.batch_decode([[1, 2]], clean_up_tokenization_spaces=True) == ["A."]
    check(original, fast, "decode", [1, 2], clean_up_tokenization_spaces=True)


def test_threads(both):
    original, fast = both[0], accelerate(small())
    ids = original.encode(TEXT)

    def work(number):
        if number % 50 == 0:
            fast.add_tokens([f"<{number}>"])
        return fast.decode(ids[number % 30 :]), fast.encode(TEXT[number % 30 :])

    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(work, range(200)))
    assert found == [
        (original.decode(ids[n % 30 :]), original.encode(TEXT[n % 30 :])) for n in range(200)
    ]
