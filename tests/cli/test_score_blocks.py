"""`bitmill score` on files of many blocks, and its loops that read cells and write scores."""

import csv
import gzip
import io
import json
import math
import random
import subprocess
import sys
import tracemalloc
from decimal import Decimal
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from support.forest import same_bits

from bitmill import BitmillError, _native, forest
from bitmill.cli import commands
from bitmill.cli.score_lines import lines_of
from bitmill.forest.table_files import csv_rows, reading
from bitmill.forest.table_files.csv_cells import Kind, is_number

RANDOM = np.random.default_rng(0)
CODES = RANDOM.integers(0, 4, (2, 300))
WORDS = ["NA", 'say "é",\r\nagain', " b", "b"]
FRAME = pd.DataFrame(
    {
        "price": np.where(RANDOM.random(300) < 0.1, np.nan, RANDOM.normal(size=300)),
        "kind": pd.Categorical.from_codes(CODES[0], WORDS),
        "shop": pd.Categorical.from_codes(CODES[1], [11, 25, 37, 2**62 + 1]),
    }
)
Y = FRAME.price.fillna(3).to_numpy() + CODES[0] * CODES[1]
HEADER = "price,kind,shop\n"
PLAIN = "1,b,11\n" * 300


def train(frame, y=Y):
    options = {"verbose": -1, "num_threads": 1, "min_data_per_group": 5}
    return lightgbm.train(options, lightgbm.Dataset(frame, y), 4)


BOOSTER = train(FRAME)


@pytest.fixture(autouse=True)
def _small_blocks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(reading, "BLOCK_BYTES", 701)
    BOOSTER.save_model("model")


def run(content, *options):
    Path("data").write_bytes(content if isinstance(content, bytes) else content.encode())
    return CliRunner().invoke(commands, ["score", "model", "data", *options])


def scores(content, *options):
    done = run(content, *options)
    assert done.exception is None
    return np.array(done.stdout.split(), float)


CLEAN = FRAME.to_csv(index=False)
FORMS = {
    "clean": CLEAN,
    "Windows": FRAME.to_csv(lineterminator="\r\n").encode("utf-8-sig") + b"\x1a",
    "old Mac": FRAME.to_csv(lineterminator="\r").rstrip(),
    "quoted": FRAME.to_csv(quoting=csv.QUOTE_ALL),
    "German": "Prices;;\n\n" + FRAME.to_csv(sep=";", decimal=",", na_rep="#N/A") + ";;;\n" * 400,
    "UTF-16": gzip.compress(FRAME.to_csv(sep="\t").encode("utf-16")),
    "a cell of many blocks": FRAME.assign(note=["long\n" * 900] + [""] * 299).to_csv(),
    "Parquet": FRAME.to_parquet(row_group_size=70),
    "compressed Parquet": gzip.compress(FRAME.to_parquet()),
}


@pytest.mark.parametrize("form", FORMS)
def test_blocks_give_the_librarys_scores(form):
    same_bits(scores(FORMS[form]), BOOSTER.predict(FRAME))
    assert len(list(reading.read_blocks("data", forest.load("model"), None, None, print))) > 4
    same_bits(scores(FORMS[form], "--group-by", "kind"), BOOSTER.predict(FRAME))


@pytest.mark.parametrize("form", ["UTF-16", "Parquet"])
def test_a_pipe(form):
    command = [sys.executable, "-m", "bitmill", "score", "model", "-"]
    printed = subprocess.check_output(command, input=FORMS[form])
    same_bits(np.array(printed.split(), float), BOOSTER.predict(FRAME))


def test_a_table_without_rows():
    for content in (HEADER, FRAME[:0].to_parquet()):
        assert scores(content).size == 0
    assert "no column 'shop'" in str(run("price,kind\n").exception)


@pytest.mark.parametrize(
    ("first", "last", "cause"),
    [
        ("1.5,b,11\n", '"1,5",b,11', "line 303, column 'price': '1,5' has ','"),
        ('"1,5",b,11\n', "1.5,b,11", "line 303, column 'price': '1.5' has '.'"),
        ("\r\n", '"1,500",b,11', "line 303, column 'price': '1,500' may have a decimal comma"),
        ('1,"\r\n",11\n', "x,b,11", "line 304, column 'price': 'x' is not a number"),
        ("", "1,b", "line 302 has 2 cells"),
        ("", '1,"b"b,11', "line 302 is not valid CSV (text follows"),
        ("", '1,"b,11\n1,b,11', "line 302 is not valid CSV (a quote is never closed"),
        ("", '1,"b,11\n' + PLAIN * 2, "line 302 is not valid CSV (a quote is open for over"),
        ("", "1" * 4000, "a line is longer than"),
        ("", "1,\udce9,11", "line 302 is not UTF-8"),
        ("1, b,11\n", '1, "b",11', "earlier spaces were read as part of a label"),
    ],
)
def test_a_late_fault_is_named_and_the_output_called_incomplete(first, last, cause, monkeypatch):
    monkeypatch.setattr(csv_rows, "MAX_ROW_BYTES", 2000)
    done = run((HEADER + first + PLAIN + last).encode(errors="surrogateescape"))
    assert isinstance(done.exception, BitmillError)
    assert cause in str(done.exception)
    assert f"incomplete: scoring stopped after {len(done.stdout.split())} rows" in done.stderr


def test_what_only_a_late_block_shows():
    expected = scores(HEADER + PLAIN + "-0.5,b,25\n" + PLAIN + "1.234,b,25\n")
    same_bits(scores(HEADER + PLAIN + '"-0,5",b,25\n' + PLAIN + '"1,234",b,25\n'), expected)
    same_bits(scores(HEADER + PLAIN + '-0.5, "b", 25\n' + PLAIN + "1.234, b,25\n"), expected)


def test_a_space_and_a_quote_within_a_cell_are_not_padding():
    assert run(HEADER + "1, b,11\n" + PLAIN + '1,"a, ",11').exception is None


def test_notes_count_over_all_blocks():
    done = run(HEADER + "1,new,11\n,,\n" + PLAIN + "1,7,12\n" * 300 + ",,\n")
    blank, words, numbers = done.stderr.splitlines()
    assert "left out 2 rows without any value, the first on line 3" in blank
    assert "'kind': scored as missing in 301 rows" in words
    assert words.endswith("('7', 'new')")
    assert "'shop': scored as missing in 300 rows" in numbers


@pytest.mark.parametrize("save", [pd.DataFrame.to_csv, pd.DataFrame.to_parquet])
def test_the_columns_of_labels_are_decided_on_all_rows_so_far(save):
    shops = pd.Categorical.from_codes(CODES[0], [1, 2, 3, 4])
    frame = pd.DataFrame({"shop": shops, "quarter": CODES[1]})
    booster = train(frame)
    booster.save_model("model")
    unclear = frame[(frame.shop == 2) & (frame.quarter == 1)].sample(300, replace=True)
    rows = pd.concat([frame, unclear], ignore_index=True)
    same_bits(scores(save(rows.astype(int))), booster.predict(rows))


def test_rows_that_suit_another_column_of_labels_than_the_first_did():
    level = pd.Categorical.from_codes(CODES[0], list("wxyz"), ordered=True)
    train(pd.DataFrame({"a": CODES[1], "b": level})).save_model("model")
    done = run("a,b\n" + "x,\n" * 500 + ",\n" * 900 + ",x\n" * 300)
    assert "--categorical" in str(done.exception)
    assert "incomplete" in done.stderr


def train_catboost(X, labelled):
    catboost = pytest.importorskip("catboost")
    model = catboost.CatBoostRegressor(8, depth=3, thread_count=1, allow_writing_files=False)
    model.fit(X, Y, cat_features=labelled, verbose=False).save_model("model")
    return model


def test_catboost_takes_any_cell_as_a_label():
    kinds = np.array(["007", "7", "NA", ""], object)[CODES[0]]
    frame = FRAME.assign(kind=kinds, shop=FRAME.shop.astype(int))
    model = train_catboost(frame, ["kind", "shop"])
    frame.loc[::7, "kind"] = "new, é"
    for content in (frame.to_csv(), frame.to_csv(sep=";", decimal=","), frame.to_parquet()):
        same_bits(scores(content), model.predict(frame))
    same_bits(scores(frame.to_csv(sep="|").replace("|", "| ")), model.predict(frame))
    with pytest.warns(UserWarning, match="'kind' has labels that begin or end with a space"):
        same_bits(scores(HEADER + "1,7 ,11"), model.predict([[1, "7 ", 11]]))


def test_catboost_without_names():
    frame = FRAME.assign(kind=np.array(list("abcd"))[CODES[0]], shop=CODES[1])
    model = train_catboost(frame.to_numpy(), [1, 2])
    same_bits(scores(frame.to_csv(index=False, header=False)), model.predict(frame.to_numpy()))
    same_bits(scores(frame.to_csv(index=False)), model.predict(frame.to_numpy()))
    train_catboost(np.array(list("abcd"))[CODES.T], [0, 1])
    assert "line 1 was taken as the header" in run("a,b\nc,d\n").stderr


@pytest.mark.measures_memory
def test_memory_does_not_grow_with_the_file(monkeypatch):
    monkeypatch.setattr(reading, "BLOCK_BYTES", 2**14)
    Path("data").write_text(CLEAN + CLEAN.removeprefix(HEADER) * 200)
    model = forest.load("model")
    tracemalloc.start()
    try:
        blocks = reading.read_blocks("data", model, None, None, print)
        assert sum(len(block.columns["price"]) for block in blocks) == 201 * len(FRAME)
        assert tracemalloc.get_traced_memory()[1] < Path("data").stat().st_size / 4
    finally:
        tracemalloc.stop()


def test_cells_are_split_as_the_standard_library_does():
    chance, outcomes = random.Random(0), set()
    parts = [",", ",", '"', '""', " ", "\n", "\r", "\r\n", "é", "a", "long enough"]
    for _ in range(10_000):
        text = "".join(chance.choices(parts, k=chance.randrange(16))) + chance.choice("\r\n")
        skips = chance.random() < 0.5
        reader = csv.reader(io.StringIO(text, newline=""), skipinitialspace=skips, strict=True)
        expected, fault = [], ""
        try:
            for cells in filter(None, reader):
                expected.append((reader.line_num, cells))
        except csv.Error as error:
            fault = "open" if "end of data" in str(error) else "text after"
        block = _native.CsvBlock(text.encode(), ",", skips)
        assert [(block.line(row), block.row(row)) for row in range(len(block))] == expected
        assert block.faulty_line == (reader.line_num if fault == "text after" else 0)
        assert (block.used_bytes < len(text.encode())) == bool(fault)
        outcomes.add(fault)
    assert len(outcomes) == 3


def test_numbers_are_those_of_float():
    chance = random.Random(0)
    doubles = [x for x in RANDOM.integers(0, 2**63, 3000).view(float).tolist() if x < 1e308]
    texts = ["-0", "9007199254740993", "18446744073709551617", "4.9e-324", "." + "0" * 18 + "1"]
    texts += [*map(repr, doubles), *map(repr, RANDOM.normal(size=3000).tolist())]
    texts += [str((Decimal(x) + Decimal(math.nextafter(x, 0))) / 2) for x in doubles]
    texts += [f"{chance.uniform(-1e6, 1e6):.{chance.randrange(22)}f}" for _ in range(5000)]
    texts += ["".join(chance.choices("0159.,eE+-_ ", k=chance.randint(1, 6))) for _ in range(9000)]
    block = _native.CsvBlock("\n".join(texts).encode() + b"\n", ";", False)
    values, kinds, _ = block.numbers(0)
    for text, value, kind in zip(map(str.strip, texts), values.tolist(), kinds, strict=True):
        if not is_number(text):
            assert kind == (Kind.OTHER if text else Kind.NO_SEPARATOR)
            continue
        expected = float(text.replace(",", "."))
        if kind == Kind.OTHER:  # it is left to `float`
            assert not 1e-300 < abs(expected) < math.inf
        else:
            assert value.hex() == expected.hex()
            assert (kind == Kind.POINT, kind == Kind.COMMA) == ("." in text, "," in text)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(-1,), (-1, 3)])
def test_scores_are_written_as_python_prints_them(dtype, shape):
    special = [0, -0.0, 1, 1e-4, 9.99e-5, 1e15, 1e16, math.inf, math.nan]
    some = RANDOM.normal(size=900) * 10.0 ** RANDOM.integers(-9, 20, 900)
    values = np.array([*special, *some], dtype).reshape(shape)
    rows = values.reshape(len(values), -1).tolist()
    expected = "".join(",".join(map(repr, row)) + "\n" for row in rows)
    assert b"".join(lines_of(values, False)).decode() == expected
    finite = np.where(np.isfinite(values), values.astype(object), None).tolist()
    expected = "".join(json.dumps({"score": row}) + "\n" for row in finite)
    assert b"".join(lines_of(values, True)).decode() == expected
