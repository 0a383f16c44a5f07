"""GGUF files, written by the gguf package, and text to try them on."""

import json
import random
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import gguf
import pytest
from sentencepiece import sentencepiece_model_pb2 as proto

import bitmill
from bitmill.tokenizer import alphabet
from bitmill.tokenizer.formats.gguf.parts import REFERENCE
from support import ATOMS, documents, variants
from tools import vocabularies

BYTES = list(alphabet.CHARACTERS)
NORMAL, UNKNOWN, CONTROL, USER_DEFINED = 1, 2, 3, 4
PLAIN = {"add_special_tokens": False}
HAS_LLAMA_TOKENIZE = bool(shutil.which("llama-tokenize"))


def write(folder, model, tokens, keys=(), **values):
    """Write a GGUF file. `keys` are further flags and strings under `tokenizer.ggml.`."""
    writer = gguf.GGUFWriter(folder / "model.gguf", "llama")
    writer.add_tokenizer_model(model)
    writer.add_token_list(tokens)
    for name, value in values.items():
        getattr(writer, f"add_{name}")(value)
    for key, value in dict(keys).items():
        add = writer.add_bool if isinstance(value, bool) else writer.add_string
        add(f"tokenizer.ggml.{key}", value)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return folder / "model.gguf"


def load_and_compare(path, *atoms):
    """Load a file, and assert that llama-tokenize gives the same ids for hard and real text."""
    tok = bitmill.load(path)
    if REFERENCE in tok.describe() and not _llama_tokenize_is_recent():
        pytest.skip(f"the llama-tokenize on the PATH is older than {REFERENCE}")
    for text in (hard_text(*atoms), "".join(documents()[::5])):
        right = json.loads(_llama_tokenize(path, text).stdout)
        same = all(each.encode(text, **PLAIN) == right for each in variants(tok))
        assert same
    return tok


def _llama_tokenize(path, text):
    options = ["--stdin", "--ids", "--log-disable", "--no-bos", "--no-escape"]
    command = ["llama-tokenize", "-m", path, *options]
    return subprocess.run(command, input=text.encode(), capture_output=True)


@cache
def _llama_tokenize_is_recent():
    """Whether llama-tokenize knows one of the latest pre-tokenizers."""
    with tempfile.TemporaryDirectory() as folder:
        values = {"token_merges": ["a b"], "tokenizer_pre": "zonos3"}
        path = write(Path(folder), "gpt2", [*BYTES, "ab"], **values)
        return _llama_tokenize(path, "ab").returncode == 0


def hard_text(*extra):
    rng, atoms = random.Random(0), [*ATOMS, *"~^`+(…、가\u1c89", *extra]
    return "".join("".join(rng.choices(rng.sample(atoms, 4), k=6)) for _ in range(3000))


def pieces(name, file):
    model = proto.ModelProto.FromString(vocabularies.original(name, file).read_bytes())
    columns = {
        "token_scores": [p.score for p in model.pieces],
        "token_types": [p.type for p in model.pieces],
    }
    return [piece.piece for piece in model.pieces], columns, model
