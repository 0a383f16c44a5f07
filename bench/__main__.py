"""Compare bitmill with the fastest other tokenizers, on your files or on public text."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from bench.chart import chart
from bench.race import PEERS, race
from bitmill import BitmillError, runtime
from bitmill.marks import to_plain_utf8
from tools import texts, vocabularies
from tools.downloads import UnavailableError

TEXTS = {t.__name__: t for t in (texts.english, texts.code, texts.chinese, texts.multilingual)}


def own_documents(path: Path) -> list[str]:
    try:
        documents = texts.to_documents([to_plain_utf8(path.read_bytes()).decode()])
    except (OSError, UnicodeDecodeError, BitmillError) as error:
        sys.exit(f"{path}: {error}")
    if sum(map(len, documents)) < 10_000:
        sys.exit(f"{path} is too short to time; use a megabyte or more")
    return documents


def cell(speeds: dict[str, float]) -> str:
    peers = [speed for library, speed in speeds.items() if library != "bitmill"]
    ours = speeds["bitmill"]
    return f"{ours:.0f} ({ours / max(peers):.1f}x)" if peers else f"{ours:.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="plain text; by default, public text")
    parser.add_argument("--text", action="append", choices=TEXTS, help="a public text; repeatable")
    names = ", ".join(vocabularies.NAMES)
    parser.add_argument("-t", "--tokenizer", action="append", help=f"a tokenizer.json, or {names}")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--rounds", type=int, choices=range(1, 100), metavar="N", default=3)
    parser.add_argument("--json", action="store_true", help="print every library's speeds")
    parser.add_argument("--chart", type=Path, metavar="SVG", help="draw the 10 kB column there")
    options = parser.parse_args()

    corpora = {str(path): own_documents(path) for path in options.files}
    corpora |= {name: TEXTS[name]() for name in options.text or ([] if corpora else TEXTS)}
    header, charted = None, {}
    for name in options.tokenizer or ["gpt2", "llama3", "o200k", "qwen", "deepseek-v3"]:
        model = vocabularies.tokenizer_json(name) if name in vocabularies.NAMES else Path(name)
        for corpus, documents in corpora.items():
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "documents.json")
                path.write_text(json.dumps(documents))
                best = race(model, path, options.peers, options.rounds, runtime.thread_count())
            charted[f"{name}, {corpus}"] = best["10 kB"]
            if options.json:
                print(json.dumps({"tokenizer": name, "text": corpus, "MB/s": best}), flush=True)
                continue
            if header is None:
                header = ["tokenizer", "text", *best]
                print("MB/s, and the ratio to the fastest peer. A batch is on so many threads.\n")
                print("|", " | ".join(header), "|\n|" + " --- |" * len(header))
            print("|", " | ".join([name, corpus, *map(cell, best.values())]), "|", flush=True)
    if options.chart:
        options.chart.write_text(chart("Encoding new text on one core, in MB/s", charted))


if __name__ == "__main__":
    try:
        main()
    except UnavailableError as error:
        sys.exit(str(error))
