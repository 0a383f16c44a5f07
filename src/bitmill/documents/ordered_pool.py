"""Runs tasks on a pool's threads, and uses their results in order."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import Any, TypeVar

T = TypeVar("T")

_TASK_BYTES = 2**20


class OrderedPool:
    """Runs up to `depth` tasks at once, or fewer if they are large, and uses results in order."""

    def __init__(self, pool: Executor, depth: int) -> None:
        self._pool, self._depth = pool, depth
        self._waiting: deque[tuple[Future[Any], Callable[[Any], object], int]] = deque()
        self._size = 0

    def add(self, task: Callable[[], T], use: Callable[[T], object], size: int) -> None:
        """Start a task. `use` gets its result on this thread, during this call or a later one."""
        size = max(size // 2, _TASK_BYTES)
        self._waiting.append((self._pool.submit(task), use, size))
        self._size += size
        while self._waiting and (
            self._size > self._depth * _TASK_BYTES or self._waiting[0][0].done()
        ):
            self._use_next()

    def drain(self) -> None:
        while self._waiting:
            self._use_next()

    def drop(self) -> None:
        while self._waiting:
            self._waiting.pop()[0].cancel()
        self._size = 0

    def _use_next(self) -> None:
        future, use, size = self._waiting.popleft()
        self._size -= size
        use(future.result())
