"""The benchmark of training runs, and sets its trainers up alike. No speed is asserted."""

from pathlib import Path

import pytest

from bench.children import Cost
from bench.training import corpora
from bench.training.__main__ import FAMILIES, main, rows
from bench.training.trainers import Learned, read

LICENSE = Path(__file__).parents[1] / "LICENSE"


def test_held_out_text_is_never_trained_on():
    documents = [f"{number:03}é" for number in range(100)]
    seen, unseen = corpora.divide(documents)
    assert sorted(seen + unseen) == documents
    assert len(unseen) == 2
    assert list(corpora.first_bytes(seen, 10 * corpora.size_of(seen))) == seen * 10


@pytest.mark.parametrize(
    ("name", "expected"), [("a.txt", [" a\u2028b", " c"]), ("a.jsonl", ["a\u2028b\r\n \n c"])]
)
def test_texts_are_read_as_written(tmp_path, name, expected):
    path = corpora.write(tmp_path / name, ["a\u2028b\r\n \n c"] * 2)
    assert list(read(path)) == expected * 2


def test_rows_compare_with_the_fastest_peer_and_with_bitmill():
    costs = {
        "bitmill": Cost(1, 10, Learned(["a", "b"], [["a", "b"]], 50)),
        "same": Cost(8, 20, Learned(["b", "a"], [["a", "b"]], None)),
        "reordered": Cost(4, 30, Learned(["a", "b"], [["b", "a"]], 50)),
        "other": Cost(2, 40, Learned(["a", "c", "d"], None, 40)),
    }
    assert rows(costs, 100) == [
        ["bitmill", "1.00", "2.00x", "10", "2", "2.000", ""],
        ["same", "8.00", "0.25x", "20", "2", "", "merges and tokens"],
        ["reordered", "4.00", "0.50x", "30", "2", "2.000", "tokens"],
        ["other", "2.00", "1.00x", "40", "3", "2.500", "33.3% of tokens"],
    ]


@pytest.mark.slow
def test_every_family_is_trained_alike(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(FAMILIES, "bpe", FAMILIES["bpe"]._replace(peers=("tokenizers",)))
    for name in "ab":
        (tmp_path / name).write_bytes(LICENSE.read_bytes())
    main([str(tmp_path / "a"), str(tmp_path / "b"), "--vocab-size", "500"])
    lines = capsys.readouterr().out.splitlines()
    table = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]
    trained = {(row[0], row[2]): row[6:] for row in table[2:] if len(row) == 9}
    assert len(trained) == 12
    assert {tokens for tokens, _, _ in trained.values()} == {"500"}
    for model in ("bpe", "sentencepiece-bpe"):
        ours = trained[model, "bitmill"]
        assert trained[model, "tokenizers"] == [*ours[:2], "merges and tokens"]
    assert [row[0] for row in table[-4:]] == list(FAMILIES)
