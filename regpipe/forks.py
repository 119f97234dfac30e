"""Work done in a copy of this process, so that a short run has the use of another core.

It only ever saves time: where there is no copy, or the copy fails, this process does the work.
Only the command line allows it, since a caller's program may have threads that a copy would lack.
"""

import os
import pickle
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from typing import Any, Generic, TypeVar

from regpipe import progress
from regpipe.errors import RegpipeError
from regpipe.workers import CORES

A = TypeVar("A")
T = TypeVar("T")

_PR_SET_PDEATHSIG = 1
_allowed = ContextVar("forks", default=False)
_dying: list[int] = []  # Waiting for a killed copy to free its memory takes 6 ms.


@contextmanager
def allowed(is_wanted: bool = True) -> Iterator[None]:
    token = _allowed.set(is_wanted and CORES > 1 and sys.platform == "linux")
    try:
        yield
    finally:
        _allowed.reset(token)


def is_allowed() -> bool:
    return _allowed.get()


class Fork(Generic[T]):
    """Calls `function` once. With `prepare`, the copy runs that and waits for the arguments."""

    def __init__(
        self, function: Callable[..., T], prepare: Callable[[], object] | None = None
    ) -> None:
        self._function, self._waits, self._process = function, prepare is not None, 0
        if not _allowed.get():
            return
        (asked, ask), (answers, answer), parent = os.pipe(), os.pipe(), os.getpid()
        with suppress(OSError):
            if not (process := os.fork()):
                _serve(function, prepare, asked, answer, parent)
            self._process = process
        os.close(asked)
        os.close(answer)
        self._ask, self._answers = open(ask, "wb"), open(answers, "rb")  # noqa: SIM115

    @property
    def is_running(self) -> bool:
        return bool(self._process)

    def result(self, *arguments: object) -> T:
        """Return what the function returns. The arguments and the result must pickle."""
        answer: list[Any] = []
        if self._process:
            with suppress(OSError, EOFError, pickle.PickleError):
                if self._waits:
                    pickle.dump(arguments, self._ask, pickle.HIGHEST_PROTOCOL)
                    self._ask.flush()
                answer = pickle.load(self._answers)
            self.close()
        if answer and answer[1]:
            raise answer[1]
        return answer[0] if answer else self._function(*arguments)

    def close(self) -> None:
        if self._process:
            with suppress(OSError):  # It is gone already, if the launcher ignores SIGCHLD.
                os.kill(self._process, signal.SIGKILL)
                _dying.append(self._process)
            self._process, _dying[:] = 0, filter(_lingers, _dying)
            for pipe in (self._ask, self._answers):
                with suppress(OSError):
                    pipe.close()

    def __enter__(self) -> "Fork[T]":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _lingers(process: int) -> bool:
    """Reap a copy if it has ended."""
    with suppress(OSError):
        return not os.waitpid(process, os.WNOHANG)[0]
    return False


def _serve(
    function: Callable[..., object],
    prepare: Callable[[], object] | None,
    asked_at: int,
    answer_at: int,
    parent: int,
) -> None:
    try:
        _die_with(parent)
        with (
            open(asked_at, "rb") as asked,
            open(answer_at, "wb") as answer,
            allowed(False),
            progress.shown(False),
        ):
            if prepare:
                prepare()
            try:
                outcome = [function(*(pickle.load(asked) if prepare else ())), None]
            except RegpipeError as error:
                outcome = [None, error]
            pickle.dump(outcome, answer, pickle.HIGHEST_PROTOCOL)
    finally:
        os._exit(0)  # Whatever went wrong, the original process now meets it and reports it.


def _die_with(parent: int) -> None:
    """A copy that lived on would hold the output folder's lock, and keep a scheduler waiting."""
    import ctypes

    if ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL) or os.getppid() != parent:
        raise ChildProcessError


def shared(
    function: Callable[[A], T], items: Sequence[A], advance: Callable[[float], None], pays: bool
) -> list[T]:
    """Map on every core, if that `pays`. No item may depend on what another leaves behind."""
    count = min(CORES, len(items)) if pays and _allowed.get() else 1
    results: list[Any] = [None] * len(items)
    with ExitStack() as stack:
        forks = {
            first: stack.enter_context(Fork(lambda own=items[first::count]: [*map(function, own)]))
            for first in range(1, count)
        }
        if forks:  # Every core is taken.
            stack.enter_context(allowed(False))
        for place in range(0, len(items), count):
            results[place] = function(items[place])
            advance(min(count, len(items) - place))
        for first, fork in forks.items():
            results[first::count] = fork.result()
    return results
