"""The demo, the benchmark and the manual's code all run."""

import doctest
import json
import subprocess
import sys
from pathlib import Path

import pytest
from support import config

from tools.downloads import from_hub

ROOT = Path(__file__).parents[1]


def run(*arguments):
    return subprocess.check_output([sys.executable, *arguments], cwd=ROOT, text=True)


def test_demo():
    from_hub("openai-community/gpt2", "tokenizer.json")  # skips if it is out of reach
    printed = run("examples/demo.py")
    assert "MB/s" in printed
    assert printed.endswith("the same text: True\n")


def test_reranker():
    assert run("examples/rerank.py").endswith("the same scores: True\n")


@pytest.mark.parametrize("page", ["README.md", "docs/reference.md", "docs/forest.md"])
def test_manual(page):
    from_hub("openai-community/gpt2", "tokenizer.json")
    text = (ROOT / page).read_text(encoding="utf-8").replace("```", "")
    results = doctest.DocTestRunner().run(
        doctest.DocTestParser().get_doctest(text, {}, page, page, 0)
    )
    assert results.attempted > 0
    assert results.failed == 0


def test_benchmark(tmp_path):
    model = tmp_path / "tokenizer.json"
    model.write_text(json.dumps(config()))
    printed = run("-m", "bench", "LICENSE", "-t", model, "--rounds", "1", "--json", "--peers")
    speeds = json.loads(printed)["MB/s"]
    assert {"10 kB", "50 B", "2 kB", "decode", "batch, 1"} <= set(speeds)
    assert all(by_library["bitmill"] > 0 for by_library in speeds.values())
