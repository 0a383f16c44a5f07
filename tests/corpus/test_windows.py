"""Windows, splits and mixes, compared with what plain loops make of the documents."""

import gc
import json
import pickle
import random
import shutil
import tempfile
import tracemalloc
from collections import Counter
from functools import cache
from itertools import pairwise, permutations
from pathlib import Path

import numpy as np
import pyarrow.parquet
import pytest
import support
from support.corpus import (
    CONFIG,
    some_texts,
    tiny_blocks,  # noqa: F401
    tokenizer,
    write,
)

import bitmill
from bitmill import FormatError, InputError, corpus
from bitmill.corpus import packing, resuming, splitting
from bitmill.corpus.permutation import Permutation
from bitmill.corpus.shards import base, mapping, parquet
from tools.synthetic_corpus import repeat_shard

STORED = Path(__file__).parents[1] / "stored"
TEXTS = ["", "", *some_texts(60), "", "x " * 3000, "", *some_texts(60, 1), ""]
TEMPLATE = (
    "{% for m in messages %}{{ m.role[0] }}:{% if m.role == 'assistant' %}{% generation %}"
    "{{ m.content }}<|endoftext|>{% endgeneration %}{% else %}{{ m.content }}{% endif %}"
    "{% endfor %}{% if add_generation_prompt %}a:{% endif %}"
)


@cache
def chat_tokenizer():
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder, "tokenizer.json"), json.dumps(CONFIG))
        write(Path(folder, "chat_template.jinja"), TEMPLATE)
        write(Path(folder, "tokenizer_config.json"), '{"eos_token": "<|endoftext|>"}')
        return bitmill.load(folder)


def opened(folder, texts, tok=None, **options):
    corpus.build(tok or chat_tokenizer(), None, folder, texts=texts, **options)
    return corpus.open(folder)


def listed(windows):
    return [{key: row.tolist() for key, row in window.items()} for window in windows]


def rows(windows):
    return [tuple(window["input_ids"].tolist()) for window in windows]


def cut(documents, length):
    tokens = [(int(token), at) for ids in documents for at, token in enumerate(ids)]
    for begin in range(0, len(tokens) - length + 1, length):
        ids, places = map(list, zip(*tokens[begin : begin + length], strict=True))
        positions = [min(pair) for pair in enumerate(places)]
        yield {"input_ids": ids, "labels": ids, "position_ids": positions}


def again(value):
    return pickle.loads(pickle.dumps(value))


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    texts = [f"{n:03} {'x' * (n % 7)}" for n in range(200)]
    return opened(tmp_path_factory.mktemp("text"), texts, shard_size=500)


@pytest.fixture(scope="module")
def chats(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("chats"), random.Random(0)
    texts = [
        [
            {"role": "user", "content": str(n)},
            {"role": "assistant", "content": "y" * int(rng.lognormvariate(3.5, 1))},
        ]
        for n in range(600)
    ]
    return opened(folder / "out", texts, chat="messages", max_tokens=256, shard_size=9000)


@pytest.mark.parametrize("kind", ["megatron", "llmc", "parquet"])
def test_text_is_cut_across_documents_and_shards(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_GROUP_SIZE", 3000)
    monkeypatch.setattr(parquet, "_PAGE_BYTES", 100)
    whole = opened(tmp_path, TEXTS, format=kind, shard_size=7000, eos=None)
    corpus.check(tmp_path)
    for part in (whole, *whole.split(0.3)):
        assert part.lengths.tolist() == list(map(len, part))
        for length in (37, 2500, 10**6):
            assert listed(part.windows(length)) == list(cut(part, length))
    assert {row.dtype for row in whole.windows(9)[0].values()} == {np.dtype(np.int64)}
    assert whole.loss_mask(0) is None


@pytest.mark.parametrize("kind", ["megatron", "llmc", "parquet"])
def test_corpora_of_the_first_version(kind):
    whole = corpus.open(STORED / f"corpus-1-{kind}")
    for part in (whole, *whole.split(0.5)):
        assert part.lengths.tolist() == list(map(len, part))
        assert listed(part.windows(3)) == list(cut(part, 3)) != []


def test_a_seed_shuffles_and_a_slice_resumes(text):
    plain, first, second = (rows(text.windows(16, seed)) for seed in (None, 0, 1))
    assert sorted(plain) == sorted(first) == sorted(second)
    assert plain != first != second
    windows = text.windows(16, 0)
    for part in (slice(None), slice(7, None, 2), slice(None, None, -3), slice(-999, -998, -1)):
        assert rows(again(windows[part])) == rows(windows[part]) == first[part]
    assert rows([windows[np.int64(-1)]]) == first[-1:]
    with pytest.raises(IndexError, match="out of range"):
        windows[len(windows)]


def test_the_orders_never_change(text, chats):
    assert list(map(Permutation(10, "windows", 0), range(10))) == [3, 8, 0, 7, 6, 9, 2, 1, 4, 5]
    assert Permutation(10**12, "windows", 7)(10**9) == 42_553_777_575
    assert [text.split(0.02, seed=3)[0].source(at).line for at in range(4)] == [65, 91, 117, 189]
    assert splitting.split(10**9, 10**7, 0)[0][0] == range(34_834, 37_275)
    sources = [(text.windows(3), 2), (text.windows(3)[:9], 1)]
    assert rows(corpus.mix(sources, seed=5)[300:303]) == [
        (57, 32, 120),
        (48, 48, 48),
        (120, 258, 48),
    ]
    assert chats.windows(256, 0)[0]["position_ids"].tolist().index(0, 1) == 59


def test_permutations_are_whole_and_fair():
    for size in (1, 2, 15, 16, 17, 1000):
        assert sorted(map(Permutation(size, 1), range(size))) == list(range(size))
    seen = Counter(tuple(map(Permutation(4, seed), range(4))) for seed in range(2400))
    assert all(65 < seen[order] < 135 for order in permutations(range(4)))
    order = list(map(Permutation(5000, 0), range(5000)))
    assert abs(np.corrcoef([range(4999), order[:-1], order[1:]]) - np.eye(3)).max() < 0.05


def test_the_parts_of_a_split_are_corpora(text):
    first, rest = text.split(0.1)
    parts = [first, *rest.split(0.75, seed=1)]
    assert list(map(len, parts)) == [20, 135, 45]
    lines = [[part.source(at).line for at in range(len(part))] for part in map(again, parts)]
    assert sorted(line for each in lines for line in each) == list(range(1, 201))
    for part, own in zip(parts, lines, strict=True):
        assert own == sorted(own)
        assert [ids.tolist() for ids in part] == [text[line - 1].tolist() for line in own]
        assert listed(again(part.windows(10))) == list(cut(part, 10))
        assert repr(part) == f"<Corpus: {len(own)} documents, {part.lengths.sum():,} tokens>"


@pytest.mark.parametrize("runs", [3, 4096])
@pytest.mark.parametrize("count", [8, 13])
def test_each_document_is_as_likely_in_a_split(runs, count, monkeypatch):
    monkeypatch.setattr(splitting, "MAX_RUNS", runs)
    seen = Counter()
    for seed in range(500):
        parts = splitting.split(20, count, seed)
        first, second = ([n for run in part for n in run] for part in parts)
        assert (len(first), sorted(first + second)) == (count, list(range(20)))
        seen.update(first)
    assert all(abs(seen[n] - 25 * count) < 40 for n in range(20))


def unpacked(windows):
    """Each conversation's ids and labels, and the number of padding tokens."""
    found, padding = [], 0
    for window in listed(windows):
        ids, labels, positions = window.values()
        bounds = [at for at, position in enumerate(positions) if position == 0]
        for begin, end in pairwise([*bounds, len(ids)]):
            assert positions[begin:end] == list(range(end - begin))
            if any(ids[begin:end]):
                found.append((ids[begin:end], labels[begin:end]))
            else:
                assert (end, set(labels[begin:end])) == (len(ids), {-100})
                padding += end - begin
    return sorted(found), padding


def test_conversations_are_packed_whole(chats, monkeypatch):
    for part in (chats, chats.split(0.7)[0]):
        right = [
            (ids.tolist(), np.where(part.loss_mask(at), ids.astype(int), -100).tolist())
            for at, ids in enumerate(part)
        ]
        windows = part.windows(256, seed=1)
        found, padding = unpacked(windows)
        assert found == sorted(right)
        assert padding < 0.02 * 256 * len(windows)
        with monkeypatch.context() as patch:  # as for a corpus too large to hold its lengths
            patch.setattr(packing, "_MAX_HELD_LENGTHS", 0)
            patch.setattr(packing, "_LEAST_BLOCK", 50)
            assert listed(again(windows)) == listed(windows)


@pytest.mark.parametrize(("median", "spread"), [(300, 1), (600, 0.5), (900, 0.8), (100, 1.5)])
def test_padding_on_heavy_tails(median, spread):
    lengths = 8 + (median * np.random.default_rng(0).lognormal(0, spread, 20_000)).astype(int)
    lengths = lengths[lengths <= 2048]
    windows = sum(pattern.windows for pattern in packing.plan(np.bincount(lengths), 2048))
    assert 0.98 < lengths.sum() / (2048 * windows) <= 1


def test_a_conversation_longer_than_a_window(chats):
    longest = int(chats.lengths.max())
    line = chats.source(chats.lengths.argmax()).line
    with pytest.raises(InputError, match=rf"line {line}\) has {longest} tokens.*max_tokens=100"):
        chats.windows(100)
    assert chats.windows(longest)


def test_a_mix_keeps_its_proportions_and_repeats_evenly(text, chats):
    sources = [chats.windows(256)[:90], chats.windows(256)[90:], text.windows(256)]
    weights = [0.1, 0.3, 0.6]
    mixed = corpus.mix(zip(sources, weights, strict=True), seed=1)
    drawn = rows(mixed)
    assert len(drawn) == 900
    for source, weight in zip(sources, weights, strict=True):
        own = set(rows(source))
        for end in (256, 512, 900):
            seen = Counter(row for row in drawn[:end] if row in own)
            assert abs(seen.total() - weight * end) < 2
            assert max(seen.values()) - min(seen[row] for row in own) <= 1
        assert seen.keys() == own
    assert rows(again(mixed[800:])) == drawn[800:]
    assert rows(corpus.mix(zip(sources, weights, strict=True), seed=2)[:20]) != drawn[:20]
    assert sorted(rows(corpus.mix([(mixed[:30], 5)]))) == sorted(drawn[:30])


def test_refusals(text, tmp_path):
    windows = text.windows(4)
    other = opened(tmp_path, ["a b c d"], support.load(support.config()), eos=None).windows(4)
    for error, cause, call in [
        (InputError, "at least 1", lambda: text.windows(0)),
        (TypeError, "length must be an int", lambda: text.windows(4.0)),
        (TypeError, "seed must be an int", lambda: text.windows(4, True)),
        (InputError, "between 0 and 1", lambda: text.split(10)),
        (InputError, "between 0 and 1", lambda: text.split(float("nan"))),
        (TypeError, "must be a number", lambda: text.split("0.1")),
        (InputError, "one part empty", lambda: text.split(0.001)),
        (InputError, "at least one", lambda: corpus.mix([])),
        (TypeError, "must be a pair", lambda: corpus.mix([(text, 1)])),
        (TypeError, "must be a pair", lambda: corpus.mix([windows])),
        (TypeError, "must be a number", lambda: corpus.mix([(windows, "1")])),
        (InputError, "no windows", lambda: corpus.mix([(windows[:0], 1)])),
        (InputError, "one length", lambda: corpus.mix([(windows, 1), (text.windows(5), 1)])),
        (InputError, "different tokenizers", lambda: corpus.mix([(windows, 1), (other, 1)])),
        (InputError, "too long", lambda: corpus.mix([(windows, 1), (windows, 1e-30)])),
    ]:
        with pytest.raises(error, match=cause):
            call()
    for weight in (0, -1, float("inf"), float("nan")):
        with pytest.raises(InputError, match="source 1 must be positive and finite"):
            corpus.mix([(windows, 1), (windows, weight)])


def test_a_pickle_refuses_another_corpus(tmp_path):
    first = opened(tmp_path / "out", ["a", "b"])
    pickles = [pickle.dumps(each) for each in (first.windows(1), first.split(0.5)[0])]
    shutil.rmtree(tmp_path / "out")
    opened(tmp_path / "out", ["a", "b", "c"])
    for data in pickles:
        with pytest.raises(FormatError, match="another corpus"):
            pickle.loads(data)


@pytest.mark.slow
def test_a_billion_documents(tmp_path, monkeypatch):
    source = write(tmp_path / "a.txt", "a\nbc\ndef\nghij\n" * 250_000)
    corpus.build(tokenizer(), source, tmp_path / "out", lines=True)
    repeat_shard(tmp_path / "out", 1000)
    monkeypatch.delattr(base.FlatReader, "lengths")
    descriptors = len(list(Path("/dev/fd").iterdir()))
    tracemalloc.start()
    try:
        whole = corpus.open(tmp_path / "out")
        held_out, rest = whole.split(0.001)
        sources = [(part.windows(2048, seed=0), 1) for part in (whole, held_out, rest)]
        drawn = rows(corpus.mix(sources)[-20:])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (len(whole), len(held_out), len(rest)) == (10**9, 10**6, 10**9 - 10**6)
    assert len(sources[0][0]) == 35 * 10**8 // 2048
    assert len(sources[0][0]) - len(sources[1][0]) - len(sources[2][0]) in (0, 1)
    assert all(set(row) == {*b"abcdefghij", 258} for row in drawn)
    assert peak < 30e6
    assert len(list(Path("/dev/fd").iterdir())) <= descriptors


def test_shards_are_let_go_when_mappings_are_scarce(tmp_path, monkeypatch):
    opened(tmp_path, ["xyz"])
    repeat_shard(tmp_path, 50)
    gc.collect()
    monkeypatch.setattr(mapping, "_MAX_MAPPINGS", limit := len(mapping._LIVE) + 60)
    whole = corpus.open(tmp_path)
    first = whole[0]
    assert len(set(rows(whole.windows(4, seed=0)))) == 1
    assert {whole.source(at).line for at in range(49, -1, -1)} == {1}
    assert len(mapping._LIVE) <= limit + 1
    assert first.tolist() == whole[49].tolist()  # a view keeps its mapping


def test_parquet_is_read_a_page_at_a_time(tmp_path, monkeypatch):
    texts = some_texts(1500)
    whole = opened(tmp_path, texts, format="parquet")
    (path,) = tmp_path.glob("*.parquet")
    right = pyarrow.parquet.read_table(path)[0].to_pylist()
    assert len(whole._subset.store.shard(0).reader._ids._firsts) > 5
    monkeypatch.delattr(parquet, "_GroupReader")
    assert [ids.tolist() for ids in whole] == right


@pytest.mark.usefixtures("tiny_blocks")
def test_parquet_of_the_first_version_is_mended_in_its_layout(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "MAX_ROW_TOKENS", 500)
    monkeypatch.setattr(parquet, "_GROUP_SIZE", 700)
    inputs = [write(tmp_path / f"{n}.txt", text) for n, text in enumerate(TEXTS[55:70])]
    with monkeypatch.context() as patch:
        patch.setattr(resuming, "VERSION", 1)
        corpus.build(tokenizer(), inputs, out := tmp_path / "out", format="parquet")
    (path,) = out.glob("*.parquet")
    sound = path.read_bytes()
    assert b"bitmill1" not in sound
    assert b"continued_rows" in sound
    path.unlink()
    corpus.build(tokenizer(), inputs, out, format="parquet")
    assert path.read_bytes() == sound
    whole = corpus.check(out)
    assert listed(whole.windows(300)) == list(cut(whole, 300))


def test_a_damaged_parquet_index(tmp_path):
    opened(tmp_path, some_texts(5), format="parquet")
    (path,) = tmp_path.glob("*.parquet")
    sound = path.read_bytes()
    magic, page = sound.index(b"bitmill1"), sound.index(b"\x28\xb5\x2f\xfd")
    for at in (page, magic, *range(magic - 1, magic - 96, -8)):
        path.write_bytes(sound[:at] + bytes([sound[at] ^ 64]) + sound[at + 1 :])
        with pytest.raises(FormatError, match="shard-"):
            list(corpus.open(tmp_path))
