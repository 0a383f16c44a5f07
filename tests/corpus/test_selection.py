"""Which files of a folder or a glob are read, and as what."""

import json

import fsspec
import pyarrow as pa
import pytest
from click.testing import CliRunner
from support.corpus import CONFIG, built, json_lines, right_ids, tokenizer, write

from bitmill import InputError, corpus, train_bpe
from bitmill.cli import commands

ONE, TWO, STRAY = (json_lines([text]) for text in ("one", "two", "stray"))
CARD = "---\nlanguage:\n- en\nlicense: mit\n---\n# A data set\n"

LEFT_OUT = {
    "README.md": "card",
    "data/readme.txt": "card",
    "README_zh.md": "card",
    "LICENSE": "licence",
    "Licence.txt": "licence",
    "LICENSE-MIT": "licence",
    "COPYING": "licence",
    "CITATION.cff": "notes",
    "NOTICE": "notes",
    "load_it.py": "script",
    "assets/overview.png": "figure",
    "dataset_infos.json": "metadata",
    "SHA256SUMS": "checksums",
    "checksums.txt": "checksums",
    "md5sum.txt": "checksums",
    "data/a.jsonl.sha256": "checksums",
    "data/a.jsonl.crc": "checksums",
    "data/a.jsonl~": "backup",
    "data/a.jsonl.bak": "backup",
    "data/a.bak.jsonl": "backup",
    "data/a.jsonl.orig": "backup",
    "data/#a.jsonl#": "backup",
    "backup/a.jsonl": "backup",
    "data/c.jsonl.part": "temporary",
    "data/c.jsonl._COPYING_": "temporary",
    "data/_temporary/0/task_1/part-0.jsonl": "temporary",
    "data/_SUCCESS": "bookkeeping",
    "data/_committed_4412": "bookkeeping",
    "_delta_log/00000.json": "bookkeeping",
    "data_$folder$": "bookkeeping",
}


def folder_of(root, files):
    for name, content in files.items():
        write(root / name, content)
    return root


@pytest.fixture
def data_set(tmp_path):
    files = {**dict.fromkeys(LEFT_OUT, b"stray"), "data/a.jsonl": ONE, "data/b.jsonl": TWO}
    return folder_of(tmp_path / "set", files)


@pytest.mark.parametrize("pattern", ["", "/*", "/**", "/**/*"])
@pytest.mark.parametrize("is_remote", [False, True])
def test_only_the_data_is_read(pattern, is_remote, data_set, tmp_path):
    root = str(data_set)
    if is_remote:
        fsspec.filesystem("memory").put(root, root, recursive=True)
        root = f"memory://{root}"
    summary = corpus.build(tokenizer(), root + pattern, tmp_path / "out")
    assert [ids.tolist() for ids in corpus.open(tmp_path / "out")] == right_ids(["one", "two"])
    assert summary.files == {"jsonl": 2}
    assert summary.left_out == {f"{root}/{name}": reason for name, reason in LEFT_OUT.items()}


def test_what_is_named_is_read(data_set, tmp_path):
    names = [data_set / name for name in ("README.md", "data/a.jsonl~", "data/_SUCCESS")]
    summary = corpus.build(tokenizer(), [data_set, *names], tmp_path / "1")
    assert (summary.documents, summary.files) == (5, {"jsonl": 2, "text": 3})
    assert not set(map(str, names)) & set(summary.left_out)
    write(data_set / "data/_temporary/0/task_1/part-0.jsonl", STRAY)
    for number, name in enumerate(["data/_temporary", "*/_temporary/**/*.jsonl"]):
        assert built(data_set / name, tmp_path / f"named{number}") == right_ids(["stray"])
    with pytest.raises(InputError, match=r"a\.jsonl\.bak \(backup\) are read only if .* named"):
        built(data_set / "data/*.bak", tmp_path / "2")


def test_a_data_set_that_was_saved_to_disk(tmp_path):
    def arrow(text):
        table, file = pa.table({"text": [text]}), pa.BufferOutputStream()
        with pa.ipc.new_stream(file, table.schema) as writer:
            writer.write_table(table)
        return file.getvalue().to_pybytes()

    files = {
        "dataset_dict.json": '{"splits": ["train"]}',
        "train/dataset_info.json": json.dumps({"features": {"text": {"dtype": "string"}}}),
        "train/state.json": json.dumps({"_data_files": []}, indent=2),
        "train/data-00000-of-00001.arrow": arrow("one"),
        "train/cache-0123456789abcdef.arrow": arrow("mapped"),
    }
    assert built(folder_of(tmp_path / "in", files), tmp_path / "out") == right_ids(["one"])


def test_records_are_read_whatever_they_are_called(tmp_path):
    names = ["_posts/a.jsonl", "license.jsonl", "metadata.jsonl", "old.jsonl", "state.json"]
    folder = folder_of(tmp_path / "in", {name: json_lines([name]) for name in names})
    assert built(folder, tmp_path / "out") == right_ids(names)


def test_prose_is_read_whole(tmp_path):
    names = ["LICENSE", "NOTICE", "README.md", "_index.md", "a.py", "checksums.md", "the.old.man"]
    folder = folder_of(tmp_path / "in", {name: name for name in [*names, "a.py~", ".git/HEAD"]})
    summary = corpus.build(tokenizer(), folder, tmp_path / "out")
    assert [ids.tolist() for ids in corpus.open(tmp_path / "out")] == right_ids(names)
    assert summary.left_out == {f"{folder}/.git": "hidden", f"{folder}/a.py~": "backup"}


@pytest.mark.parametrize(
    ("card", "name", "content", "options"),
    [
        (CARD, "stories.txt", "one", {}),
        ("# Stories", "stories-train.txt", "one", {}),
        ("# Stories", "stories.txt", "one", {"lines": True}),
        ("# Stories", "part-00000", ONE, {}),
        ("# Stories", "stories.txt", ONE, {"input_format": "jsonl"}),
    ],
)
def test_other_signs_of_a_data_set(card, name, content, options, tmp_path):
    folder = folder_of(tmp_path / "in", {"README.md": card, "LICENSE": "Free", name: content})
    assert built(folder, tmp_path / "out", **options) == right_ids(["one"])


def test_training_reads_the_same_files(data_set):
    right = train_bpe(["one", "two"], vocab_size=300)
    assert train_bpe(files=data_set, vocab_size=300).fingerprint == right.fingerprint


@pytest.mark.parametrize("command", ["corpus", "train"])
def test_the_commands_report(command, tmp_path):
    files = {"README.md": CARD, "a.tsv": 'TEXT\n"one', "b.txt": "two", "c.txt": "three"}
    folder = folder_of(tmp_path / "in", files | {f"{n}.crc": "" for n in range(30)})
    model = write(tmp_path / "tokenizer.json", json.dumps(CONFIG))
    line = [command, str(folder), "-o", f"{tmp_path}/out/", "--quoting", "none"]
    line += ["-t", str(model)] if command == "corpus" else ["--vocab-size", "257"]
    shown = CliRunner().invoke(commands, line).output.splitlines()
    assert shown[1:4] == [
        "read 2 files as plain text, 1 file as CSV or TSV",
        "left out 31 files; name a file to have it read:",
        f"  {folder}/README.md (card)",
    ]
    assert "  and 11 more, which --json lists" in shown
    summary = json.loads(CliRunner().invoke(commands, [*line, "--json"]).output)
    assert (summary["files"], len(summary["left_out"])) == ({"text": 2, "csv": 1}, 31)
