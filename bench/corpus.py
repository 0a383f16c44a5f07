"""Times `corpus.build` from JSON Lines to shards: `python -m bench.corpus [TOKENIZER]`.

The input is public English and code, repeated. Each job has a fresh process, and loads its
tokenizer before the clock starts.
"""

import gzip
import json
import shutil
import sys
import tempfile
from pathlib import Path

from bench.children import Cost, measure, report

THREADS, ROUNDS, COPIES = 2, 5, 6


def build(model: str, file: str) -> None:
    from bitmill import corpus, load

    tok, out = load(model), Path(file).with_name("out")
    report(lambda: corpus.build(tok, file, out), lambda done: done.tokens - done.documents)
    shutil.rmtree(out)


def encode_batch(model: str, file: str) -> None:
    from bitmill import load

    tok, texts = (
        load(model),
        [json.loads(line)["text"] for line in Path(file).read_bytes().splitlines()],
    )
    options = {"add_special_tokens": False, "parse_special_tokens": False}
    report(lambda: tok.encode_batch(texts, **options), lambda batch: len(batch.ids))


def gigatoken(model: str, file: str) -> None:
    import awkward
    from gigatoken import JsonlFileSource, Tokenizer

    tok = Tokenizer(model)
    report(
        lambda: tok.encode_files(JsonlFileSource([file], "text"), parallel=True),
        lambda rows: int(awkward.count(rows)),
    )


def main(name: str = "gpt2") -> None:
    from bench.peers import peers_python
    from tools import texts, vocabularies

    model = (
        vocabularies.tokenizer_json(name) if name in vocabularies.NAMES else Path(name).resolve()
    )
    documents = texts.english() + texts.code()
    data = "".join(json.dumps({"text": text}) + "\n" for text in documents).encode()
    megabytes = sum(len(text.encode()) for text in documents) / 1e6
    jobs = {
        "`encode_batch`, from memory": ("encode_batch", "text.jsonl", COPIES),
        "gigatoken's reader, to memory": ("gigatoken", "text.jsonl", COPIES),
        "`corpus`": ("build", "text.jsonl", COPIES),
        "`corpus`, ten times the input": ("build", "large.jsonl", 10 * COPIES),
        "`corpus`, from gzip": ("build", "text.jsonl.gz", COPIES),
    }
    best: dict[str, Cost] = {}
    pythons = {"gigatoken": peers_python()}
    with tempfile.TemporaryDirectory() as folder:
        for file, copies in {(file, copies) for _, file, copies in jobs.values()}:
            with Path(folder, file).open("wb") as output:
                output.writelines(
                    [gzip.compress(data, 6) if file.endswith("gz") else data] * copies
                )
        for _ in range(ROUNDS):
            for label, (job, file, _) in jobs.items():
                arguments = ("--as", job, model, Path(folder, file))
                cost = measure(
                    pythons.get(job, sys.executable), "bench.corpus", THREADS, *arguments
                )
                best[label] = min(cost, best.get(label, cost))
    print(f"{name} on {THREADS} threads\n\n| job | text, MB | MB/s | peak MB | bytes a token |")
    print("| --- | --: | --: | --: | --: |")
    for label, (seconds, peak, tokens) in best.items():
        size = megabytes * jobs[label][2]
        cells = f"{size:,.0f} | {size / seconds:,.0f} | {peak:,.0f} | {size * 1e6 / tokens:.4f}"
        print(f"| {label} | {cells} |")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--as"]:
        globals()[sys.argv[2]](*sys.argv[3:])
    else:
        main(*sys.argv[1:2])
