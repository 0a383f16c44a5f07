"""Times the reading side of a corpus, in one process: `python -m bench.windows`.

The text is public English and code, cut to log-normal lengths. The large corpora link one shard
many times, so every figure is for files that the system has cached.
"""

import random
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import bitmill
from bitmill import corpus
from tools import texts
from tools.synthetic_corpus import repeat_shard

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LENGTH, READS, SHARDS = 2048, 5000, 2000


def excerpts(count: int, median: int) -> Iterator[str]:
    """Texts whose lengths in characters have a heavy tail."""
    rng, text = random.Random(0), "".join(texts.english() + texts.code())
    for _ in range(count):
        begin = rng.randrange(len(text))
        yield text[begin : begin + 1 + int(median * rng.lognormvariate(0, 1))]


def seconds_each(items: Sequence[object]) -> float:
    """The time of a read at a random place, once most shards are open."""
    rng = random.Random(0)
    for _ in range(2):
        places = [rng.randrange(len(items)) for _ in range(READS)]
        started = time.perf_counter()
        for place in places:
            items[place]
    return (time.perf_counter() - started) / READS


def print_reads(name: str, folder: Path) -> None:
    opened = corpus.open(folder)
    rate = LENGTH / seconds_each(opened.windows(LENGTH, seed=0)) / 1e6
    shards = len(opened.manifest["shards"])
    print(f"| {name} | {shards:,} | {rate:.1f} | {1e3 * seconds_each(opened):.3f} |")


def print_cost(name: str, work: Callable[[], object]) -> None:
    started = time.perf_counter()
    work()
    seconds = time.perf_counter() - started
    tracemalloc.start()
    work()
    print(f"| {name} | {seconds:.2f} | {tracemalloc.get_traced_memory()[1] / 1e6:.1f} |")
    tracemalloc.stop()


def conversations(count: int, median: int) -> Iterator[list[dict[str, str]]]:
    for text in excerpts(count, median):
        cut = len(text) // 4
        yield [
            {"role": "user", "content": text[:cut]},
            {"role": "assistant", "content": text[cut:]},
        ]


def reads(build: Callable[..., object], root: Path) -> None:
    print(f"| corpus | shards | shuffled windows of {LENGTH:,}, M tokens/s | a document, ms |")
    print("| --- | --: | --: | --: |")
    for kind in ("megatron", "llmc", "parquet"):
        build(root / kind, texts=excerpts(10_000, 2000), format=kind)
        print_reads(kind, root / kind)
        repeat_shard(root / kind, SHARDS)
        print_reads(kind, root / kind)
    build(root / "chat", texts=conversations(20_000, 1200), chat="messages", max_tokens=LENGTH)
    print_reads("conversations", root / "chat")
    chats = corpus.open(root / "chat")
    padding = 1 - chats.lengths.sum() / (len(chats.windows(LENGTH)) * LENGTH)
    print(f"\n{len(chats):,} conversations are packed with {padding:.2%} of padding.\n")


def openings(build: Callable[..., object], root: Path) -> None:
    def mixed() -> object:
        parts = corpus.open(root / "text").split(0.01)
        return corpus.mix([(part.windows(LENGTH, seed=0), 1) for part in parts])[0]

    build(root / "text", texts=excerpts(10**9 // SHARDS, 20))
    repeat_shard(root / "text", SHARDS)
    print(f"| {len(corpus.open(root / 'text')):,} documents, up to the first window | s | MB |")
    print("| --- | --: | --: |")
    print_cost("open and shuffle", lambda: corpus.open(root / "text").windows(LENGTH, seed=0)[0])
    print_cost("open, split, shuffle and mix", mixed)
    repeat_shard(root / "chat", 10**8 // len(corpus.open(root / "chat")))
    print_cost(
        "a tenth as many conversations: open, pack and shuffle",
        lambda: corpus.open(root / "chat").windows(LENGTH, seed=0)[0],
    )


def main() -> None:
    build = partial(corpus.build, bitmill.load(MODEL), None, progress=False)
    with tempfile.TemporaryDirectory() as folder:
        reads(build, Path(folder))
        openings(build, Path(folder))


if __name__ == "__main__":
    main()
