"""The same bytes from any runner, and after any interruption."""

import gzip
import json
import os
import signal
import socket
import subprocess
import sys
from types import SimpleNamespace

import pytest
import support
from support.corpus import (
    CONFIG,
    STRIKE,
    built,
    command,
    contents,
    json_lines,
    right_ids,
    run,
    some_texts,
    tokenizer,
    write,
)

from bitmill import FormatError, InputError, corpus

OPTIONS = {"shard_size": 12_000, "on_bad_record": "skip"}


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder, texts = tmp_path_factory.mktemp("job"), some_texts(7000)
    write(folder / "in/a.jsonl", json_lines([*texts[:4999], None, *texts[4999:5000]]))
    write(folder / "in/b.jsonl.gz", gzip.compress(json_lines(texts[5000:])))
    model = write(folder / "tokenizer.json", json.dumps(CONFIG))
    assert built(folder / "in", folder / "out", threads=1, **OPTIONS) == right_ids(texts)
    arguments = ["-t", model, folder / "in", "--shard-size", "12k", "--on-bad-record", "skip"]
    return SimpleNamespace(inputs=folder / "in", right=contents(folder / "out"), line=arguments)


def resume(job, out):
    """What the interrupted run left must be final, and stay untouched."""
    left = {path: path.stat() for path in out.glob("shard-*")}
    assert all(path.read_bytes() == job.right[path.name] for path in left)
    with pytest.raises(FormatError, match=r"unfinished|no manifest"):
        corpus.open(out)
    summary = corpus.build(tokenizer(), job.inputs, out, **OPTIONS)
    assert contents(out) == job.right
    assert all(os.path.samestat(path.stat(), status) for path, status in left.items())
    return summary


@pytest.mark.parametrize("threads", [2, 7])
def test_threads(threads, job, tmp_path):
    corpus.build(tokenizer(), job.inputs, tmp_path, threads=threads, **OPTIONS)
    assert contents(tmp_path) == job.right


@pytest.mark.parametrize("world_size", [2, 9])
def test_ranks_in_turn(world_size, job, tmp_path):
    summaries = [
        corpus.build(tokenizer(), job.inputs, tmp_path, rank=rank, world_size=world_size, **OPTIONS)
        for rank in range(world_size)
    ]
    assert [summary.complete for summary in summaries] == [False] * (world_size - 1) + [True]
    assert (summaries[-1].documents, summaries[-1].rejected) == (7000, 1)
    assert contents(tmp_path) == job.right


def test_ranks_at_once(job, tmp_path):
    lines = [command(*job.line, "-o", tmp_path, "--rank", n, "--world-size", 3) for n in range(3)]
    ranks = [subprocess.Popen(line, stdout=subprocess.DEVNULL) for line in lines]
    assert [rank.wait() for rank in ranks] == [0, 0, 0]
    assert contents(tmp_path) == job.right


@pytest.mark.slow
@pytest.mark.parametrize("point", [1, 2, 3, 4, 20, 41, -2, -1])
def test_killed(point, job, tmp_path):
    units = {name.split("-")[1] for name in job.right if name.startswith("shard-")}
    assert len(units) > 3
    renames = len(job.right) + len(units)  # the recipe makes up for the lock
    before = STRIKE.format(point % (renames + 1), signal.SIGKILL)
    assert run(*job.line, "-o", tmp_path, before=before).returncode == -signal.SIGKILL
    summary = resume(job, tmp_path)
    assert (summary.bytes_read == 0) == (point < 0)


def test_ctrl_c(job, tmp_path):
    before = "import signal; signal.signal(2, signal.default_int_handler)"
    done = run(*job.line, "-o", tmp_path, before=before + STRIKE.format(5, signal.SIGINT))
    assert (done.returncode, done.stderr) == (-signal.SIGINT, "")
    resume(job, tmp_path)


@pytest.mark.parametrize("kind", ["megatron", "parquet"])
def test_no_room(kind, job, tmp_path):
    before = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))"
    done = run(*job.line, "-o", tmp_path, "--format", kind, before=before)
    assert done.stderr.endswith("make room, and run the same command to resume\n")
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert not list(tmp_path.rglob("*.partial"))
    resume(job, tmp_path)


def test_a_second_run_is_refused(job, tmp_path):
    first = subprocess.Popen(
        command(*job.line, "-o", tmp_path, before=STRIKE.format(4, signal.SIGSTOP))
    )
    try:
        os.waitpid(first.pid, os.WUNTRACED)
        for options in [{}, {"rank": 1, "world_size": 2}, {"eos": None}]:
            with pytest.raises(InputError, match="another run is writing"):
                corpus.build(tokenizer(), job.inputs, tmp_path, **OPTIONS, **options)
    finally:
        first.kill()
        first.wait()
    resume(job, tmp_path)


@pytest.mark.parametrize("world_size", [1, 2])
def test_changes_are_refused(world_size, tmp_path):
    a, b = (write(tmp_path / name, json_lines(some_texts(600))) for name in ("a.jsonl", "b.jsonl"))
    out, usual = tmp_path / "out", {"shard_size": 4000, "on_bad_record": "skip"}
    corpus.build(tokenizer(), [a, b], out, rank=0, world_size=world_size, **usual)
    other = support.load(CONFIG | {"normalizer": {"type": "NFC"}})
    for tok, inputs, options, cause in [
        (other, [a, b], {}, "the tokenizer has changed"),
        (tokenizer(), [a, b], {"shard_size": 9}, "shard_size has changed from 4000 to 9"),
        (tokenizer(), [a, b], {"on_bad_record": "fail"}, "on_bad_record has changed"),
        (tokenizer(), [b, a], {}, "the order"),
        (tokenizer(), [a], {}, "b.jsonl is gone"),
    ]:
        with pytest.raises(InputError, match=cause):
            corpus.build(tok, inputs, out, **usual | options)
    os.utime(write(a, a.read_bytes().replace(b"1", b"2")), (1, 1))
    with pytest.raises(InputError, match=r"a\.jsonl has changed"):
        corpus.build(tokenizer(), [a, b], out, **usual)


def test_the_files_of_others_are_safe(job, tmp_path):
    write(tmp_path / "train.bin", "theirs")
    with pytest.raises(InputError, match=r"already holds train\.bin"):
        corpus.build(tokenizer(), job.inputs, tmp_path, **OPTIONS)


@pytest.fixture
def on_loopback(tmp_path):
    """Without that file, Ray would ask the network which cloud it is in."""
    home = write(tmp_path / "home/ray_bootstrap_config.yaml", "{}").parent
    settings = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    return {**os.environ, **settings, "HOME": str(home)}


@pytest.mark.slow
def test_ray_in_place(job, tmp_path, on_loopback):
    done = run(*job.line, "-o", tmp_path / "out", "--ray", "local", env=on_loopback)
    assert done.returncode == 0, done.stderr
    assert contents(tmp_path / "out") == job.right
    done = run(*job.line[:-2], "-o", tmp_path / "2", "--ray", "local", env=on_loopback)
    assert done.stderr.endswith("a.jsonl, line 5000: the field 'text' is null, not a string\n")


# Each worker notes the node on which it puts a shard in place, and the first to do so dies there.
SABOTAGE = """
import os, sys
def strike(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith(".idx"):
        import ray
        open({notes!r} + "/" + ray.get_runtime_context().get_node_id(), "a").close()
        try:
            os.mkdir({notes!r} + "/killed")
        except FileExistsError:
            return
        os.kill(os.getpid(), 9)
sys.addaudithook(strike)
"""
CLUSTER = """
import subprocess, sys
from ray.cluster_utils import Cluster
cluster = Cluster()
try:
    cluster.add_node(num_cpus=1, include_dashboard=False, object_store_memory=10**8)
    cluster.add_node(num_cpus=1, object_store_memory=10**8)
    sys.exit(subprocess.run([*sys.argv[1:], "--ray", cluster.address]).returncode)
finally:
    cluster.shutdown()
"""


@pytest.mark.slow
def test_two_nodes_and_a_killed_worker(job, tmp_path, on_loopback):
    (notes := tmp_path / "notes").mkdir()
    hook = write(tmp_path / "hook/sitecustomize.py", SABOTAGE.format(notes=str(notes)))
    line = [sys.executable, "-c", CLUSTER, *command(*job.line, "-o", tmp_path / "out")]
    subprocess.run(
        line, env=on_loopback | {"PYTHONPATH": str(hook.parent)}, check=True, timeout=200
    )
    assert (notes / "killed").exists()
    assert len(list(notes.iterdir())) == 3
    assert contents(tmp_path / "out") == job.right


def test_no_cluster(job, tmp_path, on_loopback):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = "{}:{}".format(*deaf.getsockname())
        done = run(*job.line, "-o", tmp_path / "out", "--ray", address, env=on_loopback)
    assert "there is no Ray cluster at" in done.stderr
