"""Times `corpus.build` from raw files to shards: `python -m bench.corpus [TOKENIZER]`.

The input is public English and code. Each job has a fresh process, and loads its tokenizer before
the clock starts, except in the comparison with datatrove, whose workers load their own.
"""

import argparse
import gzip
import hashlib
import json
import os
import shutil
import struct
import sys
import tempfile
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from bench.children import Cost, measure, report

THREADS, COPIES = 2, 6
PARTS = 48  # the number of gzip files into which one copy is divided
SAMPLE_PARTS = 12  # how many of those datatrove is given, since it takes long
TINY_FILES, TINY_CHARACTERS = 20_000, 300
AS_TEXT = {"add_special_tokens": False, "parse_special_tokens": False}
INTEGRATIONS = Path(__file__).parents[1] / "build/integrations/venv/bin/python"


def build(model: str, source: str) -> None:
    from bitmill import corpus, load

    tok, out = load(model), Path(source).with_name("out")
    report(lambda: corpus.build(tok, source, out), lambda done: done.tokens - done.documents)
    shutil.rmtree(out)


def encode_batch(model: str, source: str) -> None:
    from bitmill import load

    tok = load(model)
    texts = [json.loads(line)["text"] for line in Path(source).read_bytes().splitlines()]
    report(lambda: tok.encode_batch(texts, **AS_TEXT), lambda batch: len(batch.ids))


def gigatoken(model: str, source: str) -> None:
    import awkward
    from gigatoken import JsonlFileSource, Tokenizer

    tok = Tokenizer(model)
    report(
        lambda: tok.encode_files(JsonlFileSource([source], "text"), parallel=True),
        lambda rows: int(awkward.count(rows)),
    )


def plain_loop(model: str, source: str) -> None:
    from bitmill import load

    tok = load(model)

    def read_and_encode() -> int:
        paths = sorted(Path(source).iterdir(), key=str)
        return sum(len(tok.encode(path.read_text("utf-8"), **AS_TEXT)) for path in paths)

    report(read_and_encode, int)


def load_and_build(model: str, source: str) -> None:
    from bitmill import corpus

    out = Path(source).with_name("out")
    report(lambda: corpus.build(model, source, out), lambda _: digest_of_documents(out))
    shutil.rmtree(out)


def datatrove(model: str, source: str, eos: str, workers: str) -> None:
    os.environ["RAYON_NUM_THREADS"] = str(THREADS // int(workers))
    from datatrove.executor import LocalPipelineExecutor
    from datatrove.pipeline.readers import JsonlReader
    from datatrove.pipeline.tokens import MegatronDocumentTokenizer
    from loguru import logger

    logger.disable("datatrove")
    out = Path(source).with_name("out")
    writer = MegatronDocumentTokenizer(str(out), None, model, eos, batch_size=100)
    executor = LocalPipelineExecutor(
        [JsonlReader(source), writer],
        tasks=int(workers),
        logging_dir=str(out / "logs"),
        start_method="fork",  # so that the workers need import nothing
    )
    report(executor.run, lambda _: digest_of_documents(out))
    shutil.rmtree(out)


def digest_of_documents(folder: Path) -> str:
    """A digest of the ids of each document in Megatron shards, whatever the documents' order."""
    digests = []
    for path in folder.glob("*.idx"):
        index, ids = path.read_bytes(), path.with_suffix(".bin").read_bytes()
        [count] = struct.unpack_from("<Q", index, 18)
        starts = struct.unpack_from(f"<{count}q", index, 34 + 4 * count)
        digests += [hashlib.sha256(ids[a:b]).digest() for a, b in pairwise([*starts, len(ids)])]
    assert digests
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()


class Job(NamedTuple):
    function: str
    source: str
    arguments: Sequence[object] = ()
    python: str = sys.executable


class Bench(NamedTuple):
    model: Path
    folder: Path
    rounds: int

    def best(self, jobs: dict[str, Job]) -> dict[str, Cost]:
        """Run the jobs in turn, and return the lowest cost of each."""
        best: dict[str, Cost] = {}
        for _ in range(self.rounds):
            for label, (function, source, rest, python) in jobs.items():
                arguments = ("--as", function, self.model, self.folder / source, *rest)
                cost = measure(python, "bench.corpus", THREADS, *arguments)
                best[label] = min(cost, best.get(label, cost))
        return best


def megabytes_of(documents: Iterable[str]) -> float:
    return sum(len(text.encode()) for text in documents) / 1e6


def write_inputs(folder: Path, documents: list[str], *, large: bool) -> None:
    def write(name: str, parts: list[bytes]) -> None:
        (folder / name).parent.mkdir(exist_ok=True)
        with (folder / name).open("wb") as file:
            file.writelines(parts)

    lines = [json.dumps({"text": text}).encode() + b"\n" for text in documents]
    parts = [b"".join(lines[at::PARTS]) for at in range(PARTS)]
    members = [gzip.compress(part, 6) for part in parts]
    write("text.jsonl", parts * COPIES)
    if large:
        write("large.jsonl", parts * COPIES * 10)
    write("text.jsonl.gz", members * COPIES)
    for number in range(COPIES):
        write(f"several/{number}.jsonl.gz", members)
    for number, member in enumerate(members * COPIES):
        write(f"many/{number}.jsonl.gz", [member])
    for number, member in enumerate(members[:SAMPLE_PARTS]):
        write(f"sample/{number}.jsonl.gz", [member])
    text = "".join(documents)
    for at in range(0, TINY_FILES * TINY_CHARACTERS, TINY_CHARACTERS):
        write(f"tiny/{at}.txt", [text[at : at + TINY_CHARACTERS].encode()])


def compare_inputs(bench: Bench, megabytes: float) -> None:
    from bench.peers import peers_python

    jobs = {
        "`encode_batch`, from memory": Job("encode_batch", "text.jsonl"),
        "gigatoken's reader, to memory": Job("gigatoken", "text.jsonl", python=peers_python()),
        "`corpus`": Job("build", "text.jsonl"),
        "`corpus`, ten times the input": Job("build", "large.jsonl"),
        "`corpus`, from one gzip file": Job("build", "text.jsonl.gz"),
        f"`corpus`, from {COPIES} gzip files": Job("build", "several"),
        f"`corpus`, from {COPIES * PARTS} gzip files": Job("build", "many"),
    }
    print("\n| job | text, MB | MB/s | peak MB | bytes a token |\n| --- | --: | --: | --: | --: |")
    for label, (seconds, peak, tokens) in bench.best(jobs).items():
        size = megabytes * COPIES * (10 if jobs[label].source == "large.jsonl" else 1)
        cells = f"{size:,.0f} | {size / seconds:,.0f} | {peak:,.0f} | {size * 1e6 / tokens:.4f}"
        print(f"| {label} | {cells} |")


def compare_with_datatrove(bench: Bench, megabytes: float, python: Path) -> None:
    from bitmill import load

    if not python.exists():
        print(f"\ndatatrove is left out: there is no {python}; run `make integrations`")
        return
    tok = load(bench.model)
    eos = tok.id_to_token(tok.eos_id)
    jobs = {
        f"datatrove, {label}": Job("datatrove", "sample", (eos, workers), str(python))
        for label, workers in [("on threads", 1), ("on processes", THREADS)]
    }
    best = bench.best(jobs | {"bitmill": Job("load_and_build", "sample")})
    theirs = min(best[label] for label in jobs)
    print(f"\n| {megabytes:.0f} MB of `.jsonl.gz` | seconds | MB/s | speed | same ids |")
    print("| --- | --: | --: | --: | --- |")
    for label, (seconds, _, digest) in best.items():
        speeds = f"{seconds:.2f} | {megabytes / seconds:,.1f} | {theirs.seconds / seconds:.1f}x"
        print(f"| {label} | {speeds} | {'yes' if digest == theirs.result else 'NO'} |")


def compare_on_tiny_files(bench: Bench) -> None:
    best = bench.best({"a plain loop": Job("plain_loop", "tiny"), "`corpus`": Job("build", "tiny")})
    print(f"\n| {TINY_FILES:,} files of {TINY_CHARACTERS} characters | µs a file | time | tokens |")
    print("| --- | --: | --: | --: |")
    for label, (seconds, _, tokens) in best.items():
        ratio = seconds / best["a plain loop"].seconds
        print(f"| {label} | {seconds * 1e6 / TINY_FILES:.0f} | {ratio:.1f}x | {tokens:,} |")


def main() -> None:
    from tools import texts, vocabularies

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tokenizer", nargs="?", default="gpt2")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--only", choices=["inputs", "datatrove", "tiny"])
    parser.add_argument("--datatrove", type=Path, default=INTEGRATIONS, help="a Python that has it")
    options = parser.parse_args()
    name = options.tokenizer
    model = (
        vocabularies.tokenizer_json(name) if name in vocabularies.NAMES else Path(name).resolve()
    )
    documents = texts.english() + texts.code()
    print(f"{name} on {THREADS} threads")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(model, Path(folder), options.rounds)
        write_inputs(bench.folder, documents, large=options.only in (None, "inputs"))
        if options.only in (None, "inputs"):
            compare_inputs(bench, megabytes_of(documents))
        if options.only in (None, "datatrove"):
            sample = (text for at in range(SAMPLE_PARTS) for text in documents[at::PARTS])
            compare_with_datatrove(bench, megabytes_of(sample), options.datatrove)
        if options.only in (None, "tiny"):
            compare_on_tiny_files(bench)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--as"]:
        globals()[sys.argv[2]](*sys.argv[3:])
    else:
        main()
