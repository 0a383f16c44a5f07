"""vLLM's front end without an engine, `vllm launch render`, answers alike in the mode `bitmill`."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest
from huggingface_hub import snapshot_download

from tools.downloads import from_hub
from tools.front_ends import ENVIRONMENT

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@contextmanager
def server(folder, mode, log):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [Path(sys.executable).with_name("vllm"), "launch", "render", folder]
    command += ["--host", "127.0.0.1", "--port", str(port), "--served-model-name", "model"]
    command += ["--tokenizer-mode", mode]
    environment = os.environ | ENVIRONMENT | {"HF_HUB_OFFLINE": "1"}
    with (
        log.open("w") as file,
        subprocess.Popen(command, env=environment, stdout=file, stderr=file) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as client,
    ):
        try:
            wait_for(client, process, log)
            yield client
        finally:
            process.terminate()


def wait_for(client, process, log):
    deadline = time.monotonic() + 600
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if client.get("/health").is_success:
                return
        time.sleep(0.5)
    pytest.fail(f"the server did not start:\n{log.read_text()[-4000:]}")


def answers(client, chats, passages):
    def post(path, **body):
        response = client.post(path, json={"model": "model", **body})
        assert response.is_success, response.text
        return response.json()

    ids = post("/tokenize", messages=chats[0])["tokens"]
    return {
        "long chat": ids,
        "text": post("/detokenize", tokens=ids)["prompt"],
        "chats": [post("/v1/chat/completions/render", messages=c)["token_ids"] for c in chats[1:6]],
        "prompts": [each["token_ids"] for each in post("/v1/completions/render", prompt=passages)],
    }


def test_the_answers_are_the_same(chats, passages, tmp_path):
    from_hub(MODEL, "tokenizer.json")  # skips if the hub is out of reach
    folder = snapshot_download(MODEL, allow_patterns=["config.json", "*token*.json"])
    results = {}
    for mode in ("bitmill", "auto"):
        log = tmp_path / f"{mode}.log"
        with server(folder, mode, log) as client:
            results[mode] = answers(client, chats, passages[:5])
        assert log.read_text().count("bitmill runs the tokenizer") == (mode == "bitmill")
    assert passages[2] in results["auto"]["text"]
    assert results["bitmill"] == results["auto"]
