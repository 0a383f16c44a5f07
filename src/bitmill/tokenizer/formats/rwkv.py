"""Reads RWKV World's vocabulary: a line for each token, with its id, a Python literal and its size.

The reference evaluates each line. Here nothing but a plain literal is accepted.
"""

import re

from bitmill.errors import FormatError
from bitmill.tokenizer.spec import LongestMatch, Spec
from bitmill.tokenizer.vocabulary import Vocabulary, check_count

_BYTE_ESCAPE = rb"""\\(?:[\\'"abfnrtv0-3]|x[0-9a-fA-F]{2})"""
_ESCAPE = _BYTE_ESCAPE + rb"|\\u[0-9a-fA-F]{4}|\\U[0-9a-fA-F]{8}"
_LITERALS = (
    rb"'(?:[^'\\]|%s)++'" % _ESCAPE,
    rb'"(?:[^"\\]|%s)++"' % _ESCAPE,
    rb"b'(?:[^'\\\x80-\xff]|%s)++'" % _BYTE_ESCAPE,
    rb'b"(?:[^"\\\x80-\xff]|%s)++"' % _BYTE_ESCAPE,
)
_PLAIN = rb"'([^'\\]++)'"  # nearly all literals have no escapes, and are their own bytes
_LINE = re.compile(rb"\s*(\d{1,9}) (%s) (\d{1,9})\s*" % b"|".join([_PLAIN, *_LITERALS]))


def read_rwkv(data: bytes) -> Spec:
    check_count(data.count(b"\n"))
    is_utf8 = data.decode(errors="replace").encode() == data
    entries, ids = [], []
    for number, line in enumerate(data.splitlines(), 1):
        found = _LINE.fullmatch(line)
        if found and len(entry := (is_utf8 and found[3]) or _value(found[2])) == int(found[4]):
            entries.append(entry)
            ids.append(int(found[1]))
        elif line.strip():
            raise FormatError(f"line {number} is not an id, a token and its size: {line[:60]!r}")
    return Spec("rwkv 0.8", LongestMatch(Vocabulary.of_bytes(entries, ids), unknown_id=None))


def _value(literal: bytes) -> bytes:
    """Return the bytes of a Python literal, or no bytes if it is invalid."""
    try:
        if literal[0] == ord("b"):
            return literal[2:-1].decode("unicode_escape").encode("latin-1")
        text = literal[1:-1].decode()
        if "\\" in text:
            text = text.encode("latin-1", "backslashreplace").decode("unicode_escape")
        return text.encode()
    except UnicodeError:
        return b""
