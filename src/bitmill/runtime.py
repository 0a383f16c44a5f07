"""What this machine and the environment allow: the instruction set, threads and memory."""

import contextlib
import math
import os
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from bitmill import _native
from bitmill.arguments import whole_number
from bitmill.errors import InputError

MAX_THREADS = 256


def instruction_set() -> str:
    available = _native.instruction_sets()
    chosen = os.environ.get("BITMILL_SIMD") or available[0]
    if chosen not in available:
        raise InputError(f"BITMILL_SIMD is {chosen!r}, but here it can be {' or '.join(available)}")
    return chosen


def thread_count(requested: int | None = None) -> int:
    """Return `requested`, or else BITMILL_THREADS, or else the number of usable CPUs."""
    if requested is not None:
        return min(whole_number("threads", requested, least=1), MAX_THREADS)
    if setting := os.environ.get("BITMILL_THREADS", "").strip():
        if not setting.isdecimal() or int(setting) == 0:
            raise InputError(f"BITMILL_THREADS must be a positive whole number, not {setting!r}")
        return min(int(setting), MAX_THREADS)
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cpus or 1, cpu_quota())


def limit_memory(max_bytes: int) -> None:
    """Make this process's allocations fail beyond a total. On Windows it does nothing."""
    if sys.platform != "win32":
        import resource

        with contextlib.suppress(ValueError):  # there may be a lower limit already
            resource.setrlimit(resource.RLIMIT_DATA, (max_bytes, max_bytes))


@cache
def cpu_quota(root: Path = Path("/")) -> int:
    """The tightest CPU limit of this process's control groups, rounded up, or MAX_THREADS."""
    limits = [MAX_THREADS]
    for folder in _control_groups(root):
        for files in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            try:
                words = b" ".join((folder / file).read_bytes() for file in files).split()
                quota, period = map(int, words)
            except (OSError, ValueError):  # the other cgroup version's files, or no limit ("max")
                continue
            if quota > 0 and period > 0:
                limits.append(math.ceil(quota / period))
    return min(limits)


def _control_groups(root: Path) -> Iterator[Path]:
    """Yield the folders of the process's CPU cgroups and of their ancestors.

    A container mounts its own cgroup at the top of the hierarchy.
    """
    try:
        memberships = os.fsdecode((root / "proc/self/cgroup").read_bytes()).splitlines()
    except OSError:
        return
    for membership in memberships:
        _, controllers, path = membership.split(":", 2)
        if controllers == "" or "cpu" in controllers.split(","):
            group = Path(path.lstrip("/"))
            for level in (group, *group.parents):
                yield root / "sys/fs/cgroup" / controllers / level
