"""A Dask cluster: connecting to it, and sharing work out among its workers."""

import logging
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, InvalidStateError, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numpy as np

from regpipe.data.hashing import size_and_time
from regpipe.data.remote.cache import cache_of
from regpipe.errors import RegpipeError
from regpipe.sample.lockstep import Lockstep
from regpipe.sample.messages import Catalogue, Forgotten, Message, answer, pack
from regpipe.version import __version__
from regpipe.workers import Cluster, one_blas_thread, remote

A = TypeVar("A")
T = TypeVar("T")
Request: TypeAlias = tuple[Callable[[Any], Any], Any, Any]  # The arguments of `spread`.

MOST_TOGETHER = 32
CONNECT_SECONDS = 10
DIRECT_SECONDS = 2  # For a worker to answer this process itself.
PATIENCE_SECONDS = 30  # How long a cluster may have no workers before the run gives up.


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
    """Pass over a study's rows on the cluster while this is open. It takes whole studies too."""
    try:
        from distributed import Client
    except ImportError:
        raise RegpipeError(
            "a cluster needs Dask. In regpipe's folder, run: pip install '.[cluster]'"
        ) from None
    try:
        client: Any = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise RegpipeError(
            f"cannot reach a Dask scheduler at {address}: {error}. Check the address, and that "
            "`dask scheduler` is running."
        ) from None
    with _quiet_once_lost(client), client:
        _check_workers(client, address)
        # Through the scheduler, every result crosses the network twice.
        client.direct_to_workers = _reaches_workers(client)
        with _Dask(client, address) as cluster:
            token = remote.set(cluster)
            try:
                yield cluster
            finally:
                remote.reset(token)


@contextmanager
def _quiet_once_lost(client: Any) -> Iterator[None]:
    """A client that has lost its scheduler logs tracebacks, which would bury the run's message."""

    def is_running(_: logging.LogRecord) -> bool:
        return bool(client.status == "running")

    (log := logging.getLogger("distributed.client")).addFilter(is_running)
    try:
        yield
    finally:
        log.removeFilter(is_running)


def _check_workers(client: Any, address: str) -> None:
    """Wait for a worker, and check that all run this regpipe."""

    def installed() -> str:  # Nested, so that it travels whole to a worker without regpipe.
        try:
            from regpipe.version import __version__ as version
        except ImportError:
            return "no version"
        return version

    try:
        client.wait_for_workers(1, timeout=PATIENCE_SECONDS)
    except TimeoutError:
        raise RegpipeError(_no_workers(address)) from None
    for worker, found in client.run(installed, on_error="ignore").items():
        if found != __version__:
            raise RegpipeError(
                f"the worker {worker} has {found} of regpipe. Install {__version__}."
            )


def _reaches_workers(client: Any) -> bool:
    """Tell whether the workers answer this process. A firewall may let only the scheduler by."""
    try:
        for worker in client.nthreads():
            client.sync(client.rpc(worker).identity, callback_timeout=DIRECT_SECONDS)
    except OSError:
        return False
    return True


def _no_workers(address: str) -> str:
    return (
        f"the cluster at {address} has had no workers for {PATIENCE_SECONDS} seconds. "
        f"Start one with `dask worker {address}`."
    )


def call(task: Message) -> Any:
    with one_blas_thread():
        return task.open()()


def _each(functions: list[Callable[[Any], T]], share: dict[int, Any]) -> dict[int, T]:
    return {number: functions[number](items) for number, items in share.items()}


class _Dask(Cluster):
    """Dask reruns a dead worker's tasks elsewhere, but waits for ever if no worker is left."""

    def __init__(self, client: Any, address: str) -> None:
        self.client, self.address, self.run = client, address, uuid.uuid4().hex
        self.seats: list[str] = []  # A worker's address for each of its threads.
        self.caches: dict[str, Any] = {}  # Dask drops them when this process leaves, or dies.
        self.thread = threading.local()
        self.catalogue = Catalogue()
        self.known: dict[str, int] = {}  # How many of its entries each worker has.
        self.pending: dict[Future[Any], tuple[str | None, Callable[[], Any]]] = {}
        self._seat_workers()
        self.closed = threading.Event()
        self.watcher = threading.Thread(target=self._watch, daemon=True)
        self.watcher.start()

    @property
    def threads(self) -> int:
        return max(len(self.seats), 1)

    def sees(self, files: Sequence[Path]) -> bool:
        def states() -> list[tuple[int, ...]]:
            return [*map(size_and_time, files)]

        try:
            found = self.client.run(states, on_error="ignore")
        except Exception as error:
            raise self._lost(error) from None
        own = states()
        return all([*map(tuple, theirs)] == own for theirs in found.values())

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        return self._submit(None, call, pack(partial(fn, *args, **kwargs)))

    def spread(self, function: Callable[[Any], T], items: Any, places: Any) -> list[T]:
        request = function, items, places
        lockstep = getattr(self.thread, "lockstep", None)
        found: list[T] = lockstep.ask(request) if lockstep else self._spread_all([request])[0]
        return found

    def together(self, function: Callable[[A], T], items: Sequence[A]) -> list[T]:
        def work(lockstep: Lockstep[Request, list[Any]], item: A) -> T:
            self.thread.lockstep = lockstep
            try:
                return function(item)
            finally:
                lockstep.leave()

        results: list[T] = []
        with ThreadPoolExecutor(MOST_TOGETHER) as threads:
            for start in range(0, len(items), MOST_TOGETHER):
                some = items[start : start + MOST_TOGETHER]
                lockstep = Lockstep(len(some), self._spread_all)
                # After a fault, `map` would cancel calls for which the others are waiting.
                calls = [threads.submit(work, lockstep, item) for item in some]
                results += [own.result() for own in calls]
        return results

    def _spread_all(self, requests: list[Request]) -> list[list[Any]]:
        """Give each seat one task, with its slice of each request's items."""
        seats, functions = self.seats or [""], [function for function, _, _ in requests]
        shares = [dict[int, Any]() for _ in seats]
        for number, (_, items, places) in enumerate(requests):
            ends = np.searchsorted(places, np.arange(len(seats) + 1) / len(seats)).tolist()
            for share, (start, stop) in zip(shares, pairwise(ends), strict=True):
                share |= {number: items[start:stop]} if start < stop else {}
        tasks = [(seat, pack(share)) for seat, share in zip(seats, shares, strict=True) if share]
        found = self._answers(partial(_each, functions), tasks)
        return [[own[number] for own in found if number in own] for number in range(len(requests))]

    def _answers(self, function: Callable[[Any], T], tasks: list[tuple[str, Message]]) -> list[T]:
        packed = pack(function, self.catalogue)
        entries = self.catalogue.entries[:]

        def send(seat: str, argument: Message) -> Future[Message]:
            known = self.known.get(seat, 0)
            return self._submit(seat, answer, self.run, known, entries[known:], packed, argument)

        results: dict[int, T] = {}
        while len(results) < len(tasks):
            futures = {n: send(*task) for n, task in enumerate(tasks) if n not in results}
            for number, future in futures.items():
                result, error = future.result().open()
                if error is None:
                    results[number] = result
                elif not isinstance(error, Forgotten):
                    raise error
                self.known[tasks[number][0]] = 0 if error else len(entries)
        return [results[number] for number in range(len(tasks))]

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self.closed.set()
        self.watcher.join()

    def _submit(self, seat: str | None, function: Callable[..., T], *given: object) -> Future[T]:
        future: Future[T] = Future()
        self._start(future, seat, partial(function, *given))
        return future

    def _start(self, future: Future[T], seat: str | None, work: Callable[[], T]) -> None:
        where = {"workers": [seat], "allow_other_workers": True} if seat else {}
        try:
            with warnings.catch_warnings():
                # All travels inside the task, so that the scheduler can send it again.
                warnings.filterwarnings("ignore", "Sending large graph")
                task = self.client.submit(work, pure=False, **where)
        except Exception as error:  # Dask raises a plain Exception once its client has closed.
            raise self._lost(error) from None
        self.pending[future] = seat, work
        self.client.loop.add_callback(self._finish, future, task)

    async def _finish(self, future: Future[Any], task: Any) -> None:
        """Wait on the client's loop. A thread would wait for ever once the client closed."""
        with suppress(InvalidStateError):  # It was cancelled or given up on.
            try:
                future.set_result(await task)
            except RegpipeError as error:
                future.set_exception(error)
            except Exception as error:
                future.set_exception(self._lost(error))
        self.pending.pop(future, None)

    def _lost(self, error: BaseException) -> RegpipeError:
        cause = repr(error)
        if self.client.status != "running":
            cause = "its scheduler has stopped answering. Start it again, and rerun."
        return RegpipeError(f"the cluster at {self.address} could not finish: {cause}")

    def _seat_workers(self) -> bool:
        """Follow the workers as they come and go, and tell whether there are any."""
        threads = self.client.nthreads()
        self.caches = {worker: own for worker, own in self.caches.items() if worker in threads}
        for worker in sorted(threads.keys() - self.caches.keys()):
            self.caches[worker] = self.client.submit(
                cache_of, self.run, workers=[worker], priority=1, pure=False
            )
        self.seats = [worker for worker in self.caches for _ in range(threads[worker])]
        # Dask gives a newcomer no task that was left waiting for another worker.
        for future, (seat, work) in list(self.pending.items()):
            if seat and seat not in threads:
                self._start(future, None, work)
        return bool(threads)

    def _watch(self) -> None:
        staffed = time.monotonic()
        while not self.closed.wait(0.5):
            with suppress(Exception):  # A scheduler that does not answer has no workers for us.
                staffed = time.monotonic() if self._seat_workers() else staffed
            if time.monotonic() - staffed > PATIENCE_SECONDS:
                for future in list(self.pending):
                    with suppress(InvalidStateError):
                        future.set_exception(RegpipeError(_no_workers(self.address)))
