"""Times one library in a fresh process. The peers run this in an environment without bitmill.

usage: contestant.py LIBRARY TOKENIZER_JSON DOCUMENTS_JSON JOB THREADS
Prints, by measure, the speed in MB/s and a checksum of a sample of the output.
"""

import gc
import json
import os
import sys
import time
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

PLAIN = {"add_special_tokens": False}
Result = tuple[float, int]


class Calls(NamedTuple):
    """A library's fastest public call for each purpose."""

    to_anything: Callable[[str], Any]
    to_list: Callable[[str], list[int]]
    batch: Callable[[list[str]], Any]
    decode: Callable[[list[int]], str]


def bitmill(path: str, threads: int) -> Calls:
    import bitmill

    tok = bitmill.load(path)
    return Calls(
        lambda text: tok.encode_array(text, add_special_tokens=False),
        lambda text: tok.encode(text, add_special_tokens=False),
        lambda texts: tok.encode_batch(texts, threads=threads, **PLAIN),
        tok.decode,
    )


def fastokens(path: str, threads: int) -> Calls:
    import fastokens

    try:
        tok = fastokens.Tokenizer.from_file(path)
    except ValueError:  # it refuses gaps in the ids, as o200k has, but it reads the rank file
        ranks, content = Path(path).with_name("ranks.tiktoken"), json.loads(Path(path).read_bytes())
        if not ranks.exists():
            raise
        pattern = content["pre_tokenizer"]["pretokenizers"][0]["pattern"]["Regex"]
        special = {token["content"]: token["id"] for token in content["added_tokens"]}
        tok = fastokens.Tokenizer.from_tiktoken(str(ranks), pattern, special)
    return Calls(tok.encode, lambda text: tok.encode(text).ids, tok.encode_batch_flat, tok.decode)


def gigatoken(path: str, threads: int) -> Calls:
    import gigatoken

    tok = gigatoken.Tokenizer(path)
    encode, decode = tok.backend.encode, tok.backend.decode
    return Calls(
        encode,
        lambda text: encode(text).tolist(),
        lambda texts: tok.encode_batch(texts, parallel=threads > 1),
        lambda ids: decode(ids).decode(),
    )


def tokenizers(path: str, threads: int) -> Calls:
    """Version 1.0 as a peer, or 0.23 as the reference."""
    import tokenizers

    tok = tokenizers.Tokenizer.from_file(path)
    if hasattr(tok, "compile"):
        tokenizers.set_max_threads(threads)
        tok = tok.compile()
    return Calls(
        lambda text: tok.encode(text, add_special_tokens=False),
        lambda text: tok.encode(text, add_special_tokens=False).ids,
        lambda texts: tok.encode_batch(texts, **PLAIN),
        lambda ids: tok.decode(ids, skip_special_tokens=False),
    )


def speed(call: Callable[[Any], Any], inputs: Sequence[Any], texts: Sequence[str]) -> float:
    size = sum(len(text.encode()) for text in texts)
    start = time.perf_counter()
    for item in inputs:
        call(item)
    return size / (time.perf_counter() - start) / 1e6


def sample(items: Sequence[str]) -> Sequence[str]:
    return items[:: len(items) // 50 + 1]


def checksum(outputs: list[Any]) -> int:
    return zlib.crc32(json.dumps(outputs).encode())


def single_calls(calls: Calls, documents: list[str]) -> dict[str, Result]:
    """Each measure has its own stretch of the text, so that none of it was seen before."""
    data = "\n".join(documents).encode()[:10_000_000]

    def cut(first_percent: int, last_percent: int, size: int) -> list[str]:
        starts = range(len(data) * first_percent // 100, len(data) * last_percent // 100, size)
        return [data[at : at + size].decode(errors="ignore") for at in starts]

    inputs = {"10 kB": cut(0, 90, 10_000), "50 B": cut(90, 93, 50), "2 kB": cut(93, 100, 2000)}
    speeds = {
        name: speed(calls.to_anything if name == "10 kB" else calls.to_list, texts, texts)
        for name, texts in inputs.items()
    }
    ids = {name: list(map(calls.to_list, sample(texts))) for name, texts in inputs.items()}
    decoding = speed(calls.decode, ids["10 kB"], sample(inputs["10 kB"]))
    decoded = checksum(list(map(calls.decode, ids["10 kB"])))
    return {n: (speeds[n], checksum(ids[n])) for n in inputs} | {"decode": (decoding, decoded)}


def main(library: str, path: str, documents_path: str, job: str, threads: int) -> None:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-threads:])
    for prefix in ("BITMILL", "FASTOKENS_BPE", "OPENBLAS_NUM", "RAYON_NUM"):
        os.environ[f"{prefix}_THREADS"] = str(threads)
    documents = json.loads(Path(documents_path).read_bytes())
    calls: Calls = globals()[library](path, threads)
    for warm_up in (calls.to_anything, calls.to_list, lambda text: calls.batch([text, text])):
        warm_up("The first calls belong to loading.")
    gc.disable()

    if job == "calls":
        results = single_calls(calls, documents)
    else:
        checked = sample(documents)
        found = speed(calls.batch, [documents], documents) if job == "batch" else 0.0
        results = {"batch": (found, checksum(list(map(calls.to_list, checked))))}
    print(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:5], int(sys.argv[5]))
