"""A corpus goes on after it has lost a file, and after its inputs were staged again."""

import gzip
import json
import os
import pickle
import shutil

import pyarrow as pa
import pyarrow.parquet
import pytest
from support import config
from support.corpus import built, contents, json_lines, right_ids, some_texts, tokenizer, write

from bitmill import FormatError, InputError, corpus
from bitmill.corpus import restaging, resuming

TEXTS = some_texts(4200)
OPTIONS = {"shard_size": 4000, "on_bad_record": "skip"}


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda file: None)


@pytest.fixture
def raw(tmp_path):
    """Two units in each of two files, and a compressed file."""
    write(tmp_path / "raw/a.jsonl", json_lines([*TEXTS[:1400], None]))
    table = pa.table({"text": TEXTS[1400:4100]})
    plain = {"compression": "none", "use_dictionary": False}
    pyarrow.parquet.write_table(table, tmp_path / "raw/b.parquet", 500, **plain)
    write(tmp_path / "raw/c.jsonl.gz", gzip.compress(json_lines(TEXTS[4100:])))
    return tmp_path / "raw"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def build(raw, out, **options):
    return corpus.build(tokenizer(), raw, out, **OPTIONS | options)


def shards(out):
    return {path.name: path.read_bytes() for path in out.glob("shard-*")}


def change_a_byte(path, text):
    data = path.read_bytes()
    assert text in data
    os.utime(write(path, data.replace(text, b"x" + text[1:])), (1, 1))


@pytest.mark.parametrize("kind", ["megatron", pytest.param("parquet", marks=pytest.mark.slow)])
def test_a_lost_shard_costs_one_unit(kind, raw, out):
    whole = build(raw, out, format=kind)
    sound, opened = contents(out), corpus.open(out)
    lost = sorted(out.glob("shard-00001-*"))[0]
    lost.unlink()
    untouched = {path: path.stat() for path in out.iterdir()}
    assert pickle.loads(pickle.dumps(opened))[0].tolist() == opened[0].tolist()

    assert not build(raw, out, format=kind, rank=4, world_size=5).complete
    meanwhile = corpus.open(out)
    assert meanwhile[-1].tolist() == right_ids(TEXTS[-1:])[0]
    for read_all in (lambda: list(meanwhile), lambda: corpus.check(out)):
        with pytest.raises(FormatError, match=f"{lost.name} is missing"):
            read_all()

    summary = build(raw, out, format=kind)
    assert 0 < summary.bytes_read < whole.bytes_read / 3
    assert (summary.complete, summary.documents, summary.files) == (True, 4200, whole.files)
    assert contents(out) == sound
    assert all(os.path.samestat(path.stat(), status) for path, status in untouched.items())
    assert len(list(meanwhile)) == 4200


def test_ranks_replace_lost_files(raw, out):
    build(raw, out)
    sound = contents(out)
    for path in [out / "rejects.jsonl", *sorted(out.glob("shard-*"))[::40]]:
        path.unlink()
    assert [build(raw, out, rank=n, world_size=2).complete for n in (1, 0)] == [False, True]
    assert contents(out) == sound


def test_other_bytes_never_replace_a_lost_shard(raw, out):
    build(raw, out)
    (lost := out / "shard-00000-000001.bin").unlink()
    left, status = shards(out), (raw / "a.jsonl").stat()
    change_a_byte(raw / "a.jsonl", b"377 ")
    os.utime(raw / "a.jsonl", ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(InputError, match=r"a\.jsonl.* has changed"):
        build(raw, out)
    assert (shards(out), lost.exists(), (out / "manifest.json").exists()) == (left, False, True)


def forget_checksums(out):
    """As in a corpus of the first rules."""
    for path in out.rglob("*.json"):
        stored = json.loads(path.read_bytes())
        write(path, json.dumps({k: v for k, v in stored.items() if k not in ("units", "pieces")}))


@pytest.mark.parametrize("world_size", [pytest.param(1, marks=pytest.mark.slow), 2])
@pytest.mark.parametrize("sums", ["at the start", "by each unit", "none"])
def test_staged_again(world_size, sums, raw, out, tmp_path, monkeypatch):
    whole = build(raw, tmp_path / "whole")
    if sums != "at the start":
        monkeypatch.setattr(restaging, "SUMMED_AT_START", 0)
    first = build(raw, out, rank=0, world_size=world_size)
    if sums == "none":
        forget_checksums(out)
    changed = shutil.copytree(raw, tmp_path / "changed")
    change_a_byte(changed / "a.jsonl", b"1399 ")
    with pytest.raises(InputError, match=r"a\.jsonl has changed"):
        build(changed, out)

    moved = raw.rename(tmp_path / "moved")
    os.utime(moved / "b.parquet", (1, 1))
    assert build(moved, out).bytes_read == whole.bytes_read - first.bytes_read
    assert shards(out) == shards(tmp_path / "whole")
    assert corpus.check(out).manifest["inputs"][0]["name"] == str(moved / "a.jsonl")
    change_a_byte(moved / "b.parquet", b"4050 ")
    os.utime(moved / "b.parquet", (2, 2))
    with pytest.raises(InputError, match=r"b\.parquet.* has changed"):
        build(moved, out)


def test_a_change_in_what_has_not_been_read(raw, out, tmp_path, monkeypatch):
    build(raw, tmp_path / "small", rank=0, world_size=2)
    monkeypatch.setattr(restaging, "SUMMED_AT_START", 0)
    build(raw, out, rank=0, world_size=2)
    write(out / "shard-00003-000999.bin", "of a unit that was killed")
    change_a_byte(raw / "b.parquet", b"4050 ")
    with pytest.raises(InputError, match=r"b\.parquet has changed"):
        build(raw, tmp_path / "small")
    build(raw, out)
    build(raw, tmp_path / "afresh")
    assert contents(out) == contents(tmp_path / "afresh")


def test_a_run_goes_on_with_the_quoting_that_it_asked_for(raw, out):
    write(raw / "d.tsv", 'id\ttext\n1\t"Yes"\n')
    with pytest.raises(InputError, match="quoting="):
        build(raw, out, threads=1)
    assert build(raw, out, quoting="none").bytes_read < (raw / "a.jsonl").stat().st_size
    assert [ids.tolist() for ids in corpus.check(out)] == right_ids([*TEXTS, '"Yes"'])
    with pytest.raises(InputError, match="quoting has changed"):
        build(raw, out, quoting="csv")


def test_a_corpus_keeps_the_rules_that_it_began_with(out, tmp_path, monkeypatch):
    damaged = b'{"text": "cut\n' + json_lines(TEXTS[:1400])
    files = {
        "README.md": b"# Card",
        "a": damaged,
        "b.jsonl": b'{"TEXT": "a"}',
        "c.tsv": b'text\n"b"',
    }
    for name, content in files.items():
        write(tmp_path / "in" / name, content)
    with monkeypatch.context() as patch:
        patch.setattr(resuming, "RULES", 1)
        build(tmp_path / "in", out, rank=0, world_size=2)
    assert "rules" not in json.loads((out / ".work/recipe.json").read_bytes())["options"]
    forget_checksums(out)
    assert built(tmp_path / "in", out, **OPTIONS) == right_ids(["# Card", damaged.decode(), "b"])


def test_a_corpus_goes_on_when_more_of_its_models_folder_is_read(tmp_path, out):
    model, texts = tmp_path / "model", tmp_path / "texts.jsonl"
    write(texts, json_lines(TEXTS[:9]))
    write(model / "tokenizer.json", json.dumps(config()).encode())
    corpus.build(model, texts, out, eos=0)
    before = contents(out)
    next(out.glob("shard-*.bin")).unlink()
    write(model / "tokenizer_config.json", b'{"max_len": 512, "padding_side": "left"}')
    assert corpus.build(model, texts, out, eos=0).complete
    assert contents(out) == before
    write(model / "added_tokens.json", b'{"the": 258}')
    with pytest.raises(InputError, match="the tokenizer has changed"):
        corpus.build(model, texts, out, eos=0)
