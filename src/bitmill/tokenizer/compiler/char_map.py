"""Compiles SentencePiece's table of replacements (steps/char_map.cpp).

The table holds a trie's size in 4 bytes, then the trie as darts-clone lays it out, and then the
replacements, each ended by a zero byte. That trie is a double array like ours, but its fields are
packed differently.
"""

from typing import NamedTuple

import numpy as np

from bitmill.errors import FormatError, LimitError
from bitmill.image.tables import Tables
from bitmill.tokenizer import unicode
from bitmill.tokenizer.compiler.step import (
    Becomes,
    Codes,
    Cutting,
    Kind,
    Step,
    indifferent,
    never_forced,
    pairs,
)
from bitmill.tokenizer.compiler.tables import char_finder, dense_code_table, flags_by_code, strings
from bitmill.tokenizer.compiler.trie import trie_of, trie_tables
from bitmill.tokenizer.spec import Precompiled, SentencePiece
from bitmill.tokenizer.unicode.charset import CODE_POINTS, CharSet, Mask
from bitmill.tokenizer.vocabulary import U8, U32

MAX_PATHS = 5_000_000  # prefixes of keys; the usual table has 262,000
MAX_KEY_BYTES = 256

_OPENS, _FOLLOWS, _SPACE = 1, 2, 4

# The kinds of character in graphemes. Each later set takes its members from the earlier ones.
_KINDS = ("other", "pictograph", "consonant", "l", "v", "t", "lv", "lvt", "prepend", "joining")
_CONTROL, _CR, _LF, _ZWJ = range(len(_KINDS), len(_KINDS) + 4)


class _Keys(NamedTuple):
    tables: Tables
    suspects: U8  # by code point


def precompiled_step(normalizer: Precompiled) -> Step:
    keys = _read(normalizer.char_map)
    tables: Tables = {
        **keys.tables,
        "by_grapheme": True,
        "suspects": char_finder(keys.suspects),
        "graphemes": _grapheme_tables(),
    }
    joiners = [unicode.named(f"grapheme:{kind}") for kind in ("joining", "prepend")]
    unstable = CharSet.union([CharSet.where(keys.suspects), CharSet.of("\r\n"), *joiners])
    return Step(
        Kind.CHAR_MAP,
        "character map",
        tables,
        cutting=indifferent,
        unstable=unstable,
        looks_ahead=True,
    )


def sentencepiece_step(normalizer: SentencePiece) -> Step:
    keys = _read(normalizer.char_map)
    protected = normalizer.protected
    if not keys.suspects.any():  # then only a symbol that holds a space needs protection
        protected = protected if any(" " in symbol for symbol in protected) else ()
    unstable = CharSet.where(keys.suspects)
    keys.suspects[[ord(symbol[0]) for symbol in protected]] |= _OPENS
    keys.suspects[ord(" ")] |= _SPACE
    tables: Tables = {
        **keys.tables,
        "by_grapheme": False,
        "suspects": char_finder(keys.suspects),
        "protected": trie_of([symbol.encode() for symbol in protected]),
        "space": strings([normalizer.space]),
        "adds_prefix": normalizer.adds_prefix,
        "adds_suffix": normalizer.adds_suffix,
        "collapses": normalizer.collapses,
    }
    spaces = CharSet.of([" ", normalizer.space])

    def cutting(codes: Codes) -> Cutting:
        return never_forced(
            pairs(left=~unicode.named("whitespace").holds(codes) & ~spaces.holds(codes))
        )

    return Step(
        Kind.CHAR_MAP,
        "SentencePiece normalizer",
        tables,
        distinctions=[unicode.named("whitespace"), spaces],
        cutting=None if normalizer.adds_suffix else cutting,
        becomes=(Becomes(CharSet.of(" "), normalizer.space),),
        unstable=unstable,
        looks_ahead=True,
        knows_start=True,
        tokens=protected,
    )


def _read(char_map: U8) -> _Keys:
    if not len(char_map):
        return _Keys({"keys": trie_of([]), "strings": strings([])}, np.zeros(CODE_POINTS, np.uint8))
    data = char_map.tobytes()
    size = int.from_bytes(data[:4], "little")
    if not 0 < size <= len(data) - 4 or size % 1024:
        raise FormatError("the precompiled character map is truncated or damaged")
    # A unit of darts-clone is 32 bits. A node's base is its own index XOR its offset.
    #
    #          31   30 to 10   9                    8                7 to 0
    #   node   0    offset     shift offset by 8    a key ends here  label
    #   leaf   1    the position of the replacement, in bits 30 to 0
    units = np.frombuffer(data, "<u4", size // 4, 4)
    labels = units.astype(np.uint8)
    bases = np.arange(len(units), dtype=np.uint32) ^ (units >> 10 << ((units >> 9 & 1) * 8))
    is_node = (units >> 31 == 0) & (labels > 0) & (bases < len(units))
    is_node[0] = bases[0] < len(units)
    bases[~is_node] = 0
    ends_key = is_node & (units >> 8 & 1 == 1)

    suspects, reached = _walk(labels, bases, is_node, ends_key)
    leaves = np.flatnonzero(ends_key & reached)
    offsets, numbers = np.unique(units[bases[leaves]] & 0x7FFFFFFF, return_inverse=True)
    values = np.zeros(len(units), np.uint32)
    values[leaves] = numbers + 1
    tables = {
        "keys": trie_tables(labels, bases, values),
        "strings": _replacements(data[4 + size :], offsets),
    }
    return _Keys(tables, suspects)


def _replacements(data: bytes, offsets: U32) -> Tables:
    found, total = [], 0
    try:
        for offset in offsets.tolist():
            found.append(data[offset : data.index(0, offset)].decode())
            if (total := total + len(found[-1])) > 16 * len(data):
                raise ValueError
    except ValueError:
        raise FormatError("a replacement in the precompiled character map is damaged") from None
    return strings(found)


def _walk(labels: U8, bases: U32, is_node: Mask, ends_key: Mask) -> tuple[U8, Mask]:
    """Follow all keys at once, one byte in each round.

    Return flags for the code points that may take part in a match, and the nodes that were reached.
    """
    nodes = np.flatnonzero(is_node)[int(is_node[0]) :]
    nodes = nodes[np.argsort(nodes ^ labels[nodes], kind="stable")]  # by the base of their parent
    first_child = np.searchsorted(nodes ^ labels[nodes], np.arange(len(bases) + 1))
    child_counts = np.diff(first_child)
    child_counts[0] = 0

    suspects, reached = np.zeros(CODE_POINTS, np.uint8), np.zeros(len(bases), bool)
    # For each path: its node, the bits of its last character so far, the number of bytes that this
    # character still lacks, and the path's length in characters.
    at, codes, lacking, characters = (np.zeros(1, np.int64) for _ in range(4))
    paths = 0
    for _ in range(MAX_KEY_BYTES):
        counts = child_counts[bases[at]]
        if (paths := paths + counts.sum()) > MAX_PATHS:
            break
        if not counts.any():
            return suspects, reached
        parents = np.repeat(np.arange(len(at)), counts)
        within = np.arange(len(parents)) - (np.cumsum(counts) - counts)[parents]
        at = nodes[first_child[bases[at]][parents] + within]
        byte, opens = labels[at].astype(np.int64), lacking[parents] == 0
        more = (byte >= 0xC0).astype(np.int64) + (byte >= 0xE0) + (byte >= 0xF0)
        codes = np.where(opens, byte & (0x7F >> more), codes[parents] << 6 | byte & 0x3F)
        lacking = np.where(opens, more, lacking[parents] - 1)
        characters = characters[parents] + opens

        reached[at] = True
        whole = (lacking == 0) & (codes < CODE_POINTS)
        suspects[codes[whole & (characters > 1)]] |= _FOLLOWS
        suspects[codes[whole & (characters == 1) & (ends_key[at] | (codes == ord(" ")))]] |= _OPENS
    raise LimitError("the precompiled character map has too many keys, or one that never ends")


def _grapheme_tables() -> Tables:
    """Build the tables of grapheme clusters that text/graphemes.h reads."""
    # A class:  | 7: linker | 6: conjunct | 5: pictograph | 4: extend | 3 to 0: kind |
    flags = {0x10: "extend", 0x20: "pictograph", 0x40: "conjunct", 0x80: "linker"}
    kinds = np.zeros(CODE_POINTS, np.uint8)
    for kind, name in enumerate([*_KINDS[1:], "control"], 1):
        for start, stop in unicode.named(f"grapheme:{name}").spans():
            kinds[start:stop] = kind
    kinds[[ord("\r"), ord("\n"), 0x200D]] = _CR, _LF, _ZWJ
    classes = kinds | flags_by_code(
        {bit: unicode.named(f"grapheme:{n}") for bit, n in flags.items()}
    )

    def of(*names: str) -> list[int]:
        return [_KINDS.index(name) for name in names]

    always, after_pictograph, after_linker = 1, 2, 3
    joins = np.zeros((16, 16), np.uint8)
    joins[_ZWJ, of("pictograph")] = after_pictograph
    joins[[*of("joining"), _ZWJ], of("consonant")] = after_linker
    joins[of("l"), of("l", "v", "lv", "lvt")] = always
    joins[np.ix_(of("lv", "v"), of("v", "t"))] = always
    joins[of("lvt", "t"), of("t")] = always
    joins[:, [*of("joining"), _ZWJ]] = joins[of("prepend"), :] = always
    joins[[_CONTROL, _CR, _LF], :] = joins[:, [_CONTROL, _CR, _LF]] = 0
    joins[_CR, _LF] = always
    return {"classes": dense_code_table(classes), "joins": joins}
