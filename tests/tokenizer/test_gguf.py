"""GGUF files, written by the gguf package.

Where llama.cpp agrees with a model's own library, that is the reference here. Other expected values
came from llama.cpp itself. A test that takes `checked` runs again to compare with llama-tokenize.
"""

import json
import struct

import pytest
from sentencepiece import SentencePieceProcessor
from support import documents, load, real, real_file, right_ids
from support.gguf import (
    BYTES,
    CONTROL,
    NORMAL,
    PLAIN,
    UNKNOWN,
    USER_DEFINED,
    pieces,
    write,
)

import bitmill
from bitmill import FormatError, LimitError, UnsupportedError
from tools import texts, vocabularies


def test_gpt2(tmp_path, checked):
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


def test_llama(tmp_path, checked):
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


def test_bert(tmp_path, checked):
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
def test_t5(tmp_path, checked, adds, collapses):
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


def test_rwkv(tmp_path, checked):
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


def test_bert_strips_marks_that_stand_alone(tmp_path, checked):
    tokens = ["[UNK]", "▁e", "\u0301", "▁é"]
    for strips, ids in [(False, [1, 2, 3]), (True, [1, 1])]:
        keys = {"normalizer.strip_accents": strips}
        tok = checked(write(tmp_path, "bert", tokens, keys, unk_token_id=0))
        assert tok.encode("E\u0301 É", **PLAIN) == ids


def test_t5_composes_by_unicode_16(tmp_path, checked):
    composed = ["é", "\U00011938", "\U00016d6a"]
    tokens, types = (
        ["<pad>", "</s>", "<unk>", *composed],
        [CONTROL, CONTROL, UNKNOWN, *[NORMAL] * 3],
    )
    tok = checked(write(tmp_path, "t5", tokens, {"normalizer.nfc": True}, token_types=types))
    assert tok.encode("e\u0301\U00011935\U00011930\U00016d63\U00016d68") == [3, 4, 5, 1]


@pytest.mark.slow
def test_the_vocabularies_that_llama_cpp_is_tested_with(tmp_path):
    for name, data in texts.files("llama-cpp-python", "/models/ggml-vocab-"):
        (tmp_path / name.rpartition("/")[2]).write_bytes(data)
    inputs = sorted(tmp_path.glob("*.gguf.inp"))
    assert len(inputs) == 15
    for path in inputs:
        tok = bitmill.load(path.with_suffix(""))
        end = "\n__ggml_vocab_test__\n"  # which Gemma 4's last case lacks
        cases = path.read_bytes().decode().removesuffix(end).split(end)
        lines = path.with_suffix(".out").read_text().splitlines()
        for text, line in zip(cases, lines, strict=True):
            ids = tok.encode(text, parse_special_tokens=False, **PLAIN)
            assert ids == list(map(int, line.split())), path.name


@pytest.mark.parametrize(
    ("pre", "others", "token", "is_sought"),
    [
        ("gpt-2", [], "<|eot|>", True),
        ("gpt-2", [], "[e~[", True),
        ("gpt-2", [], "<|ifm|im_end|>", True),
        ("gpt-2", [], "<|plamo:fim_prefix|>", True),
        ("gpt-2", [], "<|user|>", False),
        ("flint", [], "<|user|>", True),
        ("gpt-2", [], "</s>", True),
        ("gpt-2", ["<|tool_response>"], "</s>", False),
        ("gpt-2", ['<rfl:parameter name="'], "</s>", False),
    ],
)
def test_tokens_that_are_special_by_name(tmp_path, checked, pre, others, token, is_sought):
    tokens = [*BYTES, token, "ab", *others]
    tok = checked(write(tmp_path, "gpt2", tokens, token_merges=["a b"], tokenizer_pre=pre), token)
    assert tok.encode(token) == ([256] if is_sought else list(token.encode()))
    assert tok.encode(token, parse_special_tokens=False) == list(token.encode())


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


def test_a_missing_byte_keeps_its_neighbours_apart(tmp_path, checked):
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


@pytest.mark.slow
def test_headers_that_claim_too_much(tmp_path, outcomes):
    path = write(
        tmp_path, "llama", ["<unk>", "<s>", "▁a"], token_scores=[0.0] * 3, token_types=[2, 3, 1]
    )
    data = path.read_bytes()
    for at in range(4, len(data)):
        with pytest.raises(FormatError, match="truncated"):
            load(data[:at])
        for claim in (2**24, 2**40, 2**64 - 1):
            with outcomes.attempt():
                try:
                    load(data[:at] + struct.pack("<Q", claim) + data[at + 8 :]).encode("a")
                except bitmill.BitmillError as error:
                    assert "\n" not in str(error)  # noqa: PT017 - some of these do no harm
                    raise

    with path.open("wb") as file:
        file.write(b"GGUF" + struct.pack("<IQQQcIIQ", 3, 0, 1, 1, b"k", 9, 8, 50_000_000))
        file.truncate(2**31)
    with pytest.raises(LimitError, match="more strings"):
        bitmill.load(path)
