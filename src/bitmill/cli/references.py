"""Runs the reference library of a tokenizer's file. Only `bitmill verify` imports these."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from bitmill.cli.system import own_time
from bitmill.errors import InputError, UnsupportedError
from bitmill.extras import need
from bitmill.tokenizer.formats.config_files import read_config
from bitmill.tokenizer.formats.json_files import decode_json
from bitmill.tokenizer.formats.rank_file import Ranks, parse_rank_file
from bitmill.tokenizer.formats.reading import read
from bitmill.tokenizer.formats.tekken import is_tekken, parse_tekken
from bitmill.tokenizer.formats.vocab_files import as_tokenizer_json, for_bare_vocabulary
from bitmill.tokenizer.sources.detection import Format
from bitmill.tokenizer.sources.source import Source


class Reference(NamedTuple):
    name: str
    encode: Callable[[str], list[int]]
    adds_special_tokens: bool = True
    token_of: Callable[[int], str | None] | None = None  # if its ids may differ in meaning
    clock: Callable[[], float] = own_time


def reference_for(source: Source) -> Reference:
    """Load the reference. bitmill must have loaded `source` first, since rwkv `eval`s its lines."""
    data = bytes(source.data)
    match source.format:
        case Format.JSON if is_tekken(decode_json(data, dict[str, msgspec.Raw], "the file")):
            return _tiktoken(parse_tekken(data))
        case Format.JSON:
            return _tokenizers(_with_config_tokens(source) if source.companions else data)
        case Format.VOCAB_JSON | Format.VOCAB_TXT:
            return _tokenizers(as_tokenizer_json(source, for_bare_vocabulary(read_config(source))))
        case Format.RANK_FILE:
            return _tiktoken(parse_rank_file(data, source.pattern, source.special_tokens))
        case Format.SENTENCEPIECE:
            processor = _library("sentencepiece").SentencePieceProcessor(model_proto=data)
            return Reference(_versioned("sentencepiece"), processor.encode)
        case Format.RWKV:
            return _rwkv(data)
        case Format.GGUF:
            return _llama_cpp(source.name)
        case Format.IMAGE | Format.MERGES:
            raise InputError("no other library reads an image; verify the file that it came from")


def auto_tokenizer(name: str, revision: str | None) -> Reference:
    """transformers' tokenizer for a folder or a hub id. Code that comes with a model is not run."""
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    try:
        from transformers import AutoTokenizer
    except ImportError as error:
        raise UnsupportedError(
            f"transformers cannot be imported ({error}); run `pip install transformers`"
        ) from None
    library = _versioned("transformers")
    try:
        tokenizer = AutoTokenizer.from_pretrained(name, revision=revision, trust_remote_code=False)
    except Exception as error:  # it passes on the errors of many libraries
        cause = " ".join(str(error).split())
        raise UnsupportedError(f"{library} cannot load it ({cause})") from None
    tokenizer.encode("")  # the first call may change its settings, which threads cannot share
    return Reference(
        library,
        lambda text: tokenizer.encode(text, verbose=False),
        token_of=tokenizer.convert_ids_to_tokens,
    )


def _with_config_tokens(source: Source) -> bytes:
    """A folder's tokenizer.json, with the tokens that the files beside it add or change."""
    fields = decode_json(bytes(source.data), dict[str, msgspec.Raw], "the file")
    tokens = decode_json(fields.get("added_tokens", b"[]"), list[Any], "added_tokens")
    for token in read(source).spec.added_tokens:
        flags = msgspec.structs.asdict(token)
        tokens.append({"content": flags.pop("text"), **flags})
    return msgspec.json.encode({**fields, "added_tokens": tokens})


def _library(module: str) -> Any:
    return need(module, "verify")


def _versioned(package: str) -> str:
    return f"{package} {metadata.version(package)}"


def _tokenizers(data: bytes) -> Reference:
    library, name = _library("tokenizers"), _versioned("tokenizers")
    try:
        tokenizer = library.Tokenizer.from_str(data.decode())
    except Exception as error:  # tokenizers raises nothing narrower
        is_newer = re.search(rb'"version"\s*:\s*"2', data[:1000])
        cause = "tokenizers 1.0 saved it; install that version to verify it" if is_newer else error
        raise UnsupportedError(f"{name} cannot load it ({cause})") from None
    if hasattr(tokenizer, "compile"):
        tokenizer.padding = tokenizer.truncation = None
        compiled = tokenizer.compile()
        return Reference(name, lambda text: list(compiled.encode(text).ids))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return Reference(name, lambda text: tokenizer.encode_batch_fast([text])[0].ids)


def _tiktoken(file: Ranks) -> Reference:
    encoding = _library("tiktoken").Encoding(
        "verified", pat_str=file.pattern, mergeable_ranks=file.ranks, special_tokens={}
    )
    return Reference(_versioned("tiktoken"), encoding.encode_ordinary)


def _rwkv(data: bytes) -> Reference:
    library = _library("rwkv.rwkv_tokenizer")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "vocabulary.txt")
        path.write_bytes(b"\n".join(filter(None, map(bytes.strip, data.splitlines()))))
        return Reference(_versioned("rwkv"), library.TRIE_TOKENIZER(str(path)).encode)


def _llama_cpp(path: str) -> Reference:
    program = shutil.which("llama-tokenize")
    if program is None:
        raise UnsupportedError(
            "its reference, llama-tokenize, is not on the PATH; install llama.cpp"
        )
    model = Path(path).expanduser().resolve()
    options = ["--stdin", "--ids", "--log-disable", "--no-bos", "--no-escape"]

    def encode(text: str) -> list[int]:
        with tempfile.TemporaryFile() as file:  # a pipe would break if the program failed early
            file.write(text.encode())
            file.seek(0)
            done = subprocess.run([program, "-m", model, *options], stdin=file, capture_output=True)
        if done.returncode:
            raise RuntimeError(done.stderr.decode(errors="replace").strip()[-200:])
        return list(json.loads(done.stdout))

    name = "llama-tokenize (with its start-up)"
    return Reference(name, encode, adds_special_tokens=False, clock=time.perf_counter)
