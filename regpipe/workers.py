"""Where blocks of rows are worked on: this machine's cores, or a cluster's."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

A = TypeVar("A")
T = TypeVar("T")

# The cores that this process may use, which under a batch system are fewer than the machine's.
_ALLOWED = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
CORES = min(_ALLOWED or 1, 8)  # Each thread or process holds its own data in memory.


@dataclass(frozen=True, slots=True)
class Pool:
    executor: Executor
    threads: int


# Set by `cluster.connect`. Only factorising goes there: other passes cost less than their sending.
remote: ContextVar[Pool | None] = ContextVar("remote", default=None)


def in_order(
    function: Callable[[A], T], items: Iterable[A], pool: Pool | None = None, ahead: int = 0
) -> Generator[T, None, None]:
    """Map in parallel. Results come in order, so that sums do not depend on timing.

    Only `ahead` items wait in memory: by default, two for each thread.
    """
    pending: deque[Future[T]] = deque()
    with ThreadPoolExecutor(CORES) as threads:
        pool = pool or Pool(threads, CORES)
        try:
            for item in items:
                pending.append(pool.executor.submit(function, item))
                if len(pending) > (ahead or 2 * pool.threads):
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()
