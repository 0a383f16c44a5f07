"""Small random models of every family, in random pipelines, against tokenizers."""

import json
import random

import pytest
from support import (
    byte_level,
    check_batch,
    load,
    reference,
    seeded,
    sequence,
    variants,
)
from support.families import (
    ATOMS,
    bpe,
    flag,
    numbered,
    random_pipeline,
    random_text,
    sample_words,
    unigram,
    word_level,
    word_piece,
)

import bitmill
from bitmill.tokenizer import alphabet
from bitmill.tokenizer.formats.tokenizer_json.scores import read_score


@pytest.mark.parametrize("family", [bpe, unigram, word_piece, word_level])
@seeded
def test_against_tokenizers(family, comparisons, rng):
    atoms, pipeline = [*rng.sample(ATOMS, 9), " ", "a"], random_pipeline(rng)
    words = sample_words(rng, pipeline, atoms)
    content = pipeline | {"model": family(rng, words)}
    if (right := comparisons.unless_it_panics("seeds", reference, content)) is None:
        return
    toks = variants(load(content))
    atoms += [token["content"] for token in content["added_tokens"]]
    passed = [""]
    for _ in range(20):
        text, add, parse = random_text(rng, atoms), flag(rng), flag(rng, 0.7)
        right.encode_special_tokens = not parse
        encoding = comparisons.unless_it_panics("texts", right.encode, text, add_special_tokens=add)
        if encoding is None:
            continue
        for tok in toks:
            ids = tok.encode(text, add_special_tokens=add, parse_special_tokens=parse)
            assert ids == encoding.ids
        check_decoding(comparisons, toks[0], right, ids, flag(rng))
        random_ids = rng.choices(range(tok.vocab_size + 2), k=6)
        check_decoding(comparisons, toks[0], right, random_ids, flag(rng))
        passed += [text, ""] if flag(rng, 0.2) else [text]
    check_batch(toks[::2], passed)


def check_decoding(comparisons, tok, right, ids, skip):
    """Compare decoding, without the added tokens for which docs/formats.md lists a departure."""
    apart = set(tok._core.compiled.normalized_tokens) if skip else set()
    if tok._core.compiled.decoding == "bytes":
        apart |= {token.id for token in tok._core.lexicon.spec.added_tokens}
    ids = [number for number in ids if number not in apart]
    text = comparisons.unless_it_panics("decodings", right.decode, ids, skip_special_tokens=skip)
    if text is not None:
        assert tok.decode(ids, skip_special_tokens=skip, unknown_ids="skip") == text


@pytest.mark.parametrize("pattern", ["o*", r"\b", "$", "(?=ab)", ""])
def test_replacing_empty_matches(pattern):
    """The step is tested alone, because the reference's later steps go wrong after it."""
    step = {"type": "Replace", "pattern": {"Regex": pattern}, "content": "中"}
    content = {"normalizer": step, "decoder": step, "model": {"vocab": {"oab o": 0}, "merges": []}}
    tok, right = load(content), reference(content)
    for text in ("", "o", "ab oo\néab\n"):
        assert "".join(tok.split(text)) == right.normalizer.normalize_str(text)
    assert tok.decode([0, 0]) == right.decode([0, 0])


def test_only_the_first_of_a_cluster_begins_the_text():
    first = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first"}
    model = word_level(None, ["▁.", "", "\u0323", "", "▁\u0323"])
    steps = {
        "normalizer": {"type": "NFC"},
        "pre_tokenizer": sequence({"type": "Whitespace"}, first),
    }
    content = {"model": model, **steps}
    assert load(content).encode(".\u0323") == reference(content).encode(".\u0323").ids == [1, 2]


def test_scores_are_read_as_the_reference_reads_them():
    rng = random.Random(0)
    texts = [repr(-rng.random() * 10 ** rng.randint(-9, 3)) for _ in range(3000)]
    texts += [f"-{rng.random() * 20:.{digits}f}" for digits in range(1, 40) for _ in range(20)]
    texts += ["0.0", "1E2", "-1e-320", "1.8446744073709551615", "1.8446744073709551616", "0e999"]
    listed = ",".join(f'["{number}",{text}]' for number, text in enumerate(texts))
    right = reference(f'{{"model":{{"type":"Unigram","unk_id":0,"vocab":[{listed}]}}}}')
    scores = [score for _, score in json.loads(right.to_str())["model"]["vocab"]]
    assert list(map(read_score, texts)) == scores != list(map(float, texts))


@pytest.mark.parametrize(
    "model",
    [
        {"type": "BPE", "vocab": {"a": 0}, "merges": [], "unk_token": "?"},
        {"type": "Unigram", "vocab": [["a", -1.0]], "unk_id": None},
        {"type": "WordLevel", "vocab": {"a": 0}, "unk_token": "?"},
    ],
    ids=lambda model: model["type"],
)
def test_unknown_text_without_an_unknown_token(model):
    tok = load({"model": model})
    assert tok.encode("a") == [0]
    with pytest.raises(bitmill.InputError, match=r"no token for b'\\xc3\\xa9'.*no unknown token"):
        tok.encode("é")


def test_bytes_with_a_suffix_as_in_clip():
    vocab = numbered([*alphabet.CHARACTERS, *(c + "</w>" for c in alphabet.CHARACTERS), "Ã©</w>"])
    model = {"type": "BPE", "vocab": vocab, "merges": ["Ã ©</w>"], "end_of_word_suffix": "</w>"}
    steps = sequence({"type": "WhitespaceSplit"}, byte_level())
    content = {"model": model, "pre_tokenizer": steps, "decoder": byte_level()}
    tok, right = load(content), reference(content)
    assert tok.encode("é éa") == right.encode("é éa").ids == [512, 0xC3, 0xA9, 256 + ord("a")]
    assert tok.decode([512, 97]) == right.decode([512, 97]) == "é</w>a"
