"""Runs units as Ray tasks. Ray schedules them, and retries those whose worker dies."""

import logging
import os
import pickle
import re
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice
from typing import Any

from bitmill.corpus.plan import Unit
from bitmill.corpus.threads import run_on_threads
from bitmill.corpus.unit import Job
from bitmill.documents.progress import Advance, ignore
from bitmill.errors import BitmillError, InputError, option
from bitmill.extras import need

_RETRIES = 10
_SECONDS_TO_CONNECT = 10


def run_on_ray(
    job: Job, units: Sequence[Unit], threads: int, advance: Advance, address: str
) -> None:
    with _connected(address) as ray:
        cpus = [node["Resources"].get("CPU", 0) for node in ray.nodes() if node["Alive"]]
        if 0 < max(cpus) < threads:
            raise InputError(f"no node of the cluster has {threads} CPUs; ask for fewer threads")
        task = ray.remote(num_cpus=threads, max_retries=_RETRIES)(_work)
        shared, waiting = ray.put(pickle.dumps(job)), iter(units)
        running: dict[object, Unit] = {}
        try:
            while True:
                for unit in islice(waiting, int(2 * sum(cpus)) + 1000 - len(running)):
                    running[task.remote(shared, unit, threads)] = unit
                if not running:
                    return
                [done], _ = ray.wait(list(running))
                if error := ray.get(done):
                    raise error
                advance(running.pop(done).size)
        except ray.exceptions.RayError as error:
            cause = str(error).strip().splitlines()[-1]
            raise BitmillError(f"Ray gave up on a task ({cause}); run again to resume") from error
        finally:
            for left in running:
                ray.cancel(left)


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    ray = need("ray", "ray")
    if ray.is_initialized():
        if address not in ("auto", ray.get_runtime_context().gcs_address):
            raise InputError(
                "this process has joined a Ray cluster; to use that, give " + option("ray", "auto")
            )
        yield ray
        return
    try:
        # Check the address first, since Ray would keep trying a dead one for minutes.
        if found := re.fullmatch(r"(?:ray://)?([\w.-]+):(\d{1,5})", address):
            socket.create_connection((found[1], int(found[2])), _SECONDS_TO_CONNECT).close()
        start = _start_local if address == "local" else ray.init
        start(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, ValueError, OverflowError, RuntimeError) as error:
        raise InputError(f"there is no Ray cluster at {address!r}: {error}") from None
    try:
        yield ray
    finally:
        ray.shutdown()


def _start_local(address: str, **options: Any) -> None:
    """Start a cluster that sends nothing off this machine, and listens only on the loopback.

    Ray has no option for that. Its dashboard's process starts even with `include_dashboard=False`,
    and asks the clouds' metadata servers where it is even with usage statistics off. So it is not
    started. If Ray renames what is patched here, this raises before anything is sent.
    """
    from unittest.mock import patch  # it is slow to import

    with (
        patch("ray._private.node.Node.start_api_server"),
        # This process may have imported Ray already, so the variable reaches only its children.
        patch.dict(os.environ, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0"),
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
    ):
        no_tpus = {"TPU": 0}  # on finding one, Ray would ask the metadata server for its type
        need("ray", "ray").init(address, include_dashboard=False, resources=no_tpus, **options)


def _work(pickled_job: bytes, unit: Unit, threads: int) -> Exception | None:
    """Run one unit. An error is returned and not raised, since Ray would wrap it in its own."""
    job = _unpickled(pickled_job)
    if not job.folder.recipe.exists():
        return InputError(
            f"the node {socket.gethostname()} does not see {job.folder.path}; the output must lie "
            "on a file system that all nodes share"
        )
    try:
        run_on_threads(job, [unit], threads, ignore)
    except (BitmillError, OSError) as error:
        return error
    return None


@lru_cache(1)
def _unpickled(job: bytes) -> Job:
    """Unpickle the job once in each worker, so that the worker keeps its word cache."""
    unpickled: Job = pickle.loads(job)
    return unpickled
