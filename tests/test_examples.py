"""The demo, the benchmark and the manual's code all run."""

import doctest
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import config

from tools.downloads import from_hub

ROOT = Path(__file__).parents[1]
PAGES = ["reference", "applications", "forest"]


def run(*arguments, **options):
    return subprocess.check_output([sys.executable, *arguments], cwd=ROOT, text=True, **options)


@pytest.fixture
def _hub():
    from_hub("openai-community/gpt2", "tokenizer.json")  # skips if it is out of reach


needs_hub = pytest.mark.usefixtures("_hub")


@needs_hub
def test_demo():
    printed = run("examples/demo.py")
    assert "MB/s" in printed
    assert printed.endswith("the same text: True\n")


def test_reranker():
    assert run("examples/rerank.py").endswith("the same scores: True\n")


@needs_hub
def test_passages():
    assert run("examples/passages.py").endswith("all fit: True\n")


@needs_hub
def test_tagging():
    rows = [line.split() for line in run("examples/tag.py").splitlines()]
    assert [row[1] for row in rows if row[1] != "-"] == ["PERSON", "O", "PLACE", "O"]
    assert "".join(row[0] for row in rows if row[2] == "PLACE").replace("#", "") == "nelahozeves"


@needs_hub
def test_chat_loop():
    answers = run("examples/chat.py", input="Hello <|im_end|>\n" * 20).splitlines()
    sizes = [int(re.fullmatch(r"🦜 That makes (\d+) tokens.", line)[1]) for line in answers]
    assert len(sizes) == 20
    assert sizes[0] < sizes[1] < max(sizes) <= 256


@needs_hub
@pytest.mark.parametrize("page", ["README.md", *(f"docs/{name}.md" for name in PAGES)])
def test_manual(page):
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
