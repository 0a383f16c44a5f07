"""Offsets, word ids and pairs, against tokenizers."""

import numpy as np
import pytest
from support import (
    ATOMS,
    added,
    config,
    documents,
    families,
    load,
    real,
    real_file,
    real_reference,
    reference,
    seeded,
    variants,
)
from support.families import flag, random_text

from bitmill import UnsupportedError
from bitmill.tokenizer import alphabet

NAMES = [
    "gpt2",
    "roberta-base",
    "smollm2",
    "pythia",
    "qwen",
    "llama3",
    "bert-base-uncased",
    "t5-small",
    "xlm-roberta-base",
    "mistral-v1",
]


def fields(encoding):
    if hasattr(encoding, "byte_offsets"):
        arrays = (
            encoding.ids,
            encoding.offsets,
            encoding.word_ids,
            encoding.type_ids,
            encoding.special_tokens_mask,
        )
        return [array.tolist() for array in arrays]
    words = [-1 if word is None else word for word in encoding.word_ids]
    return [
        encoding.ids,
        list(map(list, encoding.offsets)),
        words,
        encoding.type_ids,
        encoding.special_tokens_mask,
    ]


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_real_text(name):
    tok, right = real(name), real_reference(name)
    rng = np.random.default_rng(0)
    atoms = [*ATOMS, *list(tok.special_tokens)[:5], " <mask> ", "▁", "ﬁ", "ｶﾞ", "\x13"]
    hard = ["".join(rng.choice(atoms, size)) for size in [1, 2, 3, 8, 40] * 60]
    for text in [*documents()[::3], "".join(documents()[::8]), *hard]:
        assert fields(tok.encode_with_offsets(text)) == fields(right.encode(text))
    for text, pair, add in zip(hard[:40], hard[41:], [True, False] * 20, strict=False):
        ours, theirs = (
            call(text, pair, add_special_tokens=add)
            for call in (tok.encode_with_offsets, right.encode)
        )
        assert fields(ours) == fields(theirs)


def random_processor(rng):
    ends = {"cls": ["c", 1], "sep": ["s", 2]}
    trimming = {"trim_offsets": flag(rng, 0.8), "add_prefix_space": flag(rng)}

    def pieces(names):
        return [
            {"Sequence" if n in "AB" else "SpecialToken": {"id": n, "type_id": rng.randrange(3)}}
            for n in names
        ]

    template = {
        "type": "TemplateProcessing",
        "single": pieces("xA"),
        "pair": pieces(rng.choice(["xAxB", "BxA"])),
        "special_tokens": {"x": {"id": "x", "ids": [1, 2], "tokens": ["c", "s"]}},
    }
    wrappers = [
        {"type": "BertProcessing", **ends},
        {"type": "RobertaProcessing", **ends, **trimming},
    ]
    trimmer = {"type": "ByteLevel", **trimming}
    return rng.choice(
        [None, *wrappers, template, {"type": "Sequence", "processors": [trimmer, template]}]
    )


def without_lost_places(model):
    """Change the model so that it meets none of the departures that docs/guide.md lists."""
    if model["type"] == "Unigram":
        scores = {"<unk>": 0.0} | dict(model["vocab"][1:])
        missing = sorted(set("".join(scores)) - scores.keys())
        return model | {"vocab": [*scores.items(), *((char, -9.0) for char in missing)]}
    if model["type"] != "BPE":
        return model
    has_affixes = model["continuing_subword_prefix"] or model["end_of_word_suffix"]
    merges = [pair for pair in model["merges"] if not pair[0].startswith("<")]
    falls_back = model["byte_fallback"] and "<0xFF>" in model["vocab"] and not has_affixes
    return model | {"merges": merges, "byte_fallback": falls_back, "unk_token": "<unk>"}


@pytest.mark.parametrize(
    "family", [families.bpe, families.unigram, families.word_piece, families.word_level]
)
@seeded
def test_random_pipelines(family, comparisons, rng):
    atoms, pipeline = [*rng.sample(families.ATOMS, 9), " ", "a"], families.random_pipeline(rng)
    words = families.sample_words(rng, pipeline, atoms)
    content = pipeline | {"model": without_lost_places(family(rng, words))}
    for token in content["added_tokens"]:
        token["rstrip"] &= not (token["normalized"] and "中" in token["content"])
    if flag(rng) and not content["added_tokens"] and family is not families.unigram:
        content["post_processor"] = random_processor(rng)
    if (right := comparisons.unless_it_panics("seeds", reference, content)) is None:
        return
    toks = variants(load(content))[:2]
    atoms += [token["content"] for token in content["added_tokens"]]
    for _ in range(10):
        texts, add = [random_text(rng, atoms) for _ in range(rng.choice([1, 1, 2]))], flag(rng)
        encoding = comparisons.unless_it_panics(
            "texts", right.encode, *texts, add_special_tokens=add
        )
        if encoding is not None:
            for tok in toks:
                assert fields(tok.encode_with_offsets(*texts, add_special_tokens=add)) == fields(
                    encoding
                )


@pytest.mark.parametrize(
    "model", [{}, {"unk_token": "?"}, {"unk_token": "?", "fuse_unk": True}], ids=str
)
def test_bytes_that_the_vocabulary_lacks(model):
    content = config(model=model, added_tokens=[added("<s>")])
    for char in "x" + alphabet.spell(b"\xa9"):
        content["model"]["vocab"][f"no {char}"] = content["model"]["vocab"].pop(char)
    for text in ("x", "ab xx axb<s>x éa", "xab éé"):
        assert fields(load(content).encode_with_offsets(text)) == fields(
            reference(content).encode(text)
        )


def test_bytes_tokens_and_sequences():
    encoding = real("bert-base-uncased").encode_with_offsets("Né 中".encode(), "😀 a")
    assert encoding.tokens == ["[CLS]", "ne", "中", "[SEP]", "[UNK]", "a", "[SEP]"]
    assert encoding.offsets.tolist() == [[0, 0], [0, 2], [3, 4], [0, 0], [0, 1], [2, 3], [0, 0]]
    assert encoding.byte_offsets.tolist() == [
        [0, 0],
        [0, 3],
        [4, 7],
        [0, 0],
        [0, 4],
        [5, 6],
        [0, 0],
    ]
    assert encoding.sequence_ids.tolist() == [-1, 0, 0, -1, 1, 1, -1]
    assert len(real("gpt2").encode_with_offsets("").offsets) == 0


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("rwkv", None),
        ("cl100k", "ranks.tiktoken"),
        ("mistral-v1", None),
        ("t5-small", "spiece.model"),
    ],
)
def test_formats_whose_reference_has_no_offsets(name, file):
    tok, plain_words = real_file(name, file), 0
    for text in documents()[::10]:
        encoding = tok.encode_with_offsets(text)
        assert encoding.ids.tolist() == tok.encode(text)
        assert (np.diff(encoding.offsets, axis=0) >= 0).all()
        for number, (begin, end) in zip(encoding.ids, encoding.offsets, strict=True):
            if (word := tok.token_bytes(number).strip()).isalpha() and text[begin:end].isascii():
                assert word.decode() in text[begin:end]
                plain_words += 1
    assert plain_words > 100


def test_a_template_without_pairs():
    single = [{"Sequence": {"id": "A", "type_id": 0}}]
    template = {
        "type": "TemplateProcessing",
        "single": single,
        "pair": single,
        "special_tokens": {},
    }
    with pytest.raises(UnsupportedError, match="pairs"):
        load(config(post_processor=template)).encode_with_offsets("a", "b")


def test_a_long_word_with_many_unknown_tokens():
    text = '{"a":[{},{}]}' * 2000 + " and {one} more"
    right = real_reference("t5-small").encode(text)
    assert fields(real("t5-small").encode_with_offsets(text)) == fields(right)
