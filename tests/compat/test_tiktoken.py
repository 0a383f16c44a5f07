"""bitmill.compat.tiktoken, against tiktoken: the same results, and the same types of errors."""

import copy
import hashlib
import inspect
import json
import pickle
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tiktoken
from hypothesis import given
from hypothesis import strategies as st
from support import ATOMS, documents, rank_file, texts

import bitmill
import bitmill.compat.tiktoken as compat
from bitmill.tokenizer import alphabet
from bitmill.tokenizer.sources import openai_models
from bitmill.tokenizer.sources.downloads import TIKTOKEN_ADDRESS
from bitmill.tokenizer.sources.encodings import TIKTOKEN_ENCODINGS
from tools import vocabularies

END, PREFIX, PROMPT = "<|endoftext|>", "<|fim_prefix|>", "<|endofprompt|>"
SOME_SPECIALS = st.sets(st.sampled_from([END, PREFIX, PROMPT, "<|other|>", "ab"]))
SMALL = {
    "pat_str": r"\w+|\s+|[^\w\s#]",
    "mergeable_ranks": {bytes([n]): n for n in range(256)} | {b"ab": 256, b"  ": 257},
    "special_tokens": {"END": 258, "<s>": 259},
}


@pytest.fixture(scope="module", autouse=True)
def _cache(tmp_path_factory):
    """tiktoken's cache, with every rank file in it, so that neither library downloads."""
    vocab = json.loads(vocabularies.original("gpt2", "vocab.json").read_bytes())
    r50k = {alphabet.read(token): n for token, n in vocab.items() if token != END}
    files = {
        "r50k_base": rank_file(r50k),
        "p50k_base": rank_file(r50k | {b" " * size: 50255 + size for size in range(2, 26)}),
        "cl100k_base": vocabularies.original("cl100k").read_bytes(),
        "o200k_base": vocabularies.original("o200k").read_bytes(),
    }
    folder = tmp_path_factory.mktemp("tiktoken")
    for name, data in files.items():
        assert hashlib.sha256(data).hexdigest() == TIKTOKEN_ENCODINGS[name].checksum
        address = f"{TIKTOKEN_ADDRESS}/{name}.tiktoken"
        (folder / hashlib.sha1(address.encode()).hexdigest()).write_bytes(data)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TIKTOKEN_CACHE_DIR", str(folder))
        yield


def both(name="cl100k_base"):
    # tiktoken makes "gpt2" from other files, with r50k_base's ranks as the result.
    return compat.get_encoding(name), tiktoken.get_encoding("r50k_base" if name == "gpt2" else name)


def outcome(call, *arguments, **options):
    try:
        result = call(*arguments, **options)
    except Exception as error:
        return ValueError if isinstance(error, bitmill.InputError) else type(error)
    return (result.dtype, result.tolist()) if isinstance(result, np.ndarray) else result


def agree(pair, method, *arguments, **options):
    ours, theirs = (outcome(getattr(each, method), *arguments, **options) for each in pair)
    assert ours == theirs


def parameters(call):
    return [(p.name, p.kind, p.default) for p in inspect.signature(call).parameters.values()]


def test_every_public_name_exists_with_the_same_parameters():
    ours, theirs = both()
    for name in (name for name in dir(theirs) if not name.startswith("_")):
        if callable(member := getattr(theirs, name)):
            assert parameters(getattr(ours, name)) == parameters(member)
        else:
            assert getattr(ours, name) == member
    calls = {name: call for name, call in vars(tiktoken).items() if callable(call)}
    assert sorted(calls) == compat.__all__
    for name, call in calls.items():
        assert parameters(getattr(compat, name)) == parameters(call)
    assert compat.list_encoding_names() == tiktoken.list_encoding_names()
    assert (repr(ours), compat.__version__) == (repr(theirs), tiktoken.__version__)


@pytest.mark.slow
@pytest.mark.parametrize("name", compat.list_encoding_names())
def test_each_encoding(name):
    ours, theirs = pair = both(name)
    assert ours.name == name
    for attribute in ("n_vocab", "eot_token", "_special_tokens", "_mergeable_ranks"):
        same = getattr(ours, attribute) == getattr(theirs, attribute)
        assert same, attribute  # a plain flag, so that pytest does not compute a huge diff
    samples = [*documents()[::4], " a\n ".join(theirs.special_tokens_set)]
    agree(pair, "encode_batch", samples, allowed_special="all")
    agree(pair, "encode_ordinary_batch", samples, num_threads=2)
    agree(pair, "token_byte_values")


def test_models():
    known = [*tiktoken.model.MODEL_TO_ENCODING, *tiktoken.model.MODEL_PREFIX_TO_ENCODING]
    for name in [*known, *openai_models._BY_MODEL, *openai_models._BY_PREFIX, "", "llama"]:
        for variant in (name, name[:-1], f"{name}-2025", f"{name}o"):
            agree((compat, tiktoken), "encoding_name_for_model", variant)
    assert compat.encoding_for_model("gpt-4") is compat.get_encoding("cl100k_base")


@pytest.mark.parametrize("name", ["cl100k", "tiktoken:gpt2", None, ["gpt2"]])
def test_unknown_encodings(name):
    assert outcome(tiktoken.get_encoding, name) is ValueError
    with pytest.raises(ValueError, match="there are gpt2, r50k_base"):
        compat.get_encoding(name)


@given(
    samples=st.lists(texts(END, END, PREFIX, PROMPT, "<|other|>", "<|", size=8), max_size=3),
    allowed=st.just("all") | SOME_SPECIALS,
    disallowed=st.sampled_from(["all", (), None]) | SOME_SPECIALS.map(list),
)
def test_special_token_rules(samples, allowed, disallowed):
    options = {"allowed_special": allowed, "disallowed_special": disallowed}
    if disallowed is not None:
        agree(both(), "encode_batch", samples, **options)
    for text in samples:
        agree(both(), "encode", text)
        agree(both(), "encode", text, **options)
        agree(both(), "encode_to_numpy", text, **options)
        agree(both(), "encode_ordinary", text)


def test_some_special_tokens_parsed_and_others_as_text():
    text = f"a {END}{PREFIX} b  {END}"
    options = {"allowed_special": {END}, "disallowed_special": ()}
    agree(both(), "encode", text, **options)
    agree(both(), "encode_to_numpy", text, **options)
    agree(both(), "encode_batch", ["a", text, END], **options)
    with pytest.raises(ValueError, match=r"disallowed special token '<\|fim_prefix\|>'"):
        both()[0].encode(text, allowed_special={END})


@pytest.mark.parametrize("name", ["r50k_base", "cl100k_base"])
def test_unstable_endings(name):
    rng, (ours, theirs) = random.Random(0), both(name)
    samples = ["", "hello fanta", "a\n\n", "a\n ", "a \x1c", "!\x1c", f"a{END}", f"\n{END}\t"]
    samples += ["".join(rng.choices([*ATOMS, END], k=rng.randint(1, 4))) for _ in range(40)]
    for text in samples:
        stable, completions = theirs.encode_with_unstable(text, allowed_special="all")
        found = ours.encode_with_unstable(text, allowed_special="all")
        same = found == (stable, sorted(completions))
        assert same, text


@given(text=texts(END, size=12), extra=st.lists(st.integers(0, 100_280), max_size=2))
def test_decoding(text, extra):
    pair = both()
    ids = pair[1].encode(text, allowed_special="all") + extra
    for method in ("decode", "decode_bytes", "decode_tokens_bytes", "decode_with_offsets"):
        agree(pair, method, ids)
        agree(pair, method, np.array(ids[1:], np.uint32))
    for errors in ("strict", "ignore", "replace"):
        agree(pair, "decode_batch", [ids, ids[:-1], []], errors=errors)
    agree(pair, "decode_bytes_batch", [ids, tuple(ids[1:])])


@pytest.mark.parametrize(
    ("method", "values"),
    [
        ("encode", [b"a", None, ["a"], "a\ud800b", "\ud83d\ude00"]),
        ("encode_ordinary", [b"a", None, "\udc00"]),
        ("encode_batch", ["ab", [], [b"a"], ["a", END], ("a", "b"), None]),
        ("encode_with_unstable", [END, b"a"]),
        ("encode_single_token", ["hello", b"\xff", END, END.encode(), "a b", b"\xff\xff", "", 1]),
        ("decode", [[-1], [100_256], [10**6], [2**32], [10**6, -1], [1.0], "ab", 5, None]),
        ("decode_bytes", [[-1], [100_256], [[1]]]),
        ("decode_single_token_bytes", [0, 100_257, 100_256, -1, np.int64(5), "a"]),
        ("is_special_token", [0, 100_257, 100_256, -1, "a"]),
    ],
)
def test_odd_and_wrong_arguments(method, values):
    for value in values:
        agree(both(), method, value)


def test_odd_and_wrong_options():
    for allowed in ([END], END, None):
        agree(both(), "encode", "a", allowed_special=allowed)
    for count in (0, -1, None, 1000):
        agree(both(), "encode_batch", ["a"], num_threads=count)
        agree(both(), "decode_batch", [[1]], num_threads=count)
        agree(both(), "decode_bytes_batch", [[1]], num_threads=count)


def test_extending_an_encoding():
    pair = [
        type(base)(
            "chat",
            pat_str=base._pat_str,
            mergeable_ranks=base._mergeable_ranks,
            special_tokens={**base._special_tokens, "<|im_start|>": 100264},
        )
        for base in both()
    ]
    agree(pair, "encode", f"<|im_start|>user 12345{END}", allowed_special="all")
    agree(pair, "encode", "<|im_start|>")
    agree(pair, "decode", [100264, 882])


@pytest.mark.parametrize("special_tokens", [SMALL["special_tokens"], {}])
def test_an_encoding_of_ones_own(special_tokens):
    arguments = SMALL | {"special_tokens": special_tokens}
    pair = [library.Encoding("small", **arguments) for library in (compat, tiktoken)]
    for text in ("ab  #abEND", "<s>ab#", "abc"):
        agree(pair, "encode_ordinary", text)
        agree(pair, "encode", text)
        agree(pair, "encode", text, allowed_special={"END"}, disallowed_special=())
        assert bitmill.load(pair[0]).encode(text) == pair[1].encode_ordinary(text)
    assert pair[0].encode("ab", allowed_special="all") == [256]
    assert pair[0].n_vocab == pair[1].n_vocab
    assert [outcome(getattr, each, "eot_token") for each in pair] == [KeyError, KeyError]


def test_surrogates_do_not_spell_a_token_that_is_not_allowed():
    arguments = SMALL | {"special_tokens": {"END": 258, "😀": 259}}
    pair = [library.Encoding("small", **arguments) for library in (compat, tiktoken)]
    for allowed in ({"END"}, {"😀"}, "all"):
        agree(pair, "encode", "a\ud83d\ude00", allowed_special=allowed)


@pytest.mark.parametrize(
    "change",
    [
        {"explicit_n_vocab": 259},
        {"explicit_n_vocab": 259, "special_tokens": {"END": 300}},
        {"mergeable_ranks": {}},
        {"mergeable_ranks": {"a": 0}},
        {"pat_str": "("},
        {"pat_str": None},
    ],
)
def test_wrong_constructor_arguments(change):
    ours, theirs = (outcome(each.Encoding, "x", **SMALL | change) for each in (compat, tiktoken))
    assert ours is theirs


def test_pickling():
    known, own = compat.get_encoding("gpt2"), compat.Encoding("gpt2", **SMALL, explicit_n_vocab=260)
    assert len(pickle.dumps(known)) < 200
    assert pickle.loads(pickle.dumps(known)) is known
    unstable = own.encode_with_unstable("ab a")
    for twin in (pickle.loads(pickle.dumps(own)), copy.deepcopy(own)):
        assert twin.encode("abEND", allowed_special="all") == [256, 258]
        assert twin.encode_with_unstable("ab a") == unstable


def test_threads_get_one_encoding_which_builds_no_ranks(monkeypatch):
    monkeypatch.setattr(compat, "_loaded", {})
    with ThreadPoolExecutor(8) as pool:
        (encoding,) = set(pool.map(compat.get_encoding, ["gpt2"] * 8))
    assert encoding.decode(encoding.encode("hello world")) == "hello world"
    assert "_mergeable_ranks" not in vars(encoding)


def test_tiktoken_is_not_needed():
    code = """if True:
        import sys
        sys.modules["tiktoken"] = None
        import bitmill.compat.tiktoken as tiktoken
        print(tiktoken.encoding_for_model("gpt2").encode("hello world"))
    """
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[31373, 995]\n"
