"""Times transformers with and without `accelerate`, on one thread: `python -m bench.adapters`."""

import os
import statistics
import time
from collections.abc import Callable, Iterator
from functools import cache
from itertools import chain, cycle, islice
from typing import Any

from transformers import AutoTokenizer

from bitmill.compat.transformers import accelerate
from tools import texts

GPT2, BERT, T5 = "openai-community/gpt2", "google-bert/bert-base-uncased", "google-t5/t5-small"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
ROUNDS = 5  # not counting one to warm up

Documents = Iterator[str]


def batch(documents: Documents) -> list[str]:
    return list(islice(documents, 64))


def conversation(documents: Documents) -> list[dict[str, str]]:
    """Make a conversation of about 100,000 tokens."""
    text = ""
    while len(text) < 480_000:
        text += next(documents)
    turns = zip(cycle(["user", "assistant"]), range(0, 480_000, 2400))
    return [{"role": role, "content": text[at : at + 2400]} for role, at in turns]


def call(**options: Any) -> Callable[[Any, Any], Any]:
    return lambda tokenizer, inputs: tokenizer(inputs, verbose=False, **options)


def chat(**options: Any) -> Callable[[Any, Any], Any]:
    options["tokenizer_kwargs"] = {"verbose": False}
    return lambda tokenizer, inputs: tokenizer.apply_chat_template(inputs, **options)


def short(documents: Documents) -> str:
    return next(documents)[:1000]


def sentences(documents: Documents) -> list[str]:
    return [document[:60] for document in islice(documents, 100)]


def each(method: str) -> Callable[[Any, Any], Any]:
    return lambda tokenizer, inputs: list(map(getattr(tokenizer, method), inputs))


@cache
def some_ids() -> Iterator[int]:
    english = texts.english()[:200]
    return cycle(chain(*AutoTokenizer.from_pretrained(SMOLLM2)(english, verbose=False).input_ids))


def rows(count: int, length: int) -> Callable[[Documents], list[list[int]]]:
    return lambda _: [list(islice(some_ids(), length)) for _ in range(count)]


def decode_step(tokenizer: Any, inputs: Any) -> Any:
    """Decode as SGLang does at each step."""
    return tokenizer.batch_decode(
        inputs, skip_special_tokens=True, spaces_between_special_tokens=True
    )


WINDOWS = {"max_length": 512, "truncation": True, "return_overflowing_tokens": True, "stride": 64}
TASKS = [
    (GPT2, "64 documents", batch, call()),
    (BERT, "64 documents", batch, call()),
    (T5, "64 documents", batch, call()),
    (BERT, "64 documents, with offsets", batch, call(return_offsets_mapping=True)),
    (BERT, "64 documents, as windows", batch, call(**WINDOWS, padding=True, return_tensors="np")),
    (GPT2, "1,000 characters", short, call()),
    (SMOLLM2, "100 calls of 60 characters", sentences, each("__call__")),
    (SMOLLM2, "100 `encode`s of 60 characters", sentences, each("encode")),
    (SMOLLM2, "100 `decode`s of 6 ids", rows(100, 6), each("decode")),
    (SMOLLM2, "`decode` of 1,000 ids", rows(1, 1000), each("decode")),
    (SMOLLM2, "`batch_decode` of 64 rows of 6 ids", rows(64, 6), decode_step),
    (SMOLLM2, "100,000-token chat", conversation, chat()),
    (SMOLLM2, "100,000-token chat, sanitized", conversation, chat(sanitize_control_tokens=True)),
]


def timed(run: Callable[[Any, Any], Any], tokenizer: Any, inputs: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    output = run(tokenizer, inputs)
    return time.perf_counter() - start, output


def plain(output: Any) -> Any:
    if isinstance(output, list):
        return output
    return {name: v if isinstance(v, list) else v.tolist() for name, v in output.items()}


def main() -> None:
    os.environ |= {"BITMILL_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}
    english = texts.english()
    print("| model | task | transformers, ms | accelerated, ms | ratio |")
    print("| --- | --- | --: | --: | --: |")
    for model, task, make, run in TASKS:
        # Both tokenizers cache words, so each task gets new ones and each round gets new text.
        original, documents = AutoTokenizer.from_pretrained(model), iter(english)
        fast, rounds = accelerate(original), []
        for _ in range(1 + ROUNDS):
            inputs = make(documents)
            after, output = timed(run, fast, inputs)
            before, expected = timed(run, original, inputs)
            if plain(output) != plain(expected):
                raise SystemExit(f"{model}, {task}: the outputs differ")
            rounds.append((before * 1e3, after * 1e3))
            del output, expected  # so that the garbage collector cannot slow the next timing
        before, after = map(statistics.median, zip(*rounds[1:], strict=True))
        name = model.partition("/")[2]
        print(f"| {name} | {task} | {before:.2f} | {after:.2f} | {before / after:.1f}x |")


if __name__ == "__main__":
    main()
