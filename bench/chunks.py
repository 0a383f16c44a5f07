"""Compares `chunk` with LangChain's splitter and semchunk: `python -m bench.chunks`.

All have the same budget in the same tokens. Cuts are judged without bitmill's code: tokenizers
counts, Python's `ast` finds the blocks of code, and GitHub's cmark-gfm those of Markdown.
"""

import argparse
import ast
import os
import re
import subprocess
import sys
import time
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import accumulate
from pathlib import Path
from statistics import median

import tokenizers

import bitmill
from bench.tables import print_header, print_row
from tools import texts, vocabularies
from tools.downloads import CACHE

Span = tuple[int, int]
Count = Callable[[str], int]
Split = Callable[[str], list[str]]
FAULTS = ("ends on a heading", "blocks cut that fit", "over budget")
_FRONT_MATTER = re.compile(r"(?s)\A---\n.*?\n---\n")  # cmark would take it for a heading
_ELEMENT = re.compile(r'<(h[1-6]|pre|table)\b[^>]*?data-sourcepos="(\d+):\d+-(\d+):(\d+)"')


def install_peers() -> None:
    """Put the peers in a folder of their own, which is searched after this environment."""
    listing, folder = Path(__file__).with_suffix(".txt"), CACHE / "chunk-peers"
    installed = folder / listing.name
    if not installed.exists() or installed.read_text() != listing.read_text():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--upgrade"]
        subprocess.run([*pip, "--target", folder, "-r", listing], check=True)
        installed.write_text(listing.read_text())
    sys.path.append(str(folder))


def documents(syntax: str, size: float) -> list[str]:
    """Take files from all over llama.cpp's documentation or Django's source, up to a size."""
    source = ("llama-cpp-python", r"\.md$") if syntax == "markdown" else ("django", r"\.py$")
    files = dict.fromkeys(data.decode() for _, data in texts.files(*source))
    found = [text for text in files if len(text) > 2000 and "\r" not in text]
    return found[:: max(round(sum(map(len, found)) / size), 1)]


def contestants(model: Path, syntax: str, budget: int, count: Count) -> dict[str, Split]:
    import semchunk
    from langchain_text_splitters import Language, RecursiveCharacterTextSplitter

    tok = bitmill.load(model)

    def ours(syntax: str | None) -> Split:
        options = {"syntax": syntax, "add_special_tokens": False}
        return lambda text: [chunk.text for chunk in tok.chunk(text, budget, **options)]

    def langchain(count: Count) -> Split:
        language = Language.MARKDOWN if syntax == "markdown" else Language.PYTHON
        return RecursiveCharacterTextSplitter.from_language(
            language, chunk_size=budget, chunk_overlap=0, length_function=count
        ).split_text

    def semantic(count: Count) -> Split:
        """Each text has a new chunker, so that no round finds the counts of the one before."""
        return lambda text: semchunk.chunkerify(lambda part: count(part), budget)(text)

    def fast_count(text: str) -> int:
        return tok.count(text, add_special_tokens=False)

    return {
        "bitmill": ours(syntax),
        "bitmill, no syntax": ours(None),
        "LangChain": langchain(count),
        "LangChain, counting with bitmill": langchain(fast_count),
        "semchunk": semantic(count),
        "semchunk, counting with bitmill": semantic(fast_count),
    }


def elements(text: str, syntax: str) -> Iterator[tuple[bool, Span]]:
    """Yield the headings, and the blocks that should stay whole. The flag marks a heading."""
    import cmarkgfm

    starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]

    def span(first: int, last: int) -> Span:
        return starts[first - 1], starts[first - 1] + len(
            text[starts[first - 1] : starts[last]].rstrip()
        )

    if syntax == "code":
        for node in ast.parse(text).body:
            first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
            yield False, span(first, node.end_lineno)
        return
    positions = cmarkgfm.Options.CMARK_OPT_SOURCEPOS
    source = _FRONT_MATTER.sub(lambda found: "\n" * found[0].count("\n"), text)
    html = cmarkgfm.markdown_to_html_with_extensions(source, positions, ["table"])
    for tag, first, last, column in _ELEMENT.findall(html):
        start, end = span(int(first), int(last) - (column == "0"))
        if tag[0] == "h":  # cmark's span of an underlined heading takes in the next line
            lines = re.match(r" *#.*|(?s:.*?)\n *[=-]+ *$|.*", text[start:end], re.MULTILINE)
            end = start + lines.end()
        yield tag[0] == "h", (start, end)


def faults(text: str, chunks: list[str], syntax: str, budget: int, count: Count) -> Counter[str]:
    ends = [0]
    for chunk in filter(None, map(str.strip, chunks)):
        ends.append(text.index(chunk, ends[-1]) + len(chunk))
    found = Counter({"over budget": sum(count(chunk) > budget for chunk in chunks)})
    for is_heading, (start, end) in elements(text, syntax):
        cut = ends[min(bisect_right(ends, start), len(ends) - 1)]
        if is_heading:
            found["ends on a heading"] += start < cut <= end and cut != ends[-1]
        else:
            found["blocks cut that fit"] += start < cut < end and count(text[start:end]) <= budget
    return found


def compare(model: Path, syntax: str, options: argparse.Namespace) -> None:
    reference = tokenizers.Tokenizer.from_file(str(model))
    reference.no_padding()
    reference.no_truncation()

    def count(text: str) -> int:
        return len(reference.encode_batch_fast([text], add_special_tokens=False)[0])

    files = documents(syntax, options.megabytes * 1e6)
    splitters = contestants(model, syntax, options.budget, count)
    seconds = {name: [0.0] * options.rounds for name in splitters}
    tallies = {name: Counter[str]() for name in splitters}
    for split in splitters.values():
        split("# Warm up\n")
    for number in range(options.rounds):
        for text in files:
            for name, split in splitters.items():
                start = time.process_time()
                chunks = split(text)
                seconds[name][number] += time.process_time() - start
                if number == 0:
                    tallies[name] += faults(text, chunks, syntax, options.budget, count)
                    tallies[name]["chunks"] += len(chunks)
    size = sum(len(text.encode()) for text in files) / 1e6
    print(f"\n{syntax}: {len(files)} files, {size:.1f} MB, {options.budget} tokens a chunk\n")
    print_header(["splitter", "MB/s", "chunks", *FAULTS])
    for name, tally in tallies.items():
        counts = (f"{tally[column]:,}" for column in ("chunks", *FAULTS))
        print_row([name, f"{size / median(seconds[name]):.2f}", *counts])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-t", "--tokenizer", choices=vocabularies.NAMES, default="llama3")
    parser.add_argument("--budget", type=int, default=256, help="the most tokens in a chunk")
    parser.add_argument("--megabytes", type=float, default=2, help="about how much text to take")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    os.environ |= {"BITMILL_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}
    install_peers()
    for syntax in ("markdown", "code"):
        compare(vocabularies.tokenizer_json(options.tokenizer), syntax, options)


if __name__ == "__main__":
    main()
