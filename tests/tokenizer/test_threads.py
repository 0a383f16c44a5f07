"""Batches on several threads, and threads beside forks, signals and CPU limits."""

import multiprocessing
import os
import random
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import ATOMS, added, config, load, rank_file, reference, retuned, splits

import bitmill
from bitmill import runtime

ROBERTA = {"type": "RobertaProcessing", "cls": ["c", 1], "sep": ["s", 2]}
CONTENT = config(added_tokens=[added("<s>", special=True)], post_processor=ROBERTA)
TOK = load(CONTENT)


def some_texts(seed, count):
    rng = random.Random(seed)
    sizes = rng.choices([0, 0, 1, 30, 300, 6000], k=count)
    return ["".join(rng.choices([*ATOMS, "<s>", " ab"], k=size)) for size in sizes]


@pytest.mark.parametrize("threads", [1, 2, 3, 16])
@pytest.mark.parametrize("task_size", [1, 700, 65_536])
def test_threads_change_nothing(threads, task_size, monkeypatch):
    texts, tok = some_texts(0, 80), retuned(TOK, task_size=task_size)
    right = [encoding.ids for encoding in reference(CONTENT).encode_batch_fast(texts)]
    assert tok.encode_batch(texts, threads=threads).tolist() == right
    monkeypatch.setenv("BITMILL_THREADS", str(threads))
    assert [tok.encode(text) for text in texts] == right


HELPERS = """
import os, sys, warnings, bitmill
warnings.simplefilter("error")
tok = bitmill.load(sys.argv[1], pattern="[ab]+| ")
others = len(os.listdir("/proc/self/task"))
def helpers_after(call, *arguments, **options):
    call(*arguments, **options)
    print(len(os.listdir("/proc/self/task")) - others, flush=True)

medium = ["ab " * 700] * 32
helpers_after(tok.encode_batch, medium[:3], threads=2)
helpers_after(tok.encode_batch, medium, threads=2)
helpers_after(tok.encode_batch, medium, threads=2)
if os.fork() == 0:
    helpers_after(tok.encode, "ab " * 100_000)
    sys.exit()
os.wait()
helpers_after(tok.encode_batch, medium, threads=3)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_helpers_outlive_a_call_but_not_a_fork_or_the_process(tmp_path):
    (tmp_path / "x.tiktoken").write_bytes(rank_file({b"a": 0, b"b": 1, b" ": 2}))
    settings = os.environ | {"BITMILL_THREADS": "2", "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-c", HELPERS, tmp_path]
    done = subprocess.run(command, env=settings, capture_output=True, timeout=120)
    assert (done.stdout.split(), done.stderr) == ([b"0", b"1", b"1", b"1", b"2"], b"")


def test_a_backtracking_pattern_on_several_threads():
    content = config(pre_tokenizer=splits(r"(?=ab).."))
    texts = some_texts(1, 60)
    batch = retuned(load(content), task_size=100).encode_batch(texts, threads=4)
    assert batch.tolist() == [e.ids for e in reference(content).encode_batch_fast(texts)]


def test_callers_share_one_tokenizer():
    texts = some_texts(2, 60)

    def run(job):
        options = {"add_special_tokens": job % 2 == 0, "parse_special_tokens": job % 4 < 2}
        return [TOK.encode(t, **options) for t in texts], TOK.encode_batch(
            texts, **options
        ).tolist()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(run, range(24))) == list(map(run, range(4))) * 6


@pytest.mark.parametrize("task_size", [100, 65_536])
def test_the_first_bad_text_is_reported(task_size):
    texts = [b"fine " * 200] * 300
    texts[170] = texts[250] = b"fine " * 200 + b"\xff"
    with pytest.raises(bitmill.InputError, match="text 170: invalid UTF-8 at byte 1000"):
        retuned(TOK, task_size=task_size).encode_batch(texts, threads=4)


def test_a_character_cannot_span_two_texts():
    with pytest.raises(bitmill.InputError, match="text 1: invalid UTF-8 at byte 0"):
        TOK.encode_batch([b"a", b"\xc3", b"\xa9"])


def test_a_text_with_an_unknown_word_is_named():
    tok = load({"model": {"type": "WordLevel", "vocab": {"a": 0}, "unk_token": "?"}})
    with pytest.raises(bitmill.InputError, match=r"text 2: .*no token for the byte 0x62"):
        tok.encode_batch(["a", "", "b", "c"])


def encode_on_threads(seed):
    return TOK.encode_batch(some_texts(seed, 200), threads=2).ids.tolist()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_fork_while_threads_are_at_work():
    right = [encode_on_threads(seed) for seed in range(4)]
    with ThreadPoolExecutor(1) as busy:
        busy.submit(TOK.encode_batch, some_texts(0, 200) * 200, threads=2)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            assert pool.map_async(encode_on_threads, range(4)).get(timeout=120) == right


INTERRUPTED = """
import signal, sys, bitmill
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts without it
tok = bitmill.load(sys.argv[1], pattern="[ab]+| ")
texts = ["ab" * 50_000] * 2_000_000
print(flush=True)
try:
    eval(sys.argv[2])
except KeyboardInterrupt:
    print(tok.encode("ab"))
"""


@pytest.mark.parametrize(
    "call",
    ["tok.encode_batch(texts, threads=2)", "bitmill.train_bpe(texts * 9, vocab_size=999)"],
)
def test_ctrl_c_stops_a_long_call(call, tmp_path):
    runs = {b"ab" * 2**n: 2 + n for n in range(8)}  # long tokens, so that the ids take little room
    (tmp_path / "x.tiktoken").write_bytes(rank_file({b"a": 0, b"b": 1} | runs))
    command = [sys.executable, "-c", INTERRUPTED, tmp_path, call]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        try:
            child.stdout.readline()
            time.sleep(1)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=60)[0] == b"[2]\n"
        finally:
            child.kill()


AT_EXIT = """
import sys, threading, time, bitmill
tok = bitmill.load(sys.argv[1], pattern=sys.argv[2])
def work(text):
    while True:
        tok.encode(text)
for size in (2000, 2_000_000):
    threading.Thread(target=work, args=["ab " * size], daemon=True).start()
time.sleep(0.3)
"""


@pytest.mark.parametrize("pattern", ["[ab]+| ", "(?=ab)..| "])
def test_python_may_exit_while_daemon_threads_encode(tmp_path, pattern):
    (tmp_path / "x.tiktoken").write_bytes(rank_file({b"a": 0, b"b": 1, b" ": 2}))
    done = subprocess.run([sys.executable, "-c", AT_EXIT, tmp_path, pattern], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_threads_follow_affinity():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(allowed)])
    try:
        assert runtime.thread_count() == 1
    finally:
        os.sched_setaffinity(0, allowed)
    assert runtime.thread_count() == min(len(allowed), runtime.cpu_quota())


@pytest.mark.parametrize(
    ("membership", "files", "quota"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, runtime.MAX_THREADS),
        ("0::/a/b", {"a/cpu.max": "300000 100000", "a/b/cpu.max": "800000 100000"}, 3),
        (
            "5:memory:/x\n4:cpu,cpuacct:/docker/1",
            {"cpu,cpuacct/cpu.cfs_quota_us": "50000", "cpu,cpuacct/cpu.cfs_period_us": "100000"},
            1,
        ),
        (
            "4:cpu:/",
            {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "1"},
            runtime.MAX_THREADS,
        ),
    ],
)
def test_container_quotas(tmp_path, membership, files, quota):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert runtime.cpu_quota(tmp_path) == quota


@pytest.mark.parametrize(
    ("name", "value"), [("THREADS", "0"), ("THREADS", "many"), ("SIMD", "mmx")]
)
def test_a_bad_setting_is_named(monkeypatch, name, value):
    monkeypatch.setenv(f"BITMILL_{name}", value)
    with pytest.raises(bitmill.InputError, match=f"BITMILL_{name}"):
        load(CONTENT).encode_batch(["a"])
