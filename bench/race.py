"""Runs the libraries in turns, and keeps each one's best round."""

import json
import subprocess
import sys
import venv
from collections import defaultdict
from functools import cache
from pathlib import Path

from tools.downloads import CACHE

PEERS = ("fastokens", "gigatoken", "tokenizers")
_HERE = Path(__file__).parent


@cache
def peers_python() -> str:
    """The peers have an environment of their own: tokenizers 1.0 cannot live beside 0.23."""
    python = CACHE / "peers/bin/python"
    if not python.exists():
        venv.create(CACHE / "peers", with_pip=True)
    install = [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*install, "-r", _HERE / "peers.txt"], check=True)
    return str(python)


def _run(python: str, library: str, *arguments: object) -> dict[str, tuple[float, int]]:
    command = [python, _HERE / "contestant.py", library, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode == 0:
        return json.loads(done.stdout.splitlines()[-1])
    failure = f"{library} failed: {(done.stderr.splitlines() or [done.returncode])[-1]}"
    if python == sys.executable:
        sys.exit(failure)
    _remark(failure)
    return {}


@cache
def _remark(message: str) -> None:
    print(f"({message})", file=sys.stderr)


def race(
    model: Path, documents: Path, peers: list[str], rounds: int, threads: int
) -> dict[str, dict[str, float]]:
    """MB/s by measure and library. A result that differs from tokenizers 0.23's does not count."""
    right = {}
    for job in ("calls", "batch-checksum"):
        right |= _run(sys.executable, "tokenizers", model, documents, job, 1)

    best: dict[str, dict[str, float]] = defaultdict(dict)
    for _ in range(rounds):
        for job, count in dict.fromkeys([("calls", 1), ("batch", 1), ("batch", threads)]):
            for library in ("bitmill", *peers):
                python = sys.executable if library == "bitmill" else peers_python()
                results = _run(python, library, model, documents, job, count)
                for measure, (speed, checksum) in results.items():
                    if checksum == right[measure][1]:
                        speeds = best[f"batch, {count}" if job == "batch" else measure]
                        speeds[library] = max(speed, speeds.get(library, 0))
                    elif library == "bitmill":
                        sys.exit(f"bitmill's output differs from the reference's on {measure}")
                    else:
                        _remark(f"{library} is left out of {measure}: its output differs")
    return best
