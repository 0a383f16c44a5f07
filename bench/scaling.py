"""Shows that time is linear on long runs, and that memory is flat: `python -m bench.scaling`."""

import resource
import time
from pathlib import Path

import numpy as np

import bitmill
from tools import vocabularies


def best_seconds(tok: bitmill.Tokenizer, text: str) -> float:
    times = []
    for _ in range(7):
        start = time.perf_counter()
        tok.encode_array(text)
        times.append(time.perf_counter() - start)
    return min(times)


def resident_megabytes() -> float:
    with Path("/proc/self/statm").open() as status:
        return int(status.read().split()[1]) * resource.getpagesize() / 1e6


def main() -> None:
    for name in ("gpt2", "llama3"):
        tok = bitmill.load(vocabularies.original(name))
        for unit in ("a", " ", "\n"):
            short, long = (best_seconds(tok, unit * size) * 1e3 for size in (10**6, 10**7))
            print(f"{name} {unit!r}: 1 MB {short:.1f} ms, 10 MB {long:.0f} ms, {long / short:.1f}x")

    rng = np.random.default_rng(0)
    letters = np.frombuffer(b"abcdefghijklmnopqrstuvwxyz    ", np.uint8)
    for megabytes in range(1, 501):
        tok.encode_array(rng.choice(letters, 10**6).tobytes())
        if megabytes in (20, 100, 250, 500):
            print(f"{megabytes} MB of random words: {resident_megabytes():.0f} MB resident")


if __name__ == "__main__":
    main()
