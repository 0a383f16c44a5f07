"""Writes tiktoken's rank file, if merging by rank provably gives the same ids."""

import base64
from itertools import pairwise, zip_longest

import numpy as np

from bitmill.errors import UnsupportedError, blaming
from bitmill.tokenizer.compiler.byte_bpe import effective_merges
from bitmill.tokenizer.export.coverage import covers_all_text
from bitmill.tokenizer.export.models import BYTES_OF_UTF8
from bitmill.tokenizer.export.patterns import in_rust
from bitmill.tokenizer.formats.rank_file import Ranks
from bitmill.tokenizer.patterns.parser import parse
from bitmill.tokenizer.spec import Behavior, ByteBpe, Missing, Spec, Split
from bitmill.tokenizer.vocabulary import Vocabulary


def as_ranks(spec: Spec) -> Ranks:
    with blaming("this tokenizer cannot be saved exactly as a rank file"):
        if not isinstance(spec.model, ByteBpe):
            raise UnsupportedError("tiktoken runs only byte-level BPE")
        if spec.normalizers:
            raise UnsupportedError("it normalizes text, and tiktoken does not")
        pattern, special_tokens = _pattern(spec), _special_tokens(spec)
        return Ranks(_ranks(spec.model, {*special_tokens.values()}), pattern, special_tokens)


def rank_lines(ranks: dict[bytes, int]) -> bytes:
    by_rank = sorted(ranks, key=ranks.__getitem__)
    return b"".join(b"%s %d\n" % (base64.b64encode(t) or b"=", ranks[t]) for t in by_rank)


def _pattern(spec: Spec) -> str:
    match spec.pre_tokenizers:
        case ():
            return r"[\s\S]+"
        case (Split(pattern, Behavior.REMOVED, invert=True, bytewise=False),):
            return in_rust(pattern)
        case (Split(pattern, Behavior.ISOLATED, bytewise=False),):
            if not covers_all_text(parse(pattern)):
                raise UnsupportedError("tiktoken would drop any text that its pattern misses")
            return in_rust(pattern)
        case _:
            raise UnsupportedError("it prepares words with more than tiktoken's one pattern")


def _special_tokens(spec: Spec) -> dict[str, int]:
    for token in spec.added_tokens:
        if not token.special:
            raise UnsupportedError(f"{token.text!r} is an added token that is not special")
        if token.lstrip or token.rstrip or token.single_word:
            raise UnsupportedError(f"{token.text!r} depends on the text around it")
    for text, longer in pairwise(sorted(token.text for token in spec.added_tokens)):
        if longer.startswith(text):
            raise UnsupportedError(f"tiktoken may take {text!r} where the text has {longer!r}")
    return {token.text: token.id for token in spec.added_tokens}


def _ranks(model: ByteBpe, special_ids: set[int]) -> dict[bytes, int]:
    """Choose the entries, and check that tiktoken makes each by the same merge, in the same order.

    A merge in any text is the one that makes its entry when that is encoded alone, so that is
    enough. tiktoken takes a word that is an entry whole, so an entry that the model never gives
    is left out.
    """
    vocabulary, merges = model.vocabulary, _merges(model)
    made = {token for token, _ in merges}
    entries = zip(vocabulary, vocabulary.ids.tolist(), vocabulary.literal.tolist(), strict=True)
    ranks = {
        token: number
        for token, number, is_literal in entries
        if not is_literal and number not in special_ids
        if model.whole_words or len(token) == 1 or token in made
    }
    lacking = [byte for byte in BYTES_OF_UTF8 if bytes([byte]) not in ranks]
    if lacking and (model.merges is not None or model.missing is not Missing.ERROR):
        raise UnsupportedError(f"it has no ordinary token for the byte 0x{lacking[0]:02x}")
    ranked = Vocabulary.of_bytes(list(ranks), list(ranks.values()))
    by_rank = _merges(ByteBpe(ranked, None, whole_words=True, missing=Missing.ERROR))
    for ours, theirs in zip_longest(merges, by_rank):
        if ours != theirs:
            raise UnsupportedError(
                "tiktoken merges in the order of the ids, and its merges differ from that at "
                f"{(ours or theirs)[0]!r}"
            )
    return ranks


def _merges(model: ByteBpe) -> list[tuple[bytes, int]]:
    """List the merges that can happen, best first: each one's entry, and its left part."""
    vocabulary = model.vocabulary
    byte_entries = np.flatnonzero((vocabulary.sizes == 1) & ~vocabulary.literal)
    results, lefts, _ = effective_merges(model, byte_entries)
    tokens = list(vocabulary)
    return [
        (tokens[entry], left) for entry, left in zip(results.tolist(), lefts.tolist(), strict=True)
    ]
