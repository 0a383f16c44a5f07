"""Counting, truncating, chunking, and encoding a stream."""

import random
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest
import regex
from support import ATOMS, counters, documents, families, load, real_file, retuned, seeded

from bitmill import InputError, LimitError
from bitmill.tokenizer.cutting import cutter

JSON = ["gpt2", "llama3", "qwen", "bert-base-uncased", "t5-small", "xlm-roberta-base", "mistral-v1"]
FILES = [
    *((name, "tokenizer.json") for name in JSON),
    ("rwkv", None),
    ("mistral-v1", None),
    ("t5-small", "spiece.model"),
]


@pytest.fixture(params=FILES, ids=str)
def tok(request):
    return real_file(*request.param)


def named(name):
    return real_file(name, "tokenizer.json")


def samples(tok, rng):
    atoms = [*ATOMS, *list(tok.special_tokens)[:3], ". ", "word", " and"]
    hard = ["".join(rng.choices(atoms, k=size)) for size in [0, 1, 3, 30, 300] * 3]
    return [*hard, *(text[:1500] for text in documents()[::9]), "a" * 3000, " " * 300]


def cut(rng, text):
    places = sorted(rng.choices(range(len(text) + 1), k=rng.choice([1, 5, len(text)])))
    return [text[begin:end] for begin, end in pairwise([0, *places, len(text)])]


def streamed(stream, parts):
    return [number for part in parts for number in stream.push(part)] + stream.flush()


def test_count_and_truncate(tok):
    rng = random.Random(0)
    for text in samples(tok, rng):
        options = {
            "add_special_tokens": rng.random() < 0.5,
            "parse_special_tokens": rng.random() < 0.5,
        }
        count = len(tok.encode(text, **options))
        assert tok.count(text, **options) == count
        for limit in (2, 3, 17, max(count - 1, 2), count + 2):
            assert tok.count(text, limit, **options) == min(count, limit + 1)
            prefix = tok.truncate(text, limit, **options)
            assert text.startswith(prefix)
            assert (prefix == text) == (count <= limit)
            assert len(tok.encode(prefix, **options)) <= limit
            assert tok.truncate(text.encode(), limit, **options) == prefix.encode()


@pytest.mark.parametrize("name", ["gpt2", "bert-base-uncased", "t5-small", "mistral-v1"])
def test_a_budget_stops_early_and_is_used_up(name):
    tok, text = retuned(named(name)), "Only the start of this is ever read. " * 100_000
    assert tok.count(text, 128) == 129
    assert len(tok.encode(tok.truncate(text, 128))) >= 127
    assert counters(tok)["pieces"] < 2000
    assert len(tok.encode(tok.truncate(text, 128, side="left"))) >= 127
    assert counters(tok)["pieces"] < 4000


def test_truncating_on_the_left(tok):
    rng = random.Random(3)
    for text in samples(tok, rng)[::2]:
        options = {
            "add_special_tokens": rng.random() < 0.5,
            "parse_special_tokens": rng.random() < 0.5,
        }
        count = len(tok.encode(text, **options))
        edges = {found.start() for found in regex.finditer(r"\X|$", text)}
        for limit in (2, 3, 17, max(count - 1, 2), max(count, 2)):
            suffix = tok.truncate(text, limit, side="left", **options)
            assert text.endswith(suffix)
            assert len(text) - len(suffix) in edges
            assert (suffix == text) == (count <= limit)
            assert len(tok.encode(suffix, **options)) <= limit
            assert tok.truncate(text.encode(), limit, side="left", **options) == suffix.encode()


@pytest.mark.parametrize(
    "cluster",
    ["🇫🇷", "👩\u200d👩\u200d👧", "e" + "\u0301" * 20, "\r\n", "क्षि", "\u1100\u1161\u11a8"],
)
def test_the_left_cut_keeps_all_the_clusters_that_fit(cluster):
    tok, text = named("gpt2"), "a " + cluster * 41
    for limit in range(0, 45, 4):
        most = max(n for n in range(41) if tok.count(cluster * n) <= limit)
        assert tok.truncate(text, limit, side="left") == cluster * most
        assert tok.truncate(text.encode(), limit, side="left") == cluster.encode() * most


def test_the_left_cut_wastes_no_token_on_a_space():
    tok = real_file("mistral-v1", None)
    assert tok.truncate("one two three", 2, side="left", add_special_tokens=False) == "two three"


def test_the_left_cut_of_bytes_that_are_not_text():
    rwkv, data = real_file("rwkv", None), random.Random(0).randbytes(400)
    for limit in range(10, 300, 29):
        suffix = rwkv.truncate(data, limit, side="left")
        assert data.endswith(suffix)
        assert limit - 8 <= rwkv.count(suffix) <= limit
    with pytest.raises(InputError, match="invalid UTF-8 at byte 2000"):
        named("gpt2").truncate(b"a " * 1000 + b"\xff b", 5, side="left")
    with pytest.raises(TypeError, match="not list"):
        rwkv.truncate([], 5, side="left")


def test_chunks_fit_and_cover(tok):
    rng = random.Random(1)
    for text in samples(tok, rng):
        budget = rng.choice([9, 20, 64])
        overlap = rng.choice([0, 0, 3, budget - 3])
        chunks = tok.chunk(text, budget, overlap)
        assert all(
            c.text == text[c.start : c.end] and len(tok.encode(c.text)) <= budget for c in chunks
        )
        assert (chunks[0].start, chunks[-1].end) == (0, len(text)) if text else chunks == []
        for before, after in pairwise(chunks):
            assert before.start < after.start <= before.end < after.end
            assert overlap or after.start == before.end


@pytest.mark.parametrize("name", ["gpt2", "bert-base-uncased", "t5-small"])
def test_where_chunks_end(name):
    tok, rng = named(name), random.Random(0)
    sentences = [
        " ".join(["Some", *["unbelievable", "words"] * rng.randint(1, 4), "end."])
        for _ in range(120)
    ]
    paragraphs = [" ".join(sentences[at : at + rng.randint(1, 3)]) for at in range(0, 120, 3)]
    for text, budget, ending in [
        ("\n\n".join(paragraphs), 64, "."),
        (" ".join(sentences), 40, "."),
        ("unbelievable " * 300, 20, "unbelievable"),
    ]:
        chunks = tok.chunk(text, budget)
        assert all(chunk.text.rstrip().endswith(ending) for chunk in chunks)
        assert len(chunks) < 2 * tok.count(text) / budget
        assert "\n" not in text or all("\n" in text[c.end - 1 : c.end + 1] for c in chunks[:-1])
    shared = [text[b.start : a.end] for a, b in pairwise(tok.chunk(text, 30, 8))]
    assert all(
        part.startswith("unbelievable") and tok.count(part, add_special_tokens=False) <= 8
        for part in shared
    )


@pytest.mark.parametrize(
    ("name", "call", "cause"),
    [
        ("bert-base-uncased", lambda tok: tok.truncate("a", 1), "the special tokens alone are 2"),
        ("bert-base-uncased", lambda tok: tok.chunk("a", 2), "too few for the character 'a' at 0"),
        ("gpt2", lambda tok: tok.chunk("ab 𐐀", 2), "too few for the character '𐐀' at 3"),
        ("gpt2", lambda tok: tok.chunk("a", 5, 5), "overlap is 5"),
        ("bert-base-uncased", lambda tok: tok.truncate("", 1, side="left"), "alone are 2"),
        ("gpt2", lambda tok: tok.truncate("a", 1, side="end"), "side must be 'left' or 'right'"),
        ("gpt2", lambda tok: tok.count("a", -1), "at least 0"),
    ],
)
def test_budgets_too_small(name, call, cause):
    with pytest.raises(InputError, match=cause):
        call(named(name))


def test_a_stream_gives_the_ids_of_the_whole(tok):
    rng = random.Random(2)
    for parse in (True, False):
        stream = tok.encode_stream(parse_special_tokens=parse)
        for text in samples(tok, rng):
            for same in (text, text.encode()):
                assert streamed(stream, cut(rng, same)) == tok.encode(
                    text, parse_special_tokens=parse
                )


@pytest.mark.parametrize("family", [families.bpe, families.unigram])
@seeded
def test_streams_of_random_pipelines(family, rng):
    atoms, pipeline = [*rng.sample(families.ATOMS, 9), " ", "a"], families.random_pipeline(rng)
    words = families.sample_words(rng, pipeline, atoms)
    tok = load(pipeline | {"model": family(rng, words)})
    atoms += [token["content"] for token in pipeline["added_tokens"]]
    for _ in range(10):
        text = families.random_text(rng, atoms)
        assert streamed(tok.encode_stream(), cut(rng, text)) == tok.encode(text)


def test_what_a_stream_holds(monkeypatch):
    monkeypatch.setattr(cutter, "MAX_HELD", 100)
    tok = named("gpt2")
    stream = tok.encode_stream()
    assert sum(len(stream.push("some more words ")) for _ in range(1000)) >= 2998
    with pytest.raises(LimitError, match="no place to cut"):
        streamed(stream, ["a"] * 200)
    assert streamed(tok.encode_stream(), ["a \ud83d", "\ude00 b"]) == tok.encode("a \ud83d\ude00 b")
    for parts in ([b"ab\xc3", b"("], [b"a", b"b\xc3"]):
        with pytest.raises(InputError, match="invalid UTF-8 at byte 2"):
            streamed(tok.encode_stream(), parts)
    rwkv, data = real_file("rwkv", None), random.Random(0).randbytes(80)
    assert streamed(rwkv.encode_stream(), cut(random.Random(0), data)) == rwkv.encode(data)


def test_eight_threads_with_different_options():
    texts = [text[:2000] + " [SEP] x" for text in documents()[::12]]

    def work(tok, n):
        options = {"add_special_tokens": bool(n & 1), "parse_special_tokens": bool(n & 2)}
        inputs = tok.prepare(
            texts, max_length=20 + n, return_offsets_mapping=bool(n & 4), **options
        )
        return (
            {name: matrix.tolist() for name, matrix in inputs.items()},
            [tok.encode_with_offsets(text, **options).offsets.tolist() for text in texts],
            [(tok.encode(text, **options), tok.chunk(text, 30 + n, **options)) for text in texts],
            tok.encode_chat(
                [{"role": "user", "content": texts[n]}],
                chat_template="[CLS]{{ messages }}",
                parse_special_tokens=bool(n & 1),
            ),
        )

    alone, shared = named("bert-base-uncased"), retuned(named("bert-base-uncased"))
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda n: work(shared, n % 8), range(32)))
    assert found == [work(alone, n) for n in range(8)] * 4
