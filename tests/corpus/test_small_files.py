"""Small files are read in bundles, and compressed ones ahead of their turn, to the same bytes."""

import bz2
import gzip
import random
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.corpus import (
    built,
    contents,
    json_lines,
    rejects,
    right_ids,
    some_texts,
    tiny_blocks,  # noqa: F401
    tokenizer,
    write,
)

from bitmill import InputError, corpus
from bitmill.corpus import head_start, unit
from bitmill.documents import bundles
from bitmill.documents.blocks import LongText, Unparsed
from bitmill.documents.inputs import FileRange, local_input
from bitmill.documents.layout import Layout
from bitmill.documents.reader import Reader

LINES = [b'{"text": "one", "id": 1}', b'{"Text": "t\\u00e9"}', b'{"text": 5}', b"\xff", b" ", b""]
ENDINGS = [b"\n", b"\n", b"\n", b"\r\n", b"\r\n", b"\r", b"\r\r\n", b""]
SAVERS = [
    *[bytes] * 4,
    gzip.compress,
    bz2.compress,
    lambda data: b"\xef\xbb\xbf" + data,
    lambda data: data.decode("latin-1").encode("utf-16"),
]


def write_odd_files(folder, suffixes):
    rng = random.Random(0)
    for number in range(200):
        data = b"".join(rng.choice(LINES) + rng.choice(ENDINGS) for _ in range(rng.randrange(5)))
        suffix = suffixes[number // 7 % len(suffixes)]
        write(folder / f"{number:03}{suffix}", rng.choice(SAVERS)(data))


@pytest.mark.parametrize(
    ("suffixes", "options"),
    [
        ([".txt", ".jsonl", ".html"], {}),
        ([".txt", ".jsonl"], {"lines": True, "format": "parquet", "max_tokens": 20}),
        ([".txt", ".jsonl"], {"separator": ","}),
        ([".jsonl"], {"keep": ["id"]}),
    ],
)
def test_bundles_change_no_byte(suffixes, options, tmp_path, monkeypatch):
    write_odd_files(tmp_path / "in", suffixes)
    options = options | {"on_bad_record": "skip", "shard_size": 2000}
    assert len(built(tmp_path / "in", tmp_path / "bundled", **options)) > 20
    assert len(rejects(tmp_path / "bundled")) > 20
    monkeypatch.setattr(bundles, "is_small", lambda _: False)
    built(tmp_path / "in", tmp_path / "apart", **options)
    assert contents(tmp_path / "bundled") == contents(tmp_path / "apart")


def test_which_files_are_bundled(tmp_path):
    files = {
        "a.txt": b"a",
        "b.txt.gz": gzip.compress(b"b"),
        "c.jsonl": b"{}",
        "d.jsonl": b"{}\n",
        "large when unpacked.txt.gz": gzip.compress(b"a" * 2**21),
        "table.csv": b"text\na\n",
        "changed.txt": b"a",
        "last.txt": b"",
    }
    ranges = [FileRange(local_input(write(tmp_path / name, data))) for name, data in files.items()]
    write(tmp_path / "changed.txt", "ab")
    found = bundles.bundled(Reader(Layout()), ranges)
    sizes = {at: bundle and len(bundle.receipts) for at, bundle in found}
    assert sizes == {0: 2, 2: 2, 4: None, 5: None, 6: None, 7: 1}


def test_a_bundled_document_or_error_has_its_own_file_and_line(tmp_path):
    write(tmp_path / "in/a.jsonl", json_lines(["a", "b"]).strip())
    write(tmp_path / "in/b.jsonl", "")
    last = write(tmp_path / "in/c.jsonl", b"\n" + json_lines(["c", None]))
    with pytest.raises(InputError, match=re.escape(f"{last}, line 3: the field 'text' is null")):
        built(tmp_path / "in", tmp_path / "out")
    assert built(tmp_path / "in", tmp_path / "out", on_bad_record="skip") == right_ids("abc")
    [sources] = (tmp_path / "out").glob("*.sources")
    assert memoryview(sources.read_bytes()).cast("q").tolist() == [0, 0, 1, 2, 2, 2]


@pytest.fixture
def compressed(tmp_path, monkeypatch, tiny_blocks):  # noqa: F811
    """Files that are too large for bundles, with results that are too large for memory."""
    monkeypatch.setattr(bundles, "_MAX_COMPRESSED_BYTES", 0)
    monkeypatch.setattr(head_start, "_BYTES_IN_MEMORY", 1000)
    texts = some_texts(600)
    for at in range(6):
        write(tmp_path / f"in/{at}.jsonl.gz", gzip.compress(json_lines(texts[100 * at :][:100])))
    return texts


def test_head_starts_change_no_byte(compressed, tmp_path, monkeypatch):
    write(tmp_path / "in/6.txt.gz", gzip.compress(b"long " * 1000))
    write(tmp_path / "in/7.jsonl.bz2", bz2.compress(json_lines(["a", None, "b"])))
    begun = []

    def noted(*arguments):
        begun.append(head_start.HeadStart(*arguments))
        return begun[-1]

    monkeypatch.setattr(unit, "HeadStart", noted)
    right = right_ids([*compressed, "long " * 1000, "a", "b"])
    for threads, count in [(1, 0), (8, 7)]:
        out = tmp_path / str(threads)
        assert built(tmp_path / "in", out, threads=threads, on_bad_record="skip") == right
        assert len(begun) == count
    assert contents(tmp_path / "8") == contents(tmp_path / "1")


@pytest.mark.usefixtures("compressed")
def test_the_first_fault_in_input_order_is_reported(tmp_path):
    cut = tmp_path / "in/3.jsonl.gz"
    cut.write_bytes(cut.read_bytes()[:-20])
    write(tmp_path / "in/2.jsonl.gz", gzip.compress(json_lines([*some_texts(99), None])))
    write(tmp_path / "in/4.jsonl.gz", b"\x1f\x8b" + bytes(20))
    with pytest.raises(InputError, match=r"2\.jsonl\.gz, line 100: "):
        corpus.build(tokenizer(), tmp_path / "in", tmp_path / "out", threads=8)
    with pytest.raises(InputError, match=r"3\.jsonl\.gz: the gzip archive is truncated"):
        built(tmp_path / "in", tmp_path / "out", threads=8, on_bad_record="skip")


@pytest.mark.parametrize("last", [LongText(1, iter([])), InputError("damaged")])
def test_a_head_start_keeps_the_order(last, tmp_path):
    reached = threading.Event()

    def blocks():
        yield from (Unparsed(size, None) for size in range(3))
        reached.set()
        if isinstance(last, Exception):
            raise last
        yield from (last, "unread")

    found = []
    with ThreadPoolExecutor(1) as pool:
        begun = head_start.HeadStart(blocks(), lambda block: str(block.size), pool, tmp_path)
        assert reached.wait(60)
        try:
            found.extend(begun)
        except InputError as error:
            found += [error, "unread"]
        begun.close()
    assert found == ["0", "1", "2", last, "unread"]
