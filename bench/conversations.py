"""Times bitmill and TRL from conversations in JSON Lines to packed windows.

Run `python -m bench.conversations [MODEL] [COUNT]` in the environment of `make integrations`. The
conversations are cut from public English and code. Each job has a fresh process and two cores, and
loads its libraries and tokenizer before the clock starts. TRL has `assistant_only_loss` and its
default packing, and does not shuffle.
"""

import hashlib
import json
import os
import random
import sys
import tempfile
from collections.abc import Iterable, Iterator
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from bench.children import measure, report

MODEL, COUNT = "HuggingFaceTB/SmolLM2-135M-Instruct", 10_000
CORES, LENGTH = 2, 4096
MOST_CHARACTERS = 7000  # so that every conversation fits a window


def conversations(count: int) -> Iterator[list[dict[str, str]]]:
    """Most are one short question and a longer answer. Some have more turns, or a system prompt."""
    from tools import texts

    rng = random.Random(0)
    english, code = "".join(texts.english()), "".join(texts.code())

    def say(role: str, median: int) -> dict[str, str]:
        source = code if rng.random() < 0.2 else english
        begin, size = rng.randrange(len(source) - 10**5), int(median * rng.lognormvariate(0, 0.7))
        return {"role": role, "content": source[begin : begin + size + 1]}

    while count:
        messages = [say("system", 150)] if rng.random() < 0.3 else []
        for _ in range(rng.choices([1, 2, 3, 4, 6], [55, 20, 13, 8, 4])[0]):
            messages += [say("user", 150), say("assistant", 600)]
        if sum(len(message["content"]) for message in messages) <= MOST_CHARACTERS:
            count -= 1
            yield messages


def summary(documents: Iterable[tuple[Any, Any]], windows: int) -> dict[str, Any]:
    """Digest each conversation's ids and labels. Their order does not count."""
    rows = sorted(np.array(pair, np.int64).tobytes() for pair in documents)
    digest = hashlib.sha256(b"".join(rows)).hexdigest()
    return {"tokens": sum(map(len, rows)) // 16, "windows": windows, "digest": digest}


def with_bitmill(model: str, file: str) -> None:
    import bitmill
    from bitmill import corpus

    tok = bitmill.load(model)

    def job() -> list[Any]:
        corpus.build(tok, file, out, chat="messages", max_tokens=LENGTH)
        return list(corpus.open(out).windows(LENGTH))

    def documents(windows: list[Any]) -> Iterator[tuple[Any, Any]]:
        for window in windows:
            starts = np.flatnonzero(window["position_ids"] == 0).tolist()
            for begin, end in pairwise([*starts, LENGTH]):
                if (window["labels"][begin:end] != -100).any():  # otherwise it is padding
                    yield window["input_ids"][begin:end], window["labels"][begin:end]

    with tempfile.TemporaryDirectory() as out:
        report(job, lambda windows: summary(documents(windows), len(windows)))


def with_trl(model: str, file: str, processes: str) -> None:
    import datasets
    import transformers
    from trl import SFTConfig, SFTTrainer

    datasets.disable_progress_bars()
    transformers.logging.set_verbosity_error()
    tok = transformers.AutoTokenizer.from_pretrained(model)
    sizes = {"n_layer": 1, "n_head": 1, "n_embd": 2, "vocab_size": len(tok)}
    network = transformers.GPT2LMHeadModel(transformers.GPT2Config(**sizes))

    def job() -> Any:
        dataset = datasets.Dataset.from_json(file, cache_dir=out)
        return SFTTrainer(
            network, config, train_dataset=dataset, processing_class=tok
        ).train_dataset

    def documents(windows: Any) -> Iterator[tuple[Any, Any]]:
        for window in windows:
            for begin, end in pairwise(accumulate(window["seq_lengths"], initial=0)):
                yield window["input_ids"][begin:end], window["labels"][begin:end]

    with tempfile.TemporaryDirectory() as out:
        config = SFTConfig(
            out,
            use_cpu=True,
            report_to="none",
            assistant_only_loss=True,
            packing=True,
            max_length=LENGTH,
            dataset_num_proc=int(processes) or None,
        )
        report(job, lambda windows: summary(documents(windows), len(windows)))


def main(name: str = MODEL, count: str | int = COUNT) -> None:
    os.environ.update(DO_NOT_TRACK="1", HF_HUB_DISABLE_TELEMETRY="1")
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
    from transformers import AutoTokenizer
    from trl.chat_template_utils import get_training_chat_template

    with tempfile.TemporaryDirectory() as folder:
        own, marked, file = (Path(folder, part) for part in ("own", "marked", "chats.jsonl"))
        tok = AutoTokenizer.from_pretrained(name)
        tok.save_pretrained(own)
        tok.chat_template = get_training_chat_template(tok) or tok.chat_template
        tok.save_pretrained(marked)
        records = (json.dumps({"messages": messages}) for messages in conversations(int(count)))
        file.write_text("\n".join(records) + "\n")
        jobs = {
            "TRL, one process": ("with_trl", marked, file, 0),
            f"TRL, `dataset_num_proc={CORES}`": ("with_trl", marked, file, CORES),
            "bitmill, TRL's template": ("with_bitmill", marked, file),
            "bitmill, the model's own template": ("with_bitmill", own, file),
        }
        costs = {
            title: measure(sys.executable, "bench.conversations", CORES, *job)
            for title, job in jobs.items()
        }

    first, second, *_ = costs.values()
    best = min(first.seconds, second.seconds)
    print(f"{name}: {int(count):,} conversations, {first.result['tokens']:,} tokens\n")
    print(
        "| | seconds | times TRL's best | windows | TRL's ids and labels |\n" + "| --- " * 5 + "|"
    )
    for title, (seconds, _, result) in costs.items():
        same = "yes" if result["digest"] == first.result["digest"] else "no"
        print(
            f"| {title} | {seconds:.2f} | {best / seconds:.1f} | {result['windows']:,} | {same} |"
        )
    if costs["bitmill, TRL's template"].result["digest"] != first.result["digest"]:
        sys.exit("bitmill and TRL differ on the same template")


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (with_bitmill, with_trl)}
    if sys.argv[1:] and sys.argv[1] in jobs:
        jobs[sys.argv[1]](*sys.argv[2:])
    else:
        main(*sys.argv[1:])
