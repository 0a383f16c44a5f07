"""Batches whose texts are a column of Arrow, pandas or Polars, and counting a batch."""

import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support import real_file

from bitmill import InputError
from bitmill.tokenizer import columns
from bitmill.tokenizer.cutting import counts
from bitmill.tokenizer.tokenizer import core_of

TEXTS = ["", "one text", "é 日本 🦜, too long for a view to hold", "", "a\0b [SEP]", "one text", ""]
WITH_NULLS = [*TEXTS, None, "more", None]


def as_bytes(texts):
    return [text if text is None else text.encode() for text in texts]


def chunked(array):
    return pa.chunked_array([array[:2], array[:0], array[2:3], array[3:]])


def dictionary(kind, texts, null_encoding="mask"):
    coded = pa.array(texts, pa.string()).dictionary_encode(null_encoding)
    return pa.DictionaryArray.from_arrays(coded.indices, coded.dictionary.cast(kind))


def in_two_parts(texts):
    return pl.Series(texts[:3], dtype=pl.String).append(pl.Series(texts[3:], dtype=pl.String))


ARROW = {
    "string": partial(pa.array, type=pa.string()),
    "large binary": partial(pa.array, type=pa.large_binary()),
    "view": partial(pa.array, type=pa.string_view()),
    "chunked view": lambda texts: chunked(pa.array(texts, pa.binary_view())),
    "chunked dictionary": lambda texts: chunked(dictionary(pa.string(), texts)),
    "dictionary of views": partial(dictionary, pa.string_view()),
    "dictionary that holds the null": lambda texts: dictionary(pa.string(), texts, "encode"),
}
BUFFERS = ARROW | {
    "pandas": partial(pd.Series, dtype="string[pyarrow]"),
    "pandas array": partial(pd.array, dtype="string[pyarrow]"),
    "pandas index": partial(pd.Index, dtype="string[pyarrow]"),
    "pandas binary": lambda texts: pd.Series(as_bytes(texts), dtype=pd.ArrowDtype(pa.binary())),
    "pandas category": lambda texts: pd.Series(texts, dtype="string[pyarrow]").astype("category"),
    "polars": partial(pl.Series, dtype=pl.String),
    "polars in parts": in_two_parts,
    "polars binary": lambda texts: pl.Series(as_bytes(texts), dtype=pl.Binary),
    "polars categorical": partial(pl.Series, dtype=pl.Categorical),
    "polars enum": partial(pl.Series, dtype=pl.Enum(["unused", "more", *sorted(set(TEXTS))])),
}
KINDS = BUFFERS | {
    "list": list,
    "numpy": partial(np.array, dtype=object),
    "pandas default": pd.Series,
    "pandas object": partial(pd.Series, dtype=object),
    "pandas python": partial(pd.Series, dtype="string[python]"),
    "pandas category of bytes": lambda texts: pd.CategoricalIndex(as_bytes(texts)),
    "polars object": partial(pl.Series, dtype=pl.Object),
}


@pytest.fixture
def tok():
    return real_file("bert-base-uncased", "tokenizer.json")


@pytest.fixture(params=[1, 150, counts.RUN_SIZE])
def _any_run_size(request, monkeypatch):
    monkeypatch.setattr(counts, "RUN_SIZE", request.param)


def check(tok, column, texts, nulls="error", **options):
    right = [tok.encode(text or "", **options) for text in texts]
    batch = tok.encode_batch(column, nulls=nulls, **options)
    assert batch.tolist() == right
    for found in (batch.lengths, tok.count_batch(column, nulls=nulls, **options)):
        assert (found.dtype, found.tolist()) == (np.int64, list(map(len, right)))


@pytest.mark.usefixtures("_any_run_size")
@pytest.mark.parametrize("kind", KINDS)
def test_a_column_gives_the_ids_of_its_texts(tok, kind):
    column = KINDS[kind](TEXTS)
    check(tok, column, TEXTS)
    check(tok, column[2:6], TEXTS[2:6], add_special_tokens=False, parse_special_tokens=False)
    check(tok, column[:1], [""])
    check(tok, column[:0], [])
    check(tok, KINDS[kind](WITH_NULLS)[1:], WITH_NULLS[1:], "empty")
    assert (columns.text_column(column, "error") is not None) >= (kind in BUFFERS)


@pytest.mark.parametrize("kind", KINDS)
def test_a_null_is_named_by_its_row(tok, kind):
    for call in (tok.encode_batch, tok.count_batch, tok.prepare):
        with pytest.raises(InputError if kind in ARROW else TypeError, match="text 6 is null"):
            call(KINDS[kind](WITH_NULLS)[1:])


@pytest.mark.parametrize("kind", KINDS)
def test_prepare_takes_columns(tok, kind):
    for options in ({}, {"return_offsets_mapping": True}):
        found, right = (tok.prepare(each, **options) for each in (KINDS[kind](TEXTS), TEXTS))
        np.testing.assert_equal(found, right)


@pytest.mark.parametrize(
    "column",
    [
        [None, pd.NA],
        [float("nan"), np.float32("nan")],
        pa.nulls(2),
        pd.Series([np.nan, np.nan]),
        pd.Series([None, None], dtype="category"),
        pd.Series([None, None], dtype="string[pyarrow]").astype("category"),
        pd.Series([None, None], dtype=pd.ArrowDtype(pa.null())),
        pl.Series([None, None]),
        pl.Series([None, None], dtype=pl.String),
    ],
)
def test_a_column_of_nothing_but_nulls(tok, column):
    check(tok, column, ["", ""], "empty")
    with pytest.raises(TypeError, match=r'text 0 is null.*nulls="empty"'):
        tok.count_batch(column)


@pytest.mark.parametrize("kind", ["int8", "uint8", "int16", "uint16", "uint32", "int64", "uint64"])
def test_each_type_of_code(tok, kind):
    column = pa.DictionaryArray.from_arrays(pa.array([2, None, 1], kind), TEXTS)
    check(tok, column, [TEXTS[2], "", TEXTS[1]], "empty")


def test_a_damaged_array_is_refused(tok):
    def damaged(array, at, value):
        validity, places, *data = array.buffers()
        places = np.frombuffer(places, np.int32).copy()
        places[at] = value
        return pa.Array.from_buffers(
            array.type, len(array), [validity, pa.py_buffer(places), *data]
        )

    views = pa.array(TEXTS[2:3], pa.string_view())
    for array, part in [
        (damaged(pa.array(TEXTS), 2, 10**6), "offsets"),
        (damaged(views, 2, 1), "views"),
        (damaged(views, 3, 10**6), "views"),
        (pa.DictionaryArray.from_arrays([-1], TEXTS, safe=False), "indices"),
    ]:
        with pytest.raises(InputError, match=f"{part} are damaged"):
            tok.encode_batch(array)


def test_the_bytes_under_a_null_are_not_encoded(tok):
    _, offsets, data = pa.array(["hidden", "shown"]).buffers()
    array = pa.Array.from_buffers(pa.string(), 2, [pa.py_buffer(b"\x02"), offsets, data])
    for column in (array, pl.Series(array)):
        check(tok, column, ["", "shown"], "empty")


@pytest.mark.skipif(not hasattr(pa, "json_"), reason="this PyArrow has no JSON type")
def test_a_pandas_column_of_an_extension_type(tok):
    check(tok, pd.Series(pd.arrays.ArrowExtensionArray(pa.array(["[1]"], pa.json_()))), ["[1]"])


def test_a_label_of_the_index_does_not_make_a_table(tok):
    check(tok, pd.Series(["a", "b"], index=["columns", "array"]), ["a", "b"])


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        *((make({"text": ["a"]}), "one column") for make in (pd.DataFrame, pl.DataFrame, pa.table)),
        (pl.LazyFrame({"text": ["a"]}), "one column"),
        ({"text": ["a"]}, "one column"),
        ("a", "several texts"),
        (["a", None, 1.5], "text 2 must be str or bytes, not float"),
        (pd.Series([1]), "not int"),
        (pd.Series([1], dtype="int64[pyarrow]"), "not int"),
        (pd.Series([1], dtype="category"), "not int"),
        (pd.MultiIndex.from_tuples([("a", "b")]), "not tuple"),
        (pl.Series([1]), "not int"),
        (pa.array([1]).dictionary_encode(), "not dictionary<values=int"),
    ],
)
def test_what_is_not_a_column_of_texts(tok, texts, cause):
    for call in (tok.encode_batch, tok.count_batch):
        with pytest.raises(TypeError, match=cause):
            call(texts, nulls="empty")


def test_options_are_checked_without_any_text(tok):
    for call in (tok.encode_batch, tok.count_batch):
        with pytest.raises(InputError, match="nulls must be 'error' or 'empty', not 'skip'"):
            call([], nulls="skip")
        with pytest.raises(TypeError, match="add_special_tokens"):
            call([], add_special_tokens="no")


@pytest.mark.usefixtures("_any_run_size")
@pytest.mark.parametrize("make", [iter, pa.array, pl.Series])
def test_an_error_counts_rows_from_the_start_of_the_batch(tok, make):
    with pytest.raises(InputError, match=r"^text 17: invalid UTF-8 at byte 1"):
        tok.count_batch(make([b"fine"] * 17 + [b"a\xff", b"fine"]))


@pytest.mark.parametrize("make", [iter, pa.array, pl.Series])
def test_counting_holds_few_ids(tok, make, monkeypatch):
    encoder, held = core_of(tok).encoder, []

    class Watching:
        def __getattr__(self, name):
            def encode(*arguments):
                ids, starts = getattr(encoder, name)(*arguments)
                held.append(len(ids))
                return ids, starts

            return encode

    monkeypatch.setattr(counts, "RUN_SIZE", 1000)
    monkeypatch.setattr(core_of(tok), "encoder", Watching())
    found = tok.count_batch(make(["a " * 50] * 100 + [""] * 1000))
    assert found.tolist() == [52] * 100 + [2] * 1000
    assert 100 < max(held) < 1000


def test_polars_without_pyarrow(tok, tmp_path):
    tok.save(tmp_path / "tok")
    script = f"""
import sys
sys.modules["pyarrow"] = None
import bitmill, polars as pl
tok = bitmill.load(sys.argv[1])
for dtype in (pl.String, pl.Binary, pl.Categorical):
    column = pl.Series({WITH_NULLS!a}).cast(dtype)
    assert tok.encode_batch(column, nulls="empty").tolist() == {
        [tok.encode(text or "") for text in WITH_NULLS]
    }
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "tok"], check=True)
