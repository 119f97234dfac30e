"""Where the blocks of a pass are worked on: this machine's cores, unless a cluster is set."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import TypeVar

A = TypeVar("A")
T = TypeVar("T")

THREADS = min(os.cpu_count() or 1, 8)


def in_order(function: Callable[[A], T], items: Iterable[A]) -> Iterator[T]:
    """Map in parallel. Results come in order, so that sums do not depend on timing."""
    with ThreadPoolExecutor(THREADS) as pool:
        yield from _bounded(pool, 2 * THREADS, function, items)


def _bounded(
    pool: Executor, ahead: int, function: Callable[[A], T], items: Iterable[A]
) -> Iterator[T]:
    pending: deque[Future[T]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
