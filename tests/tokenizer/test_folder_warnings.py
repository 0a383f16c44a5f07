"""Folders that ask for what bitmill does not do: the warning, its remedy, and `verify`."""

import json
import subprocess
import sys

import pytest
import tokenizers
from support import added, byte_level
from support.folder import (
    WORDS,
    auto,
    configured,
    sentencepiece_model,
    tokenizer_json,
    vocab_txt,
    write,
)

import bitmill

TEXT = "The<note>dog é 中中"
END = added("<|endoftext|>", special=True)
BERT = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
BPE = {"tokenizer.model": sentencepiece_model("bpe")}
UNIGRAM = sentencepiece_model("unigram")


def bert_json(lowercase):
    vocab = {token: number for number, token in enumerate([*BERT, *WORDS])}
    return {
        "tokenizer.json": tokenizers.BertWordPieceTokenizer(vocab, lowercase=lowercase).to_str()
    }


DEPARTURES = {
    "add_prefix_space=True": tokenizer_json(END)
    | configured("GPT2Tokenizer", add_prefix_space=True),
    "GPT2Tokenizer sets add_prefix_space=False": tokenizer_json(END, pre_tokenizer=byte_level(True))
    | {"config.json": {"model_type": "gpt2"}},
    "do_lower_case=False": bert_json(True) | configured("BertTokenizer", do_lower_case=False),
    "BertTokenizer sets do_lower_case=True": bert_json(False) | configured("BertTokenizer"),
    "sets do_lower_case=True": vocab_txt(*BERT, "The") | configured("BertTokenizer"),
    "strip_accents=False": bert_json(True) | configured("BertTokenizer", strip_accents=False),
    "tokenize_chinese_chars=False": bert_json(True)
    | configured("BertTokenizer", tokenize_chinese_chars=False),
    "add_bos_token=True": BPE | configured("LlamaTokenizer", add_bos_token=True),
    "add_prefix_space=False": BPE | configured("LlamaTokenizer", add_prefix_space=False),
    "no space after an added token": BPE
    | configured("LlamaTokenizer", added_tokens_decoder={40: {"content": "<note>"}}),
    "XLMRobertaTokenizer shifts the ids": {
        "sentencepiece.bpe.model": UNIGRAM,
        "config.json": {"model_type": "xlm-roberta"},
    },
    "AlbertTokenizer puts special tokens": {"spiece.model": UNIGRAM}
    | configured("AlbertTokenizer", cls_token="<s>", sep_token="</s>"),
}


@pytest.mark.parametrize("cause", DEPARTURES)
def test_the_ids_differ_and_the_remedy_works(tmp_path, cause):
    right = auto(write(tmp_path, DEPARTURES[cause]))
    with pytest.warns(UserWarning, match=rf"{cause}.*bitmill\.load\(transformers\.AutoTokenizer"):
        assert bitmill.load(tmp_path).encode(TEXT) != right.encode(TEXT)
    assert bitmill.load(right).encode(TEXT) == right.encode(TEXT)


def test_an_option_that_transformers_takes_only_as_an_argument(tmp_path):
    write(tmp_path, tokenizer_json(END) | configured("GPTNeoXTokenizer", add_bos_token=True))
    with pytest.warns(UserWarning, match=r"from_pretrained\(\.\.\., add_bos_token=True\)"):
        assert bitmill.load(tmp_path).encode("a") == [97]
    assert bitmill.load(auto(tmp_path, add_bos_token=True)).encode("a") == [258, 97]


def test_split_special_tokens(tmp_path):
    write(tmp_path, tokenizer_json(END) | configured(split_special_tokens=True))
    with pytest.warns(UserWarning, match="pass parse_special_tokens=False"):
        tok = bitmill.load(tmp_path)
    text = END["content"]
    assert tok.encode(text, parse_special_tokens=False) == auto(tmp_path).encode(text) != [258]


def test_a_gap_in_the_listed_ids(tmp_path):
    write(tmp_path, tokenizer_json() | configured(added_tokens_decoder={300: {"content": "<a>"}}))
    with pytest.warns(UserWarning, match="'<a>' with the id 300, but it gets the id 258"):
        assert bitmill.load(tmp_path).encode("<a>") == auto(tmp_path).encode("<a>") == [258]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (BPE | configured("BaichuanTokenizer"), "class, BaichuanTokenizer, may prepare text"),
        (vocab_txt(*BERT) | {"config.json": {"model_type": "esm"}}, "class, EsmTokenizer"),
        (BPE | configured("PLBartTokenizer"), "shifts the ids.*use transformers for this model"),
        (BPE | configured(added_tokens_decoder={0: {"content": "<s>"}}), "json shifts the ids"),
        (tokenizer_json(added("deu")) | configured("NllbTokenizer", src_lang="deu"), "src_lang"),
        (tokenizer_json(END) | configured("WhisperTokenizer", language="german"), "language="),
        (tokenizer_json() | configured(padding_side="Left"), "padding_side='Left', which is no"),
        (tokenizer_json() | configured(truncation_side=""), "truncation_side='', which is no"),
        (tokenizer_json() | configured(model_max_length="512"), "length='512', which is ignored"),
        (tokenizer_json() | {"config.json": "{"}, "config.json is truncated"),
    ],
)
def test_other_warnings(tmp_path, files, cause):
    with pytest.warns(UserWarning, match=cause):
        bitmill.load(write(tmp_path, files))


@pytest.mark.parametrize(
    "files",
    [
        tokenizer_json(END) | configured("GPT2Tokenizer", add_prefix_space=False),
        tokenizer_json() | configured(do_lower_case=True, split_special_tokens=False),
        tokenizer_json() | configured(add_bos_token=True, add_prefix_space=None),
        tokenizer_json() | configured("UnheardOfTokenizer"),
        bert_json(False) | configured("BertTokenizer", do_lower_case=False, strip_accents=None),
        BPE | configured("LlamaTokenizer", add_bos_token=False),
    ],
)
def test_no_warning_where_nothing_differs(tmp_path, files, recwarn):
    tok = bitmill.load(write(tmp_path, files))
    assert not recwarn.list
    assert tok.encode("the dog") == auto(tmp_path).encode("the dog")


def test_a_load_from_the_cache_warns_too(tmp_path, monkeypatch):
    monkeypatch.setenv("BITMILL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("BITMILL_CACHE_BYTES", str(2**30))
    for name in ("first", "second"):
        folder = write(tmp_path / name, DEPARTURES["add_prefix_space=True"])
        with pytest.warns(UserWarning, match=f"{name}/tokenizer.json: .*add_prefix_space") as seen:
            bitmill.load(folder)
        assert [warning.filename for warning in seen] == [__file__]
        monkeypatch.setattr("bitmill.tokenizer.formats.reading.read", None)  # it is not read again
    monkeypatch.undo()
    assert bitmill.load(folder / "tokenizer.json").encode("a") == [97]  # and alone, it is silent


def verify(source, *options):
    words = [sys.executable, "-m", "bitmill", "verify", "-t", source, "--text", "a<end>", *options]
    return subprocess.run(words, capture_output=True, text=True)


def test_verify_knows_the_tokens_of_the_config(tmp_path):
    done = verify(write(tmp_path, tokenizer_json() | configured(eos_token="<end>")))
    assert (done.returncode, done.stdout.splitlines()[0]) == (0, "--text: the same 2 ids")


@pytest.mark.slow
def test_verify_with_transformers(tmp_path):
    done = verify(
        write(tmp_path, tokenizer_json() | configured(eos_token="<end>")), "--transformers"
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert "the same 2 ids" in done.stdout
    assert "\ntransformers " in done.stdout

    done = verify(write(tmp_path, DEPARTURES["add_prefix_space=True"]), "--transformers", "--json")
    assert (done.returncode, "add_prefix_space=True" in done.stderr) == (1, True)
    assert json.loads(done.stdout)["difference"]["reference"][0] == [32, "Ġ"]

    done = verify(tmp_path / "tokenizer.json", "--transformers")
    assert (done.returncode, "needs a model's folder" in done.stderr) == (2, True)
