"""The kernels keep arrays on the stack, and musl gives a thread only 128 kB of it."""

import lzma
import subprocess
import sys
from pathlib import Path

import pytest

STORED = Path(__file__).with_name("stored")

PROGRAM = """
import sys, threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
import numpy as np
import bitmill

folder = Path(sys.argv[1])
tokenizers = [bitmill.load(path) for path in folder.glob("tokenizer-*")]
forests = [bitmill.forest.load(path) for path in folder.glob("forest-*")]
random = np.random.default_rng(0)
text = "".join(random.choice(list("etaoinshя "), 5000)) + "ea" * 500

threading.stack_size(128 * 1024)
with ThreadPoolExecutor(1) as thread:
    for tok in tokenizers:
        assert thread.submit(tok.encode, text).result() == tok.encode(text)
    for model in forests:
        rows = random.integers(0, 4, (300, model.feature_count)).astype(float)
        assert (thread.submit(model.predict, rows).result() == model.predict(rows)).all()
print(len(tokenizers) + len(forests))
"""


@pytest.mark.measures_memory
def test_the_kernels_fit_a_small_stack(tmp_path):
    images = [*STORED.glob("tokenizer-*"), *STORED.glob("forest-*-lightgbm.*")]
    for path in images:
        (tmp_path / path.stem).write_bytes(lzma.decompress(path.read_bytes()))
    done = subprocess.run([sys.executable, "-c", PROGRAM, tmp_path], capture_output=True)
    assert (done.returncode, done.stdout.strip()) == (0, b"%d" % len(images)), done.stderr.decode()
