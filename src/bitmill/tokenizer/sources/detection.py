"""Detects a file's format from its content."""

import re
from enum import StrEnum

from bitmill.errors import FormatError
from bitmill.files.byte_order import to_plain_utf8
from bitmill.files.model_files import refuse_pointer
from bitmill.image.file import MAGIC

_HEAD_BYTES = 4096
_FIRST_PIECE = rb"(?s)\n.{1,2}\n.{1,8002}[\x15\x18]"  # its text, then its score or type

_NOT_MODELS = {
    rb"\s*\Z": "the file is empty; download it again",
    rb"(?i)\s*<(!doctype|html|head|body|\?xml|!--)": (
        "this is an HTML or XML page, not a tokenizer; download the raw file, not the page about it"
    ),
    rb"\x1f\x8b|PK\x03\x04": "this is a compressed archive; extract it first",
    rb'(?s).{8}\{"': "this looks like safetensors, which holds weights and no tokenizer",
}


class Format(StrEnum):
    IMAGE = "compiled image"
    GGUF = "GGUF"
    JSON = "tokenizer.json or tekken.json"
    VOCAB_JSON = "vocab.json with merges.txt"
    MERGES = "merges.txt"
    SENTENCEPIECE = "SentencePiece model"
    RANK_FILE = "tiktoken rank file"
    RWKV = "RWKV vocabulary"
    VOCAB_TXT = "vocab.txt"


def binary_format(head: bytes) -> Format | None:
    """Detect the formats that are memory-mapped instead of read, and so may be of any size."""
    if head[:4] == b"GGUF":
        return Format.GGUF
    return Format.IMAGE if head[:4] == MAGIC[:4] else None


def detect(data: bytes) -> tuple[Format, bytes]:
    """Return the format and the data. Text is returned as UTF-8 without a byte order mark."""
    if found := binary_format(data):
        return found, data
    if re.match(_FIRST_PIECE, data):
        return Format.SENTENCEPIECE, data
    data = to_plain_utf8(data)
    head = data.lstrip()[:_HEAD_BYTES] if data[:1].isspace() else data[:_HEAD_BYTES]
    if head[:1] == b"{" and head[1:].lstrip()[:1] in b'"}':
        # The first three values of a vocab.json are ids, unlike those of a model's other JSON.
        entry = rb'\s*"(\\.|[^"\\])*"\s*:\s*\d+\s*'
        is_vocab = re.match(rb"\{(%s,){0,2}%s\}|\{(%s,){3}" % (entry, entry, entry), head)
        is_config = b'"model_max_length"' in head[:64]
        return Format.VOCAB_JSON if is_vocab and not is_config else Format.JSON, data
    if re.match(rb"\d+ b?['\"].*['\"] \d+[ \t]*(\r|\n|\Z)", head):
        return Format.RWKV, data
    if re.match(rb"[A-Za-z0-9+/=]+[ \t]+-?\d+[ \t]*(\r|\n|\Z)", head):
        return Format.RANK_FILE, data
    if head.startswith(b"#version"):
        return Format.MERGES, data
    refuse_pointer(head)
    for signature, cause in _NOT_MODELS.items():
        if re.match(signature, head):
            raise FormatError(cause)
    is_prose = 2 * len(re.findall(rb"(?m)^\S+ \S", head)) >= len(head.splitlines())
    if b"\0" not in head and not is_prose and re.search(rb"(?mi)^[\[<]unk[\]>][ \t\r]*$", data):
        return Format.VOCAB_TXT, data
    readable = ", ".join(each for each in Format if each is not Format.MERGES)
    raise FormatError(
        f"the format is unknown (the file begins {head[:24]!r}); expected one of: {readable}"
    )
