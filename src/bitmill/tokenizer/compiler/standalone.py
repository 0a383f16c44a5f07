"""Compiles what a program without Python needs beside the tables (native/saved).

Python does these things from the Spec, so they are compiled only when an image is saved.
"""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

import numpy as np

from bitmill.errors import UnsupportedError
from bitmill.image.tables import Image, Tables, indices
from bitmill.tokenizer.alignment import SPACES, spaces_by_id
from bitmill.tokenizer.compiled import Compiled, Decoding, Plain
from bitmill.tokenizer.compiler.decoder import NOT_IN_TABLE, later_and_first
from bitmill.tokenizer.decoding.rules import Tokenwise, byte_of
from bitmill.tokenizer.lexicon import Lexicon
from bitmill.tokenizer.spec import ByteBpe, ByteFallback, EndWords, Fuse, LongestMatch, Spec, Trim
from bitmill.tokenizer.vocabulary import U8, Vocabulary

# Increase this when the section changes its layout or meaning.
VERSION = 1

# An id's traits, as in saved/detokenizer.h.
_KNOWN, _SPECIAL, _BYTE, _ENDS_WORD = 1, 2, 4, 8


def compile_standalone(compiled: Compiled, sizes: Mapping[str, int]) -> Plain:
    lexicon = Lexicon(compiled.spec)
    spec, image, refusal = lexicon.spec, Image(), None
    tokens = lexicon.tokens_by_id()
    image.add({"sizes": sizes, "names": _names(lexicon, tokens), "trims": _trims(spec)})
    try:
        image.add({"text": _text(compiled, lexicon, tokens | compiled.normalized_tokens)})
    except UnsupportedError as error:
        refusal = str(error)
    return {
        "version": VERSION,
        "tables": image.arrays,
        "ids": {"bos": spec.bos_id, "eos": spec.eos_id, "pad": spec.pad_id},
        "cannot_decode": refusal,
    }


def _strings(texts: Sequence[str]) -> Tables:
    packed = Vocabulary.of_texts(texts)
    return {"data": packed.data, "starts": indices(packed.starts)}


def _names(lexicon: Lexicon, tokens: dict[int, str]) -> Tables:
    """The tokens in order, the id of each, and each id's place among them plus one, or 0."""
    names = sorted(lexicon.ids)
    place_of = {name: place for place, name in enumerate(names, 1)}
    places = np.zeros(lexicon.spec.vocab_size, np.uint32)
    places[list(tokens)] = [place_of[token] for token in tokens.values()]
    ids = [lexicon.ids[name] for name in names]
    return {**_strings(names), "ids": indices(ids), "places": indices(places)}


def _trims(spec: Spec) -> Tables:
    """Each id has its leading and trailing spaces plus one, or 0 if the text must be read."""
    return {
        "passes": np.array(spec.trims, np.uint8),
        "spaces": indices(spaces_by_id(spec) + 1 if spec.trims else []),
        "characters": np.array(list(map(ord, SPACES)), np.uint32),
    }


def _text(compiled: Compiled, lexicon: Lexicon, tokens: dict[int, str]) -> Tables:
    """Tabulate what the decoders do where their table's bytes are not the text."""
    spec = lexicon.spec
    traits = np.zeros(spec.vocab_size, np.uint8)
    traits[list(tokens)] = _KNOWN
    traits[list(lexicon.special_ids)] |= _SPECIAL
    if compiled.decoding is Decoding.TOKENS:
        traits[_word_ends(spec, tokens)] |= _ENDS_WORD

    tokenwise: list[Any] = list(takewhile(lambda d: isinstance(d, Tokenwise), spec.decoders))
    firsts = _firsts(tokenwise, tokens, compiled.tables["decoder.openings"])
    keeps_valid, trimmed = False, ""
    match spec.decoders[len(tokenwise) :]:
        case [ByteFallback(keeps_valid), *_]:
            if any(byte_of(first) is not None for first in firsts.values()):
                raise UnsupportedError("it reads byte tokens differently at the start of a text")
            laters = zip(tokens, later_and_first(tokenwise, [*tokens.values()])[0], strict=True)
            traits[[number for number, later in laters if byte_of(later) is not None]] |= _BYTE
    match spec.decoders:
        case [*_, Fuse(), Trim(char, start=1)]:
            trimmed = char
    return {
        "traits": traits,
        "first_ids": np.array(list(firsts), np.uint32),
        "firsts": _strings(list(firsts.values())),
        "keeps_valid": keeps_valid,
        "trimmed": np.frombuffer(trimmed.encode(), np.uint8),
    }


def _firsts(decoders: Sequence[Tokenwise], tokens: dict[int, str], openings: U8) -> dict[int, str]:
    """The text of each token whose form at the start of a text is not in the decoder's table."""
    ids = [n for n in np.flatnonzero(openings == NOT_IN_TABLE).tolist() if n in tokens]
    return dict(zip(ids, later_and_first(decoders, [tokens[n] for n in ids])[1], strict=True))


def _word_ends(spec: Spec, tokens: dict[int, str]) -> list[int]:
    """The ids whose last byte is a space that shows only if another token follows."""
    if spec.denormalizers:
        raise UnsupportedError("it normalizes the decoded text")
    match spec.decoders:
        case [EndWords(suffix)] if suffix and not isinstance(spec.model, ByteBpe | LongestMatch):
            ends = {n: token for n, token in tokens.items() if suffix in token}
            if any(token.partition(suffix)[2] for token in ends.values()):
                raise UnsupportedError(f"a token has {suffix!r} before its end")
            return list(ends)
    chain = ", then ".join(type(decoder).__name__ for decoder in spec.decoders)
    raise UnsupportedError(f"no table describes {chain or 'its tokens'} for this model")
