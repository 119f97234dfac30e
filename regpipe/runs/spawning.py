"""An executor that is safe in any caller's program: this process works, and new ones join in.

A worker is a fresh interpreter, so it needs no main guard and inherits no threads. It takes a task
only once it has loaded, so short work never waits for it. If it dies, this process does its task.
"""

import gc
import os
import pickle
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, Future, InvalidStateError
from contextlib import suppress
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any, TypeVar

T = TypeVar("T")

DELAY = 0.1  # Seconds before a worker starts. Skipping a few jobs takes less.
_START = "import sys; sys.path[:] = sys.argv[1:]; from regpipe.runs.spawning import serve; serve()"


class _Call(Future[Any]):
    def __init__(self, work: Callable[[], object], pool: "SpawningPool") -> None:
        super().__init__()
        self.work, self._pool = work, pool

    def result(self, timeout: float | None = None) -> Any:
        self._pool.work_until(self)
        return super().result(timeout)


class SpawningPool(Executor):
    """Up to `count` workers, which first call `prepare`. Asking for a result does the work."""

    def __init__(self, count: int, prepare: Callable[[], object]) -> None:
        self._prepare, self._waiting = prepare, deque[_Call]()
        self._changed, self._closed = threading.Condition(), threading.Event()
        self._processes = list["subprocess.Popen[bytes]"]()
        has_python = sys.executable and not getattr(sys, "frozen", False)
        self._threads = [
            threading.Thread(target=self._feed, args=[place], daemon=True)
            for place in range(count if has_python else 0)
        ]
        for thread in self._threads:
            thread.start()

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        call = _Call(partial(fn, *args, **kwargs), self)
        with self._changed:
            self._waiting.append(call)
            self._changed.notify_all()
        return call

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Stop at once. A run is safe to kill at any point."""
        with self._changed:
            self._closed.set()
            self._changed.notify_all()
            for process in self._processes:
                process.kill()
        for thread in self._threads:
            thread.join()

    def work_until(self, wanted: _Call) -> None:
        """Make this call here or, while a worker has it, the next ones."""
        while call := self._take(wanted.done, wanted):
            self._finish(call, call.work())

    def _take(self, is_over: Callable[[], bool], wanted: _Call | None = None) -> _Call | None:
        with self._changed:
            while True:
                self._changed.wait_for(lambda: is_over() or self._waiting)
                if is_over():
                    return None
                self._waiting.remove(
                    call := wanted if wanted and wanted in self._waiting else self._waiting[0]
                )
                if not call.cancelled():
                    return call

    def _finish(self, call: _Call, result: object) -> None:
        with self._changed, suppress(InvalidStateError):  # It was cancelled meanwhile.
            call.set_result(result)
            self._changed.notify_all()

    def _feed(self, place: int) -> None:
        call = None
        try:
            # Whatever goes wrong there, the caller then meets it here and reports it.
            with suppress(Exception):
                if process := self._start(place):
                    with process:
                        _ask(process, self._prepare)
                        while call := self._take(self._closed.is_set):
                            self._finish(call, _ask(process, call.work))
        finally:
            with self._changed:
                self._waiting.extendleft([call] if call else [])
                self._changed.notify_all()

    def _start(self, place: int) -> "subprocess.Popen[bytes] | None":
        """Wait until there is work for this worker, and return its process. None if none came."""
        self._closed.wait(DELAY)
        with self._changed:
            self._changed.wait_for(lambda: self._closed.is_set() or len(self._waiting) > place)
            if self._closed.is_set():
                return None
            process = subprocess.Popen(
                [sys.executable, "-c", _START, *_import_path()],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env={**os.environ, "PYTHONSAFEPATH": "1", "OPENBLAS_NUM_THREADS": "1"},
            )
            self._processes.append(process)
            return process


def _import_path() -> list[str]:
    """Return the caller's, less the current folder and the script's, where studies may lie."""
    script = getattr(sys.modules.get("__main__"), "__file__", None) or "script"
    theirs = {Path.cwd().resolve(), Path(script).resolve().parent}
    home = Path(__file__).resolve().parents[2]
    folders = (Path(entry).resolve() for entry in sys.path)
    return [str(folder) for folder in (*folders, home) if folder == home or folder not in theirs]


def _ask(process: "subprocess.Popen[bytes]", work: Callable[[], object]) -> Any:
    assert process.stdin is not None
    assert process.stdout is not None
    _send(work, process.stdin)
    return pickle.load(process.stdout)


def _send(message: object, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def serve() -> None:
    """Answer each call that arrives on standard input, and never outlive the caller."""
    gc.set_threshold(200_000)  # As the command line does.
    calls, answers = SimpleQueue[Callable[[], object]](), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints must not pass for an answer.

    def listen() -> None:
        try:
            while True:
                calls.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    try:
        while True:
            _send(calls.get()(), answers)
    finally:
        os._exit(1)
