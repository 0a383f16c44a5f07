"""Runs a job in a fresh process, and has it report its time and peak memory.

The peers' processes import this too, in an environment without bitmill.
"""

import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    result: Any  # a summary of the output, to compare with those of the other libraries


def measure(python: str, module: str, threads: int, *arguments: object) -> Cost:
    """Run a module in a new process, and return the cost that it prints with `report`."""
    limits = {f"{name}_THREADS": str(threads) for name in ("BITMILL", "RAYON_NUM", "OPENBLAS_NUM")}
    command = [python, "-m", module, *map(str, arguments)]
    printed = subprocess.check_output(
        command, cwd=Path(__file__).parents[1], env=os.environ | limits
    )
    return Cost(*json.loads(printed.splitlines()[-1]))


def report(job: Callable[[], Any], summary: Callable[[Any], Any]) -> None:
    """In the child process, run the job and print its cost. `summary` is not timed."""
    start = time.perf_counter()
    result = job()
    seconds = time.perf_counter() - start
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    json.dump(Cost(seconds, int(peak) * 1024 / 1e6, summary(result)), sys.stdout)
