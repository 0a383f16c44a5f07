"""The byte-level alphabet: GPT-2's way to write any byte as a printable character."""

import codecs

_PRINTABLE = {*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)}
_STAND_INS = {byte: 0x100 + n for n, byte in enumerate(sorted(set(range(256)) - _PRINTABLE))}

CHARACTERS = "".join(chr(_STAND_INS.get(byte, byte)) for byte in range(256))

_TO_BYTES = codecs.charmap_build(CHARACTERS)


def spell(data: bytes) -> str:
    return codecs.charmap_decode(data, "strict", CHARACTERS)[0]


def read(spelling: str) -> bytes | None:
    """Return the bytes that `spelling` stands for, or None if it is not all in the alphabet."""
    try:
        return codecs.charmap_encode(spelling, "strict", _TO_BYTES)[0]
    except UnicodeEncodeError:
        return None
