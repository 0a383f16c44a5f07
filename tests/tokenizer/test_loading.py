"""Where models come from, files as people save them, and files that are not what they should be."""

import functools
import gzip
import hashlib
import http.server
import json
import threading

import pytest
from support import BYTES, added, config, load, rank_file, sequence

import bitmill
from bitmill import FormatError, InputError, LimitError, UnsupportedError
from bitmill.tokenizer.sources import downloads
from bitmill.tokenizer.sources.source import MAX_FILE_BYTES
from tools import vocabularies
from tools.downloads import from_hub

RANKS = rank_file({bytes([byte]): byte for byte in range(256)} | {b"ab": 256, b" ab": 257})
JSON = json.dumps(config(), indent=1, ensure_ascii=False).encode()

AS_SAVED = {
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "blank lines": lambda data: b"\n \n" + data.replace(b"\n", b"\n\n"),
    "trailing spaces": lambda data: data.replace(b"\n", b" \t\n"),
    "no last newline": lambda data: data.rstrip(),
    "utf-16": lambda data: data.decode().encode("utf-16"),
}
as_saved = pytest.mark.parametrize("save", AS_SAVED.values(), ids=AS_SAVED)


@as_saved
def test_files_as_people_save_them(save):
    assert load(save(JSON)).encode("ab ab") == [256, 257]
    assert load(save(RANKS), pattern=r" ?\w+").encode("ab ab") == [256, 257]
    assert load(save(b"1 'a' 1\n2 ' a' 2\n")).encode("a a") == [1, 2]


def test_a_well_known_rank_file_is_recognised_however_it_was_saved():
    data = vocabularies.original("cl100k").read_bytes()
    for change in ("no last newline", "blank lines", "crlf", "bom"):
        data = AS_SAVED[change](data)
    tok = load(data)
    assert (tok.encode("hello world"), tok.eos_id) == ([15339, 1917], 100257)


def test_options_of_a_rank_file():
    tok = load(RANKS, pattern=r"\w+", special_tokens={"</s>": 300})
    assert tok.encode("ab ab</s>", parse_special_tokens=True) == [256, 256, 300]
    assert (tok.vocab_size, tok.eos_id, tok.id_to_token(257)) == (301, 300, "Ġab")


def test_a_special_token_may_be_written_like_an_ordinary_one():
    tok = load(RANKS, pattern=".+", special_tokens={"ab": 300})
    assert (tok.id_to_token(256), tok.id_to_token(300), tok.token_to_id("ab")) == ("ab", "ab", 300)


def test_a_folder_and_its_config(tmp_path):
    (tmp_path / "tokenizer.model").write_bytes(RANKS)
    assert bitmill.load(tmp_path, pattern=".").encode("ab") == [97, 98]
    tokens = [added(text, special=True) for text in ("</s>", "<end>", "<s>")]
    (tmp_path / "tokenizer.json").write_text(json.dumps(config(added_tokens=tokens)))
    roles = {"eos_token": {"content": "<end>"}, "pad_token": "Ġab", "bos_token": None}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(roles))
    tok = bitmill.load(str(tmp_path))
    assert (tok.encode("ab"), tok.bos_id, tok.eos_id, tok.pad_id) == ([256], 260, 259, 257)


def test_encode_ignores_the_padding_and_truncation_of_the_file():
    padding = {"strategy": {"Fixed": 8}, "pad_id": 97, "pad_token": "a"}
    tok = load(config(padding=padding, truncation={"max_length": 1}))
    assert (tok.encode("ab ab"), tok.pad_id) == ([256, 257], 97)


@pytest.mark.parametrize("source", ["gpt2", "hf:openai-community/gpt2"])
def test_the_hub(source):
    from_hub("openai-community/gpt2", "tokenizer.json")  # skips if it is out of reach
    tok = bitmill.load(source)
    assert (tok.encode("hello world"), tok.eos_id) == ([31373, 995], 50256)


def test_an_encoding_from_tiktokens_cache(tmp_path, monkeypatch):
    name = "fb374d419588a4632f3f557e76b4b70aebbca790"  # as tiktoken names o200k_base
    (tmp_path / name).write_bytes(vocabularies.original("o200k").read_bytes())
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path))
    assert bitmill.load("o200k_base").encode("hello world") == [24912, 2375]
    harmony = bitmill.load("tiktoken:o200k_harmony")
    assert (harmony.token_to_id("<|call|>"), harmony.vocab_size) == (200012, 201088)


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A folder that stands at tiktoken's download address."""
    folder = tmp_path / "served"
    folder.mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setattr(downloads, "TIKTOKEN_ADDRESS", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield folder
        server.shutdown()


def test_an_encoding_is_downloaded_checked_and_cached(served, tmp_path):
    data, file = vocabularies.original("cl100k").read_bytes(), served / "cl100k_base.tiktoken"
    with pytest.raises(FileNotFoundError, match="TIKTOKEN_CACHE_DIR"):
        bitmill.load("cl100k_base")
    file.write_bytes(data[:1000])
    with pytest.raises(FormatError, match="wrong checksum"):
        bitmill.load("cl100k_base")

    file.write_bytes(data)
    address = f"{downloads.TIKTOKEN_ADDRESS}/{file.name}"
    cached = tmp_path / "cache" / hashlib.sha1(address.encode()).hexdigest()
    cached.parent.mkdir()
    cached.write_bytes(b"damaged")
    assert bitmill.load("cl100k_base").encode("hello world") == [15339, 1917]
    assert [path.read_bytes() for path in cached.parent.iterdir()] == [data]


def with_vocab(**changes):
    return config(merges=[], model={"vocab": BYTES | changes})


BAD_FILES = [
    (b"version https://git-lfs.github.com/spec/v1\noid sha256:1\n", FormatError, "Git LFS pointer"),
    (b"\n<!DOCTYPE html><html>404</html>", FormatError, "HTML"),
    (b"", FormatError, "empty"),
    (JSON[:2000], FormatError, "truncated"),
    (JSON.replace(b'"BPE"', b"BPE"), FormatError, "damaged"),
    (JSON.replace(b'"ab":', b'"a\xff":'), FormatError, "[Ii]nvalid UTF-8"),
    (b'{"decoder":' + b'{"a":' * 10**6, LimitError, "nests"),
    (gzip.compress(JSON, mtime=0), FormatError, "compressed"),
    (b"\x00\x01\x1b[2J", FormatError, r"format is unknown .*\\x1b"),
    (b"GGUF\x03\x00", FormatError, "GGUF header is truncated"),
    (BYTES, FormatError, "needs its merges.txt"),
    ({"model": "gpt2", "padding": 301}, FormatError, "not a tokenizer.json"),
    (b"just\nsome words\n", FormatError, "format is unknown"),
    (b"[UNK]\ncaf\xe9\n", FormatError, "line 2 .* not UTF-8"),
    (b"\x10" + bytes(7) + b'{"weight":{}}', FormatError, "safetensors"),
    ({"config": {}, "vocab": []}, FormatError, "tekken.json .* `pattern`"),
    (RANKS, FormatError, "no split pattern"),
    (RANKS + b"YW!j 300\n", FormatError, "line 259"),
    (RANKS + b"YWJj", FormatError, "line 259"),
    (config(model={"merges": [["a", "xyz"]]}), FormatError, "merge 1 .*'xyz'"),
    (config(model={"merges": ["a b", "b a"]}), FormatError, "merge 2 .*'ba'"),
    (config(model={"merges": ["a b c"]}), FormatError, "not two tokens"),
    (config(model={"vocab": ["a"]}), FormatError, "model.vocab"),
    (with_vocab(ab=-1), FormatError, "negative"),
    (with_vocab(ab=97), FormatError, "two tokens have the id 97"),
    (with_vocab(ab=2**40), LimitError, "above the limit"),
    (config(added_tokens=[{"content": "a"}]), FormatError, "added_tokens"),
    (config(pre_tokenizer={"type": "ByteLevel"}), FormatError, "add_prefix_space"),
    (config(model={"type": "WordPiece"}), FormatError, "WordPiece lacks"),
    (config(model={"dropout": 0.1}), UnsupportedError, "dropout"),
    (config(model={"type": "Novel"}), UnsupportedError, "model 'Novel'"),
    *(
        (config(**{stage: {"type": "Novel"}}), UnsupportedError, f"{stage[:3]}.* 'Novel'")
        for stage in ("normalizer", "pre_tokenizer", "post_processor", "decoder")
    ),
    (
        config(pre_tokenizer=sequence({"type": "Metaspace"})),
        FormatError,
        "`replacement` .* missing",
    ),
    (
        config(normalizer={"type": "Precompiled", "precompiled_charsmap": "AAAA"}),
        FormatError,
        "map",
    ),
    ({"model": {"vocab": [["a", None]]}}, FormatError, "score"),
    ({"model": {"vocab": [["a", 1e300]]}}, UnsupportedError, "score"),
    ({"model": {"vocab": [["a", 0]], "unk_id": 1}}, FormatError, "unk_id"),
    ({"model": {"vocab": [["a" * 5000, 0]]}}, LimitError, "5,000 bytes"),
]


@pytest.mark.parametrize(("content", "error", "cause"), BAD_FILES, ids=[c for *_, c in BAD_FILES])
def test_a_bad_file_gets_its_name_and_cause(content, error, cause):
    with pytest.raises(error, match=f"model: .*{cause}"):
        load(content)


@pytest.mark.parametrize(
    ("content", "options", "error", "cause"),
    [
        ("json", {"pattern": "."}, InputError, "for rank files"),
        ("ranks", {"pattern": ""}, InputError, "pattern is empty"),
        ("json", {"revision": "main"}, InputError, "only for models on the hub"),
        ("json", {"max_table_bytes": 1000}, LimitError, "max_table_bytes"),
        (
            "ranks",
            {"pattern": ".", "special_tokens": {"<s>": 5}},
            InputError,
            "an ordinary token's",
        ),
        ("ranks", {"pattern": ".", "special_tokens": {"": 300}}, InputError, "empty"),
        ("ranks", {"pattern": ".", "special_tokens": ["<s>"]}, TypeError, "special_tokens"),
    ],
)
def test_no_option_is_ignored(content, options, error, cause):
    with pytest.raises(error, match=cause):
        load(JSON if content == "json" else RANKS, **options)


def test_sources_that_are_not_there(tmp_path):
    for source in (
        tmp_path / "absent",
        "models/tokenizer.json",
        "./absent",
        "~nobody-here/x",
        tmp_path,
    ):
        with pytest.raises(FileNotFoundError):
            bitmill.load(source)
    with pytest.raises(InputError, match="cl100k_base"):
        bitmill.load("tiktoken:cl100k")


def test_an_oversized_file_is_not_read(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(LimitError, match="larger than the limit"):
        bitmill.load(tmp_path / "huge")
