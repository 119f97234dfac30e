"""The rows of one GLM, block by block: held in memory if they are few, and else built each pass."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from regpipe.data.remote.array import FEW
from regpipe.formula import Expression
from regpipe.models.base import Model
from regpipe.sample.blocks import Block, Sample
from regpipe.table import Array
from regpipe.workers import added, combined, in_order, remote

T = TypeVar("T")

MOST_HELD = 1 << 24  # Cells of the design, at 8 bytes each.
WIDE = 100  # From this many columns, a design that is mostly zeros is stored as sparse.


class Part(NamedTuple):
    matrix: Any  # An array, or a sparse one.
    y: Array
    weights: Array
    offset: Array

    def eta(self, estimates: Array) -> Array:
        return np.asarray(self.matrix @ estimates + self.offset)


class Rows:
    """`change` is applied to each part as it is built."""

    def __init__(
        self,
        model: Model,
        columns: Sequence[Expression],
        sample: Sample,
        change: Callable[[Part], Part] | None = None,
    ) -> None:
        self.model, self.columns, self.sample = model, list(columns), sample
        y, offset = model.response.expression, model.design.offset
        self._uses = [*columns, y, *([] if offset is None else [offset])]
        self._build = partial(_build, self.columns, y, offset, change)
        self._held: list[Part] | None = None
        self._fits = sample.rows * (len(columns) + 3) <= MOST_HELD or len(columns) >= WIDE

    def map(self, function: Callable[[Part], T]) -> Iterable[T]:
        """Make one pass. The blocks are the same wherever it runs, and so are the last digits."""
        if not (held := self._kept()):
            both = partial(_apply, function, self._build)
            return self.sample.map(both, len(self.columns), uses=self._uses)
        return map(function, held) if len(held) == 1 else in_order(function, held)

    def reduce(self, function: Callable[[Part], T], combine: Callable[[list[T]], T] = added) -> T:
        """Make one pass, and combine its results as `Sample.reduce` does."""
        if self.sample.cluster is None:
            return combined(self.map(function), combine)
        both = partial(_apply, function, self._build)
        return self.sample.reduce(both, combine, len(self.columns))

    def _kept(self) -> list[Part] | None:
        if self._held is None and self._fits and not (remote.get() and self.sample.rows > FEW):
            self._hold()
        return self._held

    def _hold(self) -> None:
        parts, cells = [], 0
        for part in self.sample.map(self._build, len(self.columns)):
            cells += part.matrix.size + 3 * len(part.y)  # A sparse size counts what is not zero.
            if cells > MOST_HELD:
                self._fits = False
                return
            parts.append(part)
        self._held = parts


def dense(matrix: Any) -> Array:
    return matrix if isinstance(matrix, np.ndarray) else np.asarray(matrix.toarray())


def _apply(function: Callable[[Part], T], build: Callable[[Block], Part], block: Block) -> T:
    return function(build(block))


def _build(
    columns: list[Expression],
    y: Expression,
    offset: Expression | None,
    change: Callable[[Part], Part] | None,
    block: Block,
) -> Part:
    matrix = _sparse(columns, block) if len(columns) >= WIDE else None
    part = Part(
        block.matrix(columns) if matrix is None else matrix,
        block.values(y),
        block.weights,
        np.zeros(block.rows) if offset is None else block.values(offset),
    )
    return change(part) if change else part


def _sparse(columns: list[Expression], block: Block) -> Any:
    """Return the matrix as a sparse one, or None if over a twentieth of it is not zero."""
    rows, values, ends = [], [], [0]
    for expression in columns:
        column = block.values(expression)
        rows.append(np.flatnonzero(column != 0))
        values.append(column[rows[-1]])
        ends.append(ends[-1] + len(rows[-1]))
        if 20 * ends[-1] > block.rows * len(columns):
            return None
    from scipy.sparse import csc_array

    shape = (block.rows, len(columns))
    return csc_array((np.concatenate(values), np.concatenate(rows), ends), shape)
