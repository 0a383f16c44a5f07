"""What depends on the system: paths, locks, open files and the standard streams.

`make wine-python` runs this on a Windows Python too, so it uses no reference and no conftest.py.
"""

import json
import lzma
import os
import pickle
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import bitmill
from bitmill.corpus.locks import ALL_UNITS, LOCK, Locks
from bitmill.files.atomic import write_atomically

STORED = Path(__file__).with_name("stored")
EXPECTED = json.loads((STORED / "expected.json").read_bytes())
TOKENIZER = "tokenizer-1-bytes.bitmill.xz"
# A file that is opened in text mode on Windows loses its carriage returns, and ends at Ctrl-Z.
TEXT = "café\r\n日本\x1a 🙂\n"


def unpacked(name, path):
    Path(path).write_bytes(lzma.decompress((STORED / name).read_bytes()))
    return path


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text.encode())


def command(*arguments):
    no_default_encoding = ["-X", "warn_default_encoding", "-W", "error::EncodingWarning"]
    return [sys.executable, *no_default_encoding, "-m", "bitmill", *arguments]


def run(*arguments, given=b""):
    done = subprocess.run(command(*arguments), input=given, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


@pytest.fixture
def tok(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BITMILL_CACHE", str(tmp_path / "cache"))
    return bitmill.load(unpacked(TOKENIZER, "modèle.bitmill"))


def test_an_image_is_replaced_and_deleted_while_it_is_loaded(tok):
    other = bitmill.load(unpacked("tokenizer-1-wordpiece.bitmill.xz", "other"))
    other.save("modèle.bitmill")
    assert bitmill.load("modèle.bitmill").fingerprint == other.fingerprint
    Path("modèle.bitmill").unlink()
    assert tok.encode(EXPECTED[TOKENIZER]["text"]) == EXPECTED[TOKENIZER]["ids"]


def test_a_file_is_replaced_though_a_reader_has_it_open_for_a_moment(tmp_path):
    write(path := tmp_path / "file", "old")
    with path.open("rb") as reader:
        (timer := threading.Timer(0.05, reader.close)).start()
        write_atomically(path, [b"new"], durably=True)
        timer.join()
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"new"]


def test_the_cache_serves_and_evicts_an_entry_that_is_in_use(tok, monkeypatch):
    monkeypatch.delenv("BITMILL_CACHE_BYTES", raising=False)
    tok.save_json("dossier/")
    compiled = bitmill.load("dossier")
    [entry] = Path("cache").iterdir()
    os.utime(entry, (0, 0))
    cached = bitmill.load("dossier")
    assert entry.stat().st_mtime > 0
    monkeypatch.setenv("BITMILL_CACHE_BYTES", "1")
    bitmill.load(str(Path("dossier", "tokenizer.json").absolute()))
    assert not entry.exists()
    assert cached.encode(TEXT) == compiled.encode(TEXT) == tok.encode(TEXT)


def test_threads_and_types(tok):
    texts = [TEXT * n for n in range(200)]
    batch = pickle.loads(pickle.dumps(tok)).encode_batch(texts, threads=3)
    assert [tok.decode(ids) for ids in batch] == texts
    arrays = tok.prepare([TEXT, TEXT], pad_id=0)
    assert arrays["input_ids"].dtype == np.int64


@pytest.mark.skipif(sys.platform == "darwin", reason="its locks exclude only other processes")
def test_locks_exclude_only_where_they_overlap(tmp_path):
    with closing(Locks(tmp_path)) as second:
        with closing(Locks(tmp_path)) as first:
            with first.on_records():
                first.claim(range(2))
            with second.on_records():
                second.claim(range(0))
                second.claim(range(2, 4))
            second.release(range(2, 4))
            with pytest.raises(bitmill.InputError, match="another run is writing"):
                second.claim(range(1, 3))
        second.claim(ALL_UNITS)


@pytest.mark.skipif(sys.platform == "win32", reason="no earlier release ran there")
def test_locks_are_those_of_earlier_releases(tmp_path):
    script = """
import fcntl, sys
for byte in range(5):
    try:
        fcntl.lockf(open(sys.argv[1], "ab"), fcntl.LOCK_EX | fcntl.LOCK_NB, 1, byte)
    except OSError:
        print(byte)
"""
    with closing(Locks(tmp_path)) as locks, locks.on_records():
        locks.claim(range(1, 3))
        held = subprocess.check_output([sys.executable, "-c", script, tmp_path / LOCK])
    assert held.split() == [b"0", b"2", b"3"]


@pytest.mark.parametrize("format", ["megatron", "llmc", "parquet"])
def test_a_corpus_is_built_resumed_mended_and_read(tok, format):
    # In this order only if the names are compared with forward slashes.
    names = ["données/a/日本.txt", "données/a0.txt", "données/b.txt"]
    for name in names:
        write(name, name + TEXT)
    write("données/.hidden/c.txt", TEXT)
    out = Path("données", "out")

    def build(inputs):
        return bitmill.corpus.build(tok, inputs, out, format=format, eos=0, shard_size=40)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("bitmill.corpus.folder.Folder.write_manifest", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            build("données")
    assert build(Path("données").absolute()).bytes_read == 0
    next(out.glob("shard-*")).unlink()
    assert build(str(Path("données", "**", "*.txt"))).complete
    assert not (out / ".work").exists()

    corpus = bitmill.corpus.check(out)
    right = [[*tok.encode(name + TEXT.replace("\r", "")), 0] for name in names]
    assert [ids.tolist() for ids in corpus] == right
    stored = [each["name"] for each in corpus.manifest["inputs"]]
    assert stored == [Path(name).resolve().as_posix() for name in names]
    assert corpus.windows(8)[0]["input_ids"].tolist() == right[0][:8]
    assert {array.dtype for array in corpus.windows(8, seed=1)[2].values()} == {np.dtype(np.int64)}


def test_bytes_pass_through_pipes_unchanged(tok):
    ids = run("encode", "-t", "modèle.bitmill", given=TEXT.encode())
    assert ids == " ".join(map(str, tok.encode(TEXT))) + "\n"
    write("日本.ids", ids)
    name = "*.ids" if sys.platform == "win32" else "日本.ids"
    assert run("decode", "-t", "modèle.bitmill", name) == TEXT


@pytest.mark.slow
def test_arguments_are_not_expanded(tok):
    texts = ["*", "~", "%PATH% $PATH", "日本 🙂"]
    lines = run("encode", "-t", "modèle.bitmill", *(x for t in texts for x in ("--text", t)))
    assert [list(map(int, line.split())) for line in lines.splitlines()] == [
        tok.encode(text) for text in texts
    ]


@pytest.mark.slow
@pytest.mark.parametrize("records", [[], ["--lines"]], ids=["files", "records"])
@pytest.mark.parametrize("given", ["données", "données/**/*.txt"])
def test_folders_globs_and_exclusions_in_the_system_s_own_form(tok, given, records):
    for name in "a/日本.txt", "b/c/left out.txt":
        write(f"données/{name}", "café")
    options = ["--exclude", str(Path("données/b/c")), *records]
    lines = run("count", "-t", "modèle.bitmill", str(Path(given)), *options).splitlines()
    assert lines[0].split() == [str(tok.count("café")), "données/a/日本.txt"]
    assert not any("left out" in line for line in lines)


@pytest.mark.slow
def test_messages_are_utf8(tok):
    done = subprocess.run(command("count", "-t", "modèle.bitmill", "日本"), capture_output=True)
    assert done.stderr.decode() == "bitmill: 日本: No such file or directory\n"


@pytest.mark.slow
def test_a_closed_pipe_ends_a_command_quietly(tok):
    write("long.txt", TEXT * 50_000)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command("encode", "-t", "modèle.bitmill", "long.txt"), **pipes) as child:
        child.stdout.read(1)
        child.stdout.close()
        assert child.stderr.read() == b""
    assert child.returncode != 0


@pytest.mark.slow
def test_training_and_a_corpus_from_the_command_line(tok):
    write("textes/日本.txt", TEXT * 20)
    run("train", str(Path("textes", "*.txt")), "--vocab-size", "260", "--out", f"appris{os.sep}")
    assert bitmill.load("appris").vocab_size == 260
    run("corpus", "-t", "modèle.bitmill", "-", "--out", "été", "--eos", "</s>", given="é".encode())
    assert bitmill.corpus.check("été")[0].tolist() == tok.encode("é</s>")


@pytest.mark.slow
def test_a_forest_is_refreshed_in_place_and_scores_a_pipe(tok):
    name = "forest-1-xgboost.bitmill.xz"
    run("compile", unpacked(name, "forêt.bitmill"), "--out", "forêt.bitmill")
    rows = np.array(EXPECTED[name]["rows"], float).tolist()
    table = "".join(",".join(map(repr, row)) + "\r\n" for row in rows)
    scores = run("score", "forêt.bitmill", "-", "--raw", given=table.encode())
    right = np.float32(EXPECTED[name]["raw"])
    assert np.array_equal(np.float32(scores.replace(",", " ").split()), right.ravel())
