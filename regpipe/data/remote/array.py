"""An array that stays on a cluster's workers, and that code can treat as NumPy's own."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import count, pairwise
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike, NDArray

from regpipe.data.remote.cache import cached
from regpipe.table import Frame, Indices
from regpipe.workers import Cluster, Subtotal, grand_total, subtotals

T = TypeVar("T")
Values: TypeAlias = NDArray[Any]

PIECE = 1 << 17  # Rows.
FEW = 50_000  # Up to this many rows are brought here, where passes over them cost no messages.
MOST_STEPS = 50  # Of a recipe. Pickle could not follow a much longer one.
_METHODS = ("all", "any", "max", "mean", "min", "std", "sum", "var")

keys = count()


class RemoteArray(NDArrayOperatorsMixin):
    """A read-only vector, held as the recipe by which any worker can make any piece of it.

    Arithmetic and selection give further recipes, and the functions in `summaries` return only
    their answers. All else fetches the values, so it is right, but slow.
    """

    ndim = 1

    def __init__(
        self,
        cluster: Cluster,
        make: Callable[[int], Values],
        bounds: Sequence[int] | Indices,
        dtype: DTypeLike = float,
        steps: int = 0,
    ) -> None:
        self.make, self.bounds, self.dtype = make, np.asarray(bounds), np.dtype(dtype)
        self.steps = steps
        self.is_shared = False  # Whether workers remember its recipe, so that it travels once.
        self.cluster: Cluster | None = cluster  # None on a worker.
        self.known: dict[str, Any] = {}  # What this process has already learnt of it.

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"cluster": None, "known": {}}

    def __len__(self) -> int:
        return int(self.bounds[-1])

    @property
    def size(self) -> int:
        return len(self)

    @property
    def shape(self) -> tuple[int]:
        return (len(self),)

    def kept(self) -> "RemoteArray":
        """Have each worker keep the pieces that it makes."""
        self.make, self.is_shared = partial(cached, next(keys), self.make), True
        return self

    def astype(self, dtype: DTypeLike) -> Any:
        return elementwise(partial(np.asarray, dtype=dtype), self)

    def map(self, function: Callable[[Values], T], bounds: Indices | None = None) -> list[T]:
        """Return `function` of each piece, or of each stretch between other `bounds`."""
        return self.reduce(lambda values: [function(values)], joined, bounds)

    def reduce(
        self,
        function: Callable[[Values], T],
        combine: Callable[[list[T]], T],
        bounds: Indices | None = None,
    ) -> T:
        """Combine `function` of the pieces. None that it sees is empty, unless the array is."""
        if not len(self):
            return function(np.empty(0, self.dtype))
        assert self.cluster is not None
        ends = np.unique(self.bounds) if bounds is None else bounds

        def of_piece(number: int) -> T:
            return function(self[ends[number] : ends[number + 1]])

        return reduced(self.cluster, of_piece, ends[:-1] / len(self), combine)

    def __getitem__(self, rows: Any) -> Any:
        if isinstance(rows, RemoteArray) and self.cluster:
            return self._selected(rows) if rows.dtype == bool else elementwise(self._at, rows)
        if isinstance(rows, slice):
            start, stop, step = rows.indices(len(self))
            if start == stop or (self.cluster is None and step == 1):
                return self._between(start, stop)
            rows = np.arange(start, stop, step)
        wanted = np.asarray(rows)
        if isinstance(rows, tuple) or wanted.dtype.kind not in "iu" or wanted.ndim > 1:
            return np.asarray(self)[rows]
        if wanted.size and not -len(self) <= wanted.min() <= wanted.max() < len(self):
            raise IndexError(f"an index is out of bounds for {len(self)} rows")
        found = self._at(np.atleast_1d(np.where(wanted < 0, wanted + len(self), wanted)))
        return found if wanted.ndim else found[0]

    def __iter__(self) -> Iterator[Any]:
        return iter(np.asarray(self))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Values:
        if self.cluster is None:
            return np.array(self[:], dtype, copy=copy)
        if "all" not in self.known:
            self.known["all"] = np.concatenate(self.map(np.asarray))
            self.known["all"].flags.writeable = False
        return np.array(self.known["all"], dtype, copy=copy)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(out, RemoteArray) for out in options.get("out", ())):
            del options["out"]  # So `a &= b` gives `a` a new array.
        if method == "__call__" and not options and ufunc.nout == 1 and not ufunc.signature:
            return elementwise(ufunc, *inputs)
        return getattr(ufunc, method)(*fetched(inputs), **fetched(options))

    def __array_function__(
        self, function: Callable[..., Any], types: Any, given: Any, options: Any
    ) -> Any:
        from regpipe.data.remote.summaries import summarised

        found = summarised(function, given, options)
        return function(*fetched(given), **fetched(options)) if found is NotImplemented else found

    def __getattr__(self, name: str) -> Any:
        if name in _METHODS:
            return partial(getattr(np, name), self)
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return getattr(np.asarray(self), name)

    def _piece(self, number: int) -> Values:
        last = self.known.get("piece")
        if last is None or last[0] != number:
            last = self.known["piece"] = number, self.make(number)
        values: Values = last[1]
        return values

    def _between(self, start: int, stop: int) -> Values:
        first, last = self.bounds.searchsorted([start, stop - 1], "right") - 1
        parts = [
            self._piece(number)[max(start - self.bounds[number], 0) : stop - self.bounds[number]]
            for number in (range(first, last + 1) if start < stop else ())
            if self.bounds[number] < self.bounds[number + 1]
        ]
        return parts[0] if len(parts) == 1 else np.concatenate([np.empty(0, self.dtype), *parts])

    def _at(self, rows: Indices) -> Values:
        if not len(rows):
            return np.empty(0, self.dtype)
        if self.cluster:
            gather([self], rows)
            if "all" in self.known or _are_many(rows, self):
                return np.asarray(self)[rows]
            have, values = self.known["some"]
            return np.asarray(values[have.searchsorted(rows)])
        if (rows[1:] < rows[:-1]).any():
            distinct, places = np.unique(rows, return_inverse=True)
            return self._at(distinct)[places]
        cuts = enumerate(pairwise(rows.searchsorted(self.bounds).tolist()))
        return np.concatenate(
            [self._piece(i)[rows[a:b] - self.bounds[i]] for i, (a, b) in cuts if a < b]
        )

    def _selected(self, keep: "RemoteArray") -> "RemoteArray":
        assert self.cluster is not None
        if len(keep) != len(self):
            raise IndexError(f"a mask of {len(keep)} rows does not match {len(self)} rows")
        ends = np.unique(keep.bounds)
        if "counts" not in keep.known:
            keep.known["counts"] = keep.map(np.count_nonzero)

        def piece(number: int) -> Values:
            rows = slice(ends[number], ends[number + 1])
            return np.asarray(self[rows][keep[rows]])

        bounds, steps = np.cumsum([0, *keep.known["counts"]]), 1 + max(self.steps, keep.steps)
        return RemoteArray(self.cluster, piece, bounds, self.dtype, steps)


def gather(arrays: Sequence[RemoteArray], rows: Indices) -> None:
    """Fetch at one go those of some rows that these arrays, all of one length, still lack."""
    wanted, lacking = np.zeros(len(rows), bool), []
    for array in (a for a in arrays if "all" not in a.known and not _are_many(rows, a)):
        have, values = array.known.get("some", (np.array([len(array)]), np.zeros(1, array.dtype)))
        if (lacks := have[have.searchsorted(rows)] != rows).any():
            wanted |= lacks
            lacking.append((array, have, values))
    if not lacking:
        return
    own, new = [array for array, _, _ in lacking], np.sort(rows[wanted])
    new = new[np.append(True, new[1:] > new[:-1])]
    assert own[0].cluster is not None
    found = own[0].cluster.spread(lambda some: [a[some] for a in own], new, new / len(own[0]))
    for (array, have, values), parts in zip(lacking, zip(*found, strict=True), strict=True):
        places = have.searchsorted(new)  # A row that it had is then there twice, which is harmless.
        array.known["some"] = (
            np.insert(have, places, new),
            np.insert(values, places, np.concatenate(parts)),
        )


def _are_many(rows: Indices, array: RemoteArray) -> bool:
    return len(rows) > max(2 * FEW, len(array) // 4)


def cluster_of(frame: Frame) -> Cluster | None:
    """Return the cluster that holds all these columns, if one does."""
    found = None
    for column in frame.values():
        if not isinstance(values := column.values, RemoteArray):
            return None
        found = values.cluster
    return found


def computed(
    cluster: Cluster, between: Callable[[int, int], Values], rows: int, dtype: DTypeLike
) -> RemoteArray:
    """Return the array whose values from `start` to `stop` are `between(start, stop)`."""

    def piece(number: int) -> Values:
        return between(number * PIECE, min((number + 1) * PIECE, rows))

    return RemoteArray(cluster, piece, [*range(0, rows, PIECE), rows], dtype)


def positions(cluster: Cluster, rows: int) -> RemoteArray:
    return computed(cluster, np.arange, rows, np.intp)


def uploaded(cluster: Cluster, mask: Values) -> RemoteArray:
    """Send a mask to the workers, at one bit for each row."""
    bits = np.packbits(mask)

    def between(start: int, stop: int) -> Values:
        return np.unpackbits(bits[start // 8 :], count=stop - start).view(bool)

    array = computed(cluster, between, len(mask), bool)
    array.is_shared = True
    return array


def elementwise(function: Callable[..., Any], *inputs: Any) -> Any:
    """Return `function` of the inputs, row by row. It stays on the workers if all of them do."""
    arrays = [one for one in inputs if isinstance(one, RemoteArray)]
    others = [one for one in inputs if not isinstance(one, RemoteArray)]
    cluster, steps = arrays[0].cluster, 1 + max(array.steps for array in arrays)
    if (
        not cluster
        or steps > MOST_STEPS
        or len({*map(len, arrays)}) > 1
        or any(map(np.ndim, others))
    ):
        return function(*fetched(inputs))
    bounds = arrays[0].bounds

    def between(start: int, stop: int) -> Values:
        own = (one[start:stop] if isinstance(one, RemoteArray) else one for one in inputs)
        with np.errstate(all="ignore"):
            return np.asarray(function(*own))

    return RemoteArray(
        cluster, lambda i: between(bounds[i], bounds[i + 1]), bounds, between(0, 0).dtype, steps
    )


def reduced(
    cluster: Cluster, function: Callable[[int], T], places: Values, combine: Callable[[list[T]], T]
) -> T:
    """Combine `function` of 0, 1, 2 and so on, each worked out where its place in the rows is."""

    def work(numbers: range) -> list[Subtotal[T]]:
        return subtotals(((number, 1, function(number)) for number in numbers), combine)

    return grand_total(joined(cluster.spread(work, range(len(places)), places)), combine)


def joined(lists: list[list[T]]) -> list[T]:
    return [item for own in lists for item in own]


def fetched(given: Any) -> Any:
    """Return a function's arguments with NumPy's own arrays in place of the remote ones."""
    if isinstance(given, RemoteArray):
        return np.asarray(given)
    if isinstance(given, Mapping):
        return {name: fetched(value) for name, value in given.items()}
    return type(given)(map(fetched, given)) if type(given) in (list, tuple) else given
