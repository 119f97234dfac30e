"""Threads whose requests wait for one another, and are then answered at one go."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, TypeVar

A = TypeVar("A")
T = TypeVar("T")


class Lockstep(Generic[A, T]):
    def __init__(self, threads: int, answer: Callable[[list[A]], list[T]]) -> None:
        self._running, self._answer = threads, answer
        self._waiting: dict[Future[T], A] = {}
        self._lock = threading.Lock()

    def ask(self, request: A) -> T:
        future = Future[T]()
        with self._lock:
            self._waiting[future] = request
            self._answer_if_all_wait()
        return future.result()

    def leave(self) -> None:
        """Each thread must call this when it has no more to ask."""
        with self._lock:
            self._running -= 1
            self._answer_if_all_wait()

    def _answer_if_all_wait(self) -> None:
        if not 0 < self._running == len(self._waiting):
            return
        waiting, self._waiting = self._waiting, {}
        try:
            results = self._answer([*waiting.values()])
        except Exception as error:
            for future in waiting:
                future.set_exception(error)
        else:
            for future, result in zip(waiting, results, strict=True):
                future.set_result(result)
