"""A damaged file or a senseless pattern gives a result or one of bitmill's errors, and no other.

For each kind of input, some damaged copies must load and work, and some must be refused.
`--hypothesis-profile thorough` makes these tests a fuzzer.
"""

import base64
import contextlib
import io
import json
import random
import re
import tempfile
from functools import cache
from pathlib import Path

import lightgbm
import numpy as np
import pytest
import scipy.sparse
import sentencepiece
import xgboost
from support import added, config, families, load, rank_file, seeded, splits
from support.catboost_models import cbm, with_counters
from support.forest import data
from support.gguf import BYTES, write

import bitmill
from bitmill.image.file import write_image

NUMBERS = [0, 1, -1, 2, 255, 256, 65_536, 2**24, 2**31, 2**32, 2**63, 2**64, 0.5, 1e30, -1e308]
VALUES = [*NUMBERS, None, True, "", "a", "▁", "\ud800", "\0", "Sequence", [], [[]], [0], {}]
_SYNTAX = r"""
    ( ) ( ) [ ] [^ | * + ? . ^ $ { } , - && \ a é 中 0 1 9 (?: (?i) (?i: (?x) (?= (?! (?<= (?<!
    (?> (?<n> (?P<n> \k<n> \1 \p{L} \P{ \p \s \S \b \B \A \z \x{ \x41 \u0041 [:alpha:]
    {2} {1,3} {,9} {99999} \h \R \Q \E (?# \0 \cA ß
"""
TEXT = "ab  aB <s>é中 12\n'S ▁ " + "a" * 70
FOREST_KINDS = [
    "catboost",
    "catboost-lossguide",
    "lightgbm",
    "linear",
    "xgboost-json",
    "xgboost-ubjson",
]
COPIES = 4  # of a file for each seed, so that even the `brief` profile meets both outcomes


def spoiled_bytes(rng, content):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at, size = rng.randrange(len(content) + 1), rng.choice([1, 1, 2, 4, 8, 40])
        numbers = list(re.finditer(rb"-?\d[\d.]*", bytes(content)))
        if numbers and rng.random() < 0.4:
            content[slice(*rng.choice(numbers).span())] = str(rng.choice(NUMBERS)).encode()
        else:
            other = rng.randrange(len(content) + 1)
            new = [b"", b"\xff" * size, bytes(size), rng.randbytes(size), content[other:][:size]]
            content[at : at + size] = rng.choice(new)
    return bytes(content)


def spoiled_value(rng, value):
    """Return a copy of the value with one of its parts replaced or dropped."""
    if isinstance(value, np.ndarray):
        return _spoiled_array(rng, value)
    if not (isinstance(value, dict | list | tuple) and value) or rng.random() < 0.08:
        return rng.choice(VALUES)
    copy = dict(value) if isinstance(value, dict) else list(value)
    key = rng.choice(list(copy) if isinstance(copy, dict) else range(len(copy)))
    if rng.random() < 0.15:
        del copy[key]
    else:
        copy[key] = spoiled_value(rng, copy[key])
    return copy


def _spoiled_array(rng, array):
    if rng.random() < 0.2 or not len(array):
        return np.ones(rng.choice([0, 1, len(array) + 1]), rng.choice([array.dtype, np.uint8]))
    array = array.copy()
    array.view(np.uint8)[rng.randrange(array.nbytes)] = rng.choice([0, 1, 0x7F, 0x80, 0xFF])
    return array


def tokenizer_json(rng):
    family = rng.choice([families.bpe, families.unigram, families.word_piece])
    content = families.random_pipeline(rng) | {"model": family(rng, families.ATOMS)}
    return rng.choice([content, config(added_tokens=[added("<s>")])])


def tekken(rng):
    tokens = [*(bytes([byte]) for byte in range(256)), b"ab"]
    vocab = [{"rank": n, "token_bytes": base64.b64encode(t).decode()} for n, t in enumerate(tokens)]
    sizes = {"default_vocab_size": 260, "default_num_special_tokens": 3, "num_vocab_tokens": 257}
    special = [{"rank": 0, "token_str": "<s>", "is_control": True}]
    settings = {"pattern": r"\w+|\W", "version": "v7", **sizes}
    return {"config": settings, "vocab": vocab, "special_tokens": special}


@cache
def _trained_pieces(kind):
    file, options = io.BytesIO(), {"vocab_size": 20, "hard_vocab_limit": False, "minloglevel": 2}
    options |= {"normalization_rule_name": "identity", "user_defined_symbols": ["aB"]}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([TEXT] * 9), model_writer=file, model_type=kind, **options
    )
    return file.getvalue()


def pieces(rng):
    return _trained_pieces(rng.choice(["bpe", "unigram"]))


def gguf(rng):
    kind = rng.choice(["gpt2", "llama", "t5", "bert", "rwkv"])
    tokens = ["<unk>", "<s>", "</s>", "a", "b", "ab", "▁", *BYTES[32:34]]
    values = {"token_types": [2, 3, 3, *[1] * 6], "token_scores": [-1.0] * 9, "bos_token_id": 1}
    values |= {"token_merges": ["a b"], "tokenizer_pre": "gpt-2"} if kind == "gpt2" else {}
    with tempfile.TemporaryDirectory() as folder:
        return write(Path(folder), kind, tokens, **values).read_bytes()


def rwkv(_rng):
    return "1 'a' 1\n2 '\\n' 1\n3 b'\\xe4' 1\n4 \"中'\" 4\n".encode()


def vocab_txt(_rng):
    return b"[PAD]\n[UNK]\n[CLS]\n[SEP]\na\n##b\n"


def ranks(_rng):
    return rank_file({b"a": 0, b"b": 1})


def spoiled_file(rng, content):
    """Return bytes that differ from the file's. JSON is mostly damaged so that it still parses."""
    original = json.dumps(content).encode() if isinstance(content, dict) else content
    spoiled = original
    while spoiled == original:
        if isinstance(content, dict) and rng.random() < 0.8:
            spoiled = json.dumps(spoiled_value(rng, content)).encode()
        else:
            spoiled = spoiled_bytes(rng, original)
    return spoiled


def use(tok):
    """Try each call. A vocabulary may lack tokens for TEXT, but it must at least encode "a"."""
    for call in (tok.encode_with_offsets, tok.split, lambda text: tok.chunk(text, 9)):
        with contextlib.suppress(bitmill.BitmillError):
            call(TEXT)
    tok.decode(range(min(tok.vocab_size, 300)), unknown_ids="skip")
    tok.describe()
    tok.encode("a")


@pytest.mark.parametrize("make", [tokenizer_json, tekken, pieces, gguf, rwkv, vocab_txt, ranks])
@seeded
def test_tokenizer_files(make, outcomes, rng):
    content, options = make(rng), {"pattern": "."} if make is ranks else {}
    for _ in range(COPIES):
        with outcomes.attempt():
            use(load(spoiled_file(rng, content), **options))


@seeded
def test_patterns(outcomes, rng):
    pattern = "".join(rng.choices(_SYNTAX.split(), k=rng.randint(1, 7)))
    with outcomes.attempt("patterns of tokenizers"):
        load(config(pre_tokenizer=splits(pattern))).encode(TEXT)
    with outcomes.attempt("patterns of tiktoken"):
        load(rank_file({bytes([n]): n for n in range(256)}), pattern=pattern).encode(TEXT)


@cache
def forest_files():
    x, y = data()
    table = lightgbm.Dataset(x, y, categorical_feature=[0, 1])
    params = {"verbose": -1, "num_leaves": 5, "min_data_per_group": 5}
    light = lightgbm.train(params, table, 2)
    sloped = lightgbm.train(params | {"linear_tree": True}, lightgbm.Dataset(x, y), 3)
    types = {"feature_types": list("ccqqqqq"), "enable_categorical": True}
    boosted = xgboost.train({"max_depth": 2}, xgboost.DMatrix(x, y, **types), 2)
    text, linear = (
        b.model_to_string().partition("\nparameters:")[0].encode() for b in (light, sloped)
    )
    as_json, as_ubjson = (bytes(boosted.save_raw(kind)) for kind in ("json", "ubj"))
    symmetric, lossguide = (
        cbm(with_counters(iterations=4, grow_policy=policy))
        for policy in ("SymmetricTree", "Lossguide")
    )
    return {
        "catboost": symmetric,
        "catboost-lossguide": lossguide,
        "lightgbm": text,
        "linear": linear,
        "xgboost-json": as_json,
        "xgboost-ubjson": as_ubjson,
    }


def score(path):
    model = bitmill.forest.load(path)
    rows = np.resize(data()[0], (40, min(model.feature_count, 99)))
    rows = np.nan_to_num(rows).astype(int) if model._compiled.spec.features.hashed else rows
    model.predict(rows)
    model.predict_leaves(scipy.sparse.csr_array(rows))
    model.describe()


@pytest.mark.filterwarnings("ignore:.*Its scores may be wrong")
@pytest.mark.parametrize("kind", FOREST_KINDS)
@seeded
def test_forest_files(kind, tmp_path, outcomes, rng):
    content = forest_files()[kind]
    if kind == "xgboost-json":
        content = json.loads(content)
    for _ in range(COPIES):
        (tmp_path / "model").write_bytes(spoiled_file(rng, content))
        with outcomes.attempt():
            score(tmp_path / "model")


@cache
def tokenizer_sections(seed):
    return load(tokenizer_json(random.Random(seed)))._core.compiled.to_sections()


@cache
def forest_sections(kind):
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(forest_files()[kind])
        return bitmill.forest.load(file.name)._compiled.to_sections()


def write_spoiled_image(rng, path, sections, name):
    """Damage one section. Half of the images with a damaged Spec must be compiled again from it."""
    if name == "spec" and rng.random() < 0.5:
        sections = sections | {"tables_version": 0}
    write_image(path, sections)
    original = path.read_bytes()
    while path.read_bytes() == original:
        write_image(path, sections | {name: spoiled_value(rng, sections[name])})


@pytest.mark.parametrize("section", ["spec", "compiled"])
@seeded
def test_tokenizer_images_under_a_right_checksum(section, tmp_path, outcomes, rng):
    sections = tokenizer_sections(rng.randrange(3, 12))
    for _ in range(COPIES):
        write_spoiled_image(rng, tmp_path / "image", sections, section)
        with outcomes.attempt():
            use(bitmill.load(tmp_path / "image"))


@pytest.mark.filterwarnings("ignore:.*Its scores may be wrong")
@pytest.mark.parametrize("section", ["spec", "tables"])
@seeded
def test_forest_images_under_a_right_checksum(section, tmp_path, outcomes, rng):
    sections = forest_sections(rng.choice(FOREST_KINDS))
    for _ in range(COPIES):
        write_spoiled_image(rng, tmp_path / "image", sections, section)
        with outcomes.attempt():
            score(tmp_path / "image")
