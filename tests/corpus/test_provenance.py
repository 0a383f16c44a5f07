"""Each document's source and kept fields, nested fields, and the limits on lengths."""

import csv
import datetime
import decimal
import gzip
import io
import json
import os

import pyarrow as pa
import pyarrow.dataset
import pyarrow.feather
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.corpus import (
    CONFIG,
    EOS,
    built,
    contents,
    json_lines,
    rejects,
    right_ids,
    run,
    some_texts,
    tiny_blocks,  # noqa: F401
    tokenizer,
    write,
)

from bitmill import FormatError, InputError, corpus
from bitmill.corpus import resuming
from bitmill.documents import json_lines as json_reader
from bitmill.documents import records

KINDS = ["jsonl", "csv", "parquet", "arrow"]


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda file: None)


def saved(kind, folder, rows):
    """A CSV has the rows' objects as JSON in its cells."""
    path = folder / f"raw.{kind}"
    if kind == "jsonl":
        return write(path, "".join(json.dumps(row) + "\n" for row in rows))
    if kind == "csv":
        writer = csv.DictWriter(text := io.StringIO(), rows[0])
        writer.writeheader()
        for row in rows:
            writer.writerow({k: v if isinstance(v, str) else json.dumps(v) for k, v in row.items()})
        return write(path, text.getvalue())
    save = pyarrow.parquet.write_table if kind == "parquet" else pyarrow.feather.write_feather
    save(pa.Table.from_pylist(rows), path)
    return path


def notes(out):
    opened = corpus.check(out)
    return [(*opened.source(n), opened.fields(n)) for n in range(len(opened))]


@pytest.mark.usefixtures("tiny_blocks")
@pytest.mark.parametrize("kind", KINDS)
def test_nested_and_kept_fields(kind, tmp_path):
    rows = [
        {"id": f'é"{n}', "meta": {"body": f"text {n}", "tags": [n, 2**60], "in": {"url": f"u{n}"}}}
        for n in range(40)
    ]
    rows[3]["meta"], rows[5]["meta"]["body"], rows[7]["meta"]["in"] = None, None, None
    path, out = saved(kind, tmp_path, rows), tmp_path / "out"
    first = 2 if kind == "csv" else 1
    options = {"field": "meta.body", "keep": ["ID", "meta.tags", "meta.in.url"], "shard_size": 50}
    with pytest.raises(InputError, match=rf"raw\.{kind}, (line|row) {3 + first}: the field 'meta"):
        built(path, out, **options)
    good = [n for n in range(40) if n not in (3, 5)]
    assert built(path, out, on_bad_record="skip", **options) == right_ids(f"text {n}" for n in good)
    assert [each["line"] - first for each in rejects(out)] == [3, 5]
    urls = {n: None if n == 7 else f"u{n}" for n in good}
    assert notes(out) == [
        (str(path), n + first, {"ID": f'é"{n}', "meta.tags": [n, 2**60], "meta.in.url": urls[n]})
        for n in good
    ]


@pytest.mark.parametrize("kind", KINDS)
def test_a_name_with_a_dot_comes_first(kind, tmp_path):
    path = saved(kind, tmp_path, [{"a": {"b": "nested", "c": "only"}, "a.B": "literal"}])
    assert built(path, tmp_path / "1", field="a.b") == right_ids(["literal"])
    assert built(path, tmp_path / "2", field="a.c") == right_ids(["only"])
    with pytest.raises(InputError, match="there is no field 'd'; the fields are 'b', 'c'"):
        built(path, tmp_path / "3", field="a.d")
    with pytest.raises(InputError, match=r"keep names the field 'a\.d'"):
        built(path, tmp_path / "3", field="a.c", keep=["a.b", "a.d"])


KEYS = st.sampled_from(["a", "A", "b", "a.b", "a.B", "a.b.a", "b.a", r"\u0061", "", "%"])
VALUES = st.sampled_from(
    ['"x"', r'"\u00e9\n"', r'"\ud800"', " null", "1e2", "[1, {}]", "NaN", "0x"]
)


def objects(values):
    members = st.lists(st.tuples(KEYS, values), max_size=3)
    return members.map(lambda pairs: "{" + ",".join(f'"{k}":{v}' for k, v in pairs) + "}")


@given(
    st.lists(objects(st.recursive(VALUES, objects, max_leaves=4)), min_size=1, max_size=5),
    st.sampled_from(["a.b", "a.b.a", "a.", "a", "%"]),
)
def test_the_kernel_finds_what_python_finds(lines, field):
    numbered = list(enumerate(map(str.encode, lines), 1))
    block = "\n".join([*lines, ""]).encode()
    texts = json_reader._parse(block, field)
    assert (texts.records(), texts.bad) == json_reader._parse_each(numbered, field)
    for line, value in zip(lines, json_reader._values(block, field), strict=True):
        if value:
            assert repr(json.loads(value)) == repr(records.value_of(json.loads(line), field))


def test_kept_fields_do_not_depend_on_the_blocks(tmp_path, request):
    lines = [b'{"text": "a", "n": 1.50, "s": "\xc3\xa9"}'] * 30
    lines[4], lines[20] = b'{"text": "\xff"}', b'\xef\xbb\xbf{"text": "b", "n": 1e400}\r'
    path = write(tmp_path / "a.jsonl", b"\n".join(lines))
    options = {"keep": ["n", "s"], "on_bad_record": "skip"}
    built(path, tmp_path / "1", **options)
    request.getfixturevalue("tiny_blocks")
    built(path, tmp_path / "2", **options)
    assert contents(tmp_path / "1") == contents(tmp_path / "2")
    assert notes(tmp_path / "1")[19] == (str(path), 21, {"n": float("inf"), "s": None})


def test_values_that_json_lacks(tmp_path):
    columns = {
        "text": ["a", "b"],
        "at": pa.array([10**18 + 1, None], pa.timestamp("ns")),
        "day": [datetime.date(2020, 1, 2), None],
        "price": [decimal.Decimal("1.10"), None],
        "map": pa.array([[("k", 1)], None], pa.map_(pa.string(), pa.int8())),
        "raw": [b"ok", b"\xff"],
    }
    pyarrow.parquet.write_table(pa.table(columns), path := tmp_path / "a.parquet")
    keep = ["at", "day", "price", "map.k", "raw"]
    built(path, tmp_path / "out", keep=keep, on_bad_record="skip")
    values = ["2001-09-09T01:46:40.000000001", "2020-01-02", "1.10", 1, "ok"]
    assert notes(tmp_path / "out") == [(str(path), 1, dict(zip(keep, values, strict=True)))]
    [reject] = rejects(tmp_path / "out")
    assert reject["line"] == 2
    assert "bytes that are not text" in reject["cause"]


def test_sources_in_files_that_units_and_ranks_divide(tmp_path):
    texts = [f"{n} " + "word " * 60 for n in range(500)]
    lines = json_lines(texts).splitlines(keepends=True)
    a = write(tmp_path / "a.jsonl", b"".join([*lines[:300], b"\r\n", b"{\n", *lines[300:]]))
    b, c = tmp_path / "b.parquet", write(tmp_path / "c.jsonl.gz", gzip.compress(lines[0]))
    table = pa.table({"id": range(500), "text": texts})
    pyarrow.parquet.write_table(table, b, 50, compression="none", use_dictionary=False)
    options = {"shard_size": 4000, "keep": "id", "on_bad_record": "skip", "world_size": 3}
    for rank in (2, 0, 1):
        corpus.build(tokenizer(), [c, a, b, c, c], tmp_path / "out", rank=rank, **options)
    assert len(corpus.open(tmp_path / "out").manifest["units"]) == 6
    assert notes(tmp_path / "out") == [
        (str(c), 1, {"id": 0}),
        *((str(a), n + (1 if n < 300 else 3), {"id": n}) for n in range(500)),
        *((str(b), n + 1, {"id": n}) for n in range(500)),
        *[(str(c), 1, {"id": 0})] * 2,
    ]


@pytest.mark.usefixtures("tiny_blocks")
@pytest.mark.parametrize(
    ("options", "lines"),
    [({}, [1]), ({"lines": True}, [1, 3, 4, 7]), ({"separator": "\n\n"}, [1, 3, 7])],
)
def test_sources_in_plain_text(options, lines, tmp_path):
    path = write(tmp_path / "a.txt", "a\r\n\r\n" + "long " * 400 + "\nb\n\n\nc")
    built(path, tmp_path / "out", **options)
    assert notes(tmp_path / "out") == [(str(path), line, {}) for line in lines]


def test_other_readers_pass_over_the_sidecars(tmp_path):
    path, out = write(tmp_path / "a.jsonl", json_lines("ab")), tmp_path / "out"
    built(path, out, keep=["id"], format="parquet")
    table = pyarrow.dataset.dataset(out, ignore_prefixes=[".", "_", "manifest"]).to_table()
    assert table.to_pydict() == {"input_ids": right_ids("ab")}
    built(path, tmp_path / "kept", keep=["id"])
    built(path, tmp_path / "plain")
    for file in (tmp_path / "kept").glob("shard-*"):
        assert file.read_bytes() == (tmp_path / "plain" / file.name).read_bytes()
    # With the output among the inputs, the sidecars are not taken for data.
    folder = write(tmp_path / "in/a.txt", "a").parent
    assert built(folder, folder) == built(folder, folder) == right_ids("a")


@pytest.mark.parametrize("suffix", [".sources", ".fields", ".field-ends"])
def test_a_lost_or_damaged_sidecar(suffix, tmp_path):
    path, out = write(tmp_path / "a.jsonl", json_lines(some_texts(20))), tmp_path / "out"
    built(path, out, keep="id", shard_size=300)
    sound, file = contents(out), out / f"_shard-00000-000001{suffix}"
    write(file, file.read_bytes()[::-1])
    with pytest.raises(FormatError, match=f"{file.name} has the wrong checksum"):
        corpus.check(out)
    file.unlink()
    built(path, out, keep="id", shard_size=300)
    assert contents(out) == sound


@pytest.mark.parametrize("world_size", [1, 2])
def test_a_corpus_of_the_first_version_goes_on_without_sidecars(world_size, tmp_path, monkeypatch):
    texts = ["word " * 60] * 500
    path, out = write(tmp_path / "a.jsonl", json_lines(texts)), tmp_path / "out"
    with monkeypatch.context() as patch:
        patch.setattr(resuming, "VERSION", 1)
        corpus.build(tokenizer(), path, out, shard_size=4000, rank=0, world_size=world_size)
    (out / "shard-00000-000001.idx").unlink()
    with pytest.raises(InputError, match="keep has changed"):
        built(path, out, shard_size=4000, keep="id")
    assert built(path, out, shard_size=4000) == right_ids(texts)
    assert not list(out.glob("_*"))
    opened = corpus.check(out)
    assert not {"filtered", "lines_before"} & opened.manifest.keys()
    with pytest.raises(InputError, match="before bitmill stored each document's source"):
        opened.source(0)


@pytest.mark.usefixtures("tiny_blocks")
@pytest.mark.parametrize("overlong", ["skip", "truncate"])
@pytest.mark.parametrize("eos", [True, None])
@pytest.mark.parametrize("kind", ["records", "streamed text"])
def test_limits_on_lengths(kind, eos, overlong, tmp_path):
    texts = ["x" * size for size in (3, 4, 5, 2000, 9, 10, 11, 1)]
    inputs, options = write(tmp_path / "a.jsonl", json_lines([*texts, None])), {"keep": "id"}
    if kind == "streamed text":
        inputs = [write(tmp_path / f"{n}.txt", text) for n, text in enumerate([*texts, b"\xff"])]
        options = {}
    options |= {"min_tokens": 5, "max_tokens": 10, "overlong": overlong, "on_bad_record": "skip"}
    whole = [ids if eos else ids[:-1] for ids in right_ids(texts)]
    right = {n: ids for n, ids in enumerate(whole) if 5 <= len(ids) <= 10}
    cut = {n: [*ids[:9], EOS if eos else ids[9]] for n, ids in enumerate(whole) if len(ids) > 10}
    counts = {"too_short": 8 - len(right) - len(cut), "too_long": len(cut), "truncated": 0}
    if overlong == "truncate":
        right = dict(sorted((right | cut).items()))
        counts |= {"too_long": 0, "truncated": len(cut)}
    for _ in range(2):  # the second time from the manifest
        summary = corpus.build(tokenizer(), inputs, tmp_path / "out", eos=eos, **options)
        assert {name: getattr(summary, name) for name in counts} == counts
        assert summary.documents + summary.rejected + summary.too_short + summary.too_long == 9
    opened = corpus.open(tmp_path / "out")
    assert opened.manifest["filtered"] == counts
    assert [ids.tolist() for ids in opened] == list(right.values())
    assert notes(tmp_path / "out") == [
        (str(inputs), n + 1, {"id": n}) if kind == "records" else (str(inputs[n]), 1, {})
        for n in right
    ]


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("a.jsonl", {"overlong": "truncate"}, "needs max_tokens"),
        ("a.jsonl", {"min_tokens": 9, "max_tokens": 8}, "must not exceed"),
        ("a.jsonl", {"max_tokens": 1}, "no room for text"),
        ("a.jsonl", {"keep": ["id", ""]}, "non-empty"),
        ("a.jsonl", {"chat": "id", "eos": None}, "so give no eos"),
        ("a.jsonl", {"chat": "id", "field": "other"}, "so give no field"),
        ("a.txt", {"keep": "id"}, "plain text has no fields"),
        ("a.txt", {"keep": "id", "lines": True}, "needs records with fields"),
    ],
)
def test_options_that_cannot_work(name, options, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        built(write(tmp_path / name, json_lines("a")), tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_the_command(tmp_path):
    model, out = write(tmp_path / "tokenizer.json", json.dumps(CONFIG)), tmp_path / "out"
    rows = [{"id": n, "url": "\x1b[0m", "text": text} for n, text in enumerate(["", "Hello"])]
    path = saved("jsonl", tmp_path, rows)
    cached = os.environ | {"BITMILL_CACHE": str(tmp_path / "cache"), "BITMILL_CACHE_BYTES": ""}
    done = run("-t", model, path, "-o", out, "--keep", "id, url", "--min-tokens", 2, env=cached)
    assert "left out 1 document with fewer tokens than --min-tokens\n" in done.stdout
    head = f'document 0: 6 tokens\nsource: {path}:2\nid: 1\nurl: "\\u001b[0m"\n\n'
    assert run("--show", out, 0, env=cached).stdout == head + "Hello<|endoftext|>\n"
    done = run("--show", out, 0, env=cached | {"BITMILL_CACHE": str(tmp_path / "empty")})
    assert done.stdout == head + " ".join(map(str, right_ids(["Hello"])[0])) + "\n"
    assert "give the tokenizer with -t" in done.stderr
    shown = json.loads(run("--show", out, 0, "-t", model, "--json").stdout)
    assert (shown["text"], shown["line"]) == ("Hello<|endoftext|>", 2)
    assert "has no document 1" in run("--show", out, 1).stderr
