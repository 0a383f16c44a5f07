"""Cut a file into passages that each fit an embedding model's input.

usage: python examples/passages.py [FILE]
"""

import sys
from pathlib import Path

import bitmill

MAX_TOKENS = 128

path = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1] / "LICENSE"
text = path.read_text(encoding="utf-8-sig")

tok = bitmill.load("google-bert/bert-base-uncased")
chunks = tok.chunk(text, MAX_TOKENS, overlap=16)
inputs = tok.prepare([chunk.text for chunk in chunks])  # ready for the model

for chunk, length in zip(chunks[:8], inputs["attention_mask"].sum(axis=1), strict=False):
    print(f"{chunk.start:5}-{chunk.end:<5} {length:3} tokens  {chunk.text.strip()[:50]!r}")
rows, width = inputs["input_ids"].shape
print(f"\n{rows} passages, and all fit: {width <= MAX_TOKENS}")
