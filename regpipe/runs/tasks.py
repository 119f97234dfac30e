"""Units of work that an executor can take, so that one that fails does not stop the others."""

import os
import threading
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager
from dataclasses import field
from typing import TypeAlias, TypeVar

from regpipe import progress
from regpipe.data import urls
from regpipe.errors import InputError, RegpipeError
from regpipe.frozen import frozen
from regpipe.runs.execute import CHECK_FAILED, Outcome

T = TypeVar("T")
Result: TypeAlias = Outcome | RegpipeError

AHEAD = 256  # Tasks that `in_turn` lets wait in memory.
# A Dask worker may have several threads, but rendering sets matplotlib's global options.
_ONE_AT_A_TIME = threading.Lock()


@frozen
class Task:
    """Both it and its result can be pickled."""

    label: str
    work: Callable[[], Result]
    urls: Mapping[str, str] = field(default_factory=dict, repr=False)  # Secrets, by variable.


def attempt(label: str, work: Callable[[], T]) -> T | RegpipeError:
    """Return what `work` returns, or whatever it raises as an error that can be pickled."""
    try:
        return work()
    except InputError as error:
        return InputError(*error.faults)
    except RegpipeError as error:
        return RegpipeError(str(error))
    except MemoryError as error:
        return RegpipeError(f"{label}: there is not enough memory. {error}".strip())
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        return RegpipeError(
            f"{label}: this is a fault in regpipe, and not in the study. Please report it: "
            f"{type(error).__name__}: {error} "
            f"(at {os.path.basename(frame.filename)}:{frame.lineno})"
        )


def gravest(codes: Iterable[int]) -> int:
    """Return the gravest exit code: wrong input, then a failed run, then a failed check."""
    found = set(codes)
    return next((code for code in (2, 1, CHECK_FAILED) if code in found), 0)


def in_turn(tasks: Iterable[Task], executor: Executor | None) -> Iterator[Result]:
    """Yield the results in order. With no `executor`, the tasks run in this process."""
    if executor is None:
        yield from (attempt(task.label, task.work) for task in tasks)
        return
    pending = deque[tuple[Future[Result], Task]]()
    try:
        for task in tasks:
            pending.append((submit(executor, task), task))
            if len(pending) > AHEAD:
                yield collect(*pending.popleft())
        while pending:
            yield collect(*pending.popleft())
    finally:
        for future, _ in pending:
            future.cancel()


@contextmanager
def processes(count: int) -> Iterator[Executor]:
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import active_children

    others = set(active_children())
    with ProcessPoolExecutor(count, initializer=_start_worker) as pool:
        try:
            yield pool
        except BaseException:
            for child in set(active_children()) - others:
                child.kill()  # A run is safe to kill at any point.
            raise


def _start_worker() -> None:
    """Leave Ctrl-C to the parent, and never outlive it."""
    import signal
    from multiprocessing import parent_process

    def follow(wait: Callable[[], None]) -> None:
        wait()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if parent := parent_process():
        threading.Thread(target=follow, args=[parent.join], daemon=True).start()


def _work(task: Task) -> Result:
    # Workers' bars would overwrite one another.
    with _ONE_AT_A_TIME, progress.shown(False), urls.lent(task.urls):
        return attempt(task.label, task.work)


def submit(executor: Executor, task: Task) -> Future[Result]:
    try:
        return executor.submit(_work, task)
    except BrokenExecutor as error:
        lost = Future[Result]()
        lost.set_exception(error)
        return lost


def collect(future: Future[Result], task: Task) -> Result:
    try:
        return future.result()
    except RegpipeError as error:
        return error
    except BrokenExecutor:
        pass  # One dead worker breaks the pool for all, so each job gets a try of its own.
    try:
        with processes(1) as alone:
            return alone.submit(_work, task).result()
    except BrokenExecutor:
        return RegpipeError(
            f"{task.label}: its process was killed, most likely for lack of memory."
        )
