"""SentencePiece models, real and random, against sentencepiece."""

import random

import pytest
import sentencepiece
from hypothesis import given
from support import (
    check_batch,
    counters,
    documents,
    load,
    real_file,
    retuned,
    seeded,
    texts,
    variants,
)
from support.sentencepieces import ATOMS, random_model

import bitmill
from tools import vocabularies
from tools.unicode_tables import EVERYTHING

MODELS = [
    ("mistral-v1", "tokenizer.model"),
    ("mistral-v3", "tokenizer.model"),
    ("t5-small", "spiece.model"),
    ("xlm-roberta-base", "sentencepiece.bpe.model"),
]


def both(name, file):
    path = str(vocabularies.original(name, file))
    return real_file(name, file), sentencepiece.SentencePieceProcessor(model_file=path)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "file"), MODELS)
def test_real_models(name, file):
    loaded, right = both(name, file)
    # In a long document the running score is large enough to round, and to start again.
    samples = [*documents(), "\n".join(documents()), "wooooo 00000 ....... " * 9000]
    expected, toks = right.encode(samples), variants(loaded)
    for tok in toks:
        same = tok.encode_batch(samples).tolist() == expected
        assert same  # a plain flag, so that pytest does not compute a huge diff
    assert loaded.decode_batch(expected) == right.decode(expected)
    roles = [
        None if number < 0 else number
        for number in (right.bos_id(), right.eos_id(), right.pad_id())
    ]
    assert [loaded.bos_id, loaded.eos_id, loaded.pad_id, loaded.vocab_size] == [*roles, len(right)]

    @given(texts("▁", "<s>", "<unk>", "[INST]", "[REFERENCE_DOC_1]", "ooo", "ﬁ"))
    def check(text):
        assert [tok.encode(text) for tok in toks] == [right.encode(text)] * len(toks)

    check()


def test_rounding_decides_some_words_of_a_long_document():
    loaded, right = both("t5-small", "spiece.model")
    words = ("wooooo 00000 ....... " * 9000).split()
    apart = [number for ids in right.encode(words) for number in ids]
    tok = retuned(loaded)
    assert tok.encode(" ".join(words)) == right.encode(" ".join(words)) != apart
    assert counters(tok)["fragile_words"] > 0


def test_the_usual_normalizer_over_every_code_point():
    tok, right = both("t5-small", "spiece.model")
    for text in (EVERYTHING, "\u0301".join(EVERYTHING[:0x20000]), "a".join(EVERYTHING[:0x20000])):
        same = "".join(tok.split(text)) == right.normalize(text)
        assert same


def test_control_tokens():
    tok, _ = both("mistral-v3", "tokenizer.model")
    ids = tok.encode("<s>[INST]hi", parse_special_tokens=True)
    assert ids == [1, 3, *tok.encode("hi")]
    assert (tok.decode(ids), tok.decode(ids, skip_special_tokens=True)) == ("<s>[INST] hi", "hi")


@pytest.mark.parametrize("kind", [1, 2], ids=["unigram", "bpe"])
@seeded
def test_random_models(kind, rng):
    atoms = [*rng.sample(ATOMS, 7), " "]
    data = random_model(rng, atoms, kind)
    toks, right = variants(load(data)), sentencepiece.SentencePieceProcessor(model_proto=data)
    for _ in range(20):
        text = "".join(
            rng.choices(rng.sample(atoms, rng.randint(1, 6)), k=rng.choice([2, 9, 60, 900]))
        )
        ids = right.encode(text)
        assert [tok.encode(text) for tok in toks] == [ids] * len(toks)
        for some in (ids, rng.choices(range(len(right)), k=5)):
            plain = [number for number in some if not right.is_control(number)]
            assert toks[0].decode(some, skip_special_tokens=True) == right.decode(plain)
    check_batch(toks[::2], ["".join(rng.choices(atoms, k=rng.randrange(30))) for _ in range(20)])


def test_a_model_that_is_cut_short_anywhere():
    data = random_model(random.Random(1), ATOMS, 2)
    for size in range(20, len(data), 7):
        with pytest.raises(bitmill.FormatError, match="truncated"):
            load(data[:size])


def test_the_word_and_char_models_are_refused_by_name():
    for kind, name in ((3, "word"), (4, "char")):
        with pytest.raises(bitmill.UnsupportedError, match=name):
            load(random_model(random.Random(0), ATOMS, kind))
