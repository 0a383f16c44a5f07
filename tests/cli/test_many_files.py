"""`count`, `encode`, `compare` and `verify` on folders, globs and records."""

import gzip
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import fsspec
import pyarrow
import pyarrow.parquet
import pytest
from click.testing import CliRunner
from support import added, config, reference
from support.corpus import CONFIG, built, json_lines, right_ids, some_texts, tiny_blocks, write

import bitmill
from bitmill import InputError
from bitmill.cli import commands, references
from bitmill.tokenizer.cutting import cutter

pytestmark = pytest.mark.usefixtures(tiny_blocks.__name__)

TEXTS = some_texts(60)
LINES = [" ".join(text.split()) for text in TEXTS]


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    write(tmp_path / "tok", json.dumps(CONFIG))
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")


def run(line, given=None, tokenizer="../tok"):
    command, *rest = line.split()
    arguments = [command, "-t", tokenizer, *rest]
    return CliRunner().invoke(commands, arguments, given, catch_exceptions=False)


def objects(line, given=None, **options):
    return list(map(json.loads, run(f"{line} --json", given, **options).stdout.splitlines()))


def sources(line):
    return [found["source"] for found in objects(line)]


def ids_of(texts):
    return [ids[:-1] for ids in right_ids(texts)]


def total(texts):
    return sum(map(len, ids_of(texts)))


def write_all(files):
    for name, content in files.items():
        write(Path(name), content)


@pytest.fixture
def data_set():
    nested = (json.dumps({"meta": {"body": text}}) + "\n" for text in TEXTS[:30])
    write(Path("data/a.jsonl.gz"), gzip.compress("".join(nested).encode()))
    table = pyarrow.table({"meta": [{"body": text} for text in TEXTS[30:]]})
    pyarrow.parquet.write_table(table, "data/b.parquet", row_group_size=7)
    write_all({"data/README.md": "# Card", ".gitignore": "*.gz", ".git/HEAD": ""})


@pytest.mark.usefixtures("data_set")
@pytest.mark.parametrize("threads", [1, 3])
def test_records_are_those_of_a_corpus(threads):
    options = f"--field meta.body --threads {threads} --no-parse-special-tokens"
    found = objects(f"encode data {options}")
    in_corpus = built("data", Path("out"), field="meta.body")
    assert [each["ids"] for each in found] == [ids[:-1] for ids in in_corpus] == ids_of(TEXTS)
    assert [each["line"] for each in found] == [*range(1, 31)] * 2
    done = run(f"count data {options}")
    assert done.stdout.splitlines() == [
        f"{total(TEXTS[:30])} data/a.jsonl.gz",
        f"{total(TEXTS[30:])} data/b.parquet",
        f"{total(TEXTS)} total",
    ]
    assert done.stderr == "bitmill: passed over 1 file (card: data/README.md)\n"
    assert [each["documents"] for each in objects(f"count data/*.* {options}")] == [30, 30]
    assert sources(f"count data {options} --exclude *.gz") == ["data/b.parquet"]


@pytest.mark.usefixtures("data_set")
def test_compare_adds_up_a_folder_and_verify_reports_each_file():
    tokens = sum(len(each.ids) for each in reference(CONFIG).encode_batch(TEXTS))
    (found,) = objects("compare data --field meta.body")
    assert (found["source"], found["tokens"]) == ("data", tokens)
    assert found["bytes"] == len("".join(TEXTS).encode())
    assert found["words"] == len(" ".join(TEXTS).split())
    verified = objects("verify data --field meta.body")
    assert [(each["documents"], each["difference"]) for each in verified] == [(30, None)] * 2
    assert sum(each["tokens"] for each in verified) == tokens


def test_verify_names_the_line_that_differs(monkeypatch):
    altered = references.Reference("other", lambda text: ids_of([text.replace("!", "?")])[0])
    monkeypatch.setattr(references, "reference_for", lambda source: altered)
    write(Path("a.txt"), "fine\n" * 200 + "a!\nfine\n" * 100)
    done = run("verify a.txt --lines")
    assert done.exit_code == 1
    assert done.stdout.startswith("a.txt, line 201: the ids differ at token 1, after 'a'\n")
    assert "in 100 of the file's 400 documents" in done.stdout
    assert objects("verify a.txt --lines")[0]["difference"]["line"] == 201


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (json_lines(LINES), "--field text"),
        (gzip.compress(json_lines(LINES)), "--input-format jsonl"),
        ("\r\n".join(LINES).encode("utf-16"), "--lines"),
        ("\n@@\n".join(LINES).encode(), "--separator @@"),
    ],
    ids=["JSON Lines", "gzip", "UTF-16", "separated"],
)
def test_a_pipe_gives_what_a_file_gives(content, options):
    write(Path("a"), content)
    printed = "".join(" ".join(map(str, ids)) + "\n" for ids in ids_of(LINES))
    options += " --no-parse-special-tokens"
    assert run(f"encode a {options}").stdout == run(f"encode {options}", content).stdout == printed


@pytest.mark.parametrize("command", ["count", "encode", "compare", "verify"])
@pytest.mark.parametrize(("argument", "name"), [("a.jsonl", "a.jsonl"), ("-", "standard input")])
def test_a_bad_record_gets_its_line(command, argument, name):
    content = json_lines(TEXTS[:40]) + b'{"text": null}\n\n{"text\n' + json_lines(TEXTS[40:])
    write_all({"a.jsonl": content, "clean.jsonl": json_lines(TEXTS)})
    with pytest.raises(InputError, match=f"^{name}, line 41: the field 'text' is null"):
        run(f"{command} {argument} --field text", content)
    done = run(f"{command} {argument} --field text --on-bad-record skip --json", content)
    first, second, last = done.stderr.splitlines()
    assert first.startswith(f"bitmill: skipped {name}, line 41: ")
    assert second.startswith(f"bitmill: skipped {name}, line 43: broken JSON")
    assert last == "bitmill: skipped 2 bad records"
    key = "ids" if command == "encode" else "tokens"
    clean = objects(f"{command} clean.jsonl --field text")
    assert [json.loads(x)[key] for x in done.stdout.splitlines()] == [x[key] for x in clean]
    with pytest.raises(InputError, match="line 1: there is no field 'body'"):
        run(f"{command} {argument} --field body --on-bad-record skip", content)


def test_a_record_that_cannot_be_encoded_is_a_bad_one():
    model = {"type": "WordLevel", "vocab": {"a": 0}, "unk_token": "absent"}
    write(Path("words"), json.dumps({"model": model, "pre_tokenizer": {"type": "Whitespace"}}))
    write_all({"a.txt": "a\na b\na a\n", "long.txt": "a " * 500 + "b", "short.txt": "a"})
    with pytest.raises(InputError, match=r"^a\.txt, line 2: "):
        run("encode a.txt --lines", tokenizer="words")
    skipping = "--on-bad-record skip"
    assert run(f"encode a.txt --lines {skipping}", tokenizer="words").stdout == "0\n0 0\n"
    assert run(f"encode long.txt short.txt {skipping}", tokenizer="words").stdout == "0\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", ["\r\n".join(TEXTS), "é" * 3000], ids=["words", "no seam"])
def test_a_long_file_is_one_text(text, encoding, monkeypatch):
    monkeypatch.setattr(cutter, "MAX_HELD", 1000)
    roberta = {"type": "RobertaProcessing", "cls": ["<s>", 258], "sep": ["<s>", 258]}
    model = config(added_tokens=[added("<s>", special=True)], post_processor=roberta)
    write_all({"wrapped": json.dumps(model), "a.gz": gzip.compress(text.encode(encoding))})
    ids = reference(model).encode(text).ids
    assert objects("encode a.gz", tokenizer="wrapped") == [{"source": "a.gz", "ids": ids}]
    assert run("count a.gz", tokenizer="wrapped").stdout == f"{len(ids)}\n"
    assert objects("verify a.gz", tokenizer="wrapped")[0]["tokens"] == len(ids)
    (found,) = objects("compare a.gz", tokenizer="wrapped")
    sizes = len(ids) - 2, len(text.split()), len(text.encode())
    assert (found["tokens"], found["words"], found["bytes"]) == sizes


def test_nothing_of_an_invalid_file_is_written_but_all_before_it():
    write_all({"a": "ab", "b": b"ab " * 1000 + b"\xff"})
    for second, cause in [("b", "b: invalid UTF-8 at byte 3000"), ("absent", "No such file")]:
        done = CliRunner().invoke(commands, ["encode", "-t", "../tok", "a", second])
        assert done.stdout == "256\n"
        assert cause in str(done.exception)


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("a", json_lines(["a", "b"]), "JSON Lines"),
        ("a.jsonl", json_lines(["a"]), "JSON Lines"),
        ("a.csv", b"id,text\n1,a\n", "CSV"),
        ("a.json", b'{"name": "a"}\n', None),
        ("a.txt", b"one, two\nthree, four\n", None),
    ],
)
def test_records_get_a_hint(name, content, kind):
    write(Path(name), content)
    done = run(f"count {name}")
    assert done.stdout == f"{total([content.decode()])}\n"
    assert f"{name} looks like {kind}" in done.stderr if kind else not done.stderr


def test_corpus_and_train_say_when_the_field_has_no_effect():
    write(Path("a.txt"), "ab ab")
    write(Path("a.jsonl"), json_lines(["ab ab"]))
    for command in ("corpus -t ../tok --eos none", "train --vocab-size 257"):
        for number, given in enumerate(["a.txt --field text", "a.txt", "a.jsonl --field text"]):
            done = CliRunner().invoke(commands, f"{command} {given} -o {command[0]}{number}/")
            assert (done.exit_code, "--field had no effect" in done.stderr) == (0, number == 0)


def test_a_table_that_passes_for_plain_text_is_not_read_as_that():
    content = write(Path("a"), "A title\n\ntext\nab\n").read_bytes()
    write(Path("a.txt"), content)
    for argument in ("a", "a.txt", "-"):
        with pytest.raises(InputError, match="looks like plain text"):
            run(f"encode {argument} --field text", content)
        assert run(f"encode {argument} --field text --input-format csv", content).stdout == "256\n"


def test_an_empty_pipe_has_no_records():
    assert objects("count --field body", b"")[0]["documents"] == 0


def test_a_named_table_is_read_as_records():
    pyarrow.parquet.write_table(pyarrow.table({"text": ["ab", "c", None]}), "a.parquet")
    done = run("encode a.parquet --on-bad-record skip")
    assert done.stdout == "256\n99\n"
    assert "a.parquet, row 3" in done.stderr


@pytest.fixture
def repository():
    write_all({".git/HEAD": "a", ".gitignore": "build/\n", ".env": "a", "build/x": "a"})
    write_all({"a.py": "x", "src/b.py": "xyz", "src/c.md.gz": gzip.compress(b"xy")})
    write_all({"wide.txt": "wxyz".encode("utf-16"), "old.txt": b"caf\xe9 ", "logo": b"\x89\0"})
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("a", "a")
    Path("loop").symlink_to(".")
    os.mkfifo("pipe")


@pytest.mark.usefixtures("repository")
def test_a_repository():
    done = run("count . --sort")
    assert done.stdout == "4 wide.txt\n3 src/b.py\n2 src/c.md.gz\n1 a.py\n10 total\n"
    assert done.stderr == (
        "bitmill: passed over 2 binary files, 1 git-ignored path, 2 hidden paths, "
        "1 file (link to a folder: loop), 1 file (not UTF-8: old.txt), "
        "1 file (not a regular file: pipe)\n"
    )


@pytest.mark.usefixtures("repository")
@pytest.mark.parametrize(
    ("arguments", "names"),
    [
        (". --exclude src --exclude *.txt", "a.py"),
        (". --exclude ./src/*.gz --exclude /wide.*", "a.py src/b.py"),
        (". --exclude *.* --exclude !b.py", "src/b.py"),
        ("src --exclude src/b.py", "src/c.md.gz"),
        ("src/ --exclude /b.py", "src/c.md.gz"),
        (". --exclude *.?* --exclude !.env --hidden --no-ignore", ".env build/x"),
        ("**/*.py", "a.py src/b.py"),
        ("**/*.py --exclude src/", "a.py"),
        ("src/**", "src/b.py src/c.md.gz"),
        ("a.py src/b.py --exclude a.*", "src/b.py"),
        ("build .env", "build/x .env"),
    ],
)
def test_choosing_files(arguments, names):
    assert sources(f"count {arguments}") == names.split()


def test_a_damaged_archive_in_a_folder_is_an_error():
    write_all({"a.gz": gzip.compress(b"ab")[:-4], "b": "ab"})
    with pytest.raises(InputError, match=r"a\.gz: .*truncated"):
        run("count .")
    assert run("count . --on-bad-record skip").stdout == "1 b\n1 total\n"


def test_urls():
    with fsspec.open("memory://counted/a.jsonl", "wb") as file:
        file.write(json_lines(["ab", "c"]))
    assert run("count memory://counted/a.jsonl --field text").stdout == "2\n"
    assert run("count memory://counted --field text").stdout.endswith("a.jsonl\n2 total\n")
    whole = total([json_lines(["ab", "c"]).decode()])
    assert run("count memory://counted/a.jsonl").stdout == f"{whole}\n"


def test_options_that_cannot_work_are_refused():
    write_all({"a.txt": "a", "only/binary": b"\0"})
    for line in ("count . --lines --hidden", "count --text a --exclude a"):
        assert run(line).exit_code == 2
    for line, cause in [
        ("count a.txt --field body", "plain text has no fields"),
        ("count a.txt --quoting csv", "is for CSV"),
        ("count only", "no text file"),
    ]:
        with pytest.raises(InputError, match=cause):
            run(line)


@pytest.mark.slow
@pytest.mark.measures_memory
@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
@pytest.mark.parametrize("options", ["", "--field text"])
def test_memory_is_bounded(options):
    megabyte = gzip.compress(json_lines(["ab cd " * 170] * 1000))
    peak = "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    code = f"import bitmill.cli; bitmill.cli.main(); {peak}"
    peaks = []
    for size in (20, 120):
        write(Path("a.gz"), megabyte * size)
        arguments = f"count -t ../tok a.gz --threads 2 {options}".split()
        peaks.append(
            int(subprocess.check_output([sys.executable, "-c", code, *arguments]).split()[-1])
        )
    assert peaks[1] - peaks[0] < 40_000  # kB


def test_training_skips_bad_records_and_takes_nested_fields():
    lines = [json.dumps({"meta": {"body": text}}) for text in TEXTS]
    write(Path("a.jsonl"), "\n".join([*lines[:50], "{", *lines[50:], '{"meta": 1}']))
    options = {"files": "a.jsonl", "field": "meta.body", "vocab_size": 300}
    with pytest.raises(InputError, match=r"a\.jsonl, line 51: broken JSON"):
        bitmill.train_bpe(**options)
    with pytest.warns(UserWarning, match=r"(?s)skipped 2 bad records.*line 51: .*line 62: "):
        bitmill.train_bpe(**options, on_bad_record="skip").save_json("skipping")
    bitmill.train_bpe(TEXTS, vocab_size=300).save_json("clean")
    line = "train a.jsonl --field meta.body --vocab-size 300 --on-bad-record skip -o cli --json"
    done = CliRunner().invoke(commands, line.split())
    assert json.loads(done.stdout)["rejected"] == len(done.stderr.splitlines()) == 2
    assert len({Path(name).read_bytes() for name in ("skipping", "clean", "cli")}) == 1
    with pytest.raises(InputError, match="for files"):
        bitmill.train_bpe(TEXTS, vocab_size=300, on_bad_record="skip")


def test_training_counts_no_part_of_a_long_text_that_it_skips():
    good = "low lower " * 100
    write_all({"a.txt": b"zz " * 2000 + b"\n\xff", "b.txt": good})
    with pytest.warns(UserWarning, match=r"a\.txt, line 2: invalid UTF-8"):
        bitmill.train_bpe(files=".", vocab_size=260, on_bad_record="skip").save_json("skipping")
    bitmill.train_bpe([good], vocab_size=260).save_json("clean")
    assert Path("skipping").read_bytes() == Path("clean").read_bytes()
