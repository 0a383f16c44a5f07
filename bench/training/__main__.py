"""Times the training of a vocabulary of each family, beside other libraries' trainers."""

import argparse
import math
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from bench.children import Cost, measure
from bench.inputs import own_documents, require_two_cores
from bench.peers import peers_python
from bench.tables import print_header, print_row
from bench.training import corpora
from bench.training.trainers import THREADS, Job, Learned, read
from tools import texts


class Family(NamedTuple):
    peers: tuple[str, ...]
    suffix: str  # ".txt" where sentencepiece takes part, since it reads only lines
    megabytes: float = math.inf


_WITH_SENTENCEPIECE = ("tokenizers", "sentencepiece", "sentencepiece, from counts")
FAMILIES = {
    "bpe": Family(("tokenizers", "gigatoken"), ".jsonl"),
    "sentencepiece-bpe": Family(_WITH_SENTENCEPIECE, ".txt"),
    "wordpiece": Family(("tokenizers",), ".jsonl"),
    "unigram": Family(_WITH_SENTENCEPIECE, ".txt", 4),  # tokenizers takes minutes on all
}


def main(arguments: list[str]) -> None:
    options = _parser().parse_args(arguments)
    require_two_cores()
    documents = [text for file in options.files for text in own_documents(file)]
    seen, unseen = corpora.divide(documents or texts.english() + texts.code())
    if not seen:
        sys.exit("the text is too short to hold some out; use a megabyte or more")
    available = corpora.size_of(seen)

    columns = ["seconds", "speed", "peak MB", "tokens", "bytes/token", "same as bitmill's"]
    print_header(["model", "MB", "trainer", *columns])
    larger = []
    for model in options.model or FAMILIES:
        peers, suffix, megabytes = FAMILIES[model]
        size = min((options.megabytes or megabytes) * 1e6, available)
        with tempfile.TemporaryDirectory() as folder:
            corpus = corpora.write(Path(folder, f"seen{suffix}"), corpora.first_bytes(seen, size))
            held_out = corpora.write(Path(folder, f"unseen{suffix}"), unseen)
            job = Job(model, options.vocab_size, corpus, held_out)
            costs = _best(["bitmill", *peers], job, options.rounds)
            for row in rows(costs, corpora.size_of(read(held_out))):
                print_row([model, _megabytes(size), *row])

            corpora.write(corpus, corpora.first_bytes(seen, 10 * size))
            seconds, peak, _ = _best(["bitmill"], job, options.rounds)["bitmill"]
            sizes = map(_megabytes, (10 * size, min(10 * size, available)))
            larger.append([model, *sizes, f"{seconds:.2f}", f"{peak:.0f}"])

    print("\nbitmill on ten times the text:\n")
    print_header(["model", "MB", "MB before it repeats", "seconds", "peak MB"])
    for row in larger:
        print_row(row)


def rows(costs: dict[str, Cost], held_out_bytes: int) -> list[list[str]]:
    """Give each trainer a row. Its speed is relative to the fastest peer's."""
    fastest = min(cost.seconds for name, cost in costs.items() if name != "bitmill")
    return [
        [
            name,
            f"{seconds:.2f}",
            f"{fastest / seconds:.2f}x",
            f"{peak:.0f}",
            f"{len(learned.tokens):,}",
            f"{held_out_bytes / learned.held_out_tokens:.3f}" if learned.held_out_tokens else "",
            "" if name == "bitmill" else _likeness(learned, costs["bitmill"].result),
        ]
        for name, (seconds, peak, learned) in costs.items()
    ]


def _likeness(theirs: Learned, ours: Learned) -> str:
    shared = len(set(theirs.tokens) & set(ours.tokens)) / max(len(theirs.tokens), len(ours.tokens))
    if shared < 1:
        return f"{math.floor(shared * 1000) / 10}% of tokens"
    return "merges and tokens" if ours.merges and theirs.merges == ours.merges else "tokens"


def _best(names: list[str], job: Job, rounds: int) -> dict[str, Cost]:
    runs = [{name: _train(name, job) for name in names} for _ in range(rounds)]
    return {name: min((run[name] for run in runs), key=lambda c: c.seconds) for name in names}


def _train(name: str, job: Job) -> Cost:
    python = peers_python() if name == "gigatoken" else sys.executable
    cost = measure(python, "bench.training.trainers", THREADS, name, *job)
    return cost._replace(result=Learned(*cost.result))


def _megabytes(size: float) -> str:
    return f"{size / 1e6:.3g}" if size < 1e7 else f"{size / 1e6:,.0f}"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m bench.training", description=__doc__)
    add = parser.add_argument
    add("files", nargs="*", type=Path, help="plain text files; by default, public English and code")
    add("--model", action="append", choices=FAMILIES, help="a family to train; repeatable")
    add("--vocab-size", type=_positive, default=32_000, metavar="N", help="by default 32000")
    add("--megabytes", type=_positive, metavar="N", help="by default all, and 4 for Unigram")
    add("--rounds", type=_positive, default=1, metavar="N", help="the fastest round counts")
    return parser


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number above zero, not {text}")
    return int(text)


if __name__ == "__main__":
    main(sys.argv[1:])
