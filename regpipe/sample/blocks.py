"""Some rows of a table, visited block by block."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from regpipe import progress
from regpipe.data.spill import release
from regpipe.errors import InputError, Unfittable, listing
from regpipe.formula import Expression, Scope
from regpipe.sample.lags import Lags, Window
from regpipe.table import Array, Column, Frame, Indices, Mask, Table
from regpipe.workers import in_order, remote

T = TypeVar("T")

SMALL = 8_192  # Up to this many rows are one block, whose columns are kept between passes.
CELLS = 1 << 20  # The size of a block's matrix.


class _Rows(Mapping[str, Column]):
    """Cuts rows out of a column only when that column is asked for."""

    def __init__(self, frame: Frame, rows: slice | Indices) -> None:
        self.frame = frame
        self.rows = rows

    def __getitem__(self, name: str) -> Column:
        column = self.frame[name]
        part = column[self.rows]
        if not isinstance(self.rows, slice):  # A few scattered rows can page in a whole column.
            release(column.values)
        return part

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
        return self.precision * self.counts


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows of a table, in its order. A position counts within the sample, from 0."""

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

    @property
    def rows(self) -> int:
        return self.table.rows if self.index is None else len(self.index)

    @property
    def n(self) -> int:
        return self.rows if self.counts is None else int(self.counts.sum())

    def take(self, positions: Indices, counts: Array | None = None) -> "Sample":
        if counts is None and self.counts is not None:
            counts = self.counts[positions]
        return replace(self, index=self.table_rows(positions), counts=counts)

    def apart(self) -> "Sample":
        """Return these rows with `starts` of their own, so that no other fit sees what they add."""
        return replace(self, starts={key: copy(value) for key, value in self.starts.items()})

    def where(self, keep: Mask) -> "Sample":
        return self if keep.all() else self.take(np.flatnonzero(keep))

    def thinned(self, most: int) -> "Sample":
        """Take at most `most` rows, evenly spread."""
        if self.rows <= most:
            return self
        return self.take(np.linspace(0, self.rows - 1, most).astype(np.intp))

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

        Saying all that it `uses` lets the pass go to a cluster.
        """
        if self.rows <= SMALL:
            yield function(self.whole)
            return
        size = max(CELLS // max(width, 8), 4 * width)
        starts = range(0, self.rows, size)
        blocks = (Block(self, start, min(start + size, self.rows)) for start in starts)
        if pool := remote.get() if uses else None:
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

    def total(self, function: Callable[[Block], Array], width: int = 1) -> Array:
        """Add up `function` over the blocks."""
        parts = self.map(function, width)
        return sum(parts, next(parts))

    def mask(self, function: Callable[[Block], Mask]) -> Mask:
        return np.concatenate(list(self.map(function)))

    def evaluate(self, expression: Expression) -> Column:
        kind = self.probe(expression)
        values, filled = np.empty((self.rows, *kind.values.shape[1:])), 0
        for part in self.map(lambda block: block.values(expression)):
            values[filled : filled + len(part)] = part
            filled += len(part)
        return replace(kind, values=values)

    def probe(self, expression: Expression) -> Column:
        return Block(self, 0, 0).column(expression)

    def distinct(self, expression: Expression) -> Array:
        parts = self.map(lambda block: np.unique(block.values(expression)))
        values: Array = np.unique(np.concatenate(list(parts)))
        return values[~np.isnan(values)]

    def earlier(self, x: Expression, nearest: int, farthest: int, label: str | None) -> Expression:
        if self.lags is None:
            raise InputError("earlier periods need an order. Write `time: COLUMN` as well.")
        return self.lags.column(Window(x, nearest, farthest), label)

    def finite(self, expression: Expression, label: str) -> float:
        def size(block: Block) -> float:
            values = block.values(expression)
            return float(np.maximum(values.max(initial=0), -values.min(initial=0)))

        def undefined(block: Block) -> Mask:
            values = block.values(expression).reshape(block.rows, -1)
            return np.asarray(~np.isfinite(values).all(axis=1))

        largest = float(np.max(list(self.map(size))))
        if np.isfinite(largest):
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
