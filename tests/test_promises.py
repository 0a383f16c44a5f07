"""What a release has offered or stored keeps working. See docs/contributing.md."""

import json
import lzma
from pathlib import Path

import numpy as np
import pytest
from public_interface import listing

import bitmill
from bitmill.forest import loading as forest_loading
from bitmill.tokenizer import loading as tokenizer_loading

STORED = Path(__file__).with_name("stored")


def stored(pattern):
    return pytest.mark.parametrize("path", sorted(STORED.glob(pattern)), ids=lambda path: path.name)


def expected(path):
    return json.loads((STORED / "expected.json").read_bytes())[path.name]


@pytest.fixture(params=["as it is", "with other tables"])
def image(request, path, tmp_path, monkeypatch):
    if request.param == "with other tables":
        monkeypatch.setattr(forest_loading, "TABLES_VERSION", -1)
        monkeypatch.setattr(tokenizer_loading, "TABLES_VERSION", -1)
    (tmp_path / "image").write_bytes(lzma.decompress(path.read_bytes()))
    return tmp_path / "image"


def test_the_public_interface():
    pinned = Path(__file__).with_name("public_interface.txt").read_text().splitlines()
    assert listing() == pinned


def test_nothing_stored_is_lost():
    names = json.loads((STORED / "expected.json").read_bytes())
    assert {path.name for path in STORED.iterdir()} == {*names, "expected.json"}


@stored("tokenizer-*")
def test_tokenizer_images(path, image):
    tok, right = bitmill.load(image), expected(path)
    encoding = tok.encode_with_offsets(right["text"])
    assert tok.encode(right["text"]) == encoding.ids.tolist() == right["ids"]
    assert encoding.offsets.tolist() == right["offsets"]
    assert tok.decode(right["ids"]) == right["decoded"]
    assert tok.fingerprint == right["fingerprint"]


@stored("forest-*")
def test_forest_images(path, image):
    model, right = bitmill.forest.load(image), expected(path)
    rows = np.array(right["rows"], right.get("dtype", float))
    assert model.predict(rows, raw=True).tolist() == right["raw"]
    if "leaves" in right:
        assert model.predict_leaves(rows).tolist() == right["leaves"]


@stored("corpus-*")
def test_corpora(path):
    assert [ids.tolist() for ids in bitmill.corpus.check(path)] == expected(path)
