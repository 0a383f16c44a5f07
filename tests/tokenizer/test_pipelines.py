"""Random small tokenizers against the references."""

import itertools

import pytest
import tiktoken
from support import (
    BYTES,
    added,
    byte_level,
    check_batch,
    config,
    load,
    rank_file,
    reference,
    seeded,
    sequence,
    split,
    splits,
    variants,
)

import bitmill
from bitmill.tokenizer import alphabet
from bitmill.tokenizer.patterns import well_known

LETTERS = [*"aaabb  c\n.12яяж中中文字éก", "e\u0301", "\u0323", "²"]


def random_text(rng, atoms):
    return "".join(
        rng.choices(rng.sample(atoms, rng.randint(1, 7)), k=rng.choice([3, 12, 40, 200]))
    )


def random_model(rng, atoms):
    """Merges that cross characters, repeat and come out of order; gaps; unreachable entries."""
    merges, tokens = [], dict.fromkeys(BYTES)
    for _ in range(rng.randint(0, 25)):
        parts = list(alphabet.spell("".join(rng.choices(atoms, k=rng.randint(1, 4))).encode()))
        for _ in range(rng.randint(0, len(parts) - 1)):
            at = rng.randrange(len(parts) - 1)
            merges.append(parts[at : at + 2])
            parts[at : at + 2] = ["".join(merges[-1])]
            tokens[parts[at]] = None
    if rng.random() < 0.5:
        rng.shuffle(merges)
    elif rng.random() < 0.7:
        merges = list(map(list, dict.fromkeys(map(tuple, merges))))
    for _ in range(10):
        tokens[alphabet.spell("".join(rng.choices(atoms, k=2)).encode())] = None

    options = {"ignore_merges": rng.random() < 0.5}
    if rng.random() < 0.3:
        lost = set(rng.sample(alphabet.spell("".join(atoms).encode()), 2))
        merges = [merge for merge in merges if not lost & set(merge)]
        tokens = [token for token in tokens if token not in lost] + ["<unk>"]
        options |= {"unk_token": rng.choice([None, "<unk>"]), "fuse_unk": rng.random() < 0.5}
    ids = range(len(tokens))
    if rng.random() < 0.3:
        ids = rng.sample(range(1000, 90_000), len(tokens))
    return {
        "type": "BPE",
        "vocab": dict(zip(tokens, ids, strict=True)),
        "merges": merges,
        **options,
    }


def random_pre_tokenizer(rng):
    def step():
        pattern = rng.choice(
            [r"\s+", r"\p{L}+", "a|b+", r"\S*", "^.", well_known.LLAMA3, "(?=ab)."]
        )
        behaviors = ["Isolated"] * 3 + [
            "Removed",
            "MergedWithPrevious",
            "MergedWithNext",
            "Contiguous",
        ]
        digits = {"type": "Digits", "individual_digits": rng.random() < 0.5}
        return rng.choice([digits, split(pattern, rng.choice(behaviors), rng.random() < 0.3)])

    before = [step() for _ in range(rng.choice([0, 0, 1, 2]))]
    after = [step() for _ in range(rng.choice([0, 0, 0, 1]))]
    return sequence(sequence(*before), byte_level(rng.random() < 0.3, rng.random() < 0.6), *after)


def random_added_tokens(rng):
    contents = rng.sample(
        ["<s>", "<s>a", "s>", "ab", "b", " a", "a.", "中文", "é", "ж", "\n\n", "  "], 4
    )
    flags = ["single_word", "lstrip", "rstrip", "normalized", "special"]
    tokens = [added(text, **{flag: rng.random() < 0.3 for flag in flags}) for text in contents]
    for token in tokens:  # the reference panics where this one lies within stripped whitespace
        token["lstrip"] &= not token["content"].isspace()
    return tokens[: rng.randint(0, 4)]


def random_post_processor(rng):
    pieces = [{"SpecialToken": {"id": "x", "type_id": 0}}] * rng.randint(0, 3)
    pieces.insert(rng.randint(0, len(pieces)), {"Sequence": {"id": "A", "type_id": 0}})
    tokens = {"x": {"id": "x", "ids": [7, 8], "tokens": ["p", "q"]}}
    template = {
        "type": "TemplateProcessing",
        "single": pieces,
        "pair": pieces,
        "special_tokens": tokens,
    }
    roberta = {**byte_level(), "type": "RobertaProcessing", "cls": ["c", 1], "sep": ["s", 2]}
    chosen = [part for part in (roberta, byte_level(), template) if rng.random() < 0.4]
    return chosen[0] if len(chosen) == 1 else {"type": "Sequence", "processors": chosen}


@pytest.mark.parametrize("whole_pipeline", [False, True])
@seeded
def test_against_tokenizers(whole_pipeline, rng):
    atoms = rng.sample(LETTERS, 7)
    content = config(pre_tokenizer=byte_level(regex=False)) | {"model": random_model(rng, atoms)}
    if whole_pipeline:
        content |= {
            "added_tokens": random_added_tokens(rng),
            "normalizer": rng.choice([None, {"type": "NFC"}]),
            "pre_tokenizer": random_pre_tokenizer(rng),
            "post_processor": random_post_processor(rng),
        }
        atoms += [" ", *(token["content"] for token in content["added_tokens"])]
    toks, right = variants(load(content)), reference(content)
    for _ in range(25):
        text, add, parse = random_text(rng, atoms), rng.random() < 0.5, rng.random() < 0.7
        right.encode_special_tokens = not parse
        ids = right.encode(text, add_special_tokens=add).ids
        for tok in toks:
            assert tok.encode(text, add_special_tokens=add, parse_special_tokens=parse) == ids
    texts = ["", *(random_text(rng, [*atoms, "\0"]) for _ in range(12)), "", ""]
    check_batch(toks[::2], texts, add_special_tokens=add, parse_special_tokens=parse)


@seeded
def test_against_tiktoken(rng):
    atoms = rng.sample(LETTERS, 7)
    tokens = dict.fromkeys([*BYTES, *random_model(rng, atoms)["vocab"]])
    entries = [bytes(BYTES[char] for char in token) for token in tokens]
    ranks = dict(zip(entries, rng.sample(range(2000), len(entries)), strict=True))
    pattern = rng.choice([well_known.CL100K, r"(?s).+", r"\p{L}+| "])
    toks = variants(load(rank_file(ranks), pattern=pattern))
    right = tiktoken.Encoding("", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
    for _ in range(25):
        text = random_text(rng, atoms)
        assert [tok.encode(text) for tok in toks] == [right.encode_ordinary(text)] * len(toks)


@pytest.mark.parametrize("size", [1500, 1501, 2999, 3000])
def test_a_long_word_whose_end_decides_its_start(size):
    """Later pairs rank better, so the word pairs up from its end, and no stretch can be trusted."""
    word = "".join(chr(0x100 + n // 60) + chr(0x180 + n % 60) for n in range(size // 2 + 1))[:size]
    letters = [alphabet.spell(char.encode()) for char in word]
    merges = [tuple(letter) for letter in dict.fromkeys(letters)]
    merges += reversed(list(dict.fromkeys(itertools.pairwise(letters))))
    content = config(merges, pre_tokenizer=splits(r"\p{L}+"))
    assert load(content).encode(word) == reference(content).encode(word).ids


def test_a_byte_that_a_rank_file_lacks():
    tok = load(rank_file({b"a": 0, b"ab": 1}), pattern=".+")
    assert tok.encode("aab") == [0, 1]
    with pytest.raises(bitmill.InputError, match="no token for the byte 0x62"):
        tok.encode("ba")
    assert tok.encode("aba") == [1, 0]


def test_many_added_tokens():
    content = config(added_tokens=[added(f"<{n}>") for n in range(20_000)])
    text = "".join(f"a <{n}><{n}" for n in range(0, 30_000, 7))
    assert load(content).encode(text) == reference(content).encode(text).ids
