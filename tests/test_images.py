"""Saved images, and the cache of them."""

import json
import os
import pickle
import random
import struct
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import xxhash
from support import added, config, documents, families, load, real_file, splits
from support.tallies import Outcomes

import bitmill
from bitmill import FormatError, LimitError, UnsupportedError
from bitmill.image import cache as image_cache
from bitmill.image.file import read_image, write_image
from bitmill.tokenizer import compiler
from tools import vocabularies

REAL = [
    ("gpt2", "tokenizer.json"),
    ("mistral-v1", "tokenizer.json"),
    ("mistral-v3", "tokenizer.model"),
    ("bert-base-uncased", "vocab.txt"),
    ("t5-small", "tokenizer.json"),
    ("t5-small", "spiece.model"),
    ("rwkv", "rwkv_vocab_v20230424.txt"),
]


def behaviour(tok):
    ids = tok.encode_batch(documents()[::9]).tolist()
    return ids, tok.decode_batch(ids), tok.describe(), tok.special_tokens, tok.eos_id, tok.vocab()


@pytest.mark.parametrize(("name", "file"), REAL)
def test_an_image_is_the_tokenizer(name, file, tmp_path):
    tok, path = real_file(name, file), tmp_path / "image"
    tok.save(path)
    mapped = bitmill.load(path)
    mapped.save(path)  # over the file that it has mapped
    sections = read_image(path.read_bytes())
    write_image(tmp_path / "older", sections | {"tables_version": 0, "compiled": None})
    for other in (mapped, pickle.loads(pickle.dumps(mapped)), bitmill.load(tmp_path / "older")):
        assert behaviour(other) == behaviour(tok)
    assert {path.name for path in tmp_path.iterdir()} == {"image", "older"}


@pytest.fixture
def image(tmp_path):
    content = config(added_tokens=[added("<s>")], pre_tokenizer=splits(r"(\w)\1| ?\w+"))
    load(content).save(tmp_path / "image")
    return (tmp_path / "image").read_bytes()


def test_the_documented_layout(image):
    magic, version, json_size, size, checksum = struct.unpack_from("<8sIIQ16s", image)
    assert (magic, version, size) == (b"\x89bitmill", 1, len(image))
    assert checksum == xxhash.xxh3_128_digest(image[40:])
    model = json.loads(image[40 : 40 + json_size])["spec"]["model"]
    dtype, offset, count = model["vocabulary"]["ids"]["array"]
    start = -(-(40 + json_size) // 64) * 64
    assert np.frombuffer(image, "<" + dtype, count, start + offset).tolist() == list(range(258))
    assert load(image).encode("aa ab<s>") == [97, 97, 257, 258]


def test_any_damage_is_noticed(image):
    rng = random.Random(0)
    for at in [*range(4, 60), *rng.sample(range(len(image)), 100), len(image) - 1]:
        with pytest.raises(UnsupportedError if 8 <= at < 12 else FormatError, match="image"):
            load(image[:at] + bytes([image[at] ^ 1 << rng.randrange(8)]) + image[at + 1 :])
        with pytest.raises(FormatError, match="truncated"):
            load(image[:at])


@pytest.mark.slow
def test_tables_that_are_wrong_under_a_right_checksum(tmp_path):
    """Each image gives an error or some result. They run in a child process, which may crash."""
    paths = {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, __file__, tmp_path, "0", "16"]
    subprocess.run(command, check=True, timeout=200, env=os.environ | paths)


def damage(rng, array):
    array = array.copy()
    if rng.random() < 0.15 or not len(array):
        return np.resize(array, rng.choice([0, 1, len(array) // 2, len(array) + 1]))
    raw = array.view(np.uint8)
    for at in rng.choices(
        range(min(len(raw), rng.choice([8, 300, 10**9]))), k=rng.choice([1, 5, 200])
    ):
        raw[at] = rng.choice([0, 1, 2, 3, 0x80, 0xFF, rng.randrange(256)])
    return array


def run_damaged_images(folder, first, last):
    makers = [families.bpe, families.unigram, families.word_piece, None]
    outcomes = Outcomes()
    for seed in range(first, last):
        rng = random.Random(seed)
        pipeline = families.random_pipeline(rng)
        family = makers[seed % 4]
        model = {"model": family(rng, families.ATOMS)} if family else config()
        sections = load(pipeline | model)._core.compiled.to_sections()
        kind = family.__name__ if family else "byte-level"
        if seed % 8 == 7:
            kind = "RWKV"
            sections = load(b"1 'a' 1\n2 'aa' 2\n3 b'\\xe4' 1")._core.compiled.to_sections()
        tables = sections["compiled"]["tables"]
        for name in [*tables] * 2:
            damaged = tables[name]
            while damaged.tobytes() == tables[name].tobytes():
                damaged = damage(rng, tables[name])
            changed = sections["compiled"] | {"tables": tables | {name: damaged}}
            write_image(folder / "image", sections | {"compiled": changed})
            with outcomes.attempt(f"{kind} images"):
                tok = bitmill.load(folder / "image", word_cache_bytes=rng.choice([300, 100_000]))
                for _ in range(4):
                    text = families.random_text(rng, [*families.ATOMS, "<s>", "a" * 70])
                    tok.decode(tok.encode(text), unknown_ids="skip")
                    tok.split(text)
    outcomes.check()


def test_indices_are_as_narrow_as_they_can_be():
    def widths(top_id, words):
        vocab = {"?": top_id, **{f"{number:x}": number for number in range(words)}}
        tok = load({"model": {"type": "WordLevel", "vocab": vocab, "unk_token": "?"}})
        assert [tok.encode(word) for word in ("?", "0", f"{words - 1:x}")] == [
            [top_id],
            [0],
            [words - 1],
        ]
        return tok._core.compiled.tables["model.entries.width"].item()

    assert [widths(65_534, 10), widths(65_535, 10), widths(70_000, 65_000)] == [2, 4, 4]
    for name, width in (("mistral-v1", 2), ("gpt2", 2), ("xlm-roberta-base", 4)):
        assert (
            real_file(name, "tokenizer.json")._core.compiled.tables["step0.ids"].itemsize == width
        )


@pytest.mark.parametrize(("name", "file"), REAL)
def test_the_cap_on_tables_is_their_true_size(name, file, tmp_path):
    tok = real_file(name, file)
    size = sum(table.nbytes for table in tok._core.compiled.tables.values())
    assert f"{size:,} bytes" in tok.describe()
    tok.save(tmp_path / "image")
    source = (
        vocabularies.tokenizer_json(name) if "json" in file else vocabularies.original(name, file)
    )
    for path in (source, tmp_path / "image"):
        assert bitmill.load(path, max_table_bytes=size).encode("a") == tok.encode("a")
        with pytest.raises(LimitError, match="max_table_bytes"):
            bitmill.load(path, max_table_bytes=size - 1)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BITMILL_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("BITMILL_CACHE_BYTES")
    return tmp_path / "cache"


@pytest.fixture
def compilations(monkeypatch):
    seen, compile_spec = [], compiler.compile_spec
    monkeypatch.setattr(compiler, "compile_spec", lambda *a: seen.append(a) or compile_spec(*a))
    return seen


def test_the_cache_is_keyed_by_content(cache, compilations, tmp_path):
    assert load(config()).encode("ab") == load(config()).encode("ab") == [256]
    assert len(compilations) == 1
    assert load(config(merges=[])).encode("ab") == [97, 98]
    assert [load(b"YQ== 0\nYWE= 1", pattern=p).encode("aa") for p in (".", ".+")] == [[0, 0], [1]]
    (tmp_path / "tokenizer.json").write_text(json.dumps(config()))
    for token in "ab":
        (tmp_path / "tokenizer_config.json").write_text(json.dumps({"eos_token": token}))
        assert bitmill.load(tmp_path).eos_id == ord(token)
    assert len(compilations) == len(list(cache.iterdir())) == 6
    with pytest.raises(LimitError):
        load(config(), max_table_bytes=1000)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_second_load_maps_the_tables_and_imports_no_compiler(cache, tmp_path):
    (tmp_path / "tokenizer.json").write_text(json.dumps(config()))
    script = (
        "import sys, bitmill; tok = bitmill.load(sys.argv[1]); print(tok.decode(tok.encode('ab')), "
        "'msgspec' in sys.modules, sys.argv[2] in open('/proc/self/maps').read())"
    )
    printed = [
        subprocess.check_output([sys.executable, "-c", script, tmp_path, cache]) for _ in "12"
    ]
    assert printed == [b"ab True False\n", b"ab False True\n"]


def test_the_key_covers_every_file_of_the_package(monkeypatch):
    seen, stat = set(), os.stat
    monkeypatch.setattr(os, "stat", lambda path, **more: seen.add(Path(path)) or stat(path, **more))
    image_cache._installation.__wrapped__()
    monkeypatch.undo()
    assert seen >= {Path(bitmill._native.__file__), *Path(bitmill.__file__).parent.rglob("*.py")}


def test_a_bad_entry_is_rebuilt(cache, compilations):
    load(config(merges=[]))
    (other,) = cache.iterdir()
    load(config())
    (entry,) = set(cache.iterdir()) - {other}
    good = entry.read_bytes()
    for bad in (
        b"",
        good[:5000],
        good[:-300] + bytes([1] * 300),
        good[:8] + b"\7" + good[9:],
        other.read_bytes(),
    ):
        entry.unlink()
        entry.write_bytes(bad)
        compilations.clear()
        assert load(config()).encode("ab") == [256]
        assert (len(compilations), entry.read_bytes()) == (1, good)


def test_a_cache_that_cannot_be_written(cache):
    cache.write_text("a file, where a folder should be")
    assert load(config()).encode("ab") == [256]


def test_the_cache_drops_what_was_used_longest_ago(cache, monkeypatch):
    def load_nth(n):
        before = set(cache.glob("*.image"))
        load(config(added_tokens=[added(f"<{n}>")]))
        return set(cache.glob("*.image")) - before

    (first,), (second,) = load_nth(1), load_nth(2)
    stranger, abandoned = cache / "notes.image", cache / f"{first.name}.1234.partial"
    for path in (stranger, abandoned, first, second):
        path.touch()
        os.utime(path, (1000, 1000))
    load_nth(1)
    monkeypatch.setenv("BITMILL_CACHE_BYTES", str(first.stat().st_size * 5 // 2))
    assert load_nth(3) | {first, stranger} == set(cache.iterdir())


def test_many_writers_and_readers_at_once(cache, tmp_path):
    tok, failures = load(config()), []
    tok.save(tmp_path / "image")

    def work():
        try:
            for _ in range(20):
                tok.save(tmp_path / "image")
                assert bitmill.load(tmp_path / "image").encode("ab") == [256]
        except Exception as error:
            failures.append(error)

    (tmp_path / "model").write_text(json.dumps(config(merges=[])))
    command = [sys.executable, "-m", "bitmill", "encode", "-t", tmp_path / "model", "--text", "ab"]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(4)]
    threads = [threading.Thread(target=work) for _ in range(3)]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    assert ([process.communicate()[0] for process in processes], failures) == ([b"97 98\n"] * 4, [])
    assert len(list(cache.iterdir())) == 2


def test_saving_where_it_cannot_be_done(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent/image'"):
        load(config()).save(tmp_path / "absent/image")


if __name__ == "__main__":
    run_damaged_images(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
