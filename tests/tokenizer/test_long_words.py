"""Words too long for lockstep merging are cut into stretches, which must splice exactly."""

import random
import string

import pytest
from support import (
    INSTRUCTION_SETS,
    config,
    load,
    real,
    reference,
    retuned,
    right_ids,
    seeded,
    splits,
)

LETTERS = {
    "dna": "ACGT",
    "protein": "ACDEFGHIKLMNPQRSTVWY",
    "digits": string.digits,
    "two": "ab",
    "rules": "=-*",
    "russian": "яерстно",
}


@pytest.mark.parametrize("letters", LETTERS.values(), ids=LETTERS)
@pytest.mark.parametrize("name", ["gpt2", "llama3", "mistral-v1"])
def test_words_of_every_length_in_one_text(name, letters):
    rng = random.Random(0)
    sizes = [*range(55, 170), 300, 4862, 4863, 20_000]
    text = " ".join("".join(rng.choices(letters, k=size)) for size in sizes)
    right = right_ids(name, False, text)
    for instruction_set in INSTRUCTION_SETS:
        same = retuned(real(name), instruction_set).encode(text) == right
        assert same


def runs_and_noise(rng, letters, parts):
    """In a run, stretches seldom share a token, so that the heap must bridge or take over."""
    return "".join(
        "".join(rng.choices(letters, k=rng.choice([1, 2, 3, 50]))) * rng.choice([1, 1, 7, 40])
        for _ in range(parts)
    )


@pytest.mark.parametrize("over_bytes", [True, False])
@seeded
def test_random_merges(over_bytes, rng):
    letters = "abc"[: rng.randint(1, 3)]
    tokens, merges = list(letters), []
    for _ in range(rng.choice([3, 12, 60])):
        pair = rng.choice(tokens), rng.choice(tokens)
        if len("".join(pair)) < 200 and pair not in merges:
            merges.append(pair)
            tokens.append("".join(pair))
    if rng.random() < 0.3:
        rng.shuffle(merges)
    content = config(merges, pre_tokenizer=splits("[abc]+"))
    if not over_bytes:
        content |= {"pre_tokenizer": {"type": "WhitespaceSplit"}, "decoder": None}
    text = " ".join(runs_and_noise(rng, letters, parts) for parts in (2, 2, 5, 5, 30))
    assert load(content).encode(text) == reference(content).encode(text).ids
