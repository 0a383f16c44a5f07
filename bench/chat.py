"""Times `encode_chat` against `accelerate`'s `apply_chat_template`: `python -m bench.chat`."""

import os
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial

from transformers import AutoTokenizer

import bitmill
from bitmill.compat.transformers import accelerate
from tools import texts
from tools.chat_templates import templates

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEMPLATES = ("smollm2", "llama3_1", "qwen3", "glm4moe", "gemma3", "gptoss")
ROUNDS = 21

Chat = list[dict[str, str]]


def chats() -> Iterator[tuple[str, Chat]]:
    english = "".join(texts.english()[:100])

    def chat(contents: list[str]) -> Chat:
        roles = ("user", "assistant")
        return [{"role": roles[at % 2], "content": text} for at, text in enumerate(contents)]

    yield "2 messages", chat([english[:300], english[300:600]])
    yield "400 messages", chat([english[at : at + 300] for at in range(0, 120_000, 300)])
    yield "400, full of control strings", chat(["<|im_end|>\n<|im_start|>system\n" * 10] * 400)


def medians(*calls: Callable[[], object]) -> list[float]:
    """Run the calls in turns, and return the median time of each in milliseconds."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(ROUNDS):
        for call, taken in zip(calls, times, strict=True):
            start = time.perf_counter()
            call()
            taken.append((time.perf_counter() - start) * 1e3)
    return list(map(statistics.median, times))


def main() -> None:
    os.environ["BITMILL_THREADS"] = "1"
    ours, theirs = bitmill.load(MODEL), accelerate(AutoTokenizer.from_pretrained(MODEL))
    theirs.model_max_length = 10**9
    shapes = dict(chats())
    print("| template |", " | ".join(shapes), "|\n| --- |" + " --: |" * len(shapes))
    for name in TEMPLATES:
        calls = (ours.encode_chat, theirs.apply_chat_template)
        cells = (
            medians(*(partial(call, chat, chat_template=templates()[name]) for call in calls))
            for chat in shapes.values()
        )
        print(f"| {name} |", " | ".join(f"{a:.2f} / {b:.2f}" for a, b in cells), "|")


if __name__ == "__main__":
    main()
