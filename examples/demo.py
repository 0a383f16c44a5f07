"""Show how a few lines are tokenized, and how fast text that was never seen before is encoded.

usage: python examples/demo.py [FILE]

A FILE takes the place of both the lines and the text.
"""

import sys
import sysconfig
import time
from itertools import cycle, pairwise
from pathlib import Path

from rich.console import Console
from rich.text import Text

import bitmill

MULTILINGUAL, GPT2 = "FacebookAI/xlm-roberta-base", "openai-community/gpt2"
LINES = [
    "The miller's daughter weighed 1,250 sacks of barley before nightfall.",
    "Die Windmühlenflügel standen still, bis der Herbststurm kam.",
    "Старая мельница всю ночь перемалывала зерно.",
    "Ο μυλωνάς άλεθε το σιτάρι ως το ξημέρωμα.",
    "河边的老磨坊整夜都在磨麦子。",
    "川沿いの水車小屋で、一晩じゅう小麦をひいた。",
]
ENOUGH_BYTES = 20_000_000


def show(tok: bitmill.Tokenizer, line: str) -> Text:
    """The line with a bar between its tokens, which also alternate in colour on a terminal."""
    offsets = tok.encode_with_offsets(line, add_special_tokens=False).offsets.tolist()
    cuts = sorted({0, len(line), *(end for _, end in offsets)})
    colours = cycle(["cyan", "yellow"])
    tokens = (Text(line[begin:end], next(colours)) for begin, end in pairwise(cuts))
    return Text("|", "dim").join(tokens).append(f"  ({len(offsets)} tokens)", "dim")


def standard_library() -> list[str]:
    """The source and comments of Python's own modules, which every installation has."""
    texts, size = [], 0
    for path in sorted(Path(sysconfig.get_path("stdlib")).rglob("*.py")):
        if size < ENOUGH_BYTES and "site-packages" not in path.parts:
            texts.append(path.read_text("utf-8", errors="replace"))
            size += len(texts[-1])
    return texts


if len(sys.argv) > 1:
    name, texts = sys.argv[1], [Path(sys.argv[1]).read_text("utf-8-sig")]
    lines = ["".join(filter(str.isprintable, line))[:80] for line in texts[0].splitlines()]
    lines = list(filter(str.strip, lines))[:6]
else:
    name, texts, lines = "Python's standard library", standard_library(), LINES

console = Console(soft_wrap=True)
print(f"The tokens of {MULTILINGUAL}:\n", flush=True)
multilingual = bitmill.load(MULTILINGUAL)
for line in lines:
    console.print(Text("  ") + show(multilingual, line))

tok = bitmill.load(GPT2)
tok.encode("The first call sets up the word cache.")
start = time.perf_counter()
batch = tok.encode_batch(texts, threads=1)
seconds = time.perf_counter() - start

size = sum(len(text.encode()) for text in texts)
print(f"\n{GPT2} on {name}, each text once and on one thread:\n")
print(f"  {size / 1e6:.1f} MB to {len(batch.ids):,} tokens in {seconds * 1e3:.0f} ms", end=", ")
print(f"{size / seconds / 1e6:.0f} MB/s")
if size < 1e6:
    print("  That is too little text for the speed to mean much.")
print("  The ids decode to the same text:", tok.decode_batch(batch) == texts)
