"""What a corpus holds, and reading it back."""

import json
import pickle
from itertools import pairwise

import pyarrow.parquet
import pytest
import support
from support.corpus import (
    CONFIG,
    EOS,
    built,
    contents,
    json_lines,
    read_shards,
    right_ids,
    run,
    some_texts,
    tiny_blocks,  # noqa: F401
    tokenizer,
    write,
)

import bitmill
from bitmill import FormatError, InputError, UnsupportedError, corpus
from bitmill.corpus.shards import megatron, parquet

FORMATS = ["megatron", "llmc", "parquet"]
TEXTS = ["", *some_texts(300), "x " * 2000, "a <|endoftext|> b"]
RIGHT = right_ids(TEXTS)


@pytest.fixture
def source(tmp_path):
    return write(tmp_path / "a.jsonl", json_lines(TEXTS))


@pytest.mark.parametrize("kind", FORMATS)
def test_formats(kind, source, tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_GROUP_SIZE", 300)
    monkeypatch.setattr(megatron, "STEP", 7)
    out = tmp_path / "out"
    assert built(source, out, format=kind, shard_size=1000) == RIGHT
    shards = read_shards(out, kind)
    sizes = [sum(map(len, shard)) for shard in shards]
    assert all(size <= 1000 or len(shard) == 1 for size, shard in zip(sizes, shards, strict=True))
    assert all(sum(map(len, a)) + len(b[0]) > 1000 for a, b in pairwise(shards))

    manifest = json.loads((out / "manifest.json").read_text())
    assert manifest["version"] == 2
    assert manifest["tokenizer"]["fingerprint"] == tokenizer().fingerprint
    assert [shard["tokens"] for shard in manifest["shards"]] == sizes
    assert [shard["documents"] for shard in manifest["shards"]] == list(map(len, shards))

    opened = pickle.loads(pickle.dumps(corpus.check(out)))
    assert opened.manifest == manifest
    assert [ids.tolist() for ids in opened] == RIGHT
    assert [ids.tolist() for ids in [opened[-2], *opened[9:2:-3]]] == [RIGHT[-2], *RIGHT[9:2:-3]]
    with pytest.raises(IndexError):
        opened[len(RIGHT)]


@pytest.mark.parametrize("kind", FORMATS)
def test_bytes_do_not_depend_on_blocks(kind, source, tmp_path, monkeypatch, request):
    monkeypatch.setattr(parquet, "_GROUP_SIZE", 300)
    built(source, tmp_path / "1", format=kind, shard_size=5000)
    request.getfixturevalue("tiny_blocks")
    built(source, tmp_path / "2", format=kind, shard_size=5000)
    assert contents(tmp_path / "1") == contents(tmp_path / "2")


@pytest.mark.parametrize(
    ("size", "types"),
    [
        (256, ["uint16", "uint16", "uint8"]),
        (65_499, ["uint16", "uint16", "uint16"]),
        (65_500, ["int32", "uint16", "uint16"]),
        (65_536, ["int32", "uint16", "uint16"]),
        (65_537, ["int32", "uint32", "uint32"]),
    ],
)
def test_the_narrowest_type(size, types, tmp_path):
    model = {"type": "WordLevel", "vocab": {"a": 0, "z": size - 1}, "unk_token": "a"}
    tok, path = support.load({"version": "1.0", "model": model}), write(tmp_path / "a.txt", "z")
    for kind, dtype in zip(FORMATS, types, strict=True):
        corpus.build(tok, path, tmp_path / kind, format=kind, eos="a")
        assert read_shards(tmp_path / kind, kind) == [[[size - 1, 0]]]
        assert corpus.check(tmp_path / kind)[0].dtype == dtype


@pytest.mark.usefixtures("tiny_blocks")
@pytest.mark.parametrize("name", ["gpt2", "mistral-v1", "bert-base-uncased", "xlm-roberta-base"])
def test_streamed_documents_of_real_tokenizers(name, tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "MAX_ROW_TOKENS", 500)
    tok, texts = support.real(name), [text.replace("\r", "") for text in support.documents()[::9]]
    paths = [write(tmp_path / f"{n}.txt", text) for n, text in enumerate(texts)]
    plain = {"add_special_tokens": False, "parse_special_tokens": False}
    right = [[1, *tok.encode(text, **plain), 2] for text in texts]
    for kind in FORMATS:
        corpus.build(tok, paths, tmp_path / kind, format=kind, bos=1, eos=2, shard_size=9000)
        assert [ids.tolist() for ids in corpus.check(tmp_path / kind)] == right
    assert sum(map(len, read_shards(tmp_path / "parquet", "parquet"))) > len(texts)


def test_special_tokens(tmp_path):
    path, text = write(tmp_path / "a.txt", "<|endoftext|>"), right_ids(["<|endoftext|>"])[0][:-1]
    assert built(path, tmp_path / "1", eos=None) == [text]
    assert built(path, tmp_path / "2", eos="a", bos="<|endoftext|>") == [[EOS, *text, 97]]
    assert built(path, tmp_path / "3", parse_special_tokens=True) == [[EOS, EOS]]
    with pytest.raises(InputError, match="no EOS token; name one with eos="):
        corpus.build(support.load(support.config()), path, tmp_path / "4")


@pytest.mark.parametrize("kind", FORMATS)
def test_empty_documents_and_corpora(kind, tmp_path):
    assert built(write(tmp_path / "a.jsonl", ""), tmp_path / "1", format=kind) == []
    assert len(corpus.check(tmp_path / "1")) == 0
    path = write(tmp_path / "b.jsonl", json_lines(["", ""]))
    assert built(path, tmp_path / "2", format=kind, eos=None) == [[], []]
    assert list(map(len, corpus.check(tmp_path / "2"))) == [0, 0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"format": "npy"}, "format must be"),
        ({"shard_size": 0}, "at least 1"),
        ({"shard_size": 2**31}, "at most 2,147,483,647"),
        ({"eos": "<eos>"}, "not a single token; the special ones are <.endoftext.>"),
        ({"eos": 259}, "below 259"),
        ({"rank": 1}, "both"),
        ({"rank": 2, "world_size": 2}, "from 0 to 1"),
        ({"rank": 0, "world_size": 1, "ray": "local"}, "no rank"),
        ({"separator": ""}, "separator"),
        ({"on_bad_record": "ignore"}, "'fail' or 'skip'"),
    ],
)
def test_wrong_options(options, cause, source, tmp_path):
    with pytest.raises(InputError, match=cause):
        built(source, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("kind", FORMATS)
def test_check_finds_damage_and_the_same_call_mends_it(kind, source, tmp_path):
    out = tmp_path / "out"
    built(source, out, format=kind, shard_size=9000)
    sound = contents(out)
    for path in sorted(out.glob("shard-*"))[:2]:
        data = bytearray(sound[path.name])
        data[-9] ^= 1
        write(path, bytes(data))
        with pytest.raises(FormatError, match=f"{path.name} has the wrong checksum"):
            corpus.check(out)
        path.unlink()
        with pytest.raises(FormatError, match=f"{path.name} is missing"):
            corpus.open(out)
        built(source, out, format=kind, shard_size=9000)
        assert contents(out) == sound
    write(out / "old.bin", "")
    with pytest.raises(FormatError, match=r"old\.bin looks like a shard"):
        corpus.check(out)


def test_damaged_manifests(source, tmp_path):
    out = tmp_path / "out"
    built(source, out)
    sound = (out / "manifest.json").read_text()
    for old, new, error in [
        ('"version": 2', '"version": 3', UnsupportedError),
        ('"documents": 303', '"documents": 302', FormatError),
        ('"name": "shard', '"name": "../shard', FormatError),
        ("uint16", "int32", FormatError),
        ("}", "", FormatError),
    ]:
        write(out / "manifest.json", sound.replace(old, new))
        with pytest.raises(error):
            corpus.open(out)[0]


def test_the_fingerprint_follows_the_rules_and_not_the_file(tmp_path):
    tokenizer().save(tmp_path / "image")
    assert bitmill.load(tmp_path / "image").fingerprint == tokenizer().fingerprint
    for change in [
        {"normalizer": {"type": "NFC"}},
        {"model": support.config([("b", "a")])["model"]},
    ]:
        assert support.load(CONFIG | change).fingerprint != tokenizer().fingerprint


def test_the_command(source, tmp_path):
    model, out = write(tmp_path / "tokenizer.json", json.dumps(CONFIG)), tmp_path / "out"
    done = run("-t", model, source, "--out", out, "--format", "parquet", "--shard-size", "5k")
    assert (done.returncode, done.stderr) == (0, "")
    assert f"303 documents and {sum(map(len, RIGHT)):,} tokens" in done.stdout
    assert pyarrow.parquet.read_table(sorted(out.glob("*.parquet")))[0].to_pylist() == RIGHT
    assert json.loads(run("--check", out, "--json").stdout)["documents"] == 303

    text = write(tmp_path / "a.txt", "a\n\nb")
    run(
        "-t", model, text, "-o", tmp_path / "2", "--separator", r"\n\n", "--eos", "none", check=True
    )
    assert read_shards(tmp_path / "2", "megatron") == [[[97], [98]]]
    for arguments, cause in [
        (["-t", model, source], "--out"),
        (["--check", out, "--field", "x"], "--check takes no"),
        (["--check", tmp_path], "has no manifest.json"),
        (["-t", model, source, "-o", "s3://bucket/out"], "not a URL"),
    ]:
        done = run(*arguments)
        assert done.returncode
        assert cause in done.stderr
        assert done.stderr.count("\n") == 1


def test_progress(source, tmp_path, capsys):
    built(source, tmp_path / "1")
    assert capsys.readouterr().err == ""
    built(source, tmp_path / "2", progress=True)
    size = f"{source.stat().st_size / 1000:.1f}"
    assert f"{size}/{size} kB" in capsys.readouterr().err
