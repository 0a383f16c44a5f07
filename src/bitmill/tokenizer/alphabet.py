"""The byte-level alphabet: GPT-2's way to write any byte as a printable character."""

import codecs
import re
from collections.abc import Sequence

from bitmill.tokenizer.spec import Vocabulary

_PRINTABLE = {*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)}
_STAND_INS = {byte: 0x100 + n for n, byte in enumerate(sorted(set(range(256)) - _PRINTABLE))}

CHARACTERS = "".join(chr(_STAND_INS.get(byte, byte)) for byte in range(256))

_TO_BYTES = codecs.charmap_build(CHARACTERS)
_FOREIGN = re.compile(f"[^{re.escape(CHARACTERS)}]")


def spell(data: bytes) -> str:
    return codecs.charmap_decode(data, "strict", CHARACTERS)[0]


def _read(spelling: str) -> bytes:
    return codecs.charmap_encode(spelling, "strict", _TO_BYTES)[0]


def read_vocabulary(tokens: Sequence[str], ids: Sequence[int]) -> Vocabulary:
    joined = "".join(tokens)
    if not _FOREIGN.search(joined):
        return Vocabulary.of(_read(joined), list(map(len, tokens)), ids)
    literal = {index for index, token in enumerate(tokens) if _FOREIGN.search(token)}
    entries = [t.encode() if i in literal else _read(t) for i, t in enumerate(tokens)]
    return Vocabulary.of(b"".join(entries), list(map(len, entries)), ids, sorted(literal))


def spell_vocabulary(vocabulary: Vocabulary) -> list[str]:
    entries = zip(vocabulary, vocabulary.literal.tolist(), strict=True)
    return [entry.decode() if literal else spell(entry) for entry, literal in entries]
