"""All commands read a user's file in the same way, and leave the `csv` module's settings alone."""

import bz2
import csv
import gzip
import json
import lzma
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import lightgbm
import numpy as np
import pytest
from click.testing import CliRunner
from support.corpus import CONFIG, built, right_ids, write

from bitmill import InputError, load
from bitmill.cli import commands
from bitmill.files.compression import zstd

TABLE = "text,x\ncafé,0.25\nnaïve,0.75\n"
FORMS = {
    "plain": str.encode,
    "byte order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-32": lambda text: text.encode("utf-32"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "gzip twice": lambda text: gzip.compress(gzip.compress(text.encode())),
    "zstd of UTF-16": lambda text: zstd.compress(text.encode("utf-16")),
    "bz2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
}


@pytest.fixture(scope="module")
def booster():
    x = np.linspace(0, 1, 100)
    data = lightgbm.Dataset(x[:, None], x, feature_name=["x"])
    return lightgbm.train({"verbose": -1, "num_threads": 1}, data, 2)


@pytest.fixture(autouse=True)
def _folder(booster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    booster.save_model("model")
    Path("tok").write_text(json.dumps(CONFIG))


def run(*arguments):
    return CliRunner().invoke(commands, arguments, catch_exceptions=False).stdout.split()


@pytest.mark.parametrize("form", FORMS)
def test_the_readers_agree(form, booster):
    path = write(Path("a.csv"), FORMS[form](TABLE))
    assert built(path, Path("out")) == right_ids(["café", "naïve"])
    assert list(map(int, run("encode", "-t", "tok", "a.csv"))) == right_ids([TABLE])[0][:-1]
    scores = booster.predict(np.array([[0.25], [0.75]])).tolist()
    assert list(map(float, run("score", "model", "a.csv"))) == scores
    write(Path("ids"), FORMS[form]("97 98"))
    assert run("decode", "-t", "tok", "ids") == ["ab"]


@pytest.mark.parametrize("command", ["encode -t tok", "score model", "corpus -t tok -o out"])
def test_the_readers_refuse_the_same_archives(command):
    write(Path("cut.csv"), gzip.compress(TABLE.encode())[:-4])
    with zipfile.ZipFile("book.csv", "w") as archive:
        archive.writestr("a.csv", TABLE)
    for name, cause in [("cut.csv", "truncated"), ("book.csv", "workbook")]:
        with pytest.raises(InputError, match=f"{name}: .*{cause}"):
            run(*command.split(), name)


@pytest.mark.parametrize("name", ["a.gz", "cut.gz", "a.zip"])
def test_a_model_that_takes_any_bytes_gets_those_of_an_archive(name):
    Path("rwkv.txt").write_text("".join(f"{n + 1} {bytes([n])!r} 1\n" for n in range(256)))
    write(Path("a.gz"), gzip.compress(TABLE.encode()))
    write(Path("cut.gz"), gzip.compress(TABLE.encode())[:-4])
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("a.csv", TABLE)
    ids = load("rwkv.txt").encode(Path(name).read_bytes())

    def record(command, *arguments):
        return json.loads("".join(run(command, "-t", "rwkv.txt", "--json", *arguments)))

    assert record("encode", name)["ids"] == record("show", name)["ids"] == ids
    assert record("count", name)["tokens"] == record("compare", name)["tokens"] == len(ids)
    write(Path("ids.gz"), gzip.compress(b"98 99"))
    assert run("decode", "-t", "rwkv.txt", "ids.gz") == ["ab"]


@pytest.mark.parametrize("text", ["", "BZh91AY&SY is a magic number", "PK\x03\x04", "a\0" * 50])
def test_any_valid_text_is_encoded_as_it_is(text):
    write(Path("a.gz"), text)
    assert list(map(int, run("encode", "-t", "tok", "a.gz"))) == right_ids([text])[0][:-1]


def test_long_cells_are_read_without_changing_the_limit_of_the_process():
    long = "a b " * 40_000  # beyond csv's default limit too
    path = write(Path("a.csv"), f"text,x\n{long},0.5\n")
    before = csv.field_size_limit(100)
    try:
        with ThreadPoolExecutor(2) as pool:
            corpora = list(pool.map(built, [path] * 2, [Path("1"), Path("2")]))
        assert corpora == [right_ids([long])] * 2
        assert len(run("score", "model", "a.csv")) == 1
        assert csv.field_size_limit() == 100
    finally:
        csv.field_size_limit(before)
