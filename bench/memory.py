"""Shows that memory stays flat over text that never repeats: `python -m bench.memory`."""

import resource
from pathlib import Path

import numpy as np

import bitmill
from tools import vocabularies


def resident_megabytes() -> float:
    with Path("/proc/self/statm").open() as status:
        return int(status.read().split()[1]) * resource.getpagesize() / 1e6


def main() -> None:
    tok = bitmill.load(vocabularies.original("llama3"))
    rng = np.random.default_rng(0)
    letters = np.frombuffer(b"abcdefghijklmnopqrstuvwxyz    ", np.uint8)
    for megabytes in range(1, 501):
        tok.encode_array(rng.choice(letters, 10**6).tobytes())
        if megabytes in (20, 100, 250, 500):
            print(f"{megabytes} MB of random words: {resident_megabytes():.0f} MB resident")


if __name__ == "__main__":
    main()
