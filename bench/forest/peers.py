"""Gets the peers ready: their environment, and the files that some of them compile a model to."""

import os
import re
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import xxhash

from bench.forest import compilers
from bench.peers import peers_python
from bench.processes import ROOT, ContestantError

REQUIREMENTS = Path(__file__).with_suffix(".txt")

# The trainers whose models each peer is made for.
PEERS = {
    "lignum": {"lightgbm", "xgboost", "catboost"},
    "compiled_lignum": {"lightgbm", "xgboost"},
    "onnxruntime": {"lightgbm", "xgboost", "catboost"},
    "lleaves": {"lightgbm"},
}


def python() -> str:
    return peers_python(REQUIREMENTS, "forest-peers")


def compiled(peer: str, model: Path, limit: int) -> Path | None:
    """Return the file that a peer needs beside the model, if any. It is kept for the next run.

    So is the fact that `limit` seconds were too few.
    """
    if peer not in compilers.COMPILERS:
        return None
    target = model.with_name(f"{model.stem}-{_setting()}.{peer}")
    expired = target.with_name(f"{target.name}.over-{limit}")
    if not target.exists() and not expired.exists():
        print(f"(compiling {model.name} for {peer})", file=sys.stderr)
        try:
            _compile(peer, model, target, limit)
        except subprocess.TimeoutExpired:
            expired.touch()
    if not target.exists():
        raise ContestantError(f"not compiled within {limit} seconds")
    return target


def _setting() -> str:
    """A digest of the peers' versions and of the CPU, for which lleaves compiles."""
    cpu = Path("/proc/cpuinfo")
    features = re.findall(r"(?m)^(?:flags|Features).*", cpu.read_text()) if cpu.exists() else []
    return xxhash.xxh32_hexdigest("".join([REQUIREMENTS.read_text(), *features[:1]]).encode())


def _compile(peer: str, model: Path, target: Path, limit: int) -> None:
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        made = Path(folder, target.name)
        command = [python(), "-m", compilers.__name__, peer, model, made]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        with subprocess.Popen(command, cwd=ROOT, process_group=0, **pipes) as child:
            try:
                printed, _ = child.communicate(timeout=limit)
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(child.pid, signal.SIGKILL)  # with the C compilers that it started
        if child.returncode:
            raise ContestantError([f"exit status {child.returncode}", *printed.splitlines()][-1])
        made.replace(target)
