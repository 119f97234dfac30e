"""A Dask cluster as a pool of workers."""

import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, InvalidStateError
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from regpipe.errors import RegpipeError
from regpipe.version import __version__
from regpipe.workers import Pool, remote

T = TypeVar("T")

CONNECT_SECONDS = 10
PATIENCE_SECONDS = 30  # How long a cluster may have no workers before the run gives up.


@contextmanager
def connect(address: str) -> Iterator[Pool]:
    """Factorise on the cluster while this is open. Its pool can also take whole studies."""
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
    with client:
        threads = _prepare(client, address)
        with _Cluster(client, address) as executor:
            token = remote.set(pool := Pool(executor, threads))
            try:
                yield pool
            finally:
                remote.reset(token)


def _prepare(client: Any, address: str) -> int:
    """Wait for a worker, check that all run this regpipe, and count their threads."""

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
    return max(1, sum(client.nthreads().values()))


def _no_workers(address: str) -> str:
    return (
        f"the cluster at {address} has had no workers for {PATIENCE_SECONDS} seconds. "
        f"Start one with `dask worker {address}`."
    )


def _work(function: Callable[..., T], *arguments: object, **keywords: object) -> T:
    with threadpool_limits(1, "blas"):  # As in one process, so that the last digits agree.
        return function(*arguments, **keywords)


class _Cluster(Executor):
    """Dask reruns a dead worker's tasks elsewhere, but waits for ever if no worker is left."""

    def __init__(self, client: Any, address: str) -> None:
        self.client = client
        self.address = address
        self.pending: dict[Future[Any], Any] = {}
        self.closed = threading.Event()
        self.watcher = threading.Thread(target=self._watch, daemon=True)
        self.watcher.start()

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        future: Future[T] = Future()
        try:
            with warnings.catch_warnings():
                # Rows travel inside the task, so that the scheduler can send them again.
                warnings.filterwarnings("ignore", "Sending large graph")
                task = self.client.submit(_work, fn, *args, pure=False, **kwargs)
        except Exception as error:  # Dask raises a plain Exception once its client has closed.
            raise self._lost(error) from None
        self.pending[future] = task
        task.add_done_callback(lambda _: self._finish(future, task))
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self.closed.set()
        self.watcher.join()

    def _finish(self, future: Future[Any], task: Any) -> None:
        with suppress(InvalidStateError):  # It was cancelled or given up on.
            try:
                future.set_result(task.result())
            except RegpipeError as error:
                future.set_exception(error)
            except Exception as error:
                future.set_exception(self._lost(error))
        self.pending.pop(future, None)

    def _lost(self, error: BaseException) -> RegpipeError:
        return RegpipeError(f"the cluster at {self.address} could not finish: {error!r}")

    def _watch(self) -> None:
        staffed = time.monotonic()
        while not self.closed.wait(0.5):
            with suppress(Exception):  # A scheduler that does not answer has no workers for us.
                staffed = time.monotonic() if self.client.nthreads() else staffed
            if time.monotonic() - staffed > PATIENCE_SECONDS:
                for future in list(self.pending):
                    with suppress(InvalidStateError):
                        future.set_exception(RegpipeError(_no_workers(self.address)))
