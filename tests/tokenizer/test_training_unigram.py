"""The Unigram trainer: its sums against every spelling, and its pieces against sentencepiece's."""

import base64
import io
import math
import random
import struct
from collections import Counter

import numpy as np
import pytest
import sentencepiece
from support import documents, seeded

import bitmill
from bitmill import InputError, _native
from bitmill.training.unigram import learn_unigram
from tools import texts


def counted(words):
    counts = _native.WordCounts()
    for word, count in Counter(words).items():
        counts.add_packed(struct.pack("QQ", count, len(word.encode())) + word.encode())
    return counts


def learn(words, size, threads=1, **options):
    return dict(learn_unigram(counted(words), size, threads=threads, progress=False, **options))


def substrings(words, longest):
    return Counter(
        word[begin:end]
        for word in words
        for begin in range(len(word))
        for end in range(begin + 1, min(begin + longest, len(word)) + 1)
    )


def spellings(word, pieces):
    if not word:
        yield []
    for end in range(1, len(word) + 1):
        if word[:end] in pieces:
            yield from ([word[:end], *rest] for rest in spellings(word[end:], pieces))


def random_words(rng):
    words = ["".join(rng.choices("aa\0é😀", k=rng.randint(1, 7))) for _ in range(6)]
    return rng.choices(words, k=10)


@seeded
def test_estimates_agree_with_a_list_of_all_spellings(rng):
    words, longest = random_words(rng), rng.randint(1, 6)
    lattice = _native.Lattice(counted(words))
    occurrences = lattice.seed(longest, longest, [], 1)
    assert dict(zip(lattice.spellings(), occurrences, strict=True)) == substrings(words, longest)
    lattice.keep(np.array([rng.random() < 0.6 for _ in occurrences], np.uint8))
    chances = {piece: rng.uniform(0.001, 0.1) for piece in lattice.spellings()}

    def chance(spelling):
        return math.prod(map(chances.get, spelling))

    uses = dict.fromkeys(chances, 0.0)
    for word in words:
        total = sum(map(chance, spellings(word, chances)))
        for spelling in spellings(word, chances):
            for piece in spelling:
                uses[piece] += chance(spelling) / total
    probabilities = np.array(list(chances.values()))
    assert lattice.expected_counts(probabilities, 1) == pytest.approx([*uses.values()], abs=1e-6)
    others = [[s for s in spellings(piece, chances) if s != [piece]] for piece in chances]
    sizes = [len(max(spelled, key=chance, default=[])) for spelled in others]
    assert lattice.replacement_sizes(np.log(probabilities), 1).tolist() == sizes


@pytest.mark.parametrize("longest", [2, 16, 512])
def test_a_long_word_of_unlikely_pieces_does_not_underflow(longest):
    rng = random.Random(0)
    word = "".join(rng.choices("abc", k=600)) * 15
    lattice = _native.Lattice(counted({word: 10**9}))
    pieces = len(lattice.seed(longest, 1, [], 1))
    uses = lattice.expected_counts(np.array([2 ** -rng.uniform(20, 99) for _ in range(pieces)]), 1)
    assert uses @ lattice.lengths() == pytest.approx(len(word) * 10**9)


@seeded
def test_the_size_is_exact_unless_the_substrings_run_out(rng):
    words, longest = random_words(rng), rng.randint(1, 6)
    possible = set(substrings(words, longest))
    reserved = {*rng.sample(sorted(possible), min(len(possible), 2)), "<unk>"}
    characters = set("".join(words)) - reserved
    size = len(characters) + rng.randint(0, len(possible))
    pieces = learn(words, size, longest=longest, reserved=reserved)
    assert characters <= pieces.keys() <= possible - reserved
    assert len(pieces) == min(size, len(possible - reserved))


def test_scores_are_the_logarithms_of_shares():
    pieces = learn({"ab": 6000, "cd": 3000, "e": 1000}, 7)
    assert list(pieces)[:3] == ["ab", "cd", "e"]
    assert np.exp([*pieces.values()])[:3] == pytest.approx([0.6, 0.3, 0.1], abs=0.01)
    assert np.exp([*pieces.values()]).sum() == pytest.approx(1)


def test_neither_threads_nor_the_order_of_words_matter():
    words = " ".join(documents()[::3]).split()
    pieces = list(learn(words, 3000).items())
    assert len(pieces) == 3000
    assert list(learn(words, 3000, threads=2).items()) == pieces
    assert list(learn(words[::-1], 3000, threads=7).items()) == pieces


AWKWARD = {
    "one character": lambda rng: "a" * 200_000,
    "base64": lambda rng: base64.b64encode(rng.randbytes(50_000)).decode(),
    "unspaced": lambda rng: "".join(chr(0x4E00 + rng.randrange(300)) for _ in range(50_000)),
    "no repeats": lambda rng: "".join(map(chr, range(0x10000, 0x10000 + 400))),
    "marks of byte order": lambda rng: "\ufeff\ufffe\U0010ffff" * 100,
}


@pytest.mark.parametrize("kind", AWKWARD)
def test_one_long_word(kind):
    word = AWKWARD[kind](random.Random(0))
    pieces = learn([word], len(set(word)) + 10)
    assert len(pieces) == len(set(word)) + 10
    assert set(word) <= pieces.keys()
    assert all(piece in word and -50 < score <= 0 for piece, score in pieces.items())


@pytest.mark.parametrize(
    ("words", "size", "longest", "message"),
    [
        ([], 10, 16, "the corpus is empty"),
        (["abc"], 2, 16, "has 3 characters, but there is room for 2"),
        (["abc"], 10, 513, "1 to 512 characters, not 513"),
    ],
)
def test_refusals(words, size, longest, message):
    with pytest.raises(InputError, match=message):
        learn(words, size, longest=longest)


@pytest.mark.parametrize(
    "corpus",
    [
        texts.english,
        *(pytest.param(c, marks=pytest.mark.slow) for c in (texts.code, texts.chinese)),
    ],
)
def test_held_out_text_takes_no_more_tokens_than_with_sentencepiece(corpus):
    chosen = corpus()[:20]
    lines = [" ".join(line.split()) for text in chosen for line in text.split("\n") if line.strip()]
    seen, held_out = lines[: len(lines) * 3 // 4], lines[len(lines) * 3 // 4 :]
    options = {"vocab_size": len(set("".join(seen))) + 1500}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(seen),
        model_writer=(model := io.BytesIO()),
        normalization_rule_name="identity",
        character_coverage=1,
        byte_fallback=True,
        max_sentence_length=2**20,
        num_threads=1,
        minloglevel=2,
        **options,
    )
    theirs = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    ours = bitmill.train(seen, model="unigram", **options)
    assert ours.vocab_size == theirs.vocab_size()
    tokens = sum(len(ours.encode(line, add_special_tokens=False)) for line in held_out)
    assert tokens <= 1.01 * sum(map(len, theirs.encode(held_out)))
