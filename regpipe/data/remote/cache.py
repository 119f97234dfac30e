"""What a worker keeps between the tasks of one run. Anything in it can be made again."""

import mmap
import tempfile
import threading
import weakref
from collections.abc import Callable, Hashable
from contextvars import ContextVar
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regpipe.data.spill import no_room

# Bytes. Each map holds a file open, and a wide table has more small pieces in use than is allowed.
LEAST_MAPPED = 1 << 19


class Cache:
    """Arrays go to a temporary file with no name, which the system holds in memory if it can."""

    def __init__(self, run: str) -> None:
        self.run = run
        self.objects: dict[int, object] = {}  # Those that tasks name, and do not carry.
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._places: dict[Hashable, tuple[int, np.dtype[Any], int]] = {}
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.raw.close)  # A full disk fails any flush.

    def __reduce__(self) -> tuple[object, ...]:
        return cache_of, (self.run,)

    def __contains__(self, key: Hashable) -> bool:
        return key in self._places

    def __getitem__(self, key: Hashable) -> NDArray[Any]:
        start, dtype, size = self._places[key]
        if size < LEAST_MAPPED:
            with self._lock:
                self._file.seek(start)
                return np.frombuffer(self._file.read(size), dtype)
        return np.frombuffer(
            mmap.mmap(self._file.fileno(), size, offset=start, access=mmap.ACCESS_READ), dtype
        )

    def add(self, key: Hashable, values: NDArray[Any]) -> None:
        with self._lock:
            if key in self._places:
                return
            try:
                end = self._file.seek(0, 2)
                start = self._file.seek(end + -end % mmap.ALLOCATIONGRANULARITY)
                self._file.write(np.ascontiguousarray(values).data)
                self._file.flush()
            except OSError as error:
                raise no_room(error) from None
            self._places[key] = start, values.dtype, values.nbytes


current: ContextVar[Cache] = ContextVar("cache")  # Set for the length of a task.
_caches = weakref.WeakValueDictionary[str, Cache]()
_opening = threading.Lock()


def cache_of(run: str) -> Cache:
    """Return this process's cache for a run. It lasts as long as something holds it."""
    with _opening:
        return _caches.get(run) or _caches.setdefault(run, Cache(run))


def cached(key: Hashable, make: Callable[[int], NDArray[Any]], number: int) -> NDArray[Any]:
    """Return `make(number)`, which is worked out only once on each worker."""
    cache = current.get()
    if (key, number) not in cache:
        cache.add((key, number), make(number))
    return cache[key, number]
