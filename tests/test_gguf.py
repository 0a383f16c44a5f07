"""GGUF files, written by the gguf package.

Where llama.cpp agrees with a model's own library, that is the reference here. With llama-tokenize
on the PATH, each file is compared with that too.
"""

import json
import random
import shutil
import struct
import subprocess

import pytest
from gguf_support import BYTES, hard_text, pieces, write
from sentencepiece import SentencePieceProcessor
from support import documents, load, real, real_file, right_ids, variants

import bitmill
from bitmill import FormatError, LimitError, UnsupportedError
from bitmill.tokenizer.formats.gguf.pre_names import PRE_NAMES
from tools import vocabularies

NORMAL, UNKNOWN, CONTROL, USER_DEFINED = 1, 2, 3, 4
PLAIN = {"add_special_tokens": False}
ORACLE = shutil.which("llama-tokenize")


def checked(path, *extra):
    """The tokenizer, after llama-tokenize has agreed with it, if that is at hand."""
    tok = bitmill.load(path)
    for text in (hard_text(*extra), "".join(documents()[::5])) if ORACLE else ():
        command = [
            ORACLE,
            "-m",
            path,
            "--stdin",
            "--ids",
            "--log-disable",
            "--no-bos",
            "--no-escape",
        ]
        right = json.loads(subprocess.check_output(command, input=text.encode()))
        same = all(each.encode(text, **PLAIN) == right for each in variants(tok))
        assert same
    return tok


def test_gpt2(tmp_path):
    model = json.loads(vocabularies.original("gpt2").read_bytes())["model"]
    path = write(
        tmp_path,
        "gpt2",
        list(model["vocab"]),
        token_merges=model["merges"],
        tokenizer_pre="gpt-2",
        eos_token_id=50256,
        chat_template="{{ x }}",
    )
    tok = checked(path, "<|endoftext|>")
    for text in (*documents(), "a<|endoftext|>"):
        assert tok.encode(text) == right_ids("gpt2", False, text)
        assert tok.decode(tok.encode(text)) == text
    assert (tok.bos_id, tok.eos_id, tok.chat_template) == (None, 50256, "{{ x }}")


def test_llama(tmp_path):
    tokens, columns, model = pieces("mistral-v3", "tokenizer.model")
    tok = checked(
        write(tmp_path, "llama", tokens, **columns), "[INST]", "<s>", "[REFERENCE_DOC_1]", "▁"
    )
    right = SentencePieceProcessor(model_proto=model.SerializeToString())
    for text in documents()[::3]:
        assert tok.encode(text) == [1, *right.encode(text)]
        assert tok.decode(tok.encode(text), skip_special_tokens=True) == text
    assert tok.encode("[INST]a", **PLAIN) == [3, *right.encode("a")]
    assert tok.encode("[INST]a", parse_special_tokens=False, **PLAIN) == right.encode("[INST]a")


def test_bert(tmp_path):
    tokens = vocabularies.original("bert-base-uncased", "vocab.txt").read_text().split("\n")[:-1]
    types = [CONTROL if token[0] == "[" and token.isupper() else NORMAL for token in tokens]
    spelled = [
        t if kind == CONTROL else t[2:] if t[:2] == "##" else "▁" + t
        for t, kind in zip(tokens, types, strict=True)
    ]
    tok = checked(write(tmp_path, "bert", spelled, token_types=types), "[MASK]")
    text = "Héllo, [MASK] unaffable 世界! ЁЖ\x00 ☃"
    assert tok.encode(text) == real("bert-base-uncased").encode(text)


@pytest.mark.parametrize(("adds", "collapses"), [(True, True), (True, False), (False, False)])
def test_t5(tmp_path, adds, collapses):
    tokens, columns, model = pieces("t5-small", "spiece.model")
    options = {"add_space_prefix": adds, "remove_extra_whitespaces": collapses}
    char_map = model.normalizer_spec.precompiled_charsmap
    tok = checked(
        write(tmp_path, "t5", tokens, **columns, **options, precompiled_charsmap=char_map), "</s>"
    )
    model.normalizer_spec.add_dummy_prefix = adds
    model.normalizer_spec.remove_extra_whitespaces = collapses
    text = " ﬁne  day\n①中文 "
    assert tok.encode(text) == [
        *SentencePieceProcessor(model_proto=model.SerializeToString()).encode(text),
        1,
    ]


def test_rwkv(tmp_path):
    plain = real_file("rwkv", "rwkv_vocab_v20230424.txt")
    escaped = [repr(plain.token_bytes(number))[2:-1] for number in range(1, plain.vocab_size)]
    tok = checked(write(tmp_path, "rwkv", ["<s>", *escaped]), "\\", "<s>")
    assert tok.encode("ÅWhat is LoRA?") == [2467, 24326, 4600, 3991, 1393, 64]
    assert all(tok.token_bytes(n) == plain.token_bytes(n) for n in range(1, plain.vocab_size))
    assert bitmill.load(write(tmp_path, "rwkv", ["?", "a"], unk_token_id=0)).encode(b"a\xffb") == [
        1,
        0,
        0,
    ]


@pytest.mark.parametrize("name", {pre: name for name, pre in PRE_NAMES.items()}.values())
def test_each_kind_of_pre_tokenizer(tmp_path, name):
    """With a merge for any two bytes, so that each boundary shows."""
    pairs = [(left, right) for left in BYTES for right in BYTES] if ORACLE else [("a", "b")]
    random.Random(0).shuffle(pairs)
    tokens, merges = [*BYTES, *map("".join, pairs)], list(map(" ".join, pairs))
    tok = checked(write(tmp_path, "gpt2", tokens, token_merges=merges, tokenizer_pre=name))
    text = hard_text()
    automata, bitstreams = variants(tok)[-2], variants(tok)[0]
    assert automata.split(text) == bitstreams.split(text)
    assert tok.decode(tok.encode(text, **PLAIN)) == text


def test_the_longest_special_token_goes_first_wherever_it_is(tmp_path):
    tokens, types = (
        [*BYTES, "xy", "yzz", "<|end|>", "ab"],
        [NORMAL] * 256 + [USER_DEFINED, CONTROL, NORMAL, NORMAL],
    )
    path = write(
        tmp_path,
        "gpt2",
        tokens,
        token_types=types,
        token_merges=["a b"],
        tokenizer_pre="gpt-2",
        name="Phi-3",
    )
    tok = bitmill.load(path)
    assert tok.encode("xyzz <|end|> a") == [ord("x"), 257, 258, ord("a")]
    assert tok.encode("xyzz", parse_special_tokens=False) == [256, ord("z"), ord("z")]


def test_a_missing_byte_keeps_its_neighbours_apart(tmp_path):
    tok = checked(
        write(tmp_path, "gpt2", [*BYTES[5:], ".."], token_merges=[". ."], tokenizer_pre="gpt-2")
    )
    assert tok.encode(".\x04...") == [ord(".") - 5, 251, ord(".") - 5]


def test_only_the_header_is_read(tmp_path):
    path = write(tmp_path, "rwkv", ["<s>", "a"])
    with path.open("ab") as file:
        file.truncate(100 * 2**30)
    assert bitmill.load(path).encode("a") == bitmill.load(path.parent).encode("a") == [1]


@pytest.mark.parametrize(
    ("model", "values", "error", "cause"),
    [
        ("gpt2", {"token_merges": ["a b"]}, UnsupportedError, "pre is missing"),
        ("gpt2", {"tokenizer_pre": "novel"}, UnsupportedError, "'novel' is not supported"),
        ("gpt2", {"tokenizer_pre": "gpt-2"}, FormatError, "merges is missing"),
        ("gpt2", {"tokenizer_pre": "gpt-2", "token_merges": ["a c"]}, FormatError, "merge 1"),
        ("plamo2", {}, UnsupportedError, "'plamo2' is not supported"),
        ("none", {}, FormatError, "holds no tokenizer"),
        ("llama", {"token_scores": [0.0]}, FormatError, "scores"),
        ("t5", {"precompiled_charsmap": b"\xff" * 9}, FormatError, "character map"),
    ],
)
def test_what_is_refused(tmp_path, model, values, error, cause):
    with pytest.raises(error, match=cause):
        bitmill.load(write(tmp_path, model, ["a", "b", "ab"], **values))


def test_headers_that_claim_too_much(tmp_path):
    path = write(
        tmp_path, "llama", ["<unk>", "<s>", "▁a"], token_scores=[0.0] * 3, token_types=[2, 3, 1]
    )
    data = path.read_bytes()
    for at in range(4, len(data)):
        with pytest.raises(FormatError, match="truncated"):
            load(data[:at])
        for claim in (2**24, 2**40, 2**64 - 1):
            try:
                load(data[:at] + struct.pack("<Q", claim) + data[at + 8 :]).encode("a")
            except bitmill.BitmillError as error:
                assert "\n" not in str(error)  # noqa: PT017 - some of these do no harm

    with path.open("wb") as file:
        file.write(b"GGUF" + struct.pack("<IQQQcIIQ", 3, 0, 1, 1, b"k", 9, 8, 50_000_000))
        file.truncate(2**31)
    with pytest.raises(LimitError, match="more strings"):
        bitmill.load(path)
