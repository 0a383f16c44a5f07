"""Small model folders, and their comparison with transformers."""

import io
import json
from functools import cache

import sentencepiece
import transformers

import bitmill
from support import BYTES, config

MERGES = [("Ġ", "a"), ("a", "b"), ("1", "2"), ("Ġ", "Ġ"), ("e", "Ì")]
WORDS = ["a", "b", "##b", "ab", "the", "12", "1", "##2", "é", "e", "中", "<", ">", ",", "new"]
TEXTS = ["The ab, 12 123  é e\u0301 中文", " a\n\nb'll "]


def write(folder, files):
    """Write files that are given as bytes, as text, or as a value for JSON."""
    for name, content in files.items():
        content = content if isinstance(content, str | bytes) else json.dumps(content)
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def configured(kind="PreTrainedTokenizerFast", /, **settings):
    return {"tokenizer_config.json": {"tokenizer_class": kind, **settings}}


def tokenizer_json(*added_tokens, **stages):
    """The model has 258 ordinary tokens."""
    numbered = [token | {"id": number} for number, token in enumerate(added_tokens, 258)]
    return {"tokenizer.json": config(added_tokens=numbered, **stages)}


def vocab_json(*special, merges=MERGES, more=()):
    tokens = [*special, *BYTES, *more, *map("".join, merges)]
    return {
        "vocab.json": {token: number for number, token in enumerate(tokens)},
        "merges.txt": "#version: 0.2\n" + "".join(f"{a} {b}\n" for a, b in merges),
    }


def vocab_txt(*special):
    return {"vocab.txt": "\n".join([*special, *WORDS]) + "\n"}


@cache
def sentencepiece_model(model_type):
    """The BPE model has 40 pieces."""
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["the quick brown fox jumps over a lazy dog and the old cat"] * 9),
        model_writer=model,
        model_type=model_type,
        vocab_size=40 if model_type == "bpe" else 31,
        user_defined_symbols=["<own>"],
        minloglevel=2,
    )
    return model.getvalue()


def auto(folder, **options):
    return transformers.AutoTokenizer.from_pretrained(folder, **options)


def assert_same_inputs(tok, right, *texts):
    """Each text alone and a pair of them give the same ids, types and offsets."""
    texts = [*texts, *TEXTS]
    options = {"return_offsets_mapping": True, "return_token_type_ids": True}
    for inputs in [*zip(texts), texts[:2]]:
        found = {name: rows[0].tolist() for name, rows in tok.prepare(*inputs, **options).items()}
        assert found == json.loads(json.dumps(dict(right(*inputs, **options))))


def assert_as_transformers(folder, *texts):
    tok, right = bitmill.load(folder), auto(folder)
    assert tok.vocab() == right.get_vocab()
    assert_same_inputs(tok, right, *texts)
    assert right.eos_token_id in (tok.eos_id, None)
    assert right.pad_token_id in (tok.pad_id, None)
    return tok
