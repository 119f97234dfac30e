"""What travels between this process and a cluster's workers, and how a worker answers."""

import ctypes
import io
import pickle
import platform
import threading
from dataclasses import dataclass
from functools import cache
from types import CodeType
from typing import Any

import numpy as np
import pyarrow as pa

from regpipe.data.remote import cache as caches
from regpipe.data.remote.array import RemoteArray, Values, cluster_of
from regpipe.data.remote.reading import Reading
from regpipe.table import Column, Table
from regpipe.workers import one_blas_thread

_WIDE = (np.dtype(np.int64), np.dtype(np.float64))


@dataclass(frozen=True, repr=False)  # Dask logs the arguments of a task that fails.
class Message:
    """A compressed pickle."""

    size: int
    data: bytes

    def open(self) -> Any:
        return pickle.loads(pa.decompress(self.data, self.size, "zstd"))


class Forgotten(Exception):
    """A task came to a worker that lacks the start of the catalogue."""


class Catalogue:
    """What many tasks of a run need. Each worker is sent it once, and tasks only name it."""

    def __init__(self) -> None:
        self.entries: list[Message] = []  # An entry may name earlier ones.
        self._numbers: dict[int, tuple[int, object]] = {}  # Held, so that its id stays its own.
        self._lock = threading.RLock()

    def number(self, item: object) -> int:
        with self._lock:
            if id(item) not in self._numbers:
                self.entries.append(pack(item, self))
                self._numbers[id(item)] = len(self.entries) - 1, item
            return self._numbers[id(item)][0]


def pack(content: object, catalogue: Catalogue | None = None) -> Message:
    """With a `catalogue`, those parts of the content that recur go there, and are only named."""
    import cloudpickle  # It comes with Dask, whose absence `connect` explains.

    def reduce(item: object) -> Any:
        if catalogue and item is not content and _recurs(item):
            return _recall, (catalogue.number(item),)
        return _shuffled(item) or cloudpickle.Pickler.reducer_override(pickler, item)

    pickler = cloudpickle.Pickler(file := io.BytesIO())
    pickler.reducer_override = reduce
    pickler.dump(content)
    del pickler.reducer_override  # Or the cycle would keep all that was packed in memory.
    return Message(file.tell(), pa.compress(file.getbuffer(), "zstd", asbytes=True))


def _shuffled(item: object) -> Any:
    if type(item) is np.ndarray and item.dtype in _WIDE and item.ndim == 1 and len(item) > 99:
        # High bytes compress well side by side, and those of steps between rows best of all.
        values = np.diff(item, prepend=0) if item.dtype == np.int64 else item.copy()
        return _unshuffled, (values.view(np.uint8).reshape(-1, 8).T.tobytes(), item.dtype.str)
    return None


def _recurs(item: object) -> bool:
    if isinstance(item, Table):
        return cluster_of(item.columns) is not None
    if isinstance(item, Column):  # It may have a level for each row.
        return _recurs(item.values)
    if isinstance(item, RemoteArray):
        return item.is_shared
    return isinstance(item, CodeType | Reading)


def _recall(number: int) -> object:
    return caches.current.get().objects[number]


def _unshuffled(data: bytes, dtype: str) -> Values:
    values = np.frombuffer(data, np.uint8).reshape(8, -1).T.copy().view(dtype).ravel()
    return values.cumsum() if values.dtype == np.int64 else values


def answer(
    run: str, known: int, entries: list[Message], function: Message, argument: Message
) -> Message:
    """Call the function on a worker. Return its result, or its error to raise where it was sent.

    The `entries` of the catalogue follow those that the worker is thought to have, the `known`.
    """
    token = caches.current.set(own := caches.cache_of(run))
    try:
        _reuse_memory()
        if len(own.objects) < known:
            raise Forgotten
        for number, entry in enumerate(entries, known):
            if number not in own.objects:
                own.objects[number] = entry.open()
        with one_blas_thread():
            return pack((function.open()(argument.open()), None))
    except Exception as error:
        return pack((None, error))
    finally:
        caches.current.reset(token)


@cache
def _reuse_memory() -> None:
    """Dask has glibc return each freed block at once, so a pass would page every matrix in anew."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(mmap_threshold, 32 << 20)  # The most that glibc itself chooses.
        ctypes.CDLL(None).mallopt(trim_threshold, 64 << 20)
