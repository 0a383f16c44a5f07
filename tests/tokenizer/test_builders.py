"""The native readers and table builders, against their plain definitions."""

import json
from itertools import pairwise

import msgspec
import numpy as np
import pytest
from support import reference, seeded

import bitmill
from bitmill import _native
from bitmill.tokenizer.formats.tokenizer_json.lists import read_entries, read_merges, read_scored
from bitmill.tokenizer.vocabulary import Vocabulary

ATOMS = 'ab#/"\\\b\f\n\r\t\x00\x7fé中\uffff😀'


def written(rng, value):
    text = json.dumps(value, ensure_ascii=rng.random() < 0.5, indent=rng.choice([None, 2, "\t"]))
    return text.replace("/", rng.choice(["/", r"\/", r"\u002F"])).encode()


def is_read_natively(read, data):
    return read(np.frombuffer(data, np.uint8), 10**6) is not None


@seeded
def test_entries_and_merges_in_any_spelling(rng):
    def word():
        return "".join(rng.choices(ATOMS, k=rng.choice([0, 1, 2, 5, 12])))

    pairs = [(word(), word()) for _ in range(rng.randint(1, 20))]
    tokens = list(dict.fromkeys(token for pair in pairs for token in (*pair, "".join(pair))))
    ids = rng.sample(range(2**24), len(tokens))
    vocab = written(rng, dict(zip(tokens, ids, strict=True)))
    merges = written(rng, rng.choice([pairs, list(map(" ".join, pairs))]))
    assert is_read_natively(_native.read_json_ids, vocab)
    assert is_read_natively(_native.read_json_merges, merges)

    entries = read_entries(msgspec.Raw(vocab))
    assert (entries.tokens(), entries.ids.tolist()) == (tokens, ids)
    found = read_merges(msgspec.Raw(merges), entries, "")
    rows = zip(found.lefts, found.rights, found.results, strict=True)
    assert [[tokens[at] for at in row] for row in rows] == [[a, b, a + b] for a, b in pairs]


@seeded
def test_scores_are_those_of_the_reference(rng):
    texts = [f"{rng.uniform(-99, 9):.{rng.randint(1, 17)}f}" for _ in range(50)] + ["0", "-7"]
    vocab = "[" + ",".join(f'["{n}", {text}]' for n, text in enumerate(texts) if float(text)) + "]"
    assert is_read_natively(_native.read_json_scores, vocab.encode())
    right = reference(f'{{"model":{{"type":"Unigram","unk_id":0,"vocab":{vocab}}}}}')
    scores = [score for _, score in json.loads(right.to_str())["model"]["vocab"]]
    assert read_scored(msgspec.Raw(vocab), is_live=False)[1].tolist() == scores


def test_of_a_repeated_token_the_last_id_counts():
    entries = read_entries(msgspec.Raw(b'{"a": 0, "b": 1, "\\u0061": 2}'))
    assert (entries.tokens(), entries.ids.tolist()) == (["a", "b"], [2, 1])


@pytest.mark.parametrize(
    ("vocab", "merges", "cause"),
    [
        (b'{"\xff": 0}', b"[]", "[Ii]nvalid UTF-8"),
        (b'{"\xc3": 0, "\xa9": 1}', b"[]", "[Ii]nvalid UTF-8"),
        (b'{"a": 0}', b'[["\xc3", "\xa9"]]', "[Ii]nvalid UTF-8"),
        (rb'{"\udc00": 0}', b"[]", "damaged"),
        (b'{"a": 0, "b": 0}', b"[]", "two tokens have the id 0"),
        (b'{"a": -1}', b"[]", "the id -1 is negative"),
        (b'{"a": 16777216}', b"[]", "the id 16777216 is above"),
        (b'{"a": 4294967296}', b"[]", "the id 4294967296 is above"),
        (b'{"a": 1.5}', b"[]", "model.vocab is invalid"),
        (b'{"a": 0, "aa": 1}', b'["a a a"]', "not two tokens and one space"),
        (b'{"a": 0, "aa": 1}', b'[["a", "a"], "a a"]', "both pairs and strings"),
        (b'{"a": 0, "aa": 1}', b'[["a", "a", "a"]]', "model.merges is invalid"),
        (b'{"a": 0}', b'["a a"]', "needs the token 'aa'"),
    ],
)
def test_a_bad_list_is_refused_with_its_cause(vocab, merges, cause, tmp_path):
    path = tmp_path / "tokenizer.json"
    path.write_bytes(b'{"model": {"vocab": %s, "merges": %s}}' % (vocab, merges))
    with pytest.raises(bitmill.BitmillError, match=cause):
        bitmill.load(path)


def last_merge(word, ranks):
    """The rank of the merge that makes the whole word, if BPE gets so far."""
    parts, rank = [bytes([byte]) for byte in word], None
    while len(parts) > 1:
        options = [(ranks[pair], at) for at, pair in enumerate(pairwise(parts)) if pair in ranks]
        if not options:
            return None
        rank, at = min(options)
        parts[at : at + 2] = [parts[at] + parts[at + 1]]
    return rank


@seeded
def test_last_merges_in_any_order(rng):
    letters = [b"a", b"b", b"c"][: rng.randint(1, 3)]
    words, pairs = list(letters), []
    for _ in range(80):
        pair = rng.choice(words), rng.choice(words)
        if len(word := b"".join(pair)) <= 9:
            pairs.append(pair)
            if word not in words:
                words.append(word)
    moves = rng.choice([0, 0, 3, 100])
    for _ in range(moves if pairs else 0):
        pairs.insert(rng.randrange(len(pairs)), pairs.pop())

    def column(parts):
        return np.array([p[0] if len(p) == 1 else 256 + words.index(p) for p in parts], np.uint32)

    entries = Vocabulary.of_bytes(words)
    results = column(map(b"".join, pairs)) - np.uint32(256)
    lefts, rights = map(column, zip(*pairs, strict=True))
    found, _, _ = _native.find_last_merges(entries.data, entries.starts, results, lefts, rights)
    ranks = {pair: rank for rank, pair in enumerate(pairs)}
    assert set(found.tolist()) == {last_merge(word, ranks) for word in words} - {None}
