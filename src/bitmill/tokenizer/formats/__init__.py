"""Model file -> Spec. The format is told by content, and its quirks end in its reader."""

import re
from collections.abc import Mapping

from bitmill.errors import FormatError, InputError, UnsupportedError
from bitmill.marks import to_plain_utf8
from bitmill.tokenizer.formats.rank_file import read_rank_file
from bitmill.tokenizer.formats.roles import with_roles
from bitmill.tokenizer.formats.sources import Source
from bitmill.tokenizer.formats.tokenizer_json import read_tokenizer_json
from bitmill.tokenizer.spec import Spec

_READABLE = "bitmill reads tokenizer.json and tiktoken rank files"

_NOT_MODELS = {
    rb"\s*\Z": "the file is empty; download it again",
    rb"version https://git-lfs": "this is a Git LFS pointer, not the file; run `git lfs pull`",
    rb"(?i)\s*<(!doctype|html|head|body|\?xml|!--)": (
        "this is an HTML or XML page, not a tokenizer; download the raw file, not the page about it"
    ),
    rb"\x1f\x8b|PK\x03\x04": "this is a compressed archive; unpack it first",
}
_OTHER_FORMATS = {rb"GGUF": "GGUF", rb"(?s)\n.\n.{1,40}\x15": "SentencePiece"}


def read(source: Source, pattern: str | None, special_tokens: Mapping[str, int] | None) -> Spec:
    data = to_plain_utf8(source.data)
    if re.match(rb"\s*\{", data):
        if pattern is not None or special_tokens is not None:
            raise InputError("pattern and special_tokens are for rank files; this file has its own")
        spec = read_tokenizer_json(data)
    elif re.match(rb"\s*[A-Za-z0-9+/=]+[ \t]+-?\d+[ \t]*(\r|\n|\Z)", data):
        spec = read_rank_file(data, source.encoding, pattern, special_tokens)
    else:
        for signature, cause in _NOT_MODELS.items():
            if re.match(signature, data):
                raise FormatError(cause)
        for signature, name in _OTHER_FORMATS.items():
            if re.match(signature, data):
                raise UnsupportedError(f"{name} files are not supported; {_READABLE}")
        raise FormatError(f"the format is unknown (the file begins {data[:24]!r}); {_READABLE}")
    return with_roles(spec, source.config)
