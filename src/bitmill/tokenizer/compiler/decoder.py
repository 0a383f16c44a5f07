"""Compiles the table from ids to bytes (decoder.h)."""

from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from bitmill.image import Tables
from bitmill.tokenizer.compiled import Decoding
from bitmill.tokenizer.decoders import byte_of, run_decoders
from bitmill.tokenizer.spec import (
    ByteBpe,
    ByteFallback,
    ByteLevel,
    Decoder,
    EndWords,
    Fuse,
    JoinParts,
    LongestMatch,
    Metaspace,
    Pieces,
    Replace,
    Spaced,
    Spec,
    Trim,
)
from bitmill.tokenizer.unicode.charset import Mask
from bitmill.tokenizer.vocabulary import Vocabulary

ROW_BYTES = 16
_LONG, _SPECIAL, _UNKNOWN = 16, 17, 18

# Each of these treats all tokens alike, but perhaps the first and the last.
_TOKENWISE = (Replace, Metaspace, Spaced, Trim, JoinParts, EndWords, Pieces)


def compile_decoder(
    spec: Spec, normalized_tokens: dict[int, str], reachable: Mask | None
) -> tuple[Tables, Decoding]:
    vocabulary = spec.model.vocabulary
    added = [normalized_tokens.get(token.id, token.text) for token in spec.added_tokens]
    if isinstance(spec.model, ByteBpe | LongestMatch) or spec.decoders == (ByteLevel(),):
        decoding = Decoding.BYTES if spec.decoders == (ByteLevel(),) else Decoding.TOKENS
        if not isinstance(spec.model, ByteBpe | LongestMatch):
            vocabulary = Vocabulary.of_spellings(vocabulary.tokens(), vocabulary.ids.tolist())
        return _rows(spec, vocabulary, _own_bytes(spec, vocabulary, added, reachable)), decoding

    spellings, decoding = _spell(spec.decoders, vocabulary.tokens() + added)
    spelled = Vocabulary.of_bytes(spellings[: len(vocabulary)], vocabulary.ids.tolist())
    return _rows(spec, spelled, spellings[len(vocabulary) :]), decoding


def _own_bytes(
    spec: Spec, vocabulary: Vocabulary, added: list[str], reachable: Mask | None
) -> list[bytes]:
    """An added token decodes to its own text, unless ordinary text encodes to its id too.

    Adding "é" to GPT-2 reuses the id of the byte E9, which must go on decoding to that byte.
    """
    shared = np.isin(vocabulary.ids, [token.id for token in spec.added_tokens])
    entries = np.flatnonzero(shared if reachable is None else shared & reachable)
    ordinary = {vocabulary.token(entry): vocabulary[entry] for entry in entries}
    pairs = zip(spec.added_tokens, added, strict=True)
    return [ordinary.get(token.text, text.encode()) for token, text in pairs]


def _spell(decoders: Sequence[Decoder], tokens: list[str]) -> tuple[list[bytes], Decoding]:
    """What each token adds in the middle of a text, and how far that can be trusted."""
    tokenwise = list(takewhile(lambda decoder: isinstance(decoder, _TOKENWISE), decoders))
    rest = list(decoders[len(tokenwise) :])
    texts = run_decoders(tokenwise, ["\0", *tokens, "\0"])[1:-1]
    spellings = list(map(str.encode, texts))
    exact = not any(isinstance(decoder, EndWords) for decoder in tokenwise)
    if rest and isinstance(rest[0], ByteFallback):
        exact &= not any(isinstance(decoder, Spaced | JoinParts) for decoder in tokenwise)
        for index, text in enumerate(texts):
            if len(text) == 6 and (byte := byte_of(text)) is not None:
                spellings[index] = bytes([byte])
        del rest[0]
    match rest:
        case [] | [Fuse()] | [Fuse(), Trim(stop=0)] if exact:
            return spellings, Decoding.TABLE
        case _:
            return spellings, Decoding.TOKENS


def _rows(spec: Spec, vocabulary: Vocabulary, added: list[bytes]) -> Tables:
    rows = np.zeros((spec.vocab_size, ROW_BYTES), np.uint8)
    rows[:, -1] = _UNKNOWN
    padded = np.concatenate([vocabulary.data, np.zeros(ROW_BYTES, np.uint8)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, ROW_BYTES)
    rows[vocabulary.ids] = windows[vocabulary.starts[:-1]]
    rows[vocabulary.ids, -1] = np.minimum(vocabulary.sizes, _LONG)

    # Longer entries lie apart, and so do added tokens. Of two names for one id, the first counts.
    is_long = vocabulary.sizes >= _LONG
    tokens = {
        t.id: (text, t.special)
        for t, text in zip(spec.added_tokens[::-1], added[::-1], strict=True)
    }
    own = b"".join(text for text, _ in tokens.values())
    sizes = np.array([*vocabulary.sizes[is_long], *(len(t) for t, _ in tokens.values())], np.uint32)
    places = np.stack([np.cumsum(sizes) - sizes, sizes], axis=1)
    rows.view(np.uint32)[vocabulary.ids[is_long], :2] = places[: is_long.sum()]
    rows.view(np.uint32)[list(tokens), :2] = places[is_long.sum() :]
    rows[list(tokens), -1] = [_SPECIAL if special else _LONG for _, special in tokens.values()]
    overflow = [vocabulary.data[np.repeat(is_long, vocabulary.sizes)], np.frombuffer(own, np.uint8)]
    return {"spellings": rows, "overflow": np.concatenate(overflow)}
