import json
import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import gguf
import pytest
from support import added, config, rank_file

from tools import vocabularies
from tools.downloads import from_hub

BITMILL = [sys.executable, "-m", "bitmill"]


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    roberta = {"type": "RobertaProcessing", "cls": ["<s>", 258], "sep": ["<s>", 258]}
    tokens = [added("<s>", special=True)]
    (tmp_path / "plain").write_text(json.dumps(config(added_tokens=tokens)))
    (tmp_path / "wrapped").write_text(
        json.dumps(config(added_tokens=tokens, post_processor=roberta))
    )
    (tmp_path / "ranks").write_bytes(rank_file({b"a": 0, b"b": 1, b"ab": 2}))
    (tmp_path / "one").write_bytes(b"ab ab")
    (tmp_path / "bom").write_bytes(b"\xef\xbb\xbfab\r\n")
    (tmp_path / "latin1").write_bytes(b"caf\xe9 au lait")


def run(arguments, given=b""):
    return subprocess.run([*BITMILL, *arguments.split(" ")], input=given, capture_output=True)


@pytest.mark.parametrize(
    ("arguments", "given", "printed"),
    [
        ("encode -t plain one bom -", b"", "256 257\n256 13 10\n\n"),
        ("encode -t plain", "ab".encode("utf-16"), "256\n"),
        ("encode -t wrapped --text a --text <s>", b"", "258 97 258\n258 258 258\n"),
        (
            "encode -t wrapped --no-add-special-tokens --no-parse-special-tokens",
            b"<s>",
            "60 115 62\n",
        ),
        ("encode -t plain --json --threads 2 one", b"", '{"source": "one", "ids": [256,257]}\n'),
        ("encode -t ranks --pattern .+", b"abb", "2 1\n"),
        ("count -t plain one", b"", "2\n"),
        ("count -t plain one bom", b"", "2 one\n3 bom\n5 total\n"),
        ("count -t plain --json one", b"", '{"source": "one", "tokens": 2}\n'),
        (
            "decode -t plain",
            b'\xef\xbb\xbf256 257\r\n\n[97, 98]\n97,98\n{"ids": [99]}',
            "ab ab\n\nab\nab\nc",
        ),
        ("decode -t plain --skip-special-tokens --skip-unknown-ids", b"258 97 999 -1", "a"),
        ("decode -t plain --json --text 10", b"", '{"text": "\\n"}\n'),
    ],
)
def test_output(arguments, given, printed):
    done = run(arguments, given)
    assert (done.stdout.decode(), done.stderr, done.returncode) == (printed, b"", 0)


def test_a_long_file_there_and_back():
    text = "ab é\r\n中\x1b[0m\0 ".encode() * 50_000
    assert run("decode -t plain", run("encode -t plain", text).stdout).stdout == text


def test_the_default_is_gpt2():
    from_hub("openai-community/gpt2", "tokenizer.json")  # skips if it is out of reach
    assert run("encode", b"hello world").stdout == b"31373 995\n"


@pytest.mark.parametrize(
    ("arguments", "given", "cause"),
    [
        ("encode -t plain latin1", b"", "latin1: invalid UTF-8 at byte 3"),
        ("encode -t plain absent\x1b[2J", b"", r"absent\x1b[2J: No such file"),
        ("decode -t plain .", b"", "is a directory"),
        ("encode -t plain one --text a", b"", "not both"),
        ("encode -t ./absent one", b"", "absent: No such file"),
        ("encode -t one one", b"", "one: the format is unknown"),
        ("count -t ranks one", b"", "--pattern"),
        ("count -t plain --threads 0", b"", "--threads"),
        ("decode -t plain", b"97\n97 999", "standard input, line 2: id 999"),
        ("decode -t plain", b"-5", "id -5"),
        ("decode -t plain", b"97 hello", "'hello' is not an id"),
        ("decode -t plain", b"[97, 1.5]", "not a JSON list of ids"),
        ("tokenize", b"", "No such command"),
    ],
)
def test_an_error_is_one_line(arguments, given, cause):
    done = run(arguments, given)
    (line,) = done.stderr.decode().splitlines()
    assert done.returncode != 0
    assert line.startswith("bitmill: ")
    assert cause in line


def test_a_closed_pipe_is_quiet(tmp_path):
    (tmp_path / "long").write_bytes(b"x" * 1_000_000)
    command = [*BITMILL, "encode", "-t", "plain", "long"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        assert child.stdout.read(4) == b"120 "
        child.stdout.close()
        assert child.stderr.read() == b""


def test_escapes_do_not_reach_a_terminal():
    screen, terminal = pty.openpty()
    subprocess.run([*BITMILL, "decode", "-t", "plain", "--text", "27 91 50 74"], stdout=terminal)
    shown = os.read(screen, 100)
    os.close(terminal)
    os.close(screen)
    assert shown == b"\\x1b[2J\r\n"


@pytest.mark.parametrize("closing", ["<&-", ">&-"])
def test_a_closed_stream_is_an_error(closing):
    command = ["sh", "-c", f'"$@" {closing}', "sh", *BITMILL, "encode", "-t", "plain"]
    done = subprocess.run(command, input="a", capture_output=True, text=True)
    (line,) = done.stderr.splitlines()
    assert "is closed" in line


def test_compile():
    done = run("compile -t plain -o plain.bitmill")
    assert b"byte-level BPE" in done.stdout
    assert run("encode -t plain.bitmill one").stdout == b"256 257\n"
    assert json.loads(run("compile -t plain.bitmill --json").stdout)["family"] == "byte-level BPE"
    for arguments in ("compile -t plain -o plain", "compile", "verify one"):
        assert run(arguments).returncode == 2
    assert run("compile -t plain -o /dev/stdout").stdout == Path("plain.bitmill").read_bytes()


def test_compile_spares_a_folder_and_needs_somewhere_to_write(monkeypatch):
    Path("m").mkdir()
    Path("m/vocab.txt").write_text("[UNK]\na")
    Path("m/tokenizer_config.json").write_text("{}")
    for file in ("vocab.txt", "tokenizer_config.json"):
        assert b"own files" in run(f"compile -t m -o m/{file}").stderr
    monkeypatch.setenv("BITMILL_CACHE", "one/cache")
    assert b"give --out" in run("compile -t m").stderr


@pytest.mark.parametrize(
    ("name", "file", "library"),
    [
        ("bert-base-uncased", "vocab.txt", "tokenizers"),
        ("t5-small", "tokenizer.json", "tokenizers"),
        ("t5-small", "spiece.model", "sentencepiece"),
        ("cl100k", "ranks.tiktoken", "tiktoken"),
        ("rwkv", None, "rwkv"),
    ],
)
def test_verify(name, file, library):
    done = run(f"verify -t {vocabularies.original(name, file)} one bom")
    speeds = rf"bitmill: [\d.]+ MB/s\n{library} [\d.]+: [\d.]+ MB/s\n"
    assert re.fullmatch(
        rf"one: the same \d ids\nbom: the same \d ids\n{speeds}", done.stdout.decode()
    )
    assert done.returncode == 0


def test_verify_shows_the_first_difference(tmp_path, monkeypatch):
    """No real reference is known to differ, so a script stands in for one."""
    writer = gguf.GGUFWriter("model.gguf", "llama")
    writer.add_tokenizer_model("rwkv")
    writer.add_token_list(["\x1b", "a", "b", " ", "ab"])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    monkeypatch.setenv("PATH", str(tmp_path))
    assert b"llama-tokenize, is not on the PATH" in run("verify -t model.gguf one").stderr

    (tmp_path / "llama-tokenize").write_text("#!/bin/sh\necho '[4, 3, 1, 2]'")
    (tmp_path / "llama-tokenize").chmod(0o755)
    done = run("verify -t model.gguf one")
    assert (done.returncode, done.stdout.decode().splitlines()[:3]) == (
        1,
        [
            "one: the ids differ at token 2, after 'ab '",
            "  bitmill:   4 'ab'",
            "  reference: 1 'a'  2 'b'",
        ],
    )
    assert json.loads(run("verify -t model.gguf one --json").stdout)["difference"]["token"] == 2
