"""Compiles the table from ids to bytes (decoder.h)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from bitmill import _native
from bitmill.image.tables import Tables
from bitmill.tokenizer.compiled import Decoding
from bitmill.tokenizer.compiler.model import with_spaces
from bitmill.tokenizer.decoding.rules import (
    Tokenwise,
    as_first,
    as_later,
    byte_of,
    growth_by,
    leaves_at_start,
)
from bitmill.tokenizer.growth import Allowance
from bitmill.tokenizer.spec import (
    ByteBpe,
    ByteFallback,
    ByteLevel,
    Decoder,
    Dialect,
    EndWords,
    Fuse,
    LongestMatch,
    Metaspace,
    Pattern,
    Pieces,
    Prepends,
    Replace,
    Spec,
    Trim,
)
from bitmill.tokenizer.unicode.charset import Mask
from bitmill.tokenizer.vocabulary import U8, U32, Vocabulary

ROW_BYTES = 16
_LONG, _SPECIAL, _UNKNOWN = 16, 17, 18
_STILL_AT_START, NOT_IN_TABLE = 254, 255


def compile_decoder(
    spec: Spec, normalized_tokens: dict[int, str], reachable: Mask | None
) -> tuple[Tables, Decoding]:
    vocabulary = spec.model.vocabulary
    added = [normalized_tokens.get(token.id, token.text) for token in spec.added_tokens]
    if isinstance(spec.model, ByteBpe | LongestMatch) or spec.decoders == (ByteLevel(),):
        decoding = Decoding.BYTES if spec.decoders == (ByteLevel(),) else Decoding.TOKENS
        if not isinstance(spec.model, ByteBpe | LongestMatch):
            vocabulary = Vocabulary.of_spellings(vocabulary.tokens(), vocabulary.ids.tolist())
        rows = _rows(spec, vocabulary, _own_bytes(spec, vocabulary, added, reachable))
        return {**rows, "openings": np.zeros(0, np.uint8)}, decoding

    both, openings = _spell(spec.decoders, _as_texts(vocabulary, added))
    count = len(vocabulary)
    spelled = replace(
        vocabulary, data=both.data[: both.starts[count]], starts=both.starts[: count + 1]
    )
    rows = _rows(spec, spelled, [both[entry] for entry in range(count, len(both))])
    if openings is None or spec.denormalizers:
        return {**rows, "openings": np.zeros(0, np.uint8)}, Decoding.TOKENS
    by_id = np.full(spec.vocab_size, _STILL_AT_START, np.uint8)
    by_id[vocabulary.ids] = openings[: len(vocabulary)]
    by_id[[token.id for token in reversed(spec.added_tokens)]] = openings[len(vocabulary) :][::-1]
    return {**rows, "openings": by_id}, Decoding.TABLE


def _own_bytes(
    spec: Spec, vocabulary: Vocabulary, added: list[str], reachable: Mask | None
) -> list[bytes]:
    """An added token decodes to its own text, unless ordinary text encodes to its id too.

    Adding "é" to GPT-2 reuses the id of the byte E9, which must go on decoding to that byte.
    """
    shared = np.isin(
        vocabulary.ids, np.array([token.id for token in spec.added_tokens], int), kind="table"
    )
    entries = np.flatnonzero(shared if reachable is None else shared & reachable)
    ordinary = {vocabulary.token(entry): vocabulary[entry] for entry in entries}
    pairs = zip(spec.added_tokens, added, strict=True)
    return [ordinary.get(token.text, text.encode()) for token, text in pairs]


def _as_texts(vocabulary: Vocabulary, added: list[str]) -> Vocabulary:
    """The entries as they are written, and then the added tokens."""
    if not (vocabulary.literal.all() and _native.are_texts(vocabulary.data, vocabulary.starts)):
        return Vocabulary.of_texts(vocabulary.tokens() + added)
    more = Vocabulary.of_texts(added)
    count = len(vocabulary) + len(more)
    return Vocabulary(
        np.concatenate([vocabulary.data[: vocabulary.starts[-1]], more.data]),
        np.concatenate([vocabulary.starts[:-1], vocabulary.starts[-1] + more.starts]),
        np.arange(count, dtype=np.uint32),
        np.ones(count, bool),
    )


class _Spelled(NamedTuple):
    later: Vocabulary  # each token in the middle of a text
    lacking: U32  # how many bytes it loses at the start of a text
    is_tail: Mask  # whether the bytes that it loses are its first ones


def later_and_first(
    decoders: Sequence[Tokenwise], tokens: list[str]
) -> tuple[list[str], list[str]]:
    """What each token becomes in the middle of a text, and at its start."""
    laters = firsts = tokens
    allowance = Allowance("decoders")
    allowance.earn(tokens)
    for decoder in decoders:
        allowance.spend(max(growth_by(decoder, laters), growth_by(decoder, firsts)))
        laters, firsts = as_later(decoder, laters), as_first(decoder, firsts)
    return laters, firsts


def _run(decoders: Sequence[Tokenwise], tokens: list[str]) -> _Spelled:
    laters, firsts = later_and_first(decoders, tokens)
    spelled = Vocabulary.of_texts(laters)
    is_tail = np.fromiter(map(str.endswith, laters, firsts), bool, len(tokens))
    return _Spelled(spelled, spelled.sizes - Vocabulary.of_texts(firsts).sizes, is_tail)


def _run_on_bytes(decoders: Sequence[Tokenwise], tokens: Vocabulary) -> _Spelled | None:
    """A faster `_run` for decoders that only turn a marker into a space. Otherwise return None."""
    match decoders:
        case [Metaspace(marker, Prepends.FIRST | Prepends.ALWAYS)]:
            return _Spelled(*with_spaces(tokens, marker))
        case [Metaspace(marker) | Replace(Pattern(marker, Dialect.LITERAL), " ")] if marker:
            spelled, counts, leading = with_spaces(tokens, marker)
            return _Spelled(spelled, np.zeros_like(counts), np.ones_like(leading))
        case _:
            return None


def _spell(decoders: Sequence[Decoder], tokens: Vocabulary) -> tuple[Vocabulary, U8 | None]:
    """Return each token's bytes in the middle of a text, and how many it loses at the start.

    The second result is None if such a table cannot describe the decoders.
    """
    tokenwise: list[Tokenwise] = []
    rest = list(decoders)
    while rest and isinstance(rest[0], Tokenwise):
        tokenwise.append(rest[0])
        del rest[0]

    spelled, lacking, is_tail = _run_on_bytes(tokenwise, tokens) or _run(tokenwise, tokens.tokens())
    openings = np.where(is_tail & (lacking < _STILL_AT_START), lacking, NOT_IN_TABLE).astype(
        np.uint8
    )
    if rest and isinstance(rest[0], ByteFallback):
        del rest[0]
        brackets = np.flatnonzero(spelled.data == ord("<"))
        bracketed = np.diff(brackets.searchsorted(spelled.starts)) > 0
        unsure = [at for at in np.flatnonzero(bracketed & (lacking > 0)) if b"<0x" in spelled[at]]
        openings[unsure] = NOT_IN_TABLE
        spelled = _with_bytes(spelled)

    match tokenwise, rest:
        case [Pieces() as pieces], []:
            empty = np.flatnonzero(spelled.sizes == lacking).tolist()
            openings[[at for at in empty if leaves_at_start(pieces, tokens.token(at))]] = (
                _STILL_AT_START
            )
        case _ if any(isinstance(decoder, EndWords | Pieces) for decoder in tokenwise):
            return spelled, None
        case _, [] | [Fuse()] | [Fuse(), Trim(start=0, stop=0)]:
            pass
        case _, [Fuse(), Trim(char, start=1, stop=0)] if char.isascii() and not openings.any():
            is_trimmed = np.append(spelled.data, 0)[spelled.starts[:-1]] == ord(char)
            openings[:] = np.where(spelled.sizes, is_trimmed, _STILL_AT_START)
        case _:
            return spelled, None
    return spelled, openings


def _with_bytes(spelled: Vocabulary) -> Vocabulary:
    """Replace each `<0x..>` token with the byte that it stands for."""
    candidates = np.flatnonzero(spelled.sizes == len("<0x00>"))
    candidates = candidates[spelled.data[spelled.starts[candidates]] == ord("<")].tolist()
    found = {at: byte for at in candidates if (byte := byte_of(spelled.token(at))) is not None}
    firsts = spelled.starts[list(found)]
    data = spelled.data.copy()
    data[firsts] = list(found.values())
    rests = (firsts[:, None] + np.arange(1, len("<0x00>"))).ravel()
    starts = spelled.starts - rests.searchsorted(spelled.starts)
    return replace(spelled, data=np.delete(data, rests), starts=starts.astype(np.uint32))


def _rows(spec: Spec, vocabulary: Vocabulary, added: list[bytes]) -> Tables:
    # Each id has a 16-byte row. An offset and a size give a token's place in "overflow".
    #
    #                   bytes 0 to 3   bytes 4 to 7   bytes 8 to 14   byte 15
    #   short token     the token's own bytes, up to 15 of them       its size
    #   long or added   offset         size           unused          _LONG or _SPECIAL
    #   unknown id      unused                                        _UNKNOWN
    rows = np.zeros((spec.vocab_size, ROW_BYTES), np.uint8)
    rows[:, -1] = _UNKNOWN
    padded = np.concatenate([vocabulary.data, np.zeros(ROW_BYTES, np.uint8)])
    row = np.dtype(f"V{ROW_BYTES}")
    windows = np.ndarray(len(vocabulary.data) + 1, row, padded, strides=(1,))
    rows.view(row)[:, 0][vocabulary.ids] = windows[vocabulary.starts[:-1]]
    rows[vocabulary.ids, -1] = np.minimum(vocabulary.sizes, _LONG)

    # Long entries and added tokens go to "overflow". If two share an id, the first wins.
    is_long = vocabulary.sizes >= _LONG
    tokens = {
        t.id: (text, t.special)
        for t, text in zip(spec.added_tokens[::-1], added[::-1], strict=True)
    }
    own = b"".join(text for text, _ in tokens.values())
    sizes = np.append(
        vocabulary.sizes[is_long], np.array([len(t) for t, _ in tokens.values()], np.uint32)
    )
    places = np.stack([np.cumsum(sizes) - sizes, sizes], axis=1)
    rows.view(np.uint32)[vocabulary.ids[is_long], :2] = places[: is_long.sum()]
    rows.view(np.uint32)[list(tokens), :2] = places[is_long.sum() :]
    rows[list(tokens), -1] = [_SPECIAL if special else _LONG for _, special in tokens.values()]
    overflow = [vocabulary.data[np.repeat(is_long, vocabulary.sizes)], np.frombuffer(own, np.uint8)]
    return {"spellings": rows, "overflow": np.concatenate(overflow)}
