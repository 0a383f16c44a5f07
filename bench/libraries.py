"""Each library's fastest public calls. The peers import this in an environment without bitmill."""

import json
import operator
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np


class Calls(NamedTuple):
    to_anything: Callable[[str], Any]  # encodes to whichever type is cheapest for the library
    to_list: Callable[[str], list[int]]
    batch: Callable[[list[str]], Any]
    decode: Callable[[list[int]], str]
    # These get the ids from a result of `to_anything` and from a row of a result of `batch`.
    # They serve only to check the outputs, and are not timed.
    ids: Callable[[Any], Sequence[int]] = list
    row: Callable[[Any, int], Sequence[int]] = operator.getitem


def bitmill(path: str, threads: int) -> Calls:
    import bitmill

    tok = bitmill.load(path)
    return Calls(
        lambda text: tok.encode_array(text, add_special_tokens=False),
        lambda text: tok.encode(text, add_special_tokens=False),
        lambda texts: tok.encode_batch(texts, threads=threads, add_special_tokens=False),
        tok.decode,
    )


def fastokens(path: str, threads: int) -> Calls:
    import fastokens

    try:
        tok = fastokens.Tokenizer.from_file(path)
    except ValueError:  # it refuses gaps in the ids, as o200k has, but it reads the rank file
        ranks = Path(path).with_name("ranks.tiktoken")
        if not ranks.exists():
            raise
        content = json.loads(Path(path).read_bytes())
        pattern = content["pre_tokenizer"]["pretokenizers"][0]["pattern"]["Regex"]
        special = {token["content"]: token["id"] for token in content["added_tokens"]}
        tok = fastokens.Tokenizer.from_tiktoken(str(ranks), pattern, special)
    return Calls(
        tok.encode,
        lambda text: tok.encode(text).ids,
        tok.encode_batch_flat,
        tok.decode,
        ids=lambda encoding: encoding.ids,
        row=_flat_row,
    )


def gigatoken(path: str, threads: int) -> Calls:
    import gigatoken

    tok = gigatoken.Tokenizer(path)
    encode, decode = tok.backend.encode, tok.backend.decode
    return Calls(
        encode,
        lambda text: encode(text).tolist(),
        lambda texts: tok.encode_batch(texts, parallel=threads > 1),
        lambda ids: decode(ids).decode(),
        row=lambda rows, number: rows[number].to_numpy(),
    )


def nanotoken(path: str, threads: int) -> Calls:
    import nanotoken

    tok = nanotoken.Tokenizer(path)
    return Calls(
        lambda text: tok.encode(text, add_special_tokens=False),
        lambda text: tok.encode(text, add_special_tokens=False).tolist(),
        lambda texts: tok.encode_batch(texts, parallel=threads > 1, add_special_tokens=False),
        lambda ids: tok.decode(ids, skip_special_tokens=False),
    )


def splintr(path: str, threads: int) -> Calls:
    import splintr

    tok = splintr.from_json(path)

    def unframed(ids: Sequence[int]) -> Sequence[int]:
        """Remove the special tokens that splintr's flat calls always add around a text."""
        framed, plain = tok.encode("a"), tok.encode_raw("a")
        before = framed.index(plain[0])
        return ids[before : before + len(ids) - len(framed) + len(plain)]

    return Calls(
        tok.encode_flat,
        tok.encode_raw,
        tok.encode_batch_flat,
        tok.decode_with_special,
        ids=lambda data: unframed(np.frombuffer(data, "<u4")),
        row=lambda flat, number: unframed(_flat_row(flat, number)),
    )


def tokenizers(path: str, threads: int) -> Calls:
    import tokenizers

    tokenizers.set_max_threads(threads)
    tok = tokenizers.Tokenizer.from_file(path).compile()
    return Calls(
        lambda text: tok.encode(text, add_special_tokens=False),
        lambda text: tok.encode(text, add_special_tokens=False).ids,
        lambda texts: tok.encode_batch(texts, add_special_tokens=False),
        lambda ids: tok.decode(ids, skip_special_tokens=False),
        ids=lambda encoding: encoding.ids,
        row=lambda encodings, number: encodings[number].ids,
    )


def _flat_row(flat: tuple[bytes, bytes], number: int) -> Sequence[int]:
    ids, starts = np.frombuffer(flat[0], "<u4"), np.frombuffer(flat[1], "<u8")
    return ids[starts[number] : starts[number + 1]]
