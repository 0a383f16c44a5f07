"""Training, against tokenizers' BpeTrainer."""

import gzip
import json

import pyarrow as pa
import pytest
import tokenizers
from support import ATOMS, config, documents, load, real, seeded
from tokenizers import Regex, models, pre_tokenizers, trainers
from transformers import AutoTokenizer

import bitmill
from bitmill import InputError, UnsupportedError, train_bpe
from bitmill.documents.blocks import LONG_TEXT
from bitmill.tokenizer.export.patterns import in_oniguruma
from bitmill.tokenizer.export.tokenizer_json import tokenizer_json
from bitmill.training.blanks import PATTERNS


def model_of(tok):
    model = json.loads(tokenizer_json(tok._core.lexicon))["model"]
    return model["vocab"], model["merges"]


def right_model(texts, pattern="gpt2", **options):
    regex = in_oniguruma(PATTERNS[pattern]) if pattern in PATTERNS else pattern
    tok = tokenizers.Tokenizer(models.BPE())
    tok.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(regex), "isolated"),
            pre_tokenizers.ByteLevel(False, False, False),
        ]
    )
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(initial_alphabet=alphabet, show_progress=False, **options)
    tok.train_from_iterator(texts, trainer)
    model = json.loads(tok.to_str())["model"]
    return model["vocab"], model["merges"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"pattern": "cl100k", "special_tokens": ["<|endoftext|>", "self"]},
        {"pattern": "o200k", "max_token_length": 7},
        {"pattern": "llama3", "min_frequency": 40},
        {"pattern": r"\p{L}+|\d"},
    ],
    ids=str,
)
def test_the_same_merges_on_real_text(options):
    options = {"vocab_size": 8000, **options}
    vocab, merges = model_of(train_bpe(documents(), **options))
    assert len(merges) > 1000
    assert (vocab, merges) == right_model(documents(), **options)


@seeded
def test_the_same_merges_among_ties_and_runs(rng):
    atoms = rng.sample([*"ab" * 20, *ATOMS], rng.randint(1, 4))
    texts = ["".join(rng.choices(atoms, k=rng.randint(1, 30))) for _ in range(rng.randint(1, 20))]
    options = {
        "vocab_size": rng.randint(260, 330),
        "pattern": rng.choice([*PATTERNS, r"[\s\S]+"]),
        "min_frequency": rng.choice([0, 0, 2, 5]),
        "special_tokens": rng.sample(["<s>", "ab", "a"], rng.randint(0, 2)),
    }
    if rng.random() < 0.3:
        options["max_token_length"] = rng.randint(2, 8)
    assert model_of(train_bpe(texts, **options)) == right_model(texts, **options)


def test_the_same_result_from_any_source_on_any_threads(tmp_path):
    texts = [*documents(), "".join(documents()) * 2]
    lines = "".join(json.dumps({"body": text}) + "\n" for text in texts[:-1])
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(lines.encode(), 1))
    (tmp_path / "b.txt").write_bytes(texts[-1].encode())
    right = train_bpe(texts, vocab_size=3000, threads=1).fingerprint
    sources = [(text.encode() for text in texts), [texts[:9], texts[9:]], pa.array(texts)]
    for threads, source in enumerate(sources, 2):
        assert train_bpe(source, vocab_size=3000, threads=threads).fingerprint == right
    assert train_bpe(files=tmp_path, field="body", vocab_size=3000).fingerprint == right


def test_a_document_that_is_read_in_parts(tmp_path):
    text = "".join(documents())
    text *= LONG_TEXT // len(text.encode()) + 2
    (tmp_path / "long.txt").write_bytes(text.encode())
    from_file = train_bpe(files=tmp_path / "long.txt", vocab_size=1000)
    assert from_file.fingerprint == train_bpe([text], vocab_size=1000).fingerprint


def test_a_word_of_a_million_bytes():
    tok = train_bpe(["ab" * 2**19], vocab_size=256 + 20)
    assert len(tok.encode("ab" * 2**19)) == 1


def test_other_libraries_load_the_result(tmp_path):
    tok = train_bpe(documents(), vocab_size=2000, pattern="cl100k", special_tokens=["</s>", "<x>"])
    assert (tok.vocab_size, tok.eos_id, tok.special_tokens) == (2000, 0, {"</s>": 0, "<x>": 1})
    tok.save_json(tmp_path)
    right = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    auto, again = AutoTokenizer.from_pretrained(tmp_path), bitmill.load(tmp_path)
    assert auto.eos_token_id == again.eos_id == 0
    for text in [*documents()[::7], "a<x> b</s>"]:
        ids = tok.encode(text)
        assert ids == right.encode(text).ids == auto.encode(text) == again.encode(text)
        assert tok.decode(ids) == auto.decode(ids) == text


@pytest.mark.slow
@pytest.mark.parametrize(("name", "ranks"), [("gpt2", False), ("smollm2", False), ("cl100k", True)])
def test_extending_keeps_every_id(name, ranks, tmp_path):
    base, texts = real(name, ranks), documents()[:40]
    tok = train_bpe(texts, extend=base, vocab_size=base.vocab_size + 500, special_tokens=["<new>"])
    assert tok.vocab().items() >= base.vocab().items()
    assert tok.vocab_size == base.vocab_size + 500
    assert tok.special_tokens == base.special_tokens | {"<new>": base.vocab_size}
    assert (tok.eos_id, tok.chat_template) == (base.eos_id, base.chat_template)
    assert len(tok.encode_batch(texts).ids) < 0.9 * len(base.encode_batch(texts).ids)
    tok.save_json(tmp_path / "new.json")
    right = tokenizers.Tokenizer.from_file(str(tmp_path / "new.json"))
    for text in documents()[::7]:
        assert tok.encode(text) == right.encode(text).ids
        assert tok.decode(tok.encode(text)) == text


def test_extending_goes_on_where_training_stopped():
    first = train_bpe(documents(), vocab_size=600)
    extended = train_bpe(documents(), extend=first, vocab_size=900)
    assert model_of(extended) == model_of(train_bpe(documents(), vocab_size=900))


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"texts": []}, InputError, "corpus is empty"),
        ({"texts": ["", ""]}, InputError, "corpus is empty"),
        ({"vocab_size": 255}, InputError, "at least 256"),
        ({"vocab_size": 256, "special_tokens": ["<s>"]}, InputError, "at least 257"),
        ({"pattern": "(a"}, InputError, "pattern"),
        ({"pattern": "gpt3"}, InputError, "no pattern is called 'gpt3'"),
        ({"texts": None}, InputError, "either texts or files"),
        ({"field": "body"}, InputError, "are for files"),
        ({"texts": "corpus.txt"}, TypeError, "files="),
        ({"texts": ["a", None]}, TypeError, "text 1 must be str"),
        ({"texts": [b"\xff"]}, InputError, "invalid UTF-8"),
        ({"special_tokens": "<s>"}, TypeError, "list of str"),
        ({"special_tokens": [""]}, InputError, "empty"),
    ],
)
def test_refusals(options, error, words):
    with pytest.raises(error, match=words):
        train_bpe(**{"texts": ["a b"], "vocab_size": 300, **options})


def test_refusals_of_files_and_vocabularies(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"text": "a"}\n{"text": 1}\n')
    with pytest.raises(InputError, match=r"a\.jsonl.*line 2"):
        train_bpe(files=tmp_path, vocab_size=300)
    with pytest.raises(UnsupportedError, match="only byte-level"):
        train_bpe(["a"], extend=real("bert-base-uncased"), vocab_size=40_000)
    with pytest.raises(InputError, match="keeps its pattern"):
        train_bpe(["a"], extend=load(config()), pattern="gpt2", vocab_size=300)
