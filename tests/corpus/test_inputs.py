"""Every kind of input gives the same documents, and no record goes missing."""

import bz2
import csv
import gzip
import io
import json
import lzma
import os
import zipfile

import fsspec
import pyarrow as pa
import pyarrow.parquet
import pytest
import support
from hypothesis import given
from hypothesis import strategies as st
from support import config, load
from support.corpus import (
    built,
    json_lines,
    rejects,
    right_ids,
    some_texts,
    tiny_blocks,  # noqa: F401
    tokenizer,
    write,
)

import bitmill
from bitmill import InputError, LimitError, corpus
from bitmill.documents import json_lines as json_reader
from bitmill.documents import streams
from bitmill.files.compression import zstd

TEXTS = some_texts(120)
RIGHT = right_ids(TEXTS)
COMPRESSORS = {"gz": gzip.compress, "zst": zstd.compress, "bz2": bz2.compress, "xz": lzma.compress}

pytestmark = pytest.mark.usefixtures("tiny_blocks")


def as_csv(texts, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([("id", "text"), *enumerate(texts)])
    return text.getvalue().encode()


def as_table(texts, kind, column_type="string", rows=7):
    table, file = pa.table({"id": range(len(texts)), "text": texts}), io.BytesIO()
    column = table["text"]
    column = column.dictionary_encode() if column_type == "dictionary" else column.cast(column_type)
    table = table.set_column(1, "text", column)
    if kind == "parquet":
        pyarrow.parquet.write_table(table, file, rows)
    else:
        with getattr(pa.ipc, f"new_{kind}")(file, table.schema) as writer:
            writer.write_table(table, rows)
    return file.getvalue()


FILES = {
    "a.jsonl": json_lines(TEXTS),
    "raw.json": json_lines(TEXTS, ensure_ascii=False),
    "no-suffix": json_lines(TEXTS),
    "a.csv": as_csv(TEXTS),
    "semicolons.csv": b"A title\n\n" + as_csv(TEXTS, delimiter=";"),
    "a.tsv": as_csv(TEXTS, delimiter="\t"),
    "a.parquet": as_table(TEXTS, "parquet"),
    "parquet.jsonl": as_table(TEXTS, "parquet", "dictionary"),
    "a.arrow": as_table(TEXTS, "stream", "large_string"),
    "views.feather": as_table(TEXTS, "file", "string_view"),
    "bytes.arrow": as_table(TEXTS, "file", "binary"),
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("compression", [None, *COMPRESSORS])
def test_kinds(name, compression, tmp_path):
    data = FILES[name]
    if compression:  # in two members
        name, data = (
            f"{name}.{compression}",
            b"".join(map(COMPRESSORS[compression], [data[:999], data[999:]])),
        )
    assert built(write(tmp_path / name, data), tmp_path / "out") == RIGHT


@pytest.mark.parametrize("name", ["a.jsonl", "raw.json", "a.csv"])
@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: b"\xfe\xff" + text.encode("utf-16-be"),
        lambda text: text.rstrip("\r\n").encode(),
        lambda text: ("\n\n" + text.replace("}\n", "}\n \n\n") + "\n\n").encode(),
        lambda text: text.replace('"}\n', '"}\r\n').encode(),
    ],
)
def test_as_people_save_them(name, save, tmp_path):
    assert built(write(tmp_path / name, save(FILES[name].decode())), tmp_path / "out") == RIGHT


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_plain_text(newline, encoding, tmp_path):
    texts = [*TEXTS[:30], "\n".join(TEXTS), *TEXTS[30:40], " ".join(TEXTS)]  # two are streamed

    def saved(name, text):
        return write(tmp_path / name, text.replace("\n", newline).encode(encoding))

    for number, text in enumerate(texts):
        saved(f"each/{number:03}.txt", text)
    assert built(tmp_path / "each", tmp_path / "1") == right_ids(texts)
    joined = saved("joined.txt", "\n<|endoftext|>\n".join([*texts, ""]))
    assert built(joined, tmp_path / "2", separator="<|endoftext|>") == right_ids(texts)
    lines = [text.replace("\n", "") for text in TEXTS]
    one_each = saved("lines.txt", "\n\n".join(lines))
    assert built(one_each, tmp_path / "3", lines=True) == right_ids(lines)


def test_files_folders_globs_and_urls(tmp_path):
    for number, name in enumerate(
        ["z.jsonl", "d/a.jsonl", "d/b/c.jsonl", "g[1].jsonl", "h1.jsonl"]
    ):
        write(tmp_path / name, json_lines([TEXTS[number]]))
    write(tmp_path / "d/.hidden", b"\xff")
    memory = fsspec.filesystem("memory")
    memory.pipe({f"/{tmp_path.name}/{n}.jsonl": json_lines([TEXTS[n]]) for n in (6, 5)})
    names = ["z.jsonl", "d", "g[1].jsonl", "h*.jsonl"]
    inputs = [*(tmp_path / name for name in names), f"memory://{tmp_path.name}/*.jsonl"]
    for _ in range(2):  # the output is no input, though it lies among them
        assert built(inputs, tmp_path / "d/out") == RIGHT[:7]
    with pytest.raises(FileNotFoundError):
        built(tmp_path / "nothing*", tmp_path / "2")
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="pipe"):
        built(tmp_path / "pipe", tmp_path / "2")


BAD_LINES = {
    b'{"text": "open': "broken JSON",
    b'{"text": "a"} {"text": "b"}': "broken JSON",
    b'{"text": "a", "x": tru}': "broken JSON",
    b'{"text": null}': "is null",
    b'{"text": 5}': "is a number",
    b'{"body": "a", "n": {"text": "b"}}': "the fields are 'body', 'n'",
    b'["text"]': "an array",
    b'{"text": "caf\xe9"}': "invalid UTF-8",
    b"[" * 100_000: "nested too deeply",
}


@pytest.mark.parametrize("line", BAD_LINES, ids=range(len(BAD_LINES)))
def test_a_bad_record(line, tmp_path):
    path = write(
        tmp_path / "a.jsonl", json_lines(TEXTS[:90]) + line + b"\n" + json_lines(TEXTS[90:])
    )
    with pytest.raises(InputError, match=f"a.jsonl, line 91: .*{BAD_LINES[line]}"):
        built(path, tmp_path / "out", shard_size=500)
    assert built(path, tmp_path / "out", shard_size=500, on_bad_record="skip") == RIGHT
    [reject] = rejects(tmp_path / "out")
    assert (reject["file"], reject["line"]) == (str(path), 91)
    assert BAD_LINES[line] in reject["cause"]
    assert corpus.check(tmp_path / "out").manifest["rejected"] == 1


@pytest.mark.parametrize("kind", ["jsonl", "parquet"])
def test_lines_count_across_the_ranges_of_a_file(kind, tmp_path):
    texts = some_texts(4000)
    holes = [None if number % 999 == 998 else text for number, text in enumerate(texts)]
    data = json_lines(holes) if kind == "jsonl" else as_table(holes, kind, rows=100)
    path, out = write(tmp_path / f"a.{kind}", data), tmp_path / "out"
    assert built([path, path], out, shard_size=4000, on_bad_record="skip") == 2 * right_ids(
        filter(None, holes)
    )
    assert len({path.name.split("-")[1] for path in out.glob("*.bin")}) > 3
    assert [reject["line"] for reject in rejects(out)] == [999, 1998, 2997, 3996] * 2
    late = [*texts[:-1], None]
    write(path, json_lines(late) if kind == "jsonl" else as_table(late, kind, rows=100))
    with pytest.raises(InputError, match=r"(line|row) 4000: the field 'text' is null"):
        built(path, tmp_path / "2", shard_size=4000)


@pytest.mark.parametrize(
    ("name", "data", "options", "line"),
    [
        ("a.txt", b"a\n\n\xff\nb\n", {"lines": True}, 3),
        ("a.txt", b"a\n--\nx\n\xff\n--\nb", {"separator": "--"}, 4),
        ("a.txt", b"a\n--" + b"x y\n" * 999 + b"\xff z" * 999 + b"--b", {"separator": "--"}, 1001),
        ("a.csv", b'n,text\n1,a\n2,"x\n\xff"\n3,b\n', {}, 4),
        ("a.csv", b"n,text\n1,a\n2\n3,b\n", {}, 3),
        ("a.csv", b"n,text\n1,a\n2,x,y\n3,b\n", {}, 3),
        (
            "a.jsonl",
            '{"text":"a"}\n{"text":"\ud800"}\n{"text":"b"}'.encode("utf-16", "surrogatepass"),
            {},
            2,
        ),
    ],
    ids=range(7),
)
def test_bad_records_of_other_kinds(name, data, options, line, tmp_path):
    path = write(tmp_path / name, data)
    with pytest.raises(InputError, match=f"line {line}: "):
        built(path, tmp_path / "out", **options)
    assert built(path, tmp_path / "out", on_bad_record="skip", **options) == right_ids("ab")
    assert [reject["line"] for reject in rejects(tmp_path / "out")] == [line]


@pytest.mark.parametrize("size", [1, 999])
def test_a_text_that_the_tokenizer_refuses(size, tmp_path):
    model = {"type": "WordLevel", "vocab": {"a": 0, "b": 1}, "unk_token": "?"}
    tok = support.load({"version": "1.0", "pre_tokenizer": {"type": "Whitespace"}, "model": model})
    path, out = write(tmp_path / "a.txt", f"a\n--{'a ' * size}c--b"), tmp_path / "out"
    corpus.build(tok, path, out, separator="--", eos=None, on_bad_record="skip")
    assert [ids.tolist() for ids in corpus.open(out)] == [[0], [1]]
    assert [reject["line"] for reject in rejects(out)] == [2]


@pytest.mark.parametrize("name", [*COMPRESSORS, "a.parquet", "a.arrow", "bytes.arrow"])
@pytest.mark.parametrize("lost", [1, 300])
def test_truncated_files_are_errors_even_when_skipping(name, lost, tmp_path):
    data = FILES[name] if name in FILES else COMPRESSORS[name](FILES["a.jsonl"])
    path = write(tmp_path / (name if name in FILES else f"a.jsonl.{name}"), data[:-lost])
    with pytest.raises(InputError, match=f"{path.name}: .*truncated"):
        built(path, tmp_path / "out", on_bad_record="skip")
    assert not (tmp_path / "out/manifest.json").exists()


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv", "a.parquet", "a.arrow"])
@pytest.mark.parametrize("mode", ["fail", "skip"])
def test_a_wrong_field_names_the_others(name, mode, tmp_path):
    with pytest.raises(InputError, match="no field 'body'; the fields are 'id', 'text'"):
        built(write(tmp_path / name, FILES[name]), tmp_path / "o", field="body", on_bad_record=mode)


def test_what_cannot_be_read(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.jsonl", FILES["a.jsonl"])
    for path, options, cause in [
        (tmp_path / "a.zip", {}, "unpack"),
        (write(tmp_path / "a.json", json.dumps([{"text": "a"}], indent=1)), {}, "on each line"),
        (write(tmp_path / "a.csv", 'text\n"open\nb\n'), {}, "line 2 opens a quote"),
        (write(tmp_path / "b.txt", "some text".encode("utf-16-le")), {}, "byte order mark"),
        (write(tmp_path / "a.jsonl", FILES["a.jsonl"]), {"lines": True}, "for plain text"),
        (write(tmp_path / "a.txt", "a"), {"field": "body"}, "has no fields"),
    ]:
        with pytest.raises(InputError, match=cause):
            built(path, tmp_path / "out", **options)
    monkeypatch.setattr(streams, "MAX_RECORD", 1000)
    with pytest.raises(LimitError, match="a line is longer"):
        corpus.build(tokenizer(), write(tmp_path / "c.jsonl", json_lines(["a" * 2000])), tmp_path)


_VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | support.texts('"', "\\", size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("text"), inner),
    max_leaves=4,
)


@st.composite
def _lines(draw):
    text = draw(support.texts('"', "\\", "\ud83d", "\ude00", "long enough for a vector " * 2))
    record = {"a": draw(_VALUES), "text": text, "z": draw(_VALUES)}
    line = json.dumps(record, ensure_ascii=draw(st.booleans())).encode(errors="replace")
    for _ in range(draw(st.integers(0, 2))):
        at = draw(st.integers(0, len(line)))
        new = draw(st.sampled_from([b"", *(bytes([byte]) for byte in b'"\\{}[],:u0-e. \t')]))
        line = line[:at] + new + line[at + draw(st.integers(0, 1)) :]
    return line


@pytest.mark.parametrize("name", support.INSTRUCTION_SETS)
@given(lines=st.lists(_lines(), min_size=1, max_size=4))
def test_the_kernel_reads_as_json_does(name, lines):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BITMILL_SIMD", name)
        texts = json_reader._parse(b"\n".join([*lines, b""]), "text")
    assert (texts.records(), texts.bad) == json_reader._parse_each(
        list(enumerate(lines, 1)), "text"
    )


@pytest.mark.parametrize(("header", "first"), [("id, text", "a"), ("id,text", " a")])
def test_spaces_after_commas_count_unless_the_header_has_them(header, first, tmp_path):
    (tmp_path / "a.csv").write_text(f"{header}\n1, a\n")
    tok = load(config())
    bitmill.corpus.build(tok, tmp_path / "a.csv", tmp_path / "out", eos=False)
    assert tok.decode_batch(bitmill.corpus.open(tmp_path / "out")) == [first]
