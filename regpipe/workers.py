"""Where blocks of rows are worked on: this machine's cores, or a cluster's."""

import operator
import os
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, reduce
from pathlib import Path
from threading import Lock, Thread
from typing import Any, TypeAlias, TypeVar

A = TypeVar("A")
T = TypeVar("T")
Subtotal: TypeAlias = tuple[int, int, T]  # The first block, the number of blocks, and their result.

# The cores that this process may use, which under a batch system are fewer than the machine's.
_ALLOWED = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
CORES = min(_ALLOWED or 1, 8)  # Each thread or process holds its own data in memory.
BRANCHES = 4  # Of the tree in which blocks' results are combined.


class Cluster(Executor, ABC):
    """Workers on other machines."""

    @property
    @abstractmethod
    def threads(self) -> int: ...

    @abstractmethod
    def sees(self, files: Sequence[Path]) -> bool:
        """Tell whether every worker has these very files, at the same paths."""

    @abstractmethod
    def spread(self, function: Callable[[Any], T], items: Any, places: Any) -> list[T]:
        """Cut `items` into a slice for each thread, and return `function` of each, in order.

        `places` tells how far through the rows each item lies, rising from 0 to under 1. A place
        always goes to the same worker, which therefore has those rows at hand.
        """

    @abstractmethod
    def together(self, function: Callable[[A], T], items: Sequence[A]) -> list[T]:
        """Return `function` of each item. What the calls spread may share its messages."""


remote: ContextVar[Cluster | None] = ContextVar("remote", default=None)  # Set by `cluster.connect`.


_LIMITING, _limits = Lock(), list[Any]()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Blocks of rows share out the cores. One thread each also keeps the last digits repeatable."""
    with _LIMITING:  # The limit is the process's, so only the last thread to leave may lift it.
        _limits.append(_limits[0] if _limits else _libraries().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _LIMITING:
            limit = _limits.pop()
            if not _limits:
                limit.restore_original_limits()


@cache
def _libraries() -> Any:
    import scipy.linalg  # noqa: F401  # It has a BLAS of its own.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def in_order(
    function: Callable[[A], T], items: Iterable[A], cluster: Cluster | None = None, ahead: int = 0
) -> Generator[T, None, None]:
    """Map in parallel. Results come in order, so that sums do not depend on timing.

    Only `ahead` items wait in memory: by default, two for each thread.
    """
    pending: deque[Future[T]] = deque()
    ahead = ahead or 2 * (cluster.threads if cluster else CORES)
    with ThreadPoolExecutor(CORES) as threads:
        try:
            for item in items:
                pending.append((cluster or threads).submit(function, item))
                if len(pending) > ahead:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()


def in_background(function: Callable[..., T], *arguments: object) -> Future[T]:
    """Start a call in a thread that, unlike a pool's, holds up no error and no Ctrl-C."""
    future = Future[T]()

    def call() -> None:
        try:
            future.set_result(function(*arguments))
        except BaseException as error:
            future.set_exception(error)

    Thread(target=call, daemon=True).start()
    return future


def each(function: Callable[[A], T], items: Sequence[A], cluster: Cluster | None) -> list[T]:
    """Return `function` of each item, in few round trips if its rows are on a `cluster`."""
    return cluster.together(function, items) if cluster else [*map(function, items)]


def subtotals(parts: Iterable[Subtotal[T]], combine: Callable[[list[T]], T]) -> list[Subtotal[T]]:
    """Combine each complete branch of a tree over the blocks.

    The tree is the same however the blocks are shared out, and so are the last digits of a sum.
    """
    done: list[Subtotal[T]] = []
    for part in parts:
        done.append(part)
        while len(branch := done[-BRANCHES:]) == BRANCHES:
            first, size, _ = branch[0]
            if first % (BRANCHES * size) or any(other != size for _, other, _ in branch):
                break
            done[-BRANCHES:] = [(first, BRANCHES * size, combine([part[2] for part in branch]))]
    return done


def grand_total(parts: Iterable[Subtotal[T]], combine: Callable[[list[T]], T]) -> T:
    results = [result for _, _, result in subtotals(parts, combine)]
    return results[0] if len(results) == 1 else combine(results)


def combined(results: Iterable[T], combine: Callable[[list[T]], T]) -> T:
    """Combine the results of all the blocks, as a cluster would."""
    return grand_total(((number, 1, result) for number, result in enumerate(results)), combine)


def added(parts: list[T]) -> T:
    return reduce(operator.add, parts)
