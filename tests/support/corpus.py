"""Inputs for corpora, and readers of shards that share no code with the writers."""

import json
import random
import struct
import subprocess
import sys
from functools import cache
from itertools import pairwise
from pathlib import Path

import pyarrow.parquet
import pytest

from bitmill import corpus
from bitmill.documents import blocks, streams
from support import ATOMS, added, config, load, reference

EOS = 258
CONFIG = config(added_tokens=[added("<|endoftext|>", id=EOS, special=True)])

# Sends the process a signal just before it puts its nth file in place.
STRIKE = """
import itertools, os, sys
count = itertools.count(1)
def strike(event, arguments):
    if event == "os.rename" and next(count) == {}:
        os.kill(os.getpid(), {})
sys.addaudithook(strike)
"""


@cache
def tokenizer():
    return load(CONFIG)


def right_ids(texts):
    right = reference(CONFIG)
    right.encode_special_tokens = True
    return [[*each.ids, EOS] for each in right.encode_batch_fast(list(texts))]


def some_texts(count, seed=0, size=40):
    rng = random.Random(seed)
    atoms = [*(atom for atom in ATOMS if "\r" not in atom), '"', "\\", ",", " ab"]
    atoms = [atom for atom in atoms if atom != "\0"]
    return [f"{n} {''.join(rng.choices(atoms, k=rng.randrange(size)))}." for n in range(count)]


def json_lines(texts, **options):
    records = ({"id": n, "text": text} for n, text in enumerate(texts))
    return "".join(json.dumps(record, **options) + "\n" for record in records).encode()


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def built(inputs, out, **options):
    """The documents, as the shards hold them."""
    corpus.build(tokenizer(), inputs, out, **options)
    return [ids for shard in read_shards(out, options.get("format", "megatron")) for ids in shard]


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def rejects(folder):
    return list(map(json.loads, (folder / "rejects.jsonl").read_bytes().splitlines()))


def command(*arguments, before=""):
    code = f"{before}\nimport bitmill.cli\nbitmill.cli.main()"
    return [sys.executable, "-c", code, "corpus", *map(str, arguments)]


def run(*arguments, before="", **settings):
    line = command(*arguments, before=before)
    return subprocess.run(line, capture_output=True, text=True, timeout=200, **settings)


@pytest.fixture
def tiny_blocks(monkeypatch):
    monkeypatch.setattr(streams, "CHUNK", 301)
    monkeypatch.setattr(blocks, "LONG_TEXT", 700)


def read_shards(folder, kind):
    reader = {"megatron": _megatron, "llmc": _llmc, "parquet": _parquet}[kind]
    return list(map(reader, sorted(folder.glob("*.parquet" if kind == "parquet" else "*.bin"))))


def _megatron(path):
    data, index = path.read_bytes(), path.with_suffix(".idx").read_bytes()
    assert index[:17] == b"MMIDIDX\0\0\1\0\0\0\0\0\0\0"
    letter = {8: "H", 4: "i"}[index[17]]
    count, boundaries = struct.unpack_from("<QQ", index, 18)
    numbers = struct.unpack(f"<{count}i{count}q{boundaries}q", index[34:])
    lengths, pointers = numbers[:count], numbers[count : 2 * count]
    assert list(numbers[2 * count :]) == list(range(count + 1))
    assert sum(lengths) * struct.calcsize(letter) == len(data)
    places = zip(lengths, pointers, strict=True)
    return [list(struct.unpack_from(f"<{size}{letter}", data, at)) for size, at in places]


def _llmc(path):
    data, starts = path.read_bytes(), path.with_suffix(".starts").read_bytes()
    magic, version, count, *rest = struct.unpack_from("<256i", data)
    assert not any(rest)
    letter = {(20240520, 1): "H", (20240801, 7): "I"}[magic, version]
    ids = list(struct.unpack(f"<{count}{letter}", data[1024:]))
    bounds = [*struct.unpack(f"<{len(starts) // 8}q", starts), count]
    return [ids[begin:end] for begin, end in pairwise(bounds)]


def _parquet(path):
    import polars

    assert pyarrow.parquet.read_schema(path).names == ["input_ids"]
    return polars.read_parquet(path)["input_ids"].to_list()
