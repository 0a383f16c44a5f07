"""Times the front ends of vLLM and SGLang as they are, with bitmill and with fastokens.

It needs the environment of `make servers`: `build/servers/venv/bin/python -m bench.serving`.
"""

import argparse
import multiprocessing
import os
import statistics
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache
from importlib import import_module
from itertools import cycle
from pathlib import Path
from typing import Any

import bitmill
from bench.tables import print_header, print_row
from tools import front_ends, texts
from tools.front_ends import Chat, Sglang, Vllm

SERVERS = ("vLLM", "SGLang")
CONTESTANTS = ("as it is", "bitmill", "fastokens")
PROMPT_TOKENS, TURN_TOKENS, REPLY_TOKENS = 30_000, 500, 1_000
TASKS = ("30,000-token chat", "1,000 tokens streamed")

Round = tuple[Chat, list[int]]  # a prompt and a reply


@cache
def front_end(server: str, contestant: str, model: Path) -> Vllm | Sglang:
    """Each contestant has a process of its own, since all replace parts of the server."""
    if server == "SGLang":
        os.environ["BITMILL_SGLANG"] = str(int(contestant == "bitmill"))
        Sglang.load_plugins()
        return Sglang(model, "fastokens" if contestant == "fastokens" else "huggingface")
    if contestant == "fastokens":
        # VLLM_USE_FASTOKENS=1 makes this same call, but asks for 0.3.6, which is not yet out.
        import_module("fastokens").patch_transformers()
    return Vllm(model, "bitmill" if contestant == "bitmill" else "auto")


def take_turn(server: str, contestant: str, model: Path, inputs: Round) -> list[tuple[float, Any]]:
    """Return the seconds and the result of each task."""
    front, (chat, reply) = front_end(server, contestant, model), inputs
    encoding, prompt = timed(front.encode, chat)
    steps = [[id] for id in reply]
    if isinstance(front, Sglang):
        streaming, parts = timed(front.send, front.messages(prompt, steps))
    else:
        streaming, parts = timed(front.stream, prompt, steps)
    return [(encoding, prompt), (streaming, "".join(parts))]


def timed(function: Any, *arguments: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def rounds(model: Path, documents: list[str], count: int) -> Iterator[Round]:
    """Every round has new text, since all contestants cache words."""
    tok, unread = bitmill.load(model / "tokenizer.json"), iter(documents)
    for _ in range(count):
        ids: list[int] = []
        while len(ids) < PROMPT_TOKENS + REPLY_TOKENS:
            ids += list(map(int, tok.encode(next(unread), add_special_tokens=False)))
        turns = zip(cycle(["user", "assistant"]), range(0, PROMPT_TOKENS, TURN_TOKENS))
        chat = [{"role": r, "content": tok.decode(ids[at : at + TURN_TOKENS])} for r, at in turns]
        yield chat, ids[-REPLY_TOKENS:]


def race(server: str, model: Path, inputs: list[Round]) -> list[list[str]]:
    """Return a cell for each task and contestant. The first round only warms up."""
    turns: dict[str, list[Any]] = {name: [] for name in CONTESTANTS}
    failures = {}
    with ExitStack() as stack:
        fork = multiprocessing.get_context("fork")
        pools = {name: stack.enter_context(ProcessPoolExecutor(1, fork)) for name in CONTESTANTS}
        for each in inputs:
            for name in [name for name in CONTESTANTS if name not in failures]:
                turn = pools[name].submit(take_turn, server, name, model, each)
                if name == "fastokens" and (error := turn.exception()):
                    failures[name] = f"fails with {type(error).__name__}"
                else:
                    turns[name].append(turn.result())

    def cell(name: str, task: int) -> str:
        if name in failures:
            return failures[name]
        seconds, results = zip(*(turn[task] for turn in turns[name]), strict=True)
        if list(results) != [turn[task][1] for turn in turns[CONTESTANTS[0]]]:
            return "gives other results"
        return f"{statistics.median(seconds[1:]) * 1e3:.2f}"

    return [[cell(name, task) for name in CONTESTANTS] for task in range(len(TASKS))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=["llama3"], choices=front_ends.MODELS)
    parser.add_argument("--text", default="english", choices=["english", "multilingual", "code"])
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()

    os.environ.setdefault("VLLM_LOGGING_LEVEL", "ERROR")
    import_module("vllm.renderers")  # once for all of the processes
    documents = getattr(texts, options.text)()
    print_header(["server", "model", "task", *(f"{name}, ms" for name in CONTESTANTS)])
    for name in options.models:
        with tempfile.TemporaryDirectory() as folder:
            model = front_ends.write_model(name, Path(folder))
            inputs = list(rounds(model, documents, 1 + options.rounds))
            for server in SERVERS:
                for task, cells in zip(TASKS, race(server, model, inputs), strict=True):
                    print_row([server, name, task, *cells])


if __name__ == "__main__":
    main()
