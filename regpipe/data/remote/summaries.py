"""NumPy's functions of a remote array, worked out on the workers with NumPy's own results."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from inspect import signature
from typing import Any

import numpy as np

from regpipe.data.remote.array import PIECE, RemoteArray, Values, elementwise, positions
from regpipe.table import Indices
from regpipe.workers import added

PICKED = 2_000  # Values that show where a rank lies.
NEAR = np.arange(-72, 73, 4)  # Places among them that are tried: three standard errors each way.


def summarised(function: object, given: Sequence[Any], options: Mapping[str, Any]) -> Any:
    """Return what NumPy's function would, or NotImplemented if that takes all the values."""
    own = _FUNCTIONS.get(function)
    if not (own and given and isinstance(given[0], RemoteArray) and given[0].cluster):
        return NotImplemented
    try:
        signature(own).bind(*given, **options)
    except TypeError:
        return NotImplemented
    return own(*given, **options) if len(given[0]) else NotImplemented


def order_statistics(values: Values | RemoteArray, ranks: Indices) -> Values:
    """Return the values that sorting would put at these places. There must be no NaN."""
    if not isinstance(values, RemoteArray):
        return np.partition(values, ranks)[ranks]
    return _ranked(values, np.asarray, len(values), ranks)


def _ranked(
    array: RemoteArray, among: Callable[[Values], Values], count: int, ranks: Indices
) -> Values:
    """Return order statistics of the `count` values that `among` takes from the pieces."""
    step = 1 if count <= 2 * PICKED else count // PICKED
    picked = np.sort(array.reduce(lambda piece: among(piece)[::step].copy(), np.concatenate))
    if step == 1:
        return picked[ranks]
    # Some values near each rank serve as edges. A rank falls on one, or between two that are close.
    near = ranks[:, None] * len(picked) // count + NEAR
    edges = np.unique(picked[near.clip(0, len(picked) - 1)])

    def cumulative(piece: Values) -> Values:
        ordered = np.sort(among(piece))
        return np.column_stack([ordered.searchsorted(edges, side) for side in ("left", "right")])

    # Even bins lie between the edges, and odd ones on them.
    starts = np.concatenate([[0], array.reduce(cumulative, added).ravel(), [count]])
    bins = starts.searchsorted(ranks, "right") - 1
    found, between = edges[(bins // 2).clip(max=len(edges) - 1)], bins % 2 == 0
    if between.any():
        wanted = np.isin(np.arange(len(starts) - 1), bins[between])
        skipped = np.cumsum(np.diff(starts) * ~wanted)
        rest, left = partial(_in_bins, among, edges, wanted), count - int(skipped[-1])
        found[between] = _ranked(array, rest, left, (ranks - skipped[bins])[between])
    return np.asarray(found)


def _in_bins(
    among: Callable[[Values], Values], edges: Values, wanted: Values, piece: Values
) -> Values:
    near, (first, last) = among(piece), np.flatnonzero(wanted)[[0, -1]] // 2
    near = near if first == 0 else near[near > edges[first - 1]]
    near = near if last == len(edges) else near[near < edges[last]]
    return np.asarray(near[wanted[edges.searchsorted(near) + edges.searchsorted(near, "right")]])


def _totals(array: RemoteArray) -> tuple[Any, Any, Any]:
    """Return the least value, the greatest, and the sum in NumPy's own pairwise order."""

    def halves(rows: int) -> tuple[int, ...]:
        return () if rows <= PIECE else (half := rows // 2 - rows // 2 % 8, rows - half)

    def sizes(rows: int) -> list[int]:
        return [size for half in halves(rows) for size in sizes(half)] or [rows]

    def total(rows: int, sums: Iterator[Any]) -> Any:
        return added([total(half, sums) for half in halves(rows)] or [next(sums)])

    if "totals" not in array.known:
        bounds = np.cumsum([0, *sizes(len(array))])
        parts = array.map(lambda v: (v.min().item(), v.max().item(), v.sum().item()), bounds)
        lows, highs, sums = (np.array(column) for column in zip(*parts, strict=True))
        array.known["totals"] = lows.min(), highs.max(), total(len(array), iter(sums))
    found: tuple[Any, Any, Any] = array.known["totals"]
    return found


def _mean(array: RemoteArray) -> Any:
    return _totals(array)[2] / len(array)


def _variance(array: RemoteArray, *, ddof: int = 0) -> Any:
    return _totals(np.square(array - _mean(array)))[2] / max(len(array) - ddof, 0)


def _median(array: RemoteArray, *, overwrite_input: bool = False) -> Any:
    if np.isnan(least := _totals(array)[0]):
        return least
    return order_statistics(array, np.unique([(len(array) - 1) // 2, len(array) // 2])).mean()


def _quantile(array: RemoteArray, shares: Any, *, method: Any = "linear") -> Any:
    if method not in ("linear", "lower") or np.isnan(_totals(array)[0]):
        return NotImplemented
    places = (len(array) - 1) * np.ravel(shares)
    below, above = np.floor(places).astype(np.intp), np.ceil(places).astype(np.intp)
    pairs = order_statistics(array, np.concatenate([below, above])).reshape(2, -1).T
    found = map(partial(np.quantile, method=method), pairs, places - below)
    return np.reshape(list(found), np.shape(shares))[()]


def _unique(
    array: RemoteArray, *, return_inverse: bool = False, return_counts: bool = False
) -> Any:
    def tally(piece: Values) -> tuple[Values, Values]:
        return np.unique(piece, return_counts=True)

    def merge(parts: list[tuple[Values, Values]]) -> tuple[Values, Values]:
        values, counts = (np.concatenate(column) for column in zip(*parts, strict=True))
        distinct, places = np.unique(values, return_inverse=True)
        return distinct, np.bincount(places, counts).astype(np.intp)

    # Sending many distinct values back with every later pass would cost more than fetching once.
    if return_inverse and len(np.unique(array[:: len(array) // PICKED + 1])) > 0.97 * PICKED:
        return NotImplemented
    distinct, counts = array.reduce(tally, merge)
    more = [elementwise(partial(np.searchsorted, distinct), array)] if return_inverse else []
    more += [counts] if return_counts else []
    return (distinct, *more) if more else distinct


def _bincount(array: RemoteArray, *, minlength: int = 0) -> Values:
    size = max(int(_totals(array)[1]) + 1, minlength)
    return array.reduce(partial(np.bincount, minlength=size), added)


def _flatnonzero(array: RemoteArray) -> Any:
    assert array.cluster is not None
    return positions(array.cluster, len(array))[array if array.dtype == bool else array != 0]


_FUNCTIONS: dict[object, Callable[..., Any]] = {
    np.min: lambda array: _totals(array)[0],
    np.max: lambda array: _totals(array)[1],
    np.ptp: lambda array: _totals(array)[1] - _totals(array)[0],
    np.sum: lambda array: _totals(array)[2],
    np.any: lambda array: np.any(_totals(array)[:2]),
    np.all: lambda array: _totals(array if array.dtype == bool else array != 0)[0],
    np.mean: _mean,
    np.var: _variance,
    np.std: lambda array, *, ddof=0: np.sqrt(_variance(array, ddof=ddof)),
    np.median: _median,
    np.quantile: _quantile,
    np.unique: _unique,
    np.bincount: _bincount,
    np.flatnonzero: _flatnonzero,
    np.where: lambda array, yes, no: elementwise(np.where, array, yes, no),
}
