"""`ray="local"` sends nothing off the machine."""

import os
import subprocess
import sys

import pytest
from support.corpus import json_lines, read_shards, right_ids, tokenizer, write

# Each Python process notes its command and every address that it is about to use. Only those of
# the loopback are let through.
WATCH = """
import sys
def note(name, text):
    with open({folder!r} + "/" + name, "a") as file:
        print(text, file=file)
def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
        host = arguments[0]
    else:
        return
    if host not in (None, "localhost", "127.0.0.1", "::1"):
        note("hosts", host)
        raise PermissionError(host)
note("commands", sys.orig_argv)
sys.addaudithook(watch)
"""
PROGRAM = """
import os, ray, bitmill
from bitmill.corpus import cluster
with cluster._connected("local"):
    assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
    assert ray.get(ray.remote(lambda: os.environ["HOME"]).remote()) == os.environ["HOME"]
    bitmill.corpus.build("model.bitmill", "a.jsonl", "out", ray="auto")
assert "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER" not in os.environ
"""


@pytest.mark.slow
def test_only_the_loopback_is_used(tmp_path):
    pytest.importorskip("ray")
    write(tmp_path / "a.jsonl", json_lines(["one", "two"]))
    write(tmp_path / "hook/sitecustomize.py", WATCH.format(folder=str(tmp_path)))
    hosts = write(tmp_path / "hosts", "")
    tokenizer().save(tmp_path / "model.bitmill")
    path = [str(tmp_path / "hook"), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    settings = {"HOME": str(tmp_path), "PYTHONPATH": os.pathsep.join(filter(None, path))}
    line = [sys.executable, "-c", PROGRAM]
    subprocess.run(line, cwd=tmp_path, env=os.environ | settings, check=True, timeout=200)
    assert read_shards(tmp_path / "out", "megatron") == [right_ids(["one", "two"])]
    commands = (tmp_path / "commands").read_text()
    assert "default_worker.py" in commands  # so Ray's own processes were watched
    assert "dashboard.py" not in commands
    assert hosts.read_text() == ""
