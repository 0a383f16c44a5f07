"""`bitmill show`, `compare` and `train`, and an Encoding in a notebook."""

import json
import re
import subprocess
import sys
from html.parser import HTMLParser

import pytest
from hypothesis import given
from support import real, texts

import bitmill
from bitmill.tokenizer.display.spans import Kind
from tools.vocabularies import tokenizer_json as path_of

HOSTILE = "<script>alert(1)</script> &amp; [red]a[/red] \x1b]0;title\x07 \x9b2J \u202e"


def run(command, *arguments, status=0):
    line = [sys.executable, "-m", "bitmill", command, *map(str, arguments)]
    done = subprocess.run(line, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout


def show(text, *options, name="gpt2"):
    return run("show", "-t", path_of(name), "--text", text, *options)


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("name", ["gpt2", "roberta-base", "bert-base-uncased", "xlm-roberta-base"])
@given(text=texts("<s>", " <mask> "))
def test_spans_hold_the_text_and_every_id(name, text):
    encoding = real(name).encode_with_offsets(text)
    spans = list(encoding._spans())
    assert "".join(span.text for span in spans if span.kind is not Kind.INSERTED) == text
    assert [number for span in spans for number in span.ids] == encoding.ids.tolist()


def test_plain_output_marks_tokens_and_parts_of_characters():
    assert show("Hello 日本\n", "--counts").splitlines() == [
        "Hello 日本↵",
        "[---][~]~~^",
        "~~: several tokens, each with part of a character",
        "7 tokens, 9 characters, 13 bytes",
    ]
    assert show("a ☃", name="bert-base-uncased").splitlines()[:2] == [
        "[CLS]a ☃[SEP]",
        "[+++]^ ?[+++]",
    ]


def test_colours_alternate():
    colours = re.findall(r"48;5;(\d+)m([^\x1b]+)", show("one two three", "--color", "always"))
    assert [text for _, text in colours] == ["one", " two", " three"]
    assert len({colour for colour, _ in colours}) == 3


def test_ids_and_bytes():
    ids = real("gpt2").encode("a 日")
    assert json.loads(show("a 日", "--json"))["ids"] == ids
    rows = show("a 日", "--bytes").splitlines()[-len(ids) :]
    assert [int(row.split()[0]) for row in rows] == ids
    assert bytes.fromhex("".join(row.rpartition('"')[2] for row in rows)) == "a 日".encode()


def test_escapes_stay_text():
    printed = re.sub(r"\x1b\[[\d;]+m", "", show(HOSTILE, "--bytes", "--color", "always"))
    assert printed.startswith(r"<script>alert(1)</script> &amp; [red]a[/red] \x1b]0;title\x07")
    assert not re.search("[\x1b\x07\x9b\u202e]", printed)


def test_markup_stays_text(tmp_path):
    (file := tmp_path / "<script>").write_text(HOSTILE)
    pages = [
        run("show", "-t", path_of("gpt2"), file, file, "--html", "--bytes"),
        run("compare", "-t", path_of("gpt2"), file, "--html"),
        real("gpt2").encode_with_offsets(HOSTILE, HOSTILE)._repr_html_(),
    ]
    for page in map(Page, pages):
        assert "script" not in page.tags
        assert "<script>" in page.text


def test_a_notebook_gets_the_start_of_a_long_text():
    page = Page(real("gpt2").encode_with_offsets(" a" * 20_000)._repr_html_())
    assert "the first 10,000 of 20,000 tokens" in page.text


def test_compare(tmp_path):
    (file := tmp_path / "text").write_text("Hello there ꙮ")
    (empty := tmp_path / "empty").write_text("")
    names = ["gpt2", "mistral-v1", "bert-base-uncased"]
    sources = [word for name in names for word in ("-t", path_of(name))]
    rows = list(map(json.loads, run("compare", *sources, file, empty, "--json").splitlines()))
    for name, row in zip(names, rows, strict=False):
        tokens = len(real(name).encode("Hello there ꙮ", add_special_tokens=False))
        assert (row["bytes_per_token"], row["tokens_per_word"]) == (15 / tokens, tokens / 3)
    assert [row["byte_fallback_share"] for row in rows[:3]] == [0, 3 / 6, 0]
    assert [row["unknown_share"] for row in rows[:3]] == [0, 0, 1 / 3]
    assert rows[3]["bytes_per_token"] is None
    table = run("compare", *sources, file, empty).splitlines()
    assert table[3].split()[2:6] == ["3", "5.00", "1.00", "33.33%"]


def test_train(tmp_path):
    (file := tmp_path / "text.txt").write_text("low lower lowest " * 9)
    printed = run(
        "train", file, "-o", f"{tmp_path}/new/", "--vocab-size=1k", "--special-token=</s>"
    )
    assert "too small for 1,000" in printed
    tok = bitmill.load(tmp_path / "new")
    assert (len(tok.encode(" lowest")), tok.eos_id) == (1, 0)
    assert "overwritten" in run("train", file, "-o", file, "--vocab-size=1k", status=2)
    assert "at least 256" in run("train", file, "-o", tmp_path, "--vocab-size=9", status=1)
