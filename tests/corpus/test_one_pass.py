"""Corpora from standard input and from Python's iterables."""

import gzip
import io
import json
import sqlite3
import sys

import pyarrow as pa
import pyarrow.parquet
import pytest
from support.corpus import (
    CONFIG,
    built,
    json_lines,
    rejects,
    right_ids,
    run,
    some_texts,
    tiny_blocks,  # noqa: F401
    tokenizer,
    write,
)

from bitmill import InputError, corpus

pytestmark = pytest.mark.usefixtures("tiny_blocks")

TEXTS = some_texts(30)


class Pipe(io.BytesIO):
    def seek(self, *_):
        raise io.UnsupportedOperation

    tell = seek

    def seekable(self):
        return False


@pytest.fixture
def pipe(monkeypatch):
    return lambda data: monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(Pipe(data)))


def parquet(texts):
    pyarrow.parquet.write_table(pa.table({"text": texts}), file := io.BytesIO(), 7)
    return file.getvalue()


@pytest.mark.parametrize(
    ("data", "options", "texts", "kind"),
    [
        (json_lines(TEXTS), {}, TEXTS, "jsonl"),
        (gzip.compress(json_lines(TEXTS)), {"keep": "id"}, TEXTS, "jsonl"),
        (json_lines(TEXTS).decode().replace("\n", "\r\n").encode("utf-16"), {}, TEXTS, "jsonl"),
        (parquet(TEXTS), {}, TEXTS, "parquet"),
        (b"id,text\n1,a\n2,b", {}, "ab", "csv"),
        (b"a\nb\n", {"lines": True}, "ab", "text"),
        (b"long " * 400, {}, ["long " * 400], "text"),
    ],
    ids=range(7),
)
def test_standard_input(data, options, texts, kind, pipe, tmp_path):
    pipe(data)
    summary = corpus.build(tokenizer(), "-", tmp_path, **options)
    assert (summary.bytes_read, summary.files) == (len(data), {kind: 1})
    opened = corpus.check(tmp_path)
    assert [ids.tolist() for ids in opened] == right_ids(texts)
    assert opened.source(-1) == ("<stdin>", len(texts) + (kind == "csv"))


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (b"", {}, "<stdin>: it is empty"),
        (json_lines([*TEXTS, None]), {}, "<stdin>, line 31: the field 'text' is null"),
        (parquet(["a", None]), {}, "<stdin>, row 2: "),
        (gzip.compress(json_lines(TEXTS))[:-9], {}, "<stdin>: .*truncated"),
        (json_lines(TEXTS), {"field": "body", "on_bad_record": "skip"}, "no field 'body'"),
        (json_lines(TEXTS), {"keep": "url"}, "keep names the field 'url'"),
        (json_lines(TEXTS), {"lines": True}, "lines is for plain text"),
        (b"a", {"rank": 0, "world_size": 2}, "only one process can read standard input"),
    ],
    ids=range(8),
)
def test_bad_standard_input(data, options, cause, pipe, tmp_path):
    pipe(data)
    with pytest.raises(InputError, match=cause):
        corpus.build(tokenizer(), "-", tmp_path, **options)
    assert not (tmp_path / "manifest.json").exists()


def test_a_real_pipe(tmp_path):
    model = write(tmp_path / "tokenizer.json", json.dumps(CONFIG))
    done = run("-t", model, "-", "-o", tmp_path / "out", input=json_lines(TEXTS).decode())
    assert done.returncode == 0, done.stderr
    assert [ids.tolist() for ids in corpus.open(tmp_path / "out")] == right_ids(TEXTS)


def test_an_iterator_that_is_bound_to_its_thread(tmp_path):
    database = sqlite3.connect(":memory:")
    rows = database.execute("select value from json_each(?)", [json.dumps(TEXTS)])
    assert built(None, tmp_path, texts=(text for (text,) in rows)) == right_ids(TEXTS)
    database.close()


def test_records_and_bad_items(tmp_path):
    def items():
        record = {}
        for n, text in enumerate(TEXTS):
            record.update(meta={"body": text}, id=n)  # the same dict each time
            yield record
        yield from [None, {"id": 1}, "\ud800"]

    options = {"field": "meta.body", "keep": "id"}
    with pytest.raises(InputError, match="<texts>, item 31: this is null, not a str or a dict"):
        built(None, tmp_path, texts=items(), **options)
    found = built(None, tmp_path, texts=items(), on_bad_record="skip", **options)
    assert found == right_ids([*TEXTS, "\ufffd"])
    assert [each["line"] for each in rejects(tmp_path)] == [31, 32]
    opened = corpus.check(tmp_path)
    assert [opened.fields(n)["id"] for n in range(31)] == [*range(30), None]
    assert opened.source(30) == ("<texts>", 33)


def test_no_run_from_an_iterable_resumes(tmp_path):
    def failing():
        yield from TEXTS * 20
        raise KeyError

    with pytest.raises(KeyError):
        built(None, tmp_path / "part", texts=failing(), shard_size=1000, threads=1)
    built(None, tmp_path / "whole", texts=TEXTS)
    for out in ("part", "whole"):
        with pytest.raises(InputError, match="a run from texts cannot resume"):
            built(None, tmp_path / out, texts=(untouched := iter(TEXTS)))
        assert list(untouched) == TEXTS


def test_wrong_calls(tmp_path):
    for inputs, options, error, cause in [
        (None, {}, InputError, "give either inputs"),
        ("a.txt", {"texts": ["a"]}, InputError, "give either inputs"),
        (["-", "a.txt"], {}, InputError, "must be the only input"),
        (None, {"texts": "abc"}, TypeError, "not one str"),
        (None, {"texts": ["a"], "lines": True}, InputError, "lines is for files"),
    ]:
        with pytest.raises(error, match=cause):
            built(inputs, tmp_path, **options)
