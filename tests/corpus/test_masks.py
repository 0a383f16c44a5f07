"""Corpora of conversations with kept fields: what is stored, by any runner, after any kill."""

import csv
import gzip
import json
import os
import signal
from pathlib import Path
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet
import pytest
from support import added, config
from support.chat import masked, say
from support.corpus import STRIKE, contents, rejects, run, tokenizer, write

import bitmill
from bitmill import InputError, UnsupportedError, corpus

TEMPLATE = (
    "{% if tools %}{{ tools | tojson }}{% endif %}{{ greeting }}"
    "{% for m in messages %}<s>{{ m.role }}:"
    "{% if m.role == 'assistant' %}{% generation %}{{ m.content }}</s>{% endgeneration %}"
    "{% else %}{{ m.content }}</s>{% endif %}{% endfor %}"
)
OPTIONS = {"chat": "messages", "keep": ["id"], "shard_size": 4000, "on_bad_record": "skip"}
LIMITS = {"max_tokens": 150, "overlong": "truncate"}


def record(n):
    turns = [say("user", "q" * (n % 160)), say("assistant", f"answer {n}")]
    return {"id": n, "messages": turns, "unused": "x" * 300}


def as_lines(records):
    return "".join(json.dumps(each) + "\n" for each in records).encode()


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    tokens = [added(text, id=256 + n, special=True) for n, text in enumerate(["<s>", "</s>"])]
    write(folder / "tokenizer.json", json.dumps(config(merges=(), added_tokens=tokens)))
    write(folder / "chat_template.jinja", TEMPLATE)
    return folder


@pytest.fixture(scope="module")
def job(model, tmp_path_factory):
    folder, records = tmp_path_factory.mktemp("job"), list(map(record, range(400)))
    records[290]["messages"] = [say("user", "unanswered")]
    write(folder / "in/a.jsonl", as_lines(records[:300]))
    write(folder / "in/b.jsonl.gz", gzip.compress(as_lines(records[300:])))
    summary = corpus.build(model, folder / "in", folder / "out", threads=1, **OPTIONS | LIMITS)
    line = ["-t", model, folder / "in", "--chat", "messages", "--keep", "id", "--shard-size", 4000]
    line += ["--on-bad-record", "skip", "--max-tokens", 150, "--overlong", "truncate"]
    return SimpleNamespace(
        folder=folder, summary=summary, line=line, right=contents(folder / "out")
    )


def test_what_is_stored(job, model):
    tok, opened = bitmill.load(model), corpus.check(job.folder / "out")
    # Before the answer come the question and 18 other tokens, and after it one.
    replies = {n: [*f"answer {n}", "</s>"] for n in range(400) if n != 290}
    left = {n: reply[: max(150 - 18 - n % 160, 0)] for n, reply in replies.items()}
    kept = [n for n in left if left[n]]
    assert [opened.fields(at)["id"] for at in range(len(opened))] == kept
    for at, n in enumerate(kept):
        assert masked(tok, opened[at].tolist(), opened.loss_mask(at)) == ["".join(left[n])]
        name, line = ("a.jsonl", n + 1) if n < 300 else ("b.jsonl.gz", n - 299)
        assert opened.source(at) == (str(job.folder / "in" / name), line)
    assert [(each["line"], each["file"][-7:]) for each in rejects(job.folder / "out")] == [
        (291, "a.jsonl")
    ]
    assert job.summary.too_long == 399 - len(kept) > 0
    assert job.summary.truncated == sum(left[n] != replies[n] for n in kept) > 0


def test_ranks_and_threads(job, model, tmp_path):
    for rank in (1, 0, 2):
        share = {"rank": rank, "world_size": 3, "threads": 3}
        corpus.build(model, job.folder / "in", tmp_path, **OPTIONS | LIMITS | share)
    assert contents(tmp_path) == job.right


def test_a_lost_mask(job, model, tmp_path):
    for name, data in job.right.items():
        if name != "_shard-00001-000000.mask":
            write(tmp_path / name, data)
    assert len(contents(tmp_path)) == len(job.right) - 1
    corpus.build(model, job.folder / "in", tmp_path, **OPTIONS | LIMITS)
    assert contents(tmp_path) == job.right


@pytest.mark.slow
@pytest.mark.parametrize("point", [4, 37, -2])  # 4 is between a shard and its sidecars
def test_killed(point, job, model, tmp_path):
    units = {name.split("-")[1] for name in job.right if name.startswith("shard-")}
    before = STRIKE.format(point % (len(job.right) + len(units) + 1), signal.SIGKILL)
    assert run(*job.line, "-o", tmp_path, before=before).returncode == -signal.SIGKILL
    left = {path: path.stat() for path in tmp_path.glob("*shard-*")}
    assert left
    corpus.build(model, job.folder / "in", tmp_path, **OPTIONS | LIMITS)
    assert contents(tmp_path) == job.right
    assert all(os.path.samestat(path.stat(), status) for path, status in left.items())


@pytest.mark.slow
def test_ray(job, tmp_path):
    home = write(tmp_path / "home/ray_bootstrap_config.yaml", "{}").parent
    settings = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    on_loopback = os.environ | settings | {"HOME": str(home)}
    done = run(*job.line, "-o", tmp_path / "out", "--ray", "local", env=on_loopback)
    assert done.returncode == 0, done.stderr
    assert contents(tmp_path / "out") == job.right


@pytest.mark.parametrize("kind", ["jsonl", "parquet", "csv", "texts"])
def test_tools_and_variables_in_each_kind_of_input(kind, model, tmp_path):
    turns = [say("user", "q"), say("assistant", "a")]
    records = [
        {"data": {"turns": turns}, "tools": [{"a": 1}], "chat_template_kwargs": None},
        {"data": None, "tools": [{"a": 1}], "chat_template_kwargs": None},
        {"data": {"turns": turns}, "tools": [{"b": 2}], "chat_template_kwargs": {"greeting": "Hi"}},
    ]
    path, options = tmp_path / f"a.{kind}", {"chat": "data.turns", "on_bad_record": "skip"}
    if kind == "jsonl":
        write(path, as_lines(records))
    elif kind == "parquet":
        pyarrow.parquet.write_table(pa.Table.from_pylist(records), path)
    elif kind == "csv":
        cells = [
            [json.dumps(v).replace('"', '""') if v else "" for v in r.values()] for r in records
        ]
        write(path, "\n".join('"' + '","'.join(row) + '"' for row in [list(records[0]), *cells]))
    else:
        path, options["texts"] = None, records
    corpus.build(model, path, tmp_path / "out", **options)
    rest = "<s>user:q</s><s>assistant:a</s>"
    assert list(map(bitmill.load(model).decode, corpus.check(tmp_path / "out"))) == [
        '[{"a": 1}]' + rest,
        '[{"b": 2}]Hi' + rest,
    ]
    assert [each["line"] for each in rejects(tmp_path / "out")] == [3 if kind == "csv" else 2]


def test_mistakes_are_named_before_anything_is_written(model, tmp_path):
    path, out = write(tmp_path / "a.jsonl", as_lines([record(1)])), tmp_path / "out"
    with pytest.raises(InputError, match=r"a\.jsonl, line 1: there is no field 'turns'"):
        corpus.build(model, path, out, chat="turns", on_bad_record="skip")
    with pytest.raises(InputError, match="'unused' is a string, not a list of messages"):
        corpus.build(model, path, out, chat="unused", on_bad_record="skip")
    with pytest.raises(InputError, match="takes conversations with chat="):
        corpus.build(model, path, out, field="messages", eos=None)
    with pytest.raises(UnsupportedError, match="no default chat template"):
        corpus.build(tokenizer(), path, out, chat="messages")
    assert not out.exists()


def test_a_changed_template_is_refused(job, model, tmp_path):
    corpus.build(model, job.folder / "in", tmp_path / "out", rank=0, world_size=3, **OPTIONS)
    for file in model.iterdir():
        write(tmp_path / "model" / file.name, file.read_bytes())
    write(tmp_path / "model/additional_chat_templates/tool_use.jinja", TEMPLATE + "!")
    with pytest.raises(InputError, match="the tokenizer has changed"):
        corpus.build(tmp_path / "model", job.folder / "in", tmp_path / "out", **OPTIONS)


@pytest.mark.parametrize("kind", ["megatron", "parquet"])
def test_stored_sidecars(kind):
    opened = corpus.check(Path(__file__).parents[1] / f"stored/corpus-2-{kind}")
    assert [(*opened.source(n), opened.fields(n)) for n in range(3)] == [
        ("memory:///raw.jsonl", line, {"id": n}) for line, n in [(1, 0), (2, 1), (4, 2)]
    ]
    for n in range(3):
        assert opened.loss_mask(n).tolist() == [False] * (18 + n) + [True] * 9


@pytest.mark.parametrize("suffix", [".jsonl", ".parquet", ".csv"])
def test_tools_are_found_as_the_messages_are(model, suffix, tmp_path):
    turns, tools = [say("user", "q"), say("assistant", "a")], [{"name": "f"}]
    right = bitmill.load(model).encode_chat(turns, tools, trust=["assistant"])
    forms = [
        ("messages", {"Messages": turns, "Tools": tools}),
        ("body.messages", {"body": {"messages": turns, "tools": tools}}),
        ("body.messages", {"body": {"messages": turns}, "tools": tools}),
        ("body.messages", {"body.messages": turns, "body.tools": tools}),
    ]
    for number, (field, saved) in enumerate(forms):
        path = write(tmp_path / f"{number}{suffix}", as_lines([saved]))
        if suffix == ".parquet":
            pa.parquet.write_table(pa.Table.from_pylist([saved]), path)
        elif suffix == ".csv":
            with path.open("w") as file:
                csv.writer(file).writerows([saved, map(json.dumps, saved.values())])
        corpus.build(model, path, tmp_path / str(number), chat=field)
        assert corpus.open(tmp_path / str(number))[0].tolist() == right


@pytest.mark.parametrize("keep", [(), "id"])
def test_a_number_that_python_cannot_read_makes_a_bad_record(model, keep, tmp_path):
    lines = as_lines(map(record, range(2))).replace(b'"id": 0', b'"id": ' + b"9" * 5000)
    path = write(tmp_path / "a.jsonl", lines)
    corpus.build(model, path, tmp_path / "out", chat="messages", keep=keep, on_bad_record="skip")
    assert [each["line"] for each in rejects(tmp_path / "out")] == [1]
    assert corpus.open(tmp_path / "out").source(0).line == 2


def test_a_date_that_python_cannot_hold_makes_a_bad_record(tmp_path):
    table = pa.table({"text": ["a", "b"], "day": pa.array([2**31 - 1, 1], pa.date32())})
    pa.parquet.write_table(table, path := tmp_path / "a.parquet")
    corpus.build(tokenizer(), path, tmp_path / "out", eos=None, keep="day", on_bad_record="skip")
    assert [each["line"] for each in rejects(tmp_path / "out")] == [1]
    assert corpus.open(tmp_path / "out").fields(0) == {"day": "1970-01-02"}
