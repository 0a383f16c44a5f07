"""gzip is accepted and refused exactly as by the standard library's zlib."""

import gzip
import struct
import zlib
from functools import partial

import pytest
from support.corpus import json_lines, some_texts

from bitmill import InputError
from bitmill.files import compression

CONTENT = json_lines(some_texts(6))
# It has every optional field: extra data, a name, a comment, and a checksum of its own.
HEADER = b"\x1f\x8b\x08\x1e\0\0\0\0\0\3\4\0ab\0\0name\0comment\0"
FULL = HEADER + struct.pack("<H", zlib.crc32(HEADER) & 0xFFFF) + gzip.compress(CONTENT[:50])[10:]
MEMBERS = FULL + gzip.compress(b"") + b"\0\0\0" + gzip.compress(CONTENT[50:]) + b"\0"


def outcome(*chunks, size=2**16):
    try:
        return b"".join(compression.decompress(iter(chunks), "a.gz", size).chunks)
    except InputError as error:
        return str(error)


@pytest.mark.parametrize("size", [1, 7, 2**16])
def test_a_read_may_end_anywhere(size):
    for at in range(2, len(MEMBERS)):
        assert outcome(MEMBERS[:at], MEMBERS[at:], size=size) == CONTENT


def test_damage_is_reported_as_zlib_reports_it(monkeypatch):
    files = [MEMBERS[:end] for end in range(1, len(MEMBERS))]
    files += [MEMBERS + b"x" * count for count in range(1, 12)]
    files += [
        MEMBERS[:at] + bytes([byte ^ 1 << bit]) + MEMBERS[at + 1 :]
        for at, byte in enumerate(MEMBERS)
        for bit in range(8)
    ]
    found = list(map(outcome, files))
    plain = compression.CODECS[0]._replace(start=partial(zlib.decompressobj, 31))
    monkeypatch.setattr(compression, "CODECS", [plain])
    monkeypatch.setattr(compression, "_DAMAGE", (zlib.error,))
    assert found == list(map(outcome, files))
    assert "the gzip archive is truncated; copy or download it again" in found
    assert any("is damaged" in each for each in found if isinstance(each, str))
