"""Times the training of 32,000 tokens: `python -m bench.training [FILE]...`

The files are plain text. By default, public English and code are used.
"""

import json
import sys
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench.children import measure, report

SIZE, THREADS, ROUNDS = 32_000, 2, 3


def documents(path: str) -> Iterator[str]:
    with Path(path).open(encoding="utf-8") as lines:
        yield from (json.loads(line)["text"] for line in lines)


def checksum(merges: Any) -> int:
    return zlib.crc32(json.dumps(merges).encode())


def bitmill(folder: str) -> None:
    from bitmill import train_bpe

    def merges(tok: Any) -> int:
        tok.save_json(folder)
        return checksum(json.loads(Path(folder, "tokenizer.json").read_bytes())["model"]["merges"])

    report(lambda: train_bpe(documents(f"{folder}/text.jsonl"), vocab_size=SIZE), merges)


def tokenizers(folder: str) -> None:
    from tokenizers import Tokenizer, models, pre_tokenizers, trainers

    tok = Tokenizer(models.BPE())
    tok.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=SIZE, initial_alphabet=alphabet, show_progress=False)
    report(
        lambda: tok.train_from_iterator(documents(f"{folder}/text.jsonl"), trainer),
        lambda _: checksum(json.loads(tok.to_str())["model"]["merges"]),
    )


def gigatoken(folder: str) -> None:
    from gigatoken import JsonlFileSource, train_bpe

    def merges(result: Any) -> int:
        printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
        others = (byte for byte in range(256) if byte not in printable)
        alphabet = {byte: 256 + number for number, byte in enumerate(others)}
        return checksum([[p.decode("latin-1").translate(alphabet) for p in m] for m in result[1]])

    report(lambda: train_bpe(JsonlFileSource([f"{folder}/text.jsonl"], "text"), SIZE, []), merges)


def main(files: list[str]) -> None:
    from bench.inputs import own_documents
    from bench.peers import peers_python
    from tools import texts

    corpus = [text for file in files for text in own_documents(Path(file))]
    corpus = corpus or texts.english() + texts.code()
    pythons = {"tokenizers": sys.executable, "gigatoken": peers_python(), "bitmill": sys.executable}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "text.jsonl").write_text(
            "".join(json.dumps({"text": t}) + "\n" for t in corpus)
        )
        rounds = [
            [
                measure(python, "bench.training", THREADS, "--as", name, folder)
                for name, python in pythons.items()
            ]
            for _ in range(ROUNDS)
        ]
    best = [min(costs) for costs in zip(*rounds, strict=True)]
    print(f"{sum(len(text.encode()) for text in corpus) / 1e6:.0f} MB on {THREADS} threads\n")
    print("| trainer | seconds | speed | peak MB | same merges |\n| --- | --: | --: | --: | --- |")
    for name, (seconds, megabytes, merges) in zip(pythons, best, strict=True):
        ratio, same = best[0].seconds / seconds, "yes" if merges == best[0].result else "no"
        print(f"| {name} | {seconds:.2f} | {ratio:.1f}x | {megabytes:.0f} | {same} |")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--as"]:
        globals()[sys.argv[2]](sys.argv[3])
    else:
        main(sys.argv[1:])
