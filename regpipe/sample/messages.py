"""What travels between this process and a cluster's workers, and how a worker answers."""

import ctypes
import io
import pickle
import platform
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa

from regpipe.data.remote import cache as caches
from regpipe.data.remote.array import RemoteArray, Values, cluster_of
from regpipe.table import Table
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
    """A task named an object that its worker was never sent."""


def pack(content: object, shared: dict[int, object] | None = None) -> Message:
    """With `shared`, remote tables and arrays are only named, and are added to it."""
    import cloudpickle  # It comes with Dask, whose absence `connect` explains.

    pickler = cloudpickle.Pickler(file := io.BytesIO())
    pickler.reducer_override = partial(_reduce, shared, pickler.reducer_override)
    pickler.dump(content)
    del pickler.reducer_override  # Or the cycle would keep all that was packed in memory.
    return Message(file.tell(), pa.compress(file.getbuffer(), "zstd", asbytes=True))


def _reduce(shared: dict[int, object] | None, usual: Callable[[object], Any], item: object) -> Any:
    if shared is not None and _is_shared(item):
        shared[id(item)] = item
        return _recall, (id(item),)
    if type(item) is np.ndarray and item.dtype in _WIDE and item.ndim == 1 and len(item) > 99:
        # High bytes compress well side by side, and those of steps between rows best of all.
        values = np.diff(item, prepend=0) if item.dtype == np.int64 else item.copy()
        return _unshuffled, (values.view(np.uint8).reshape(-1, 8).T.tobytes(), item.dtype.str)
    return usual(item)


def _is_shared(item: object) -> bool:
    if isinstance(item, Table):
        return cluster_of(item.columns) is not None
    return isinstance(item, RemoteArray) and item.is_shared


def _recall(key: int) -> object:
    try:
        return caches.current.get().objects[key]
    except KeyError:
        raise Forgotten from None


def _unshuffled(data: bytes, dtype: str) -> Values:
    values = np.frombuffer(data, np.uint8).reshape(8, -1).T.copy().view(dtype).ravel()
    return values.cumsum() if values.dtype == np.int64 else values


def answer(run: str, shared: Message, function: Message, argument: Message) -> Message:
    """Call the function on a worker. Return its result, or its error to raise where it was sent."""
    token = caches.current.set(own := caches.cache_of(run))
    try:
        _reuse_memory()
        own.objects |= shared.open()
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
