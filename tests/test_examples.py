"""The demo, the examples and the manual's code all run."""

import doctest
import hashlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from bitmill.tokenizer.sources.downloads import TIKTOKEN_ADDRESS
from tools import vocabularies
from tools.downloads import from_hub

ROOT = Path(__file__).parents[1]
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES = [page for page in MANUAL if re.search("(?m)^(>>>|bitmill [a-z]+ -)", page.read_text())]
PAGES.remove(ROOT / "docs/integrations.md")  # `make integrations` runs it


def run(*arguments, **options):
    return subprocess.check_output([sys.executable, *arguments], cwd=ROOT, text=True, **options)


@pytest.fixture
def _hub():
    from_hub("openai-community/gpt2", "tokenizer.json")  # skips if it is out of reach


needs_hub = pytest.mark.usefixtures("_hub")


@pytest.mark.slow
@needs_hub
def test_demo():
    printed = run("examples/demo.py")
    assert "The| mille|r|'|s| daughter|" in printed
    assert "\x1b" not in printed
    assert float(re.search(r"([\d.]+) MB to .* MB/s", printed)[1]) > 3
    assert printed.endswith("the same text: True\n")
    assert "too little text" in run("examples/demo.py", "LICENSE")


@pytest.mark.slow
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
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@pytest.mark.slow
def test_manual(page, tmp_path, monkeypatch):
    """Runs a page's Python, and then the lines of its `sh` blocks that call bitmill."""
    monkeypatch.chdir(tmp_path)
    for name in ("README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path))
    address = f"{TIKTOKEN_ADDRESS}/o200k_base.tiktoken"
    shutil.copy(vocabularies.original("o200k"), hashlib.sha1(address.encode()).hexdigest())
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)

    text = page.read_text(encoding="utf-8")
    blocks = re.findall(r"(?ms)^```python\n(.*?)^```", text)
    assert all(block.startswith(">>>") for block in blocks)
    examples = doctest.DocTestParser().get_doctest("\n".join(blocks), {}, page.name, page.name, 0)
    assert doctest.DocTestRunner().run(examples).failed == 0
    for block in re.findall(r"(?ms)^```sh\n(.*?)^```", text):
        for line in re.findall(r"(?m)^bitmill .*", block):
            subprocess.run(["bash", "-o", "pipefail", "-c", line], check=True)


def test_links():
    for page in MANUAL:
        for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / (target or page.name)
            assert linked.exists(), (page.name, target)
            titles = re.findall(r"(?m)^#+ (.*)", linked.read_text()) if heading else [""]
            anchors = [re.sub(r"[^\w-]", "", t.lower().replace(" ", "-")) for t in titles]
            assert heading in anchors, (page.name, target, heading)
