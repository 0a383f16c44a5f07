"""Record files that are damaged, overlong, unquoted, or name their fields in another case."""

import csv
import gzip
import io
import json

import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.corpus import built, json_lines, rejects, right_ids, tiny_blocks, write  # noqa: F401

from bitmill import InputError, LimitError, train_bpe
from bitmill.documents import json_lines as json_reader
from bitmill.documents import streams
from bitmill.documents.delimited import read_csv
from bitmill.documents.layout import Layout
from bitmill.files import csv_quoting

pytestmark = pytest.mark.usefixtures("tiny_blocks")


@pytest.mark.parametrize("name", ["part-00000", "a.jsonl.1", "a.gz"])
@pytest.mark.parametrize(
    "first", [b'{"text": "cut sho', b'ort"}', b"# exported today", b"\xff\x80", b"x" * 2000]
)
def test_a_damaged_first_line(name, first, tmp_path):
    data = first + b"\n" + json_lines("ab")
    path = write(tmp_path / name, gzip.compress(data) if name.endswith(".gz") else data)
    with pytest.raises(InputError, match=r"line 1: .*name its format with input_format"):
        built(path, tmp_path / "out")
    assert built(path, tmp_path / "out", on_bad_record="skip") == right_ids("ab")
    assert [reject["line"] for reject in rejects(tmp_path / "out")] == [1]


def test_other_files_without_a_suffix(tmp_path):
    prose = 'Write records\nlike this:\n{"text": "a"}\n'
    assert built(write(tmp_path / "guide", prose), tmp_path / "1") == right_ids([prose])
    table = write(tmp_path / "a.csv-00000-of-00001", "id,text\n1,a\n2,b\n")
    assert built(table, tmp_path / "2") == right_ids("ab")
    code = 'ROWS = [\n  {"text": "a"},\n  {"text": "b"},\n]\n'
    assert built(write(tmp_path / "rows.py", code), tmp_path / "3") == right_ids([code])


@pytest.mark.parametrize("content", ["id,te\n1,a\n2,b, c\n", "xt\n1\ta\n2\tb\n"])
def test_a_table_without_a_suffix_whose_header_is_damaged(content, tmp_path):
    path = write(tmp_path / "part-00000", content)
    with pytest.raises(
        InputError, match=r"looks like a table, .* name its format with input_format"
    ):
        built(path, tmp_path / "out", on_bad_record="skip")
    assert built(path, tmp_path / "out", input_format="text") == right_ids([content])


@pytest.mark.parametrize(
    "content",
    [
        ',text\n0,"a\nb"\n1,c\n',
        'A title\n\nid, text\n0, "a\nb"\n1, c\n',
        'sep=;\nrow id;Text ;\n0;"a\nb";\n1;c;\n',
    ],
)
def test_an_untidy_table_without_a_suffix(content, tmp_path):
    assert built(write(tmp_path / "part", content), tmp_path / "out") == right_ids(["a\nb", "c"])


def test_prose_that_lists_the_field_is_no_table(tmp_path):
    prose = "It takes\nimages, text, and sound\nand gives back\none, two, or three\nof them.\n"
    assert built(write(tmp_path / "guide", prose), tmp_path / "out") == right_ids([prose])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("text\na\nb\n", "one column"),
        ('[{"text": "a"}, {"text": "b"}]', "JSON array"),
        ('[\n  {\n    "text": "a"\n  }\n]\n', "JSON array"),
    ],
)
def test_records_without_a_suffix_do_not_pass_for_one_text(content, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        built(write(tmp_path / "part", content), tmp_path / "out")


def unquoted(texts):
    return "id\ttext\n" + "".join(f"{n}\t{text}\n" for n, text in enumerate(texts))


def quoted(texts, **dialect):
    file = io.StringIO()
    csv.writer(file, delimiter="\t", **dialect).writerows([("id", "text"), *enumerate(texts)])
    return file.getvalue()


def read_tsv(content, how=None):
    blocks = read_csv(iter([content.encode()]), Layout(quoting=how), ".tsv")
    parsed = [block.parse() for block in blocks]
    assert not any(texts.bad for texts in parsed)
    return [text.decode() for texts in parsed for _, text in texts.records()]


@pytest.mark.parametrize(
    ("save", "texts"),
    [
        (unquoted, ['"Hello," she said', '"Yes"']),
        (unquoted, ['a 5" nail', '"Hello', "second", 'he is 6 ft 2"']),
        (unquoted, ['"Yes"', "b", '"never closed']),
        (quoted, ["a", 'say "hi"', "b"]),
        (quoted, ["two\nlines", "b"]),
        (quoted, ["a\ttab"]),
        (lambda texts: quoted(texts, quoting=csv.QUOTE_ALL), ["a", "b"]),
    ],
)
def test_a_tsv_that_shows_its_quoting(save, texts):
    assert read_tsv(save(texts)) == texts


@pytest.mark.parametrize(
    ("cells", "if_quoted"),
    [
        (['"Hello', "second", 'he is 6 ft 2"'], ["Hello\n1\tsecond\n2\the is 6 ft 2"]),
        (['"Yes"', "b"], ["Yes", "b"]),
        (['"a ""b"""', '5" long'], ['a "b"', '5" long']),
    ],
)
def test_a_tsv_that_does_not(cells, if_quoted, tmp_path):
    path = write(tmp_path / "a.tsv", unquoted(cells))
    with pytest.raises(InputError, match=r'a\.tsv: line 2 .*quoting="none" or quoting="csv"'):
        built(path, tmp_path / "1", on_bad_record="skip")
    assert built(path, tmp_path / "1", quoting="none") == right_ids(cells)
    assert built(path, tmp_path / "2", quoting="csv") == right_ids(if_quoted)
    trained = train_bpe(files=path, quoting="none", vocab_size=300)
    assert trained.fingerprint == train_bpe(cells, vocab_size=300).fingerprint


def test_quoting_that_cannot_be_told(monkeypatch):
    with pytest.raises(InputError, match="quoting="):
        read_tsv(unquoted([r'"He said \"hi\""']))
    monkeypatch.setattr(csv_quoting, "_LOOKAHEAD", 20)
    with pytest.raises(InputError, match="quoting="):
        read_tsv(quoted(["a long\n" * 9]))


@given(st.lists(st.text('a" \t\n', min_size=1, max_size=5).map("a{}".format), max_size=4))
def test_a_quoted_tsv_is_read_right_or_refused(texts):
    assert read_tsv(quoted(texts), "csv") == texts
    assert right_or_refused(quoted(texts), texts)


@given(st.lists(st.lists(st.sampled_from(["a", '"a', 'a"', " "]), min_size=1).map("a".join)))
def test_an_unquoted_tsv_is_read_right_or_refused(texts):
    assert read_tsv(unquoted(texts), "none") == texts
    assert right_or_refused(unquoted(texts), texts)


def right_or_refused(content, texts):
    try:
        return read_tsv(content) == texts
    except InputError as error:
        return "quoting=" in str(error)


def test_quoting_is_never_ignored(tmp_path):
    path = write(tmp_path / "a.csv", 'id,text\n1,"a"\n')
    assert built(path, tmp_path / "1", quoting="none") == right_ids(['"a"'])
    with pytest.raises(InputError, match="quoting must be"):
        built(path, tmp_path / "2", quoting="minimal")
    with pytest.raises(InputError, match="quoting is for CSV"):
        built(write(tmp_path / "a.txt", "a"), tmp_path / "2", quoting="none")


def saved_as(kind, path, record):
    path = path.with_suffix(f".{kind}")
    if kind == "jsonl":
        return write(path, json.dumps(record))
    if kind == "csv":
        return write(path, f"{','.join(record)}\n{','.join(record.values())}\n")
    table = pa.table({name: [value] for name, value in record.items()})
    (pyarrow.parquet.write_table if kind == "parquet" else pyarrow.feather.write_feather)(
        table, path
    )
    return path


@pytest.mark.parametrize("kind", ["jsonl", "csv", "parquet", "arrow"])
def test_fields_match_in_any_case(kind, tmp_path):
    path = saved_as(kind, tmp_path / "a", {"ID": "1", "TEXT": "text", "body": "b"})
    assert built(path, tmp_path / "1") == right_ids(["text"])
    assert built(path, tmp_path / "2", field="Body") == right_ids("b")
    path = saved_as(kind, tmp_path / "b", {"TEXT": "a", "Text": "b"})
    assert built(path, tmp_path / "3", field="Text") == right_ids("b")
    with pytest.raises(InputError, match="could be 'TEXT' or 'Text'"):
        built(path, tmp_path / "4")


def test_a_header_in_another_case_is_told_from_a_title():
    assert read_tsv("Text\n\nid\ttext\n1\ta\n") == ["a"]
    assert read_tsv("Text\na\ntext\nb\n") == ["a", "text", "b"]


@given(st.lists(st.lists(st.sampled_from(["text", "Text", "TEXT", r"T\u0065Xt", "id"]))))
def test_the_case_of_a_field_is_judged_line_by_line(keys):
    members = [", ".join(f'"{key}": "{n}"' for n, key in enumerate(each)) for each in keys]
    lines = [f"{{{each}}}".encode() for each in members] or [b""]
    texts = json_reader._parse(b"\n".join([*lines, b""]), "text")
    each = json_reader._parse_each(list(enumerate(lines, 1)), "text")
    assert (texts.records(), texts.bad) == each


LONG = "long " * 400


@pytest.mark.parametrize(
    ("name", "content", "options", "line"),
    [
        ("a.jsonl", json_lines(["a", LONG, "b"]), {}, 2),
        ("first", json_lines([LONG, "a", "b"]), {}, 1),
        ("last.jsonl", json_lines(["a", "b", LONG])[:-1], {}, 3),
        ("a.jsonl.gz", gzip.compress(json_lines(["a", LONG, "b"])), {}, 2),
        ("a.txt", f"a\r\n{LONG}\r\nb", {"lines": True}, 2),
        ("a.csv", f'n,text\n1,a\n2,"{LONG}"\n3,b\n', {}, 3),
        ("inner.csv", f'n,text\n1,a\n2,"x\n{LONG}\ny"\n3,b\n', {}, 3),
        ("a.tsv", unquoted(["a", f'"{LONG}', "b"]), {"quoting": "none"}, 3),
    ],
    ids=range(8),
)
def test_an_overlong_line(name, content, options, line, tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "MAX_RECORD", 1000)
    path, out = write(tmp_path / name, content), tmp_path / "out"
    with pytest.raises(LimitError, match=f"line {line}: a line is longer"):
        built(path, out, **options)
    assert built(path, out, on_bad_record="skip", **options) == right_ids("ab")
    assert [(each["line"], "long long" in each["record"]) for each in rejects(out)] == [
        (line, True)
    ]


def test_an_overlong_line_that_leaves_a_quote_open(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "MAX_RECORD", 1000)
    path = write(tmp_path / "a.csv", f'text\na\n"{LONG}\nrest"\nb\n')
    with pytest.raises(LimitError, match=r"line 3: .* hides where the next row begins"):
        built(path, tmp_path / "out", on_bad_record="skip")
