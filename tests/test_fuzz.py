"""A damaged file or a senseless pattern gives a result or one of bitmill's errors, and no other.

`--hypothesis-profile thorough` makes these a fuzzer.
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
import sentencepiece
import xgboost
from support import added, config, families, load, rank_file, seeded, splits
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
    """With one of its parts replaced or dropped."""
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


def lines(rng):
    rwkv = "1 'a' 1\n2 '\\n' 1\n3 b'\\xe4' 1\n4 \"中'\" 4\n".encode()
    return rng.choice(
        [rwkv, b"[PAD]\n[UNK]\n[CLS]\n[SEP]\na\n##b\n", rank_file({b"a": 0, b"b": 1})]
    )


def use(tok):
    for call in (tok.encode_with_offsets, tok.split, lambda text: tok.chunk(text, 9)):
        with contextlib.suppress(bitmill.BitmillError):
            call(TEXT)
    tok.decode(range(min(tok.vocab_size, 300)), unknown_ids="skip")
    tok.describe()


@pytest.mark.parametrize("make", [tokenizer_json, tekken, pieces, gguf, lines])
@seeded
def test_tokenizer_files(make, rng):
    content = make(rng)
    if isinstance(content, dict):
        is_valid_json = rng.random() < 0.8
        content = json.dumps(spoiled_value(rng, content) if is_valid_json else content).encode()
        content = content if is_valid_json else spoiled_bytes(rng, content)
    else:
        content = spoiled_bytes(rng, content)
    with contextlib.suppress(bitmill.BitmillError):
        use(load(content, **({"pattern": "."} if content.startswith(b"YQ==") else {})))


@seeded
def test_patterns(rng):
    pattern = "".join(rng.choices(_SYNTAX.split(), k=rng.randint(1, 7)))
    with contextlib.suppress(bitmill.BitmillError):
        load(config(pre_tokenizer=splits(pattern))).encode(TEXT)
    with contextlib.suppress(bitmill.BitmillError):
        load(rank_file({bytes([n]): n for n in range(256)}), pattern=pattern).encode(TEXT)


@cache
def forest_files():
    x, y = data()
    table = lightgbm.Dataset(x, y, categorical_feature=[0, 1])
    light = lightgbm.train({"verbose": -1, "num_leaves": 5, "min_data_per_group": 5}, table, 2)
    types = {"feature_types": list("ccqqqqq"), "enable_categorical": True}
    boosted = xgboost.train({"max_depth": 2}, xgboost.DMatrix(x, y, **types), 2)
    text = light.model_to_string().partition("\nparameters:")[0].encode()
    return text, bytes(boosted.save_raw("json")), bytes(boosted.save_raw("ubj"))


def score(path):
    with contextlib.suppress(bitmill.BitmillError):
        model = bitmill.forest.load(path)
        model.predict(np.resize(data()[0], (40, min(model.feature_count, 99))))
        model.describe()


@pytest.mark.filterwarnings("ignore:.*Its scores may be wrong")
@seeded
def test_forest_files(tmp_path, rng):
    content = rng.choice(forest_files())
    if content.startswith(b'{"') and rng.random() < 0.7:
        content = json.dumps(spoiled_value(rng, json.loads(content))).encode()
    else:
        content = spoiled_bytes(rng, content)
    (tmp_path / "model").write_bytes(content)
    score(tmp_path / "model")


@cache
def sections(number):
    if number >= 3:
        return load(tokenizer_json(random.Random(number)))._core.compiled.to_sections()
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(forest_files()[number])
        return bitmill.forest.load(file.name)._compiled.to_sections()


@pytest.mark.filterwarnings("ignore:.*Its scores may be wrong")
@seeded
def test_images_under_a_right_checksum(tmp_path, rng):
    number = rng.randrange(12)
    spoiled = sections(number) | rng.choice([{}, {"tables_version": 0}])
    name = rng.choice(["spec", "spec", "tables" if number < 3 else "compiled"])
    write_image(tmp_path / "image", spoiled | {name: spoiled_value(rng, spoiled[name])})
    if number < 3:
        score(tmp_path / "image")
    else:
        with contextlib.suppress(bitmill.BitmillError):
            use(bitmill.load(tmp_path / "image"))
