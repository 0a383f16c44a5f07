"""The smaller formats, and live objects."""

import base64
import json
import shutil

import pytest
import sentencepiece
import tiktoken
import tokenizers
from rwkv.rwkv_tokenizer import TRIE_TOKENIZER
from support import BYTES, config, documents, load, real, real_file, real_reference, variants

import bitmill
from bitmill import FormatError, InputError, UnsupportedError
from bitmill.tokenizer.patterns import well_known
from tools import vocabularies

RWKV = ("rwkv", "rwkv_vocab_v20230424.txt")


def same_ids(tok, encode, *more):
    texts = [*documents()[::2], *more]
    return tok.encode_batch(texts).tolist() == list(map(encode, texts))


@pytest.mark.slow
def test_rwkv():
    tok, right = real_file(*RWKV), TRIE_TOKENIZER(str(vocabularies.original(*RWKV)))
    runs = [unit * 700 + "x" + unit * 333 for unit in ("a", " ", "\n", "ab", "=", "我", "- ")]
    assert tok.encode("ÅWhat is LoRA?") == [2467, 24326, 4600, 3991, 1393, 64]
    assert all(
        same_ids(each, right.encode, "\n".join(documents()), *runs) for each in variants(tok)
    )
    assert {number: tok.token_bytes(number) for number in right.idx2token} == right.idx2token
    broken = (
        documents()[20].encode()[::-1] + "".join(documents()[-20:]).encode()[1::3] + b"\xe4\xb8"
    )
    for each in variants(tok):
        assert each.encode(broken) == right.encodeBytes(broken)
    assert tok.decode_bytes(tok.encode(broken)) == broken


def test_a_byte_that_rwkv_lacks():
    with pytest.raises(InputError, match="no token for the byte 0x62"):
        load(b"1 'a' 1\n2 'bc' 2").encode("ab")


@pytest.mark.parametrize(
    "line",
    [
        "2 __import__('os').getpid() 1",
        "2 'a'+'b' 2",
        "2 'ab' 3",
        "2 f'{1}' 1",
        "2 'a",
        r"2 '\q' 2",
        "2 b'é' 2",
    ],
)
def test_rwkv_lines_are_data(line):
    with pytest.raises(FormatError, match="line 2"):
        load(f"1 'a' 1\n{line}\n".encode())


def test_tekken():
    content = json.loads(vocabularies.original("tekken").read_bytes())
    ranks = {
        base64.b64decode(t["token_bytes"]): 1000 + t["rank"] for t in content["vocab"][:130_072]
    }
    right = tiktoken.Encoding(
        "", pat_str=content["config"]["pattern"], mergeable_ranks=ranks, special_tokens={}
    )
    tok = real_file("tekken", "tekken.json")
    assert same_ids(tok, right.encode_ordinary, "<s>[INST] it's")
    assert (tok.vocab_size, tok.bos_id, tok.eos_id, tok.pad_id) == (131_072, 1, 2, 11)
    assert tok.encode("[INST]<SPECIAL_999>", parse_special_tokens=True) == [3, 999]


def test_tekken_with_its_own_special_tokens():
    settings = {"pattern": ".", "default_vocab_size": 3, "default_num_special_tokens": 2}
    content = {"config": settings, "vocab": [{"rank": 0, "token_bytes": "YQ=="}]}
    tok = load(content | {"special_tokens": [{"rank": 1, "token_str": "</s>"}]})
    assert (tok.vocab(), tok.eos_id) == ({"<SPECIAL_0>": 0, "</s>": 1, "a": 2}, 1)
    for claim in ("default_vocab_size", "default_num_special_tokens"):
        with pytest.raises(FormatError):
            load(content | {"config": settings | {claim: 10**12}})


@pytest.mark.parametrize("name", ["bert-base-uncased", "bert-base-multilingual-cased"])
def test_a_bare_vocab_txt(name):
    path = vocabularies.original(name, "vocab.txt")
    right = tokenizers.BertWordPieceTokenizer(str(path), lowercase="uncased" in name)
    tok = bitmill.load(path)
    assert same_ids(tok, lambda text: right.encode(text).ids, "a[MASK] [unused1]")
    assert (tok.vocab(), tok.special_tokens) == (real(name).vocab(), real(name).special_tokens)


def test_vocab_txt_follows_its_config(tmp_path):
    (tmp_path / "vocab.txt").write_bytes("\ufeff[UNK]\r\na \r\né\r\n[CLS]\r\n[SEP]\r\n".encode())
    assert bitmill.load(tmp_path).encode("A É") == [3, 1, 0, 4]
    settings = {"strip_accents": False, "added_tokens_decoder": {"5": {"content": "<new>"}}}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(settings))
    assert bitmill.load(tmp_path / "vocab.txt").encode("A É<new>") == [3, 1, 2, 5, 4]
    (tmp_path / "tokenizer_config.json").write_text('{"do_lower_case": false, "max": Infinity}')
    assert bitmill.load(tmp_path).encode("A a") == [3, 0, 1, 4]


def test_vocab_json_with_merges(tmp_path):
    shutil.copy(vocabularies.original("gpt2", "vocab.json"), tmp_path)
    with pytest.raises(FormatError, match=r"needs its merges\.txt"):
        bitmill.load(tmp_path)
    merges = vocabularies.original("gpt2", "merges.txt").read_bytes()
    (tmp_path / "merges.txt").write_bytes(merges.replace(b"\n", b"\r\n"))
    for source in (tmp_path, tmp_path / "vocab.json", tmp_path / "merges.txt"):
        tok = bitmill.load(source)
        assert same_ids(tok, real("gpt2").encode, "a<|endoftext|>")
        assert tok.eos_id == 50256
    (tmp_path / "merges.txt").write_bytes(merges[: merges.index(b"\n", -5000) + 1])
    with pytest.raises(FormatError, match="truncated"):
        bitmill.load(tmp_path)


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("bert-base-uncased", {"added_tokens.json": {"<new>": 30522}}),
        (
            "bert-base-uncased",
            {"special_tokens_map.json": {"additional_special_tokens": ["[unused1]"]}},
        ),
        (
            "gpt2",
            {"tokenizer_config.json": {"tokenizer_class": "GPT2Tokenizer", "add_bos_token": True}},
        ),
        (
            "gpt2",
            {
                "tokenizer_config.json": {
                    "tokenizer_class": "RobertaTokenizer",
                    "cls_token": "!",
                    "sep_token": "$",
                }
            },
        ),
    ],
)
def test_bare_folders_as_transformers_reads_them(tmp_path, name, files):
    import transformers

    for file in ("vocab.json", "merges.txt") if name == "gpt2" else ("vocab.txt",):
        shutil.copy(vocabularies.original(name, file), tmp_path)
    usual = {"tokenizer_config.json": {"tokenizer_class": "BertTokenizer"}}
    for file, content in (usual | files).items():
        (tmp_path / file).write_text(json.dumps(content))
    text = "A <NEW> [unused1] text"
    assert bitmill.load(tmp_path).encode(text) == transformers.AutoTokenizer.from_pretrained(
        tmp_path
    ).encode(text)


@pytest.mark.parametrize(
    "settings",
    [
        {"tokenizer_class": "BertJapaneseTokenizer"},
        {"tokenizer_class": "BertTokenizer", "do_basic_tokenize": False},
    ],
)
def test_a_config_that_a_bare_vocabulary_cannot_follow(tmp_path, settings):
    (tmp_path / "vocab.txt").write_text("[UNK]\na" + " " * 4000 + "b \nc")
    assert bitmill.load(tmp_path).encode("c") == [2]
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(settings))
    with pytest.raises(UnsupportedError, match=r"BertJapanese|do_basic_tokenize"):
        bitmill.load(tmp_path)


def test_an_eos_that_only_the_config_has(tmp_path):
    shutil.copy(vocabularies.original("mistral-v1"), tmp_path / "m.model")
    (tmp_path / "._m.model").write_bytes(b"\0\5\26\7")
    settings = {"eos_token": "<|im_end|>", "x": {"m": float("inf")}, "y": 1}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(settings))
    assert bitmill.load(tmp_path).eos_id == 32000
    settings["added_tokens_decoder"] = {"32000": {"content": "<|im_end|>"}}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(settings))
    tok = bitmill.load(tmp_path)
    assert (tok.eos_id, tok.decode([32000])) == (32000, "<|im_end|>")
    assert 32000 not in tok.encode("<|im_end|>")


def test_components_without_a_type():
    content = json.loads(vocabularies.original("bert-base-uncased").read_bytes())
    del content["normalizer"]["type"]
    content["post_processor"] = {"sep": ["b", 1], "cls": ["a", 0]}
    reference = tokenizers.Tokenizer.from_str(json.dumps(content))
    assert load(content).encode("É b") == reference.encode("É b").ids


def test_a_vocab_json_of_another_kind(tmp_path):
    (tmp_path / "vocab.json").write_text(json.dumps({"a": 0, "b</w>": 1, "ab</w>": 2}))
    (tmp_path / "merges.txt").write_text("a b</w>")
    with pytest.raises(UnsupportedError, match="not byte-level"):
        bitmill.load(tmp_path)


def as_version_2(name, **changes):
    """With the stages as tokenizers 1.0 writes them."""
    content = json.loads(vocabularies.tokenizer_json(name).read_bytes())
    content["model"] |= changes.pop("model", {})
    return content | {"version": "2.0", "piece_normalizer": None, "role_to_token": None} | changes


def test_tokenizer_json_as_version_1_0_saves_it():
    template = {"type": "TemplateProcessing", "single": [{"seq": "A"}, {"ids": [1], "type_id": 0}]}
    metaspace = {"type": "Metaspace", "replacement": "▁", "prepend": "always"}
    t5 = as_version_2(
        "t5-small",
        piece_normalizer=metaspace | {"whitespace_match": "any_unicode"},
        pre_tokenizer={"type": "Split", "pattern": {"String": "▁"}, "behavior": "MergedWithNext"},
        post_processor=template,
        role_to_token={"bos_token": "<extra_id_0>"},
    )
    assert same_ids(load(t5), real("t5-small").encode, " a\x1c  b</s> ")
    assert load(t5).bos_id == 32099

    pattern = {"pattern": well_known.GPT2, "syntax": "fancy_regex"}
    gpt2 = as_version_2(
        "gpt2",
        model={"byte_level": True},
        piece_normalizer={"type": "PrefixSpace"},
        pre_tokenizer={"type": "Split", "pattern": {"Regex": pattern}},
        post_processor=None,
    )
    assert same_ids(
        load(gpt2), lambda text: real("gpt2").encode(text and " " + text.removeprefix(" "))
    )


def test_chat_templates_beside_the_model(tmp_path):
    (tmp_path / "tokenizer.json").write_text(json.dumps(config()))
    assert bitmill.load(tmp_path).chat_template is None
    named = [{"name": "tool_use", "template": "tools"}, {"name": "default", "template": "usual"}]
    for written, found in (("plain", "plain"), (named, "usual")):
        (tmp_path / "tokenizer_config.json").write_text(json.dumps({"chat_template": written}))
        assert bitmill.load(tmp_path).chat_template == found
    (tmp_path / "chat_template.jinja").write_bytes(b"own\r\nfile")
    (tmp_path / "special_tokens_map.json").write_text('{"pad_token": {"content": "a"}}')
    tok = bitmill.load(tmp_path)
    assert (tok.chat_template, tok.pad_id) == ("own\nfile", 97)


def test_live_tokenizers_and_tiktoken():
    live = tokenizers.Tokenizer.from_file(str(vocabularies.original("t5-small")))
    live.add_tokens(["bitmill"])
    live.encode_special_tokens = True
    assert same_ids(
        bitmill.load(live), lambda text: live.encode(text).ids, "a bitmill<extra_id_1> " + "o" * 99
    )
    encoding = real_reference("cl100k", True)
    assert same_ids(bitmill.load(encoding), encoding.encode_ordinary)
    assert bitmill.load(encoding).eos_id == encoding.eot_token


def test_live_sentencepiece():
    path = str(vocabularies.original("mistral-v1"))
    live = sentencepiece.SentencePieceProcessor(model_file=path, add_bos=True)
    assert same_ids(bitmill.load(live), live.encode)
    with pytest.raises(UnsupportedError, match="enable_sampling"):
        bitmill.load(sentencepiece.SentencePieceProcessor(model_file=path, enable_sampling=True))


def test_live_transformers():
    import transformers

    path = str(vocabularies.original("bert-base-uncased"))
    live = transformers.PreTrainedTokenizerFast(
        tokenizer_file=path, eos_token="[SEP]", chat_template="t"
    )
    tok = bitmill.load(live)
    assert same_ids(tok, live.encode)
    assert (tok.eos_id, tok.chat_template) == (102, "t")
    with pytest.raises(UnsupportedError, match="written in Python"):
        bitmill.load(transformers.ByT5Tokenizer())


def test_other_objects():
    for other in (None, 7, BYTES, b"gpt2", tokenizers.models.BPE()):
        with pytest.raises(TypeError, match="source must be"):
            bitmill.load(other)
