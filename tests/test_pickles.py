"""Pickles are stored data: those of the first release load, and new ones carry a version."""

import copy
import dataclasses
import io
import json
import lzma
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import bitmill
from bitmill.forest import forest as forest_module
from bitmill.image.file import image_bytes, read_image
from bitmill.pickles import restore
from bitmill.tokenizer import tokenizer as tokenizer_module

STORED = Path(__file__).with_name("stored")
EXPECTED = json.loads((STORED / "expected.json").read_bytes())
MODELS = ["tokenizer", "lightgbm", "xgboost"]


def stored(name):
    """What a pickle of the first release holds, and what it should give."""
    name = f"pickle-0-{name}.xz"
    return pickle.loads(lzma.decompress((STORED / name).read_bytes())), EXPECTED[name]


def again(value):
    return pickle.loads(pickle.dumps(value))


def names_in(value):
    """The names of bitmill's that a new pickle of the value holds."""
    names = set()

    class Watching(pickle.Unpickler):
        def find_class(self, module, name):
            names.add(f"{module}.{name}")
            return super().find_class(module, name)

    Watching(io.BytesIO(pickle.dumps(value))).load()
    return {name for name in names if name.startswith("bitmill")}


def compiled_of(model):
    return model._core.compiled if isinstance(model, bitmill.Tokenizer) else model._compiled


def check_model(model, right):
    right = EXPECTED[right["image"]]
    if isinstance(model, bitmill.Tokenizer):
        assert model.encode(right["text"]) == right["ids"]
        assert model.encode_with_offsets(right["text"]).offsets.tolist() == right["offsets"]
        assert model.decode(right["ids"]) == right["decoded"]
        assert model.fingerprint == right["fingerprint"]
    else:
        assert model.predict(np.array(right["rows"], float), raw=True).tolist() == right["raw"]


@pytest.mark.parametrize("name", MODELS)
def test_models_of_the_first_release(name):
    model, right = stored(name)
    for each in (model, again(model), copy.copy(model), copy.deepcopy(model)):
        check_model(each, right)
    assert names_in(model) == {"bitmill.pickles.restore"}
    assert compiled_of(copy.copy(model)).tables is compiled_of(model).tables


@pytest.mark.parametrize("path", sorted(STORED.glob("pickle-2-*")), ids=lambda path: path.name)
def test_forests_with_tables_of_version_2(path):
    check_model(pickle.loads(lzma.decompress(path.read_bytes())), EXPECTED[path.name])


@pytest.mark.parametrize("name", MODELS)
def test_their_tables_are_compiled_again_once_they_are_outdated(name, monkeypatch):
    module, compiled = (tokenizer_module if name == "tokenizer" else forest_module), []
    monkeypatch.setattr(tokenizer_module, "TABLES_VERSION", -1)
    monkeypatch.setattr(forest_module, "TABLES_VERSION", -1)
    kind = module.Tokenizer if name == "tokenizer" else module.Forest
    original = kind.__init__

    def without_tables(self, old, setting):
        compiled.append(old)
        original(self, old._replace(tables={}), setting)

    monkeypatch.setattr(kind, "__init__", without_tables)
    check_model(*stored(name))
    assert len(compiled) == 1


@pytest.mark.parametrize("name", MODELS)
def test_a_new_pickle_passes_the_checks_of_an_image(name):
    model, right = stored(name)
    _, (image, state) = model.__reduce__()
    with pytest.raises(bitmill.FormatError, match="checksum"):
        restore(image[:-300] + b"damaged" + image[-293:], state)
    with pytest.raises(bitmill.UnsupportedError, match="format version 9"):
        restore(image[:8] + b"\x09" + image[9:], state)

    sections = read_image(image)
    outdated = {key: sections[key] for key in ("kind", "spec")}
    outdated["tables_version"] = 0
    check_model(restore(image_bytes(outdated), state), right)


def test_a_kind_from_a_later_release():
    with pytest.raises(bitmill.UnsupportedError, match="'ranker'; upgrade"):
        restore(image_bytes({"kind": "ranker"}), {})


def test_results_of_the_first_release():
    results, right = stored("results")
    for each in (results, again(results)):
        for name, values in right["encoding"].items():
            assert np.asarray(getattr(each["encoding"], name)).tolist() == values
        assert each["batch"].tolist() == right["batch"]
        assert [[chunk.text, chunk.start, chunk.end] for chunk in each["chunks"]] == right["chunks"]
        assert dataclasses.asdict(each["summary"]) == right["summary"] | {
            "files": {},
            "left_out": {},
            "too_short": 0,
            "too_long": 0,
            "truncated": 0,
        }
    # If one of these moves, add it to `_MOVED` in pickles.py.
    assert names_in(results) == {
        "bitmill.corpus.summary.Summary",
        "bitmill.pickles.restore",
        "bitmill.tokenizer.batch.Batch",
        "bitmill.tokenizer.cutting.chunks.Chunk",
    }


def test_a_corpus_of_the_first_release():
    folder = STORED / "corpus-1-megatron"
    # That release pickled a corpus as this call, which holds a path and so cannot be stored.
    call = b"cbitmill.corpus.corpus\nCorpus\n(" + pickle.dumps(folder, 0)[:-1] + b"tR."
    corpus = pickle.loads(call)
    for each in (corpus, again(corpus)):
        assert [ids.tolist() for ids in each] == EXPECTED[folder.name]
    assert names_in(corpus) == {"bitmill.corpus.corpus._reopened"}


def test_encodings_that_are_pickled_together_share_their_vocabulary():
    tok, _ = stored("tokenizer")
    first, second = again([tok.encode_with_offsets(text) for text in ("a", "b")])
    assert first._lexicon is second._lexicon


def test_a_tiktoken_encoding_of_the_first_release():
    encoding, right = stored("tiktoken")
    assert encoding.encode(right["text"], allowed_special="all") == right["ids"]


@pytest.mark.parametrize("name", ["tokenizer", "results"])
def test_a_process_that_has_not_imported_bitmill(name):
    script = "import lzma, pickle, sys; pickle.load(lzma.open(sys.argv[1]))"
    subprocess.run([sys.executable, "-c", script, STORED / f"pickle-0-{name}.xz"], check=True)


def test_a_module_that_has_moved_is_importable_first():
    script = "from bitmill.tokenizer.chunks import Chunk; assert Chunk._fields[0] == 'text'"
    subprocess.run([sys.executable, "-c", script], check=True)
