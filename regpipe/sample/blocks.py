"""Some rows of a table, visited block by block."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import field, fields, replace
from functools import cached_property
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from regpipe import progress
from regpipe.data.remote import array
from regpipe.data.remote.array import FEW, RemoteArray
from regpipe.data.spill import release
from regpipe.errors import InputError, Unfittable, listing
from regpipe.formula import Expression, Scope, read
from regpipe.formula.groups import ranks
from regpipe.frozen import frozen
from regpipe.sample.lags import Lags, Window
from regpipe.table import Array, Column, Frame, Indices, Mask, Range, Table
from regpipe.workers import Cluster, added, combined, in_order, remote

T = TypeVar("T")
S = TypeVar("S", bound=np.generic)

SMALL = 8_192  # Up to this many rows are one block, whose columns are kept between passes.
CELLS = 1 << 20  # The size of a block's matrix.


class _Rows(Mapping[str, Column]):
    """Cuts rows out of a column only when that column is asked for."""

    def __init__(self, frame: Frame, rows: slice | Indices) -> None:
        self.frame = frame
        self.rows = rows
        self._is_remote = not isinstance(rows, slice) and array.cluster_of(frame) is not None
        if self._is_remote and np.size(cast(Indices, rows)) <= SMALL:
            self.fetch(frame)

    def __getitem__(self, name: str) -> Column:
        column = self.frame[name]
        part = column[self.rows]
        if not isinstance(self.rows, slice):  # A few scattered rows can page in a whole column.
            release(column.values)
        return part

    def fetch(self, names: Iterable[str]) -> None:
        """Bring these columns' rows from a cluster together, and not one by one."""
        if self._is_remote:
            columns = [cast(RemoteArray, self.frame[name].values) for name in {*names}]
            array.gather(columns, cast(Indices, self.rows))

    def __iter__(self) -> Iterator[str]:
        return iter(self.frame)

    def __len__(self) -> int:
        return len(self.frame)


class Block(Scope):
    """Consecutive rows of a sample, from position `start`."""

    def __init__(self, sample: "Sample", start: int, stop: int) -> None:
        rows = slice(start, stop) if sample.index is None else sample.index[start:stop]
        filled = {expression: column[rows] for expression, column in sample.filled.items()}
        super().__init__(_Rows(sample.table.columns, rows), stop - start, filled)
        self.start, self.token = start, sample.token
        self.weighted = sample.weights is not None or sample.counts is not None
        self._weights = sample.weights
        self._counts = None if sample.counts is None else sample.counts[start:stop]

    def fetch(self, expressions: Iterable[Expression]) -> None:
        """Say what will be asked for, so that a cluster is told the rows only once."""
        if isinstance(frame := self.frame, _Rows):
            frame.fetch(name for expression in expressions for name in expression.columns)

    def matrix(self, expressions: tuple[Expression, ...] | list[Expression]) -> Array:
        self.fetch(expressions)
        return super().matrix(expressions)

    def own(self, values: NDArray[S]) -> NDArray[S]:
        """Cut this block's rows out of values for all the sample's."""
        return values[self.start : self.start + self.rows]

    def packed(self, expressions: Iterable[Expression]) -> "Block":
        """Hold just the file's columns behind these, so that the block is cheap to send."""
        needed = [*expressions, *([self._weights] if self._weights else [])]
        names = dict.fromkeys(name for expression in needed for name in expression.columns)
        self.frame = {name: self.frame[name] for name in names}
        return self

    @cached_property
    def counts(self) -> Array:
        return np.ones(self.rows) if self._counts is None else self._counts

    @cached_property
    def precision(self) -> Array:
        """The study's weights."""
        return np.ones(self.rows) if self._weights is None else self.values(self._weights)

    @cached_property
    def weights(self) -> Array:
        """The weight of each row in a sum of squares."""
        return self.precision * self.counts if self.weighted else np.ones(self.rows)


@frozen(eq=False)
class Sample:
    """Rows of a table, in its order. A position counts within the sample, from 0.

    If its rows are on a `cluster`, passes go there, and what has a value for each row stays there
    as a `RemoteArray`. So a pass must return what it finds, and change nothing.
    """

    table: Table
    index: Indices | None = None  # The table's rows, or None for all of them.
    labels: Column | None = None  # One for each row of the table.
    weights: Expression | None = None
    counts: Array | None = None  # How often each row was drawn, in a bootstrap resample.
    # Values for every row of the table, which stand in for some expressions' own.
    filled: Mapping[Expression, Column] = field(default_factory=dict, repr=False)
    medians: tuple[Expression, ...] = ()  # The fills that each fold learns for itself.
    # Solutions that an iterative fit may start from. Folds and resamples share their parent's.
    starts: dict[Any, Any] = field(default_factory=dict, repr=False)
    lags: Lags | None = None  # For a study that looks at earlier periods.

    @cached_property
    def token(self) -> object:
        """Its blocks carry this, which tells them from other samples' without holding the table."""
        return object()

    @cached_property
    def _codes(self) -> dict[Expression, Indices]:
        return {}

    @cached_property
    def _ranges(self) -> dict[Expression, Range]:
        is_whole = self.index is None and not self.filled
        columns = self.table.columns.items() if is_whole else ()
        return {read(name): column.range for name, column in columns if column.range}

    @cached_property
    def cluster(self) -> Cluster | None:
        """Where its passes go. A few rows, a resample and filled rows are fetched instead."""
        is_here = isinstance(self.index, np.ndarray) or self.counts is not None or self.filled
        return None if is_here or self.rows <= FEW else array.cluster_of(self.table.columns)

    def __getstate__(self) -> dict[str, Any]:
        """Leave behind what only saves this process work."""
        return {own.name: getattr(self, own.name) for own in fields(self)} | {"starts": {}}

    @property
    def rows(self) -> int:
        return self.table.rows if self.index is None else len(self.index)

    @property
    def n(self) -> int:
        return self.rows if self.counts is None else int(self.counts.sum())

    def take(self, positions: Indices, counts: Array | None = None) -> "Sample":
        if counts is None and self.counts is not None:
            counts = self.counts[positions]
        most = max(2 * FEW, self.rows // 100) if isinstance(positions, np.ndarray) else FEW
        if self.cluster is None or len(positions) <= most or counts is not None:
            return replace(self, index=np.asarray(self.table_rows(positions)), counts=counts)
        if isinstance(positions, np.ndarray) and (positions[1:] > positions[:-1]).all():
            keep = np.zeros(self.rows, bool)
            keep[positions] = True
            positions = np.flatnonzero(array.uploaded(self.cluster, keep))
        return replace(self, index=self.table_rows(positions))

    def apart(self) -> "Sample":
        """Return these rows with `starts` of their own, so that no other fit sees what they add."""
        return replace(self, starts={key: copy(value) for key, value in self.starts.items()})

    def where(self, keep: Mask) -> "Sample":
        some = self if keep.all() else self.take(np.flatnonzero(keep))
        if isinstance(index := cast(object, some.index), RemoteArray):
            index.is_shared = True  # Such samples are few, and have many passes.
        return some

    def thinned(self, most: int) -> "Sample":
        """Take at most `most` rows, evenly spread."""
        if self.rows <= most:
            return self
        return self.take(np.linspace(0, self.rows - 1, most).astype(np.intp))

    def positions(self) -> Indices:
        if self.cluster is None:
            return np.arange(self.rows)
        return cast(Indices, array.positions(self.cluster, self.rows))

    def made_beside(self, make: Callable[[], Indices], size: int) -> Indices:
        """Return `make()`, which has `size` values. On a cluster, each worker makes its own."""
        if self.cluster is None:
            return make()
        return cast(Indices, RemoteArray(self.cluster, lambda _: make(), [0, size], np.intp).kept())

    def table_rows(self, positions: Indices) -> Indices:
        return positions if self.index is None else self.index[positions]

    def label(self, position: int) -> int | str:
        """Name a row as its owner would: by its id, or else by its data row in the file."""
        row = position if self.index is None else int(self.index[position])
        if self.labels is None or np.isnan(self.labels.values[row]):
            return int(row) + 1
        return self.labels.text(row)

    def name_rows(self, positions: Indices) -> str:
        """Write "row 3" or "rows 3, 8 and 9"."""
        names = [str(self.label(position)) for position in positions[:6]]
        if len(positions) > 6:
            names.append(f"{len(positions) - 6:,} more")
        return ("row " if len(positions) == 1 else "rows ") + listing(names)

    @cached_property
    def whole(self) -> Block:
        """All the rows as one block. For samples known to be small: see `thinned`."""
        return Block(self, 0, self.rows)

    def map(
        self, function: Callable[[Block], T], width: int = 1, uses: Sequence[Expression] = ()
    ) -> Iterator[T]:
        """Make one pass. `width` is about how many columns `function` holds at once.

        Saying all that it `uses` lets blocks of this process's own rows be sent to a cluster.
        Sums over the rows use `dot`: with a small result, `@` lets no other thread run meanwhile.
        """
        if self.rows <= SMALL:
            yield function(self.whole)
            return
        if self.cluster:
            yield from self.reduce(lambda block: [function(block)], array.joined, width)
            return
        starts = self._starts(width)
        blocks = (self._block(starts, number) for number in range(len(starts)))
        is_own = uses and not array.cluster_of(self.table.columns)
        if pool := remote.get() if is_own else None:
            blocks = (block.packed(uses) for block in blocks)
        with progress.track("Passing over the rows", len(starts)) as advance:
            # One block gains nothing from a thread, which takes as long to wake as a light pass.
            is_one = len(starts) == 1 and not pool
            results = map(function, blocks) if is_one else in_order(function, blocks, pool)
            for done, result in enumerate(results, 1):
                yield result
                advance(1)
                if done % 8 == 0 or done == len(starts):
                    for column in self.table.columns.values():
                        release(column.values)

    def reduce(
        self,
        function: Callable[[Block], T],
        combine: Callable[[list[T]], T],
        width: int = 1,
        uses: Sequence[Expression] = (),
    ) -> T:
        """Make one pass, and `combine` neighbours' results until one is left."""
        if self.cluster is None:
            return combined(self.map(function, width, uses), combine)
        starts = self._starts(width)
        places = np.arange(0, self.rows, starts.step) / self.rows
        return array.reduced(
            self.cluster, lambda number: function(self._block(starts, number)), places, combine
        )

    def _starts(self, width: int) -> range:
        return range(0, self.rows, max(CELLS // max(width, 8), 4 * width))

    def _block(self, starts: range, number: int) -> Block:
        return Block(self, starts[number], min(starts[number] + starts.step, self.rows))

    def _computed(self, function: Callable[[Block], Any], dtype: type) -> RemoteArray:
        assert self.cluster is not None
        return array.computed(
            self.cluster, lambda start, stop: function(Block(self, start, stop)), self.rows, dtype
        )

    def total(self, function: Callable[[Block], Array], width: int = 1) -> Array:
        """Add up `function` over the blocks."""
        return self.reduce(function, added, width)

    def mask(self, function: Callable[[Block], Mask]) -> Mask:
        if self.cluster:
            return cast(Mask, self._computed(function, bool).kept())
        return np.concatenate(list(self.map(function)))

    def evaluate(self, expression: Expression) -> Column:
        kind = self.probe(expression)
        if self.cluster and kind.values.ndim == 1:
            there = self._computed(lambda block: block.values(expression), float)
            return replace(kind, values=cast(Array, there))
        values, filled = np.empty((self.rows, *kind.values.shape[1:])), 0
        for part in self.map(lambda block: block.values(expression)):
            values[filled : filled + len(part)] = part
            filled += len(part)
        return replace(kind, values=values)

    def probe(self, expression: Expression) -> Column:
        return Block(self, 0, 0).column(expression)

    def distinct(self, expression: Expression) -> Array:
        values: Array = self.reduce(
            lambda block: np.unique(block.values(expression)),
            lambda parts: np.unique(np.concatenate(parts)),
        )
        return values[~np.isnan(values)]

    def codes(self, expression: Expression) -> Indices:
        """Number each row's group from 0, in order of value. Gaps are one group."""
        if expression not in self._codes:
            self._codes[expression] = ranks(self.evaluate(expression).values)
        return self._codes[expression]

    def ranges(self, expressions: Sequence[Expression]) -> list[Range]:
        """Return each one's range. A single pass finds all that are not yet known."""
        if new := [expression for expression in expressions if expression not in self._ranges]:
            found = self.reduce(
                lambda block: [Range.of(block.values(expression)) for expression in new],
                lambda parts: [*map(Range.joined, zip(*parts, strict=True))],
            )
            self._ranges.update(zip(new, found, strict=True))
        return [self._ranges[expression] for expression in expressions]

    def earlier(self, x: Expression, nearest: int, farthest: int, label: str | None) -> Expression:
        if self.lags is None:
            raise InputError("earlier periods need an order. Write `time: COLUMN` as well.")
        return self.lags.column(Window(x, nearest, farthest), label)

    def finite(self, expression: Expression, label: str) -> float:
        def undefined(block: Block) -> Mask:
            values = block.values(expression).reshape(block.rows, -1)
            return np.asarray(~np.isfinite(values).all(axis=1))

        (own,) = self.ranges([expression])
        largest = max(0.0, own.high, -own.low)
        if np.isfinite(largest) and not own.has_gaps:
            return largest
        positions = np.flatnonzero(self.mask(undefined))
        first = self.take(positions[:1]).whole.frame
        values = listing(f"{name} is {first[name].text(0)}" for name in expression.columns)
        which = "in the first, " if len(positions) > 1 else ""
        where = f" ({which}{values})" if values else ""
        raise Unfittable(
            f"{label} is undefined in {self.name_rows(positions)}{where}. "
            f"{_remedy(label)}, or leave those rows out of every model with `filter`."
        )


def _remedy(label: str) -> str:
    if label.startswith("cut("):
        return "Widen the breaks or add include.lowest = TRUE"
    if label.startswith("log"):
        return "A log needs positive values: add a shift, as in log(x + 1)"
    return "Use a transformation that is defined there"
