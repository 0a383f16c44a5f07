"""Tokenize a file with GPT-2, and show its first tokens and the speed.

usage: python examples/demo.py [FILE]
"""

import subprocess
import sys
import time
from pathlib import Path
from pydoc_data import topics

import bitmill

MODEL = "openai-community/gpt2"

path = Path(sys.argv[1] if len(sys.argv) > 1 else topics.__file__)  # Python's own manual
name, text = path.name, path.read_text(encoding="utf-8-sig")

tok = bitmill.load(MODEL)
tok.encode("The first long text sets up each thread's cache. " * 100_000)
print(tok.describe(), end="\n\n", flush=True)

start = time.perf_counter()
ids = tok.encode_array(text)
seconds = time.perf_counter() - start

show = [sys.executable, "-m", "bitmill", "show", "-t", MODEL]
subprocess.run(show, input=tok.truncate(text, 120).encode(), check=True)
size = len(text.encode())
print(f"\n{name}: {size:,} bytes to {len(ids):,} tokens in {seconds * 1e3:.2f} ms", end=", ")
print(f"{size / seconds / 1e6:.0f} MB/s")
print("The ids decode to the same text:", tok.decode(ids) == text)
